//! The bugs of the campaign's last triage, whoever ran it.

use crate::Context;
use crate::triage::{self, Bug, Findings, Rank};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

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

    /// Without noise; `None` if there has been no triage. Reads the file only if it has changed.
    pub fn get(&mut self, context: &Context) -> Option<Vec<Bug>> {
        let file = self.folder.join(triage::FILE_NAME);
        let modified = file.metadata().and_then(|file| file.modified()).ok();
        if modified != std::mem::replace(&mut self.modified, modified) {
            let findings = Findings::read(&self.folder).unwrap_or_else(|error| {
                context.warn(&format!("{error:#}"));
                None
            });
            self.bugs = findings.map(|mut findings| {
                findings.bugs.retain(|bug| bug.rank != Rank::Noise);
                findings.bugs
            });
        }
        self.bugs.clone()
    }
}
