//! Builds commits with the user's command, each once, in the cache.

use super::git::Repository;
use crate::build::{Profile, compilers};
use crate::cache;
use crate::{Context, lock};
use anyhow::{Context as _, Result};
use fuzzpilot_base::files;
use fuzzpilot_base::process::{self, Capture, Child};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Variables that make the same command give another program, beside those of AFL++'s compilers.
const BUILD_VARIABLES: [&str; 7] = [
    "CC",
    "CXX",
    "CFLAGS",
    "CXXFLAGS",
    "CPPFLAGS",
    "LDFLAGS",
    "RUSTFLAGS",
];
const GRACE: Duration = Duration::from_secs(2);
const AFL_BUILD_PREFIXES: [&str; 3] = ["AFL_USE_", "AFL_LLVM_", "AFL_HARDEN"];

/// Where a commit's program is, or why there is none.
pub struct Build {
    pub tree: Result<PathBuf, String>,
    pub log: Option<PathBuf>,
}

/// How a build ended. It is written last, so an interrupted build has none.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Record {
    Built,
    Failed { code: Option<i32> },
    TimedOut { after: Duration },
}

/// How many builds a run made, and how many it found in the cache.
#[derive(Clone, Default, Serialize)]
pub struct Tally {
    /// Builds made by this run, failed ones too.
    pub made: usize,
    #[serde(skip)]
    pub failed: usize,
    pub cached: usize,
    /// Holds the builds of this command.
    pub cache: String,
}

/// Runs the build command in a checkout of a commit, unless the cache has the result.
pub struct Builder {
    repository: Repository,
    command: String,
    limit: Duration,
    retries_failures: bool,
    folder: PathBuf,
    pub tally: Tally,
}

impl Builder {
    pub fn new(
        mut repository: Repository,
        command: String,
        profile: Option<Profile>,
        limit: Duration,
        retries_failures: bool,
    ) -> Result<Self> {
        let mut key = Sha256::new_with_prefix(&command);
        if let Some(profile) = profile {
            key.update(profile.wrapper(profile.compiler()));
        }
        for (name, value) in &repository.environment {
            let name = name.to_string_lossy();
            let is_for_afl = (AFL_BUILD_PREFIXES.iter()).any(|start| name.starts_with(start));
            if is_for_afl || BUILD_VARIABLES.contains(&&*name) {
                key.update(format!("\0{name}="));
                key.update(value.as_encoded_bytes());
            }
        }
        let folder = (cache::folder(&repository.environment)?.join("commits"))
            .join(hex::encode(&key.finalize()[..8]));
        fs::create_dir_all(&folder).with_context(|| {
            format!("set XDG_CACHE_HOME to a writable folder, as {folder:?} cannot be made")
        })?;
        if let Some(profile) = profile {
            compilers::install(profile, &folder.join("bin"), &mut repository.environment)?;
        }
        let tally = Tally {
            cache: folder.to_string_lossy().into_owned(),
            ..Tally::default()
        };
        Ok(Self {
            repository,
            command,
            limit,
            retries_failures,
            folder,
            tally,
        })
    }

    /// `None` once cancelled.
    pub fn build(&mut self, hash: &str, context: &Context) -> Result<Option<Build>> {
        let folder = self.folder.join(hash);
        let [tree, log, result] = ["tree", "build.log", "result.json"].map(|n| folder.join(n));
        let notice = "waiting for another fpctl, which is building the same commit";
        let _lock = match lock::take(&folder.with_extension("lock"), notice, context) {
            Err(_) if context.is_cancelled() => return Ok(None),
            taken => taken?,
        };
        let stored = fs::read(&result).ok();
        let stored = stored.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let record = if let Some(record) = stored.filter(|&record| self.is_reusable(record, &tree))
        {
            self.tally.cached += 1;
            record
        } else {
            // The record goes first: half a tree must never look built.
            let _ = fs::remove_file(&result);
            if folder.exists() {
                fs::remove_dir_all(&folder).with_context(|| format!("cannot remove {folder:?}"))?;
            }
            let record = self.make(hash, &tree, &log, context);
            if context.is_cancelled() {
                return Ok(None);
            }
            let record = record?;
            files::replace(&result, &serde_json::to_string(&record)?)?;
            self.tally.made += 1;
            self.tally.failed += usize::from(!matches!(record, Record::Built));
            record
        };
        let tree = match record {
            Record::Built => Ok(tree),
            Record::Failed { code: Some(code) } => Err(format!("the build exited with {code}")),
            Record::Failed { code: None } => Err("a signal ended the build".into()),
            Record::TimedOut { after } => Err(format!(
                "the build took over {}: raise --build-timeout",
                humantime::format_duration(after)
            )),
        };
        let log = Some(log);
        Ok(Some(Build { tree, log }))
    }

    fn is_reusable(&self, record: Record, tree: &Path) -> bool {
        match record {
            Record::Built => tree.is_dir(),
            Record::TimedOut { after } if after < self.limit => false,
            _ => !self.retries_failures,
        }
    }

    fn make(&self, hash: &str, tree: &Path, log: &Path, context: &Context) -> Result<Record> {
        let left_empty = self.repository.check_out(hash, tree).with_context(|| {
            format!("cannot check out {hash} (a partial clone must fetch all its files first)")
        })?;
        let mut log = File::create(log)?;
        for path in left_empty {
            writeln!(
                log,
                "fpctl: the submodule {path:?} is empty, as your checkout lacks its commit"
            )?;
        }
        let mut environment = self.repository.environment.clone();
        // A leak in a generator that the build runs must not fail the build.
        let asan_options = environment.entry("ASAN_OPTIONS".into());
        asan_options.or_insert("detect_leaks=0".into());
        // All commits would share this folder, and overwrite each other's programs.
        environment.remove(OsStr::new("CARGO_TARGET_DIR"));
        let mut shell = process::command("sh", &environment);
        shell.args(["-c", "--", &self.command]);
        shell.current_dir(tree).env("PWD", tree);
        let mut child = Child::spawn(&mut shell, Capture::Both).context("cannot start sh")?;
        // The log's start is written as it comes, for a user who follows a long build.
        let start = log.stream_position()?;
        let status = child.wait(&context.cancel.within(self.limit), |child| {
            let end = log.stream_position().unwrap_or(start);
            let unwritten = &child.output.head()[end.saturating_sub(start) as usize..];
            log.write_all(unwritten).is_err()
        })?;
        child.end(GRACE)?;
        log.write_all_at(child.output.text().as_bytes(), start)?;
        Ok(match status.map(|status| status.code()) {
            Some(Some(0)) => Record::Built,
            Some(code) => Record::Failed { code },
            None => Record::TimedOut { after: self.limit },
        })
    }
}
