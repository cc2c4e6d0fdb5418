//! The triage folder: where it is, who may write to it, and its files.

use super::findings::{self, Bug, Findings};
use crate::program::Program;
use crate::terminal::{self, Interrupt};
use crate::writeup;
use anyhow::{Context, Result, bail, ensure};
use fuzzpilot_controller::report::{self, replace_file};
use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf, absolute};
use std::thread;
use std::time::Duration;

/// The lock, which also marks the folder as ours.
const MARK: &str = ".fpctl-triage";
const JOURNALS: &str = "replays";
const BUGS: &str = "bugs";
/// For bugs that the present target or inputs no longer show.
const EARLIER_BUGS: &str = "earlier";
const SARIF: &str = "bugs.sarif";

/// Inside a campaign's folder, but beside a folder of inputs, which stays as it is.
pub fn default_output(folder: &Path) -> PathBuf {
    if report::instances(folder).is_ok() {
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

pub fn is_triage_folder(folder: &Path) -> bool {
    folder.join(MARK).is_file()
}

pub struct Store {
    folder: PathBuf,
    _lock: File,
}

impl Store {
    /// Waits for another triage that holds the folder.
    pub fn claim(folder: &Path, is_quiet: bool, interrupt: &Interrupt) -> Result<Self> {
        let is_empty = fs::read_dir(folder).map_or(true, |mut entries| entries.next().is_none());
        ensure!(
            is_empty || is_triage_folder(folder),
            "{folder:?} holds other files: name a new or empty folder with -o"
        );
        let create = || {
            fs::create_dir_all(folder)?;
            let lock = File::create(folder.join(MARK))?;
            fs::create_dir_all(folder.join(JOURNALS)).map(|()| lock)
        };
        let lock = create()
            .with_context(|| format!("name another folder with -o: cannot write to {folder:?}"))?;
        let mut is_told = is_quiet;
        while let Err(refusal) = lock.try_lock() {
            if let TryLockError::Error(cause) = refusal {
                bail!("cannot lock {folder:?}: {cause}");
            }
            ensure!(!interrupt.has_come(), "interrupted");
            if !std::mem::replace(&mut is_told, true) {
                terminal::warn(&format!("waiting for another triage to leave {folder:?}"));
            }
            thread::sleep(Duration::from_millis(100));
        }
        Ok(Self {
            folder: absolute(folder)?,
            _lock: lock,
        })
    }

    pub fn journal(&self, fingerprint: &str) -> PathBuf {
        let name = format!("{fingerprint}.jsonl");
        self.folder.join(JOURNALS).join(name)
    }

    pub fn bug_folder(&self, id: &str) -> PathBuf {
        self.folder.join(BUGS).join(id)
    }

    pub fn write_bug(&self, bug: &Bug, target: &Program, input: &[u8]) -> Result<()> {
        let write = || {
            fs::create_dir_all(self.bug_folder(&bug.id))?;
            if fs::read(&bug.input).ok().as_deref() != Some(input) {
                fs::write(&bug.input, input)?;
            }
            replace_file(&bug.report, &writeup::page(bug, target, input))
        };
        write().with_context(|| format!("cannot write {:?}", self.bug_folder(&bug.id)))
    }

    pub fn write_findings(&self, findings: &Findings) -> Result<()> {
        let sarif = serde_json::to_string_pretty(&writeup::sarif(findings))?;
        replace_file(&self.folder.join(SARIF), &(sarif + "\n"))?;
        let json = serde_json::to_string_pretty(findings)?;
        replace_file(&self.folder.join(findings::FILE_NAME), &(json + "\n"))?;
        if findings.pending_inputs == 0 {
            self.set_aside_all_but(&findings.bugs)?;
        }
        Ok(())
    }

    /// Nothing is deleted: a user may have added notes.
    fn set_aside_all_but(&self, bugs: &[Bug]) -> Result<()> {
        let present: HashSet<&OsStr> = bugs.iter().map(|bug| bug.id.as_ref()).collect();
        let entries = fs::read_dir(self.folder.join(BUGS)).into_iter().flatten();
        for name in entries.flatten().map(|entry| entry.file_name()) {
            if present.contains(&*name) || hex::decode(name.as_encoded_bytes()).is_err() {
                continue;
            }
            let earlier = self.folder.join(EARLIER_BUGS).join(&name);
            let numbered = (2..).map(|number| earlier.with_extension(number.to_string()));
            let mut places = [earlier.clone()].into_iter().chain(numbered);
            let place = places.find(|place| !place.exists()).unwrap_or_default();
            fs::create_dir_all(self.folder.join(EARLIER_BUGS))?;
            fs::rename(self.folder.join(BUGS).join(&name), &place)
                .with_context(|| format!("cannot write {place:?}"))?;
        }
        Ok(())
    }
}
