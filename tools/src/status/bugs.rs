//! The bugs of the campaign's last triage, whoever ran it.

use crate::Context;
use crate::triage::{self, Bug, Findings, Rank};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// A cache of the findings' file, for a caller that asks every few seconds.
pub struct KnownBugs {
    folder: PathBuf,
    modified: Option<SystemTime>,
    bugs: Option<Vec<Bug>>,
}

impl KnownBugs {
    pub fn of(campaign: &Path) -> Self {
        Self {
            folder: triage::default_output(campaign),
            modified: None,
            bugs: None,
        }
    }

    /// The bugs that are not noise, or `None` before any triage. Rereads the file only if it changed.
    pub fn get(&mut self, context: &Context) -> Option<Vec<Bug>> {
        let file = self.folder.join(triage::FILE_NAME);
        let modified = file.metadata().and_then(|file| file.modified()).ok();
        if modified != std::mem::replace(&mut self.modified, modified) {
            let warn = |error| context.warn(&format!("{error:#}"));
            let findings = Findings::read(&self.folder).map_err(warn).ok().flatten();
            self.bugs = findings.map(|mut findings| {
                findings.bugs.retain(|bug| bug.rank != Rank::Noise);
                findings.bugs
            });
        }
        self.bugs.clone()
    }
}
