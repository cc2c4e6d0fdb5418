//! `alerts.json`: what has been raised and what is still unsent, so that each alert goes out once.

use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::files;
use fuzzpilot_base::text::clean;
use fuzzpilot_campaign::overview::now;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const VERSION: u32 = 1;

/// What an alert is about.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Bug,
    DeadInstance,
    CutShort,
    Stall,
    Disk,
    Test,
}

/// One piece of news for the webhook.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Alert {
    pub kind: Kind,
    /// The bug's id or the instance's name; otherwise empty.
    pub subject: String,
    /// One line.
    pub text: String,
    /// Unix seconds.
    pub ts: u64,
}

impl Alert {
    pub fn new(kind: Kind, subject: &str, text: &str) -> Self {
        Self {
            kind,
            subject: clean(subject),
            text: clean(text),
            ts: now() as u64,
        }
    }
}

/// The content of `alerts.json`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    version: u32,
    pub raised: Raised,
    /// The oldest first.
    pub unsent: Vec<Alert>,
    /// Unix seconds until which the service wants no message.
    pub paused_until: f64,
}

/// What needs no further alert.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Raised {
    pub bugs: BTreeSet<String>,
    /// One input of each of `bugs`, by which it is known if another build changes its id.
    pub inputs: BTreeSet<String>,
    /// The last sign of life, in Unix seconds, of each instance whose end is dealt with.
    pub ends: BTreeMap<String, u64>,
    /// The same for each `fpctl run` that was cut short, by its first instance.
    pub runs: BTreeMap<String, u64>,
    /// The edges at the time of the present stall's alert.
    pub stall: Option<u32>,
    pub disk: bool,
}

/// The ledger's file, which one watcher at a time may write.
pub struct Store {
    pub file: PathBuf,
    lock: Option<File>,
}

impl Store {
    pub fn of(campaign: &Path) -> Self {
        Self {
            file: campaign.join("fpctl").join("alerts.json"),
            lock: None,
        }
    }

    /// False while another watcher has it. The claim lasts as long as this process.
    pub fn claim(&mut self) -> io::Result<bool> {
        fs::create_dir_all(self.file.parent().ok_or(ErrorKind::InvalidInput)?)?;
        let lock = File::create(self.file.with_extension("lock"))?;
        match lock.try_lock() {
            Ok(()) => self.lock = Some(lock),
            Err(TryLockError::WouldBlock) => return Ok(false),
            Err(TryLockError::Error(cause)) => return Err(cause),
        }
        Ok(true)
    }

    /// Whether the claimed folder is gone, as after `fpctl run --overwrite`.
    pub fn is_erased(&self) -> bool {
        let lock = self.lock.as_ref().and_then(|lock| lock.metadata().ok());
        lock.is_some_and(|lock| lock.nlink() == 0)
    }

    pub fn read(&self) -> Result<Ledger> {
        let file = &self.file;
        let mut ledger = Ledger::default();
        if file.is_file() {
            let bytes = fs::read(file).with_context(|| format!("cannot read {file:?}"))?;
            let unusable =
                || format!("delete {file:?}, which is unusable; its alerts are then sent again");
            let document: serde_json::Value =
                serde_json::from_slice(&bytes).with_context(unusable)?;
            ensure!(
                document["version"].as_u64() <= Some(VERSION.into()),
                "{file:?} is from a newer fpctl: upgrade this one"
            );
            ledger = serde_json::from_value(document).with_context(unusable)?;
        }
        ledger.version = VERSION;
        Ok(ledger)
    }

    pub fn write(&self, ledger: &Ledger) -> io::Result<()> {
        files::replace(&self.file, &serde_json::to_string_pretty(ledger)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Frozen: every later version must read it.
    const VERSION_1: &str = r#"{
        "version": 1,
        "raised": {
            "bugs": ["607cd0873950"], "inputs": ["main/id:000000,sig:06"],
            "ends": {"second": 1700000000}, "runs": {"main": 1700000001}, "stall": 831, "disk": true
        },
        "unsent": [{"kind": "dead_instance", "subject": "second", "text": "It is dead.", "ts": 1700000005}],
        "paused_until": 1700000006.5
    }"#;

    #[test]
    fn a_ledger_of_version_1_is_read_whole() {
        let campaign = tempfile::tempdir().unwrap();
        let mut store = Store::of(campaign.path());
        assert!(store.claim().unwrap());
        fs::write(&store.file, VERSION_1).unwrap();
        let stored: serde_json::Value = serde_json::from_str(VERSION_1).unwrap();
        assert_eq!(serde_json::to_value(store.read().unwrap()).unwrap(), stored);
    }
}
