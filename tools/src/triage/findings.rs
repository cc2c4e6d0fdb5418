//! `bugs.json`: what triage found, for people, programs and the other commands.

use super::{Details, Review, secrecy};
use crate::exec::Limits;
use crate::fault::{CALLED_BY, Cause, Fault, base_name};
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_campaign::target::{Target, lossy};
use serde::{Deserialize, Serialize};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub const FILE_NAME: &str = "bugs.json";
pub const VERSION: u32 = 1;

/// The result of a triage, as `bugs.json` stores it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Findings {
    pub version: u32,
    /// The most urgent first.
    pub bugs: Vec<Bug>,
    /// Inputs on which the target ran to a normal end every time.
    pub not_reproduced: Vec<String>,
    /// Sentences that say why they may not have reproduced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub advice: Vec<String>,
    pub skipped: Vec<Skipped>,
    /// Files in all, and those of them that were replayed for these findings and not before.
    pub inputs: usize,
    pub new_inputs: usize,
    /// Files that an interruption left for the next run.
    pub pending_inputs: usize,
    #[serde(serialize_with = "secrecy::serialize")]
    pub target: Target,
    #[serde(default)]
    pub limits: Limits,
    #[serde(flatten)]
    pub review: Review,
}

/// A file that was not replayed, and why.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Skipped {
    pub path: String,
    pub reason: String,
}

/// One cause of failures, with the input that shows it best and all the others that do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bug {
    /// Twelve hex digits, from the cause.
    pub id: String,
    /// Such as `heap-buffer-overflow in put, called by indent`.
    pub title: String,
    pub rank: Rank,
    pub severity: Severity,
    /// Sentences that give the reasons for the rank and the severity.
    pub evidence: Vec<String>,
    pub reliability: Reliability,
    /// Of the `runs` on the original of `input`, those that showed the bug.
    pub reproduced: u32,
    pub runs: u32,
    pub cause: Cause,
    /// What `input` does.
    #[serde(flatten)]
    pub fault: Fault,
    /// How the same cause shows with other inputs.
    pub other_kinds: Vec<String>,
    /// The input to report. Paths here are absolute.
    #[serde(serialize_with = "lossy::path")]
    pub input: PathBuf,
    pub input_bytes: u64,
    /// False if `input` is a plain copy, because minimising failed or was interrupted.
    pub is_minimised: bool,
    pub original: String,
    pub original_bytes: u64,
    /// The build that shows the bug, if that is not the target itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(serialize_with = "lossy::optional_path")]
    pub program: Option<PathBuf>,
    /// A line for a shell that shows the bug.
    pub command: String,
    /// gdb's, with the values of arguments, for a signal with no sanitizer's report.
    pub backtrace: Option<String>,
    pub influence: Option<Influence>,
    /// What made the earliest of `inputs`, if its name tells.
    pub found_by: Option<Finder>,
    /// The bug's page.
    #[serde(serialize_with = "lossy::path")]
    pub report: PathBuf,
    pub inputs: Vec<String>,
    /// Those of `inputs` that showed the bug in only some of their runs.
    #[serde(default)]
    pub flaky_inputs: Vec<String>,
    #[serde(flatten)]
    pub details: Details,
}

impl Bug {
    /// The title, with the file and line if they are known.
    pub fn headline(&self) -> String {
        headline(&self.title, &self.fault)
    }
}

/// Adds the fault's file and line to a title, if they are known.
pub fn headline(title: &str, fault: &Fault) -> String {
    let site = fault.own_frames().next();
    let (what, callers) = title.split_at(title.find(CALLED_BY).unwrap_or(title.len()));
    match site.filter(|frame| frame.line > 0) {
        Some(at) => format!("{what} ({}:{}){callers}", base_name(&at.file), at.line),
        None => title.to_owned(),
    }
}

/// How urgent a bug is, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rank {
    Noise,
    HarnessBug,
    Leak,
    TargetBug,
    ReportCandidate,
}

impl Rank {
    pub fn words(self) -> &'static str {
        match self {
            Self::Noise => "noise",
            Self::HarnessBug => "bug in the harness",
            Self::Leak => "memory leak",
            Self::TargetBug => "bug in the target",
            Self::ReportCandidate => "report candidate",
        }
    }
}

/// The worst that was shown, from the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Leak,
    UndefinedBehaviour,
    DenialOfService,
    InvalidRead,
    MemoryCorruption,
}

impl Severity {
    pub fn words(self) -> &'static str {
        match self {
            Self::Leak => "leak",
            Self::UndefinedBehaviour => "undefined behaviour",
            Self::DenialOfService => "denial of service",
            Self::InvalidRead => "invalid read",
            Self::MemoryCorruption => "memory corruption",
        }
    }
}

/// Whether a bug showed in every run of its best input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reliability {
    Reliable,
    Flaky,
}

impl Reliability {
    pub fn words(self) -> &'static str {
        match self {
            Self::Reliable => "reliable",
            Self::Flaky => "flaky",
        }
    }
}

/// What changing one byte at a time did. Ranges are half-open byte offsets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Influence {
    /// The first this many bytes were tried.
    pub measured_bytes: usize,
    /// Every change lost the bug.
    pub required: Vec<[usize; 2]>,
    /// A change kept the bug and moved the faulting address.
    pub address: Vec<[usize; 2]>,
    /// A change kept the bug and gave the access another size.
    pub size: Vec<[usize; 2]>,
    /// A change kept the bug and gave the heap block another size.
    pub block_size: Vec<[usize; 2]>,
}

/// The mutation that made an input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finder {
    /// FuzzPilot's recipe, unless AFL++ or an unrecorded trial found it.
    pub recipe: Option<String>,
    /// The recipe's operator, AFL++'s stage, or `trial`.
    pub operator: String,
}

impl Findings {
    /// From a triage folder. `None` if there has been no triage.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let file = folder.join(FILE_NAME);
        let bytes = match fs::read(&file) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.with_context(|| format!("cannot read {file:?}"))?,
        };
        let mut findings: Self = serde_json::from_slice(&bytes)
            .with_context(|| format!("delete {file:?} and triage again, as it is unusable"))?;
        secrecy::restore(&mut findings, folder);
        findings.checked(&file).map(Some)
    }

    /// From a copy of `bugs.json`, whose target stays without its secrets.
    pub fn read_file(file: &Path) -> Result<Self> {
        let read = || anyhow::Ok(serde_json::from_slice::<Self>(&fs::read(file)?)?);
        (read().with_context(|| format!("cannot read {file:?}"))?).checked(file)
    }

    fn checked(self, file: &Path) -> Result<Self> {
        ensure!(
            self.version <= VERSION,
            "{file:?} is from a newer fpctl: upgrade this one"
        );
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The file is frozen: every later version must read it, and give its bug the same id.
    #[test]
    fn findings_of_version_1_are_read_whole() {
        let stored = include_str!("findings_version_1.json");
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(FILE_NAME), stored).unwrap();
        let findings = Findings::read(folder.path()).unwrap().unwrap();
        let bug = &findings.bugs[0];
        assert_eq!(Cause::of(&bug.fault).id(), bug.id);
        let stored: serde_json::Value = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_value(&findings).unwrap(), stored);
    }
}
