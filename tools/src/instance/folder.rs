//! Writes an instance's folder as afl-fuzz would: its set-up, its queue, its crashes and hangs.

use super::statistics::Statistics;
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::{files, shell};
use fuzzpilot_campaign::afl::inputs::Kind;
use fuzzpilot_campaign::afl::{queue, setup};
use fuzzpilot_engine::MAX_INPUT;
use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

/// afl-fuzz removes this file when it ends in order, and a watcher looks for that.
const INPUT_FILE: &str = ".cur_input";
/// As many as afl-fuzz keeps in one run.
const MAX_CRASHES: u64 = 10_000;
const MAX_HANGS: u64 = 500;
const MAX_SEED_NAME_BYTES: usize = 160;

/// How an input failed.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    Crash,
    Hang,
}

/// An instance's folder, which is locked while this lives.
pub struct InstanceFolder {
    pub path: PathBuf,
    pub statistics: Statistics,
    /// The files of the queue, in the order of their numbers.
    pub queue: Vec<PathBuf>,
    next_id: u32,
    queued: HashSet<u64>,
    failing: HashSet<u64>,
    _lock: File,
}

/// Tells inputs apart within one run.
pub fn digest(input: &[u8]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(input)
}

/// The start of a file that is longer than any input may be.
pub fn read_input(file: &Path) -> Result<Vec<u8>> {
    files::read_up_to(file, MAX_INPUT as u64).with_context(|| format!("cannot read {file:?}"))
}

impl InstanceFolder {
    pub fn open(path: &Path, argv: &[OsString], environment: &Environment) -> Result<Self> {
        for part in ["queue/.state", "crashes", "hangs"].map(|name| path.join(name)) {
            fs::create_dir_all(&part).with_context(|| format!("cannot create {part:?}"))?;
        }
        let lock = File::open(path)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("{path:?} is in use by another instance");
        }
        let is_afls = |(name, _): &(&OsString, _)| name.as_encoded_bytes().starts_with(b"AFL_");
        let variables = environment.iter().filter(is_afls);
        let variables =
            variables.map(|(name, value)| format!("{}={}\n", name.display(), value.display()));
        let variables = String::from_iter(variables);
        let command = Vec::from_iter(argv.iter().map(shell::quote)).join(" ");
        let text = format!("# environment variables:\n{variables}# command line:\n{command}\n");
        files::replace(&path.join(setup::FILE_NAME), text)?;
        files::replace(&path.join(INPUT_FILE), "")?;
        // If afl-fuzz has run here before, this no longer fits the queue.
        let _ = fs::remove_file(path.join(queue::SNAPSHOT));
        Ok(Self {
            statistics: Statistics::new(path, argv),
            path: path.to_owned(),
            queue: Vec::new(),
            next_id: 0,
            queued: HashSet::new(),
            failing: HashSet::new(),
            _lock: lock,
        })
    }

    /// Fills the queue with the seeds or, with `None`, goes on with the one that is there.
    pub fn take_in(&mut self, seeds: Option<&[PathBuf]>) -> Result<()> {
        let earlier = queue::list(&self.path.join(queue::FOLDER_NAME), Kind::Saved);
        for entry in earlier {
            if seeds.is_some() {
                // A start that failed has left its seeds, and anything else may be a find.
                ensure!(
                    entry.is_seed,
                    "{:?} holds a campaign: resume it with `-i -`",
                    self.path
                );
                fs::remove_file(&entry.path)?;
                continue;
            }
            self.queued.insert(digest(&read_input(&entry.path)?));
            self.next_id = self.next_id.max(entry.id.map_or(0, |id| id + 1));
            self.queue.push(entry.path);
        }
        for seed in seeds.unwrap_or_default() {
            let mut name = seed.file_name().unwrap_or_default().display().to_string();
            while name.len() > MAX_SEED_NAME_BYTES {
                name.remove(0);
            }
            self.enqueue(&read_input(seed)?, &format!("time:0,execs:0,orig:{name}"))?;
        }
        ensure!(!self.queue.is_empty(), "there is no input to start from");
        self.statistics.figures().corpus = self.queue.len();
        Ok(())
    }

    pub fn has_queued(&self, input: &[u8]) -> bool {
        self.queued.contains(&digest(input))
    }

    /// Saves a find, unless the queue has it. `origin` is its fields in AFL++'s names, such as `op:havoc`.
    pub fn add_find(
        &mut self,
        input: &[u8],
        origin: &str,
        has_new_edges: bool,
    ) -> Result<Option<PathBuf>> {
        let mark = if has_new_edges { ",+cov" } else { "" };
        let path = self.enqueue(input, &format!("{}{mark}", self.with_time(origin)))?;
        if path.is_some() {
            self.statistics.note_find(self.queue.len());
        }
        Ok(path)
    }

    /// Saves a failing input, unless this run has saved it or as many as it may.
    pub fn add_fault(&mut self, fault: Fault, input: &[u8], origin: &str) -> Result<()> {
        let fields = self.with_time(origin);
        let mut figures = self.statistics.figures();
        let (folder, count, most) = match fault {
            Fault::Crash => ("crashes", &mut figures.crashes, MAX_CRASHES),
            Fault::Hang => ("hangs", &mut figures.hangs, MAX_HANGS),
        };
        if *count < most && self.failing.insert(digest(input)) {
            let name = format!("id:{count:06},{fields}");
            files::create(&self.path.join(folder).join(name), input)?;
            *count += 1;
        }
        Ok(())
    }

    pub fn close(self) -> Result<()> {
        Ok(fs::remove_file(self.path.join(INPUT_FILE))?)
    }

    /// A synced entry's name must have `sync:` in second place, and a seed's must end with `orig:`.
    fn with_time(&self, origin: &str) -> String {
        let (millis, execs) = (
            self.statistics.run_time().as_millis(),
            self.statistics.execs(),
        );
        match origin.starts_with("sync:") {
            true => format!("{origin},time:{millis},execs:{execs}"),
            false => format!("time:{millis},execs:{execs},{origin}"),
        }
    }

    /// Other instances read the queue meanwhile, so each file appears whole.
    fn enqueue(&mut self, input: &[u8], fields: &str) -> Result<Option<PathBuf>> {
        if input.is_empty() || !self.queued.insert(digest(input)) {
            return Ok(None);
        }
        let name = format!("id:{:06},{fields}", self.next_id);
        let path = self.path.join(queue::FOLDER_NAME).join(name);
        files::replace(&path, input)?;
        self.next_id += 1;
        self.queue.push(path.clone());
        Ok(Some(path))
    }
}
