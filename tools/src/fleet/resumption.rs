//! Prepares an instance's folder for a resume, and undoes a resume that never got to fuzz.

use super::folder::{Folder, remove};
use super::queue;
use anyhow::{Context as _, Result};
use fuzzpilot_base::files;
use fuzzpilot_campaign::afl::queue::SNAPSHOT;
use fuzzpilot_campaign::afl::stats::{self, FuzzerStats};
use fuzzpilot_campaign::overview::Instance;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// A starting afl-fuzz deletes or rewrites these, and later commands learn the target and its
/// coverage from them.
const DESCRIPTIONS: [&str; 7] = [
    "cmdline",
    "fuzz_bitmap",
    "fuzzer_setup",
    "fuzzer_stats",
    "fuzzpilot/run_metadata.json",
    "fuzzpilot/summary.json",
    "fuzzpilot/target.json",
];

/// A resume whose afl-fuzz has yet to get past the queue's dry run.
pub struct Resumption {
    instance: PathBuf,
    /// The copies are on disk, so that putting them back needs no free space.
    backup: PathBuf,
    /// Each copy or renamed folder, and where it belongs.
    kept: Vec<(PathBuf, PathBuf)>,
    had_snapshot: bool,
}

impl Resumption {
    pub fn begin(campaign: &Folder, name: &str) -> Result<Self> {
        let instance = campaign.0.join(name);
        let refusal = format!("cannot resume {instance:?}");
        let mut resumption = Self {
            instance,
            backup: campaign.own().join(format!("{name}.backup")),
            kept: Vec::new(),
            had_snapshot: false,
        };
        match resumption.prepare() {
            Ok(()) => Ok(resumption),
            Err(cause) => {
                // The first failure is the one to tell.
                let _ = resumption.undo();
                Err(cause.context(refusal))
            }
        }
    }

    fn prepare(&mut self) -> Result<()> {
        queue::mend(&self.instance)?;
        mend_stats(&self.instance)?;
        self.had_snapshot = self.instance.join(SNAPSHOT).exists();
        remove(&self.backup)?;
        fs::create_dir_all(&self.backup)?;
        for name in DESCRIPTIONS {
            let file = self.instance.join(name);
            let copy = self.backup.join(name.replace('/', "-"));
            if file.is_file() {
                fs::copy(&file, &copy).with_context(|| format!("cannot write {copy:?}"))?;
                self.kept.push((copy, file));
            }
        }
        // afl-fuzz would rename these too, but it deletes their files if that fails, as it does
        // on a full disk or for a second resume within a second.
        for kind in ["crashes", "hangs"] {
            let folder = self.instance.join(kind);
            if !files::is_empty(&folder) {
                let dated = unused_dated_name(&folder);
                fs::rename(&folder, &dated).with_context(|| format!("cannot rename {folder:?}"))?;
                self.kept.push((dated, folder));
            }
        }
        Ok(())
    }

    /// Whether afl-fuzz has read its snapshot, which it deletes. A damaged one makes it give up.
    pub fn has_used_snapshot(&self) -> bool {
        self.had_snapshot && !self.instance.join(SNAPSHOT).exists()
    }

    /// Once afl-fuzz is fuzzing.
    pub fn confirm(self) -> Result<()> {
        remove(&self.backup)
    }

    /// Once afl-fuzz has ended without fuzzing.
    pub fn undo(self) -> Result<()> {
        for (kept, place) in &self.kept {
            // The dry run may have saved crashes of its own.
            if !place.is_dir() || files::is_empty(place) {
                fs::rename(kept, place).with_context(|| format!("cannot restore {place:?}"))?;
            }
        }
        remove(&self.backup)?;
        queue::mend(&self.instance).with_context(|| format!("cannot restore {:?}", self.instance))
    }
}

/// In AFL++'s form, such as `crashes.2025-01-31-23:59:00`.
fn unused_dated_name(folder: &Path) -> PathBuf {
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let date = now.trim_end_matches('Z').replace('T', "-");
    let (mut path, mut number) = (folder.with_extension(&date), 1);
    while path.exists() {
        number += 1;
        path = folder.with_extension(format!("{date}-{number}"));
    }
    path
}

/// A kill or a full disk can damage `fuzzer_stats`. afl-fuzz then refuses to resume, or counts
/// from zero, so the file is made again from the other records.
fn mend_stats(instance: &Path) -> Result<()> {
    let file = instance.join(stats::FILE_NAME);
    let is_whole = FuzzerStats::read(instance).is_some_and(|stats| stats.last_update > 0);
    if is_whole && files::read_up_to(&file, 10)? == b"start_time" {
        return Ok(());
    }
    let figures = Instance::read(instance).summary.telemetry;
    // AFL++ 4.04c looks for each key on its usual line, with its usual padding.
    let lines = [
        ("start_time", 0),
        ("last_update", 0),
        ("run_time", figures.elapsed.as_secs()),
        ("fuzzer_pid", 0),
        ("cycles_done", 0),
        ("cycles_wo_finds", 0),
        ("execs_done", figures.execs_done),
    ];
    let lines = lines.map(|(key, value)| format!("{key:<18}: {value}\n"));
    Ok(files::replace(&file, lines.concat())?)
}
