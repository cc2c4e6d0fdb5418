//! `launch.json`: what a launch has made and found.

use crate::campaign::Campaign;
use crate::harness::Author;
use crate::harness::judge::Verdict;
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::files;
use fuzzpilot_tools::triage::{Bug, Listed};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::fs;
use std::path::Path;

pub const FILE_NAME: &str = "launch.json";
/// The same results, laid out for people.
pub const REPORT: &str = "report.md";
const VERSION: u32 = 1;

/// The results of all launches into one folder.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub version: u32,
    pub project: String,
    pub build_system: String,
    pub is_contained: bool,
    pub harnesses: Vec<HarnessSummary>,
    /// Those of earlier launches that this one left out. Their bugs are not listed.
    pub earlier_harnesses: Vec<HarnessSummary>,
    /// The harnesses that are not fit to fuzz.
    pub refused: Vec<Refusal>,
    /// The most urgent first.
    pub bugs: Vec<FoundBug>,
    /// Over the library's files.
    pub lines: Lines,
    pub files: Vec<FileCoverage>,
    /// The public functions that never ran, those that can reach the most code first.
    pub unreached: Vec<Unreached>,
    /// What became of each function that was asked for.
    pub functions: Vec<Aim>,
    /// Steps that failed, each with its log.
    pub failures: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Comparison>,
}

/// The bugs of a launch, beside those of its baseline.
#[derive(Default, Serialize, Deserialize)]
pub struct Comparison {
    pub new: Vec<Listed>,
    pub known: Vec<Listed>,
    /// Their inputs were not replayed, unless the corpus holds them, so they need not be fixed.
    pub not_seen: Vec<Listed>,
}

/// One harness that is fuzzed. Paths are absolute.
#[derive(Clone, Serialize, Deserialize)]
pub struct HarnessSummary {
    pub name: String,
    pub origin: Author,
    pub source: String,
    pub campaign: String,
    pub verdict: Verdict,
    pub flaws: Vec<String>,
    /// Of all launches, and of one core.
    pub seconds: f64,
    pub lines: usize,
    /// The lines that no other harness reaches.
    pub own_lines: usize,
    /// Where it gets stuck, as source lines.
    pub blockers: Vec<String>,
    pub misuses: Vec<Misuse>,
    /// The slow inputs of a generated harness, which triage has left out.
    pub unexamined_hangs: u64,
    /// The inputs whose printed form does not read back the same.
    #[serde(default)]
    pub round_trip_failures: Vec<String>,
}

impl HarnessSummary {
    /// With what is known of it from `earlier` launches.
    pub(crate) fn of(
        campaign: &Campaign,
        source: String,
        verdict: Verdict,
        earlier: &[Self],
    ) -> Self {
        let name = campaign.harness.name.clone();
        let before = earlier.iter().find(|it| it.name == name);
        Self {
            origin: campaign.harness.author,
            campaign: campaign.folder.display().to_string(),
            flaws: Vec::new(),
            seconds: before.map_or(0.0, |it| it.seconds),
            lines: before.map_or(0, |it| it.lines),
            own_lines: before.map_or(0, |it| it.own_lines),
            blockers: before.map(|it| it.blockers.clone()).unwrap_or_default(),
            misuses: before.map(|it| it.misuses.clone()).unwrap_or_default(),
            round_trip_failures: (before.map(|it| it.round_trip_failures.clone()))
                .unwrap_or_default(),
            unexamined_hangs: campaign.unexamined_hangs(),
            name,
            source,
            verdict,
        }
    }
}

/// A harness that is not fuzzed, and why.
#[derive(Serialize, Deserialize)]
pub struct Refusal {
    pub name: String,
    pub source: String,
    pub reason: String,
}

/// A failure that is a generated harness's fault, and so no bug of the project.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Misuse {
    pub title: String,
    pub reason: String,
    /// The statement that was taken out of the harness, if that mended it.
    pub removed: Option<String>,
}

/// A bug as in `bugs.json`, with the harnesses that show it.
#[derive(Serialize, Deserialize)]
pub struct FoundBug {
    pub harnesses: Vec<String>,
    #[serde(flatten)]
    pub bug: Bug,
}

/// How many lines ran, of how many.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Lines {
    pub covered: usize,
    pub count: usize,
}

/// The coverage of one source file.
#[derive(Serialize, Deserialize)]
pub struct FileCoverage {
    pub file: String,
    #[serde(flatten)]
    pub lines: Lines,
}

/// A public function that no harness may reach, and why.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unreached {
    pub function: String,
    pub symbol: String,
    pub reason: String,
}

/// The outcome for a function that was asked for.
#[derive(Serialize, Deserialize)]
pub struct Aim {
    pub function: String,
    pub harness: Option<String>,
    /// How many drafts the model wrote for that harness. The search takes none.
    pub drafts: usize,
    /// Why there is no harness.
    pub reason: Option<String>,
}

impl Summary {
    /// Empty if there has been no launch into the folder.
    pub fn read(folder: &Path) -> Result<Self> {
        let file = folder.join(FILE_NAME);
        let mut summary = Self::default();
        if file.exists() {
            summary = serde_json::from_slice(&fs::read(&file)?)
                .with_context(|| format!("delete {file:?} and launch again, as it is unusable"))?;
        }
        ensure!(
            summary.version <= VERSION,
            "{file:?} is from a newer fpctl: upgrade this one"
        );
        summary.version = VERSION;
        Ok(summary)
    }

    /// `new` or `known`, if there is a baseline.
    pub fn state_of(&self, bug: &Bug) -> Option<&'static str> {
        let is_new = self.baseline.as_ref()?.new.iter().any(|it| it.id == bug.id);
        Some(if is_new { "new" } else { "known" })
    }

    /// Takes out the harnesses of all earlier launches, to make room for those of this one.
    pub(crate) fn take_harnesses(&mut self) -> Vec<HarnessSummary> {
        let mut earlier = std::mem::take(&mut self.earlier_harnesses);
        earlier.append(&mut self.harnesses);
        earlier
    }

    /// Keeps those of them that this launch leaves out, without their bugs.
    pub(crate) fn set_aside(&mut self, mut earlier: Vec<HarnessSummary>) {
        earlier.retain(|old| self.harnesses.iter().all(|new| new.name != old.name));
        for harness in &earlier {
            self.replace_bugs(&harness.name, Vec::new());
        }
        self.earlier_harnesses = earlier;
    }

    /// Makes `bugs` those that the harness `name` shows. A bug that several show is listed once.
    pub(crate) fn replace_bugs(&mut self, name: &str, bugs: Vec<Bug>) {
        let all = &mut self.bugs;
        all.iter_mut()
            .for_each(|found| found.harnesses.retain(|other| other != name));
        all.retain(|found| !found.harnesses.is_empty());
        for bug in bugs {
            match all.iter_mut().find(|found| found.bug.id == bug.id) {
                Some(found) => found.harnesses.push(name.into()),
                None => all.push(FoundBug {
                    harnesses: vec![name.into()],
                    bug,
                }),
            }
        }
        all.sort_by_cached_key(|it| (Reverse((it.bug.rank, it.bug.severity)), it.bug.id.clone()));
    }

    pub(crate) fn write(&self, folder: &Path) -> Result<()> {
        Ok(files::replace(
            &folder.join(FILE_NAME),
            serde_json::to_vec_pretty(self)?,
        )?)
    }
}
