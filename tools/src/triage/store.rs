//! The triage folder: where it is, who may write to it, and its files.

use super::findings::{self, Bug, Findings};
use crate::triage::writeup;
use crate::{Context, lock};
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::files;
use fuzzpilot_base::text::printable_json;
use fuzzpilot_campaign::afl::folder::{self, TRIAGE_MARK, is_triage_folder};
use fuzzpilot_campaign::afl::inputs::check_outside_finds;
use fuzzpilot_campaign::target::Target;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf, absolute};
use walkdir::WalkDir;

const JOURNALS: &str = "replays";
const BUGS: &str = "bugs";
/// For bugs that the present target or inputs no longer show.
const EARLIER_BUGS: &str = "earlier";
/// For the inputs of a baseline's bugs that no other input shows.
const BASELINE: &str = "baseline";
const INPUT: &str = "input";
const PAGE: &str = "report.md";
const SARIF: &str = "bugs.sarif";

/// Inside a campaign's folder, but beside a folder of inputs, which stays as it is.
pub fn default_output(folder: &Path) -> PathBuf {
    if folder::instances(folder).is_ok() {
        return folder.join("triage");
    }
    let named = match folder.file_name() {
        Some(_) => folder.components().collect(),
        None => folder.canonicalize().unwrap_or(folder.to_owned()),
    };
    let mut name = named.into_os_string();
    name.push("-triage");
    name.into()
}

/// What triage wrote there, apart from the mark, relative to the folder.
pub fn own_files(folder: &Path) -> Vec<PathBuf> {
    let findings = Findings::read(folder).ok().flatten();
    let target = findings.map(|found| found.target).unwrap_or_default();
    let input = target.input_name(INPUT);
    let is_ours = |name: &PathBuf| {
        let parts: Vec<&str> = name.to_str().unwrap_or_default().split('/').collect();
        match parts[..] {
            [findings::FILE_NAME | SARIF] => true,
            [JOURNALS, journal] => journal.ends_with(".jsonl"),
            [BASELINE, _, _] => true,
            [BUGS | EARLIER_BUGS, _, file] => file == PAGE || file == input,
            _ => false,
        }
    };
    let entries = WalkDir::new(folder).max_depth(3).into_iter().flatten();
    let names = (entries.filter(|entry| entry.file_type().is_file()))
        .filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_owned()));
    names.filter(is_ours).collect()
}

/// A triage folder, locked against other triages while this value lives.
pub struct Store {
    folder: PathBuf,
    _lock: File,
}

impl Store {
    /// Waits for another triage that holds the folder.
    pub fn claim(folder: &Path, context: &Context) -> Result<Self> {
        ensure!(
            files::is_empty(folder) || is_triage_folder(folder),
            "{folder:?} holds other files: name a new or empty folder with -o"
        );
        check_outside_finds(folder)?;
        let notice = format!("waiting for another triage to leave {folder:?}");
        let take = || {
            fs::create_dir_all(folder)?;
            let lock = lock::take(&folder.join(TRIAGE_MARK), &notice, context)?;
            anyhow::Ok(fs::create_dir_all(folder.join(JOURNALS)).map(|()| lock)?)
        };
        let lock = take().with_context(|| {
            format!("triage needs a folder to write to (-o), and cannot use {folder:?}")
        })?;
        Ok(Self {
            folder: absolute(folder)?,
            _lock: lock,
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn journal(&self, fingerprint: &str) -> PathBuf {
        let name = format!("{fingerprint}.jsonl");
        self.folder.join(JOURNALS).join(name)
    }

    /// Those of the last triage. Findings that cannot be read are about to be replaced.
    pub fn earlier_bugs(&self) -> Vec<Bug> {
        let findings = Findings::read(&self.folder).ok().flatten();
        findings.map(|found| found.bugs).unwrap_or_default()
    }

    /// The paths of a bug's input and of its page.
    pub fn paths(&self, id: &str, target: &Target) -> [PathBuf; 2] {
        [&*target.input_name(INPUT), PAGE].map(|name| self.bug_folder(id).join(name))
    }

    fn bug_folder(&self, id: &str) -> PathBuf {
        self.folder.join(BUGS).join(id)
    }

    pub fn write_input(&self, bug: &Bug, input: &[u8]) -> Result<()> {
        let write = || {
            fs::create_dir_all(self.bug_folder(&bug.id))?;
            if fs::read(&bug.input).ok().as_deref() != Some(input) {
                files::replace(&bug.input, input)?;
            }
            std::io::Result::Ok(())
        };
        write().with_context(|| format!("cannot write {:?}", self.bug_folder(&bug.id)))
    }

    pub fn write_baseline_input(&self, name: &Path, input: &[u8]) -> Result<PathBuf> {
        let file = self.folder.join(BASELINE).join(name);
        let folder = file.parent().unwrap_or(&file);
        fs::create_dir_all(folder).with_context(|| format!("cannot create {folder:?}"))?;
        files::replace(&file, input)?;
        Ok(file)
    }

    /// Writes the bugs' pages too, from the inputs that [`Self::write_input`] saved.
    pub fn write_findings(&self, findings: &Findings) -> Result<()> {
        for bug in &findings.bugs {
            let input =
                fs::read(&bug.input).with_context(|| format!("cannot read {:?}", bug.input))?;
            let program = bug.program.as_ref().unwrap_or(&findings.target.path);
            files::replace(&bug.report, writeup::page(bug, program, &input))?;
        }
        let sarif = serde_json::to_string_pretty(&writeup::sarif(findings))?;
        files::replace(&self.folder.join(SARIF), printable_json(&sarif) + "\n")?;
        let json = serde_json::to_string_pretty(findings)?;
        files::replace(
            &self.folder.join(findings::FILE_NAME),
            printable_json(&json) + "\n",
        )?;
        if findings.pending_inputs == 0 {
            self.set_aside_all_but(&findings.bugs)?;
        }
        Ok(())
    }

    /// Nothing is deleted: a user may have added notes.
    fn set_aside_all_but(&self, bugs: &[Bug]) -> Result<()> {
        let present: HashSet<&OsStr> = bugs.iter().map(|bug| bug.id.as_ref()).collect();
        for folder in files::children(&self.folder.join(BUGS)) {
            let name = folder.file_name().unwrap_or_default();
            if present.contains(name) || hex::decode(name.as_encoded_bytes()).is_err() {
                continue;
            }
            let earlier = self.folder.join(EARLIER_BUGS).join(name);
            let numbered = (2..).map(|number| earlier.with_extension(number.to_string()));
            let mut places = [earlier.clone()].into_iter().chain(numbered);
            let place = places.find(|place| !place.exists()).unwrap_or_default();
            fs::create_dir_all(self.folder.join(EARLIER_BUGS))?;
            fs::rename(&folder, &place).with_context(|| format!("cannot write {place:?}"))?;
        }
        Ok(())
    }
}
