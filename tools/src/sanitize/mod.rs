//! Replays a campaign's seeds and queue entries under sanitizers while it runs, and keeps those that
//! crash or leak.
//!
//! afl-fuzz's own `-w` does not replace this: older releases lack it, and it sees no seed and no leak.

mod backlog;
mod builds;

use crate::corpus::Processed;
use crate::engines::afl::{FuzzJob, Instance, Seeds, kept};
use crate::{Context, exec};
use anyhow::{Context as _, Result};
use backlog::{Backlog, Entry};
use builds::Verdict;
use fuzzpilot_base::files;
use fuzzpilot_base::text::counted;
use fuzzpilot_campaign::afl::stats;
use fuzzpilot_campaign::target::Target;
use parking_lot::Mutex;
use serde::Serialize;
use sha2::{Digest, Sha256};
use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, slice, thread};

/// afl-fuzz reads no more of a seed.
const MAX_INPUT_BYTES: u64 = 1 << 20;
const MIN_PAUSE: Duration = Duration::from_millis(200);
/// Each pause is this many times as long as listing the queues took.
const PAUSE_FACTOR: u32 = 50;

/// What the sanitizers showed in one run of a campaign. The counts are of distinct inputs.
#[derive(Serialize)]
pub struct Outcome {
    pub programs: Vec<String>,
    pub replayed: usize,
    pub crashing: usize,
    pub leaking: usize,
    /// Those that passed a limit of time or memory, or were left at an interrupt or an error.
    pub unchecked: usize,
    /// Why the replays ended early.
    pub error: Option<String>,
}

/// Runs each of the job's sanitizer builds on one seed, and fails if one cannot run.
pub(crate) fn check(job: &FuzzJob, context: &Context) -> Result<()> {
    let context = &job.context(context);
    let seeds = job.seeds.as_deref().map(Seeds::list).unwrap_or_default();
    let seed = (seeds.files.first()).and_then(|file| files::read_head(file, MAX_INPUT_BYTES));
    for build in builds::of(job, context)? {
        if exec::sanitizers_in(&exec::read_program(&build)?).is_empty() {
            let (path, fix) = (&build.path, "build it as `fpctl build -p asan-ubsan` does");
            context.warn(&format!("{path:?} seems to have no sanitizer: {fix}"));
        }
        let mut runner = builds::runner(&build, context)?;
        builds::judge(&mut runner, seed.as_deref().unwrap_or_default(), context)?;
    }
    Ok(())
}

/// Replays on one more thread while `fuzz` runs, and then what is left on all cores.
pub(crate) fn beside<T>(
    job: &FuzzJob,
    instances: &[Instance],
    context: &Context,
    fuzz: impl FnOnce() -> Result<T>,
) -> Result<(T, Option<Outcome>)> {
    let context = &job.context(context);
    let builds = builds::of(job, context)?;
    if builds.is_empty() {
        return Ok((fuzz()?, None));
    }
    let replays = Replays {
        builds,
        verdicts: Mutex::default(),
    };
    let mut backlog = Backlog::new(job, instances);
    let background = context.in_background();
    let result = thread::scope(|scope| {
        // A target that opens a fixed file would take the fuzzer's input, and spoil it.
        if job.target().input_file.is_none() {
            scope.spawn(|| {
                if let Err(cause) = replays.follow(&mut backlog, instances, &background) {
                    context.warn(&format!("{cause:#}; trying again after the fuzzing"));
                }
            });
        }
        let result = fuzz();
        background.cancel.cancel();
        result
    })?;
    let outcome = replays.finish(&backlog.take(), context);
    if outcome.unchecked > 0 {
        let count = counted(outcome.unchecked as u64, "input", "inputs");
        context.warn(&format!(
            "no sanitizer ran {count} to the end; `fpctl run --resume` tries the whole queue again"
        ));
    }
    Ok((result, Some(outcome)))
}

struct Replays {
    builds: Vec<Target>,
    /// By the hash of the input, since instances import each other's entries.
    verdicts: Mutex<HashMap<[u8; 32], Verdict>>,
}

impl Replays {
    /// Works through the backlog until cancelled, and leaves in it what it did not finish.
    fn follow(
        &self,
        backlog: &mut Backlog,
        instances: &[Instance],
        context: &Context,
    ) -> Result<()> {
        // Until then afl-fuzz is moving the queue about, and may yet refuse the set-up.
        let has_begun = |one: &Instance| one.folder().join(stats::FILE_NAME).exists();
        let (mut runners, mut pause) = (self.runners(context)?, MIN_PAUSE);
        while context.cancel.sleep(pause).is_ok() {
            if !instances.iter().any(has_begun) {
                continue;
            }
            let began = Instant::now();
            let entries = backlog.take();
            pause = MIN_PAUSE.max(began.elapsed() * PAUSE_FACTOR);
            for batch in exec::batches(&entries)
                .into_iter()
                .take_while(|_| !context.is_cancelled())
            {
                // Whatever fails here fails again below, where the entries are given back.
                let _ = self.clear_together(&mut runners, batch, context);
            }
            let mut entries = entries.into_iter();
            while let Some(entry) = entries.next() {
                let replayed = self.replay(&mut runners, &entry, context);
                if replayed.is_err() || context.is_cancelled() {
                    backlog.give_back([entry].into_iter().chain(entries));
                    return replayed;
                }
            }
        }
        Ok(())
    }

    fn finish(&self, entries: &[Entry], context: &Context) -> Outcome {
        let jobs = exec::jobs_for(&self.builds[0], None);
        let start = || self.runners(context);
        let replay = |runners: &mut Vec<_>, batch: &&[Entry]| {
            self.clear_together(runners, batch, context)?;
            let mut pending = batch.iter().take_while(|_| !context.is_cancelled());
            pending.try_for_each(|entry| self.replay(runners, entry, context))
        };
        let finished = exec::each(
            "sanitizing",
            &exec::batches(entries),
            jobs,
            context,
            start,
            replay,
        );
        let mut verdicts = self.verdicts.lock();
        for input in entries.iter().flat_map(|entry| read(&entry.file)).flatten() {
            let hash = Sha256::digest(input).into();
            verdicts.entry(hash).or_insert(Verdict::Unfinished);
        }
        let count = |wanted| verdicts.values().filter(|&&one| one == wanted).count();
        let paths = self.builds.iter().map(|build| build.path.display());
        Outcome {
            programs: paths.map(|path| path.to_string()).collect(),
            replayed: verdicts.len() - count(Verdict::Unfinished),
            crashing: count(Verdict::Crash),
            leaking: count(Verdict::Leak),
            unchecked: count(Verdict::Unfinished),
            error: finished.err().map(|cause| format!("{cause:#}")),
        }
    }

    fn runners(&self, context: &Context) -> Result<Vec<exec::Runner>> {
        let runner = |build| builds::runner(build, context);
        self.builds.iter().map(runner).collect()
    }

    /// Marks the entries as clean if each build runs all of them in one process, and reports nothing.
    fn clear_together(
        &self,
        runners: &mut [exec::Runner],
        batch: &[Entry],
        context: &Context,
    ) -> Result<()> {
        let files = Vec::from_iter(batch.iter().map(|entry| entry.file.as_path()));
        let inputs = Vec::from_iter(files.iter().flat_map(|file| read(file)).flatten());
        for runner in runners {
            if !runner.run_together(&files, &context.cancel)? {
                return Ok(());
            }
        }
        let mut verdicts = self.verdicts.lock();
        for input in inputs {
            verdicts
                .entry(Sha256::digest(input).into())
                .or_insert(Verdict::Clean);
        }
        Ok(())
    }

    fn replay(&self, runners: &mut [exec::Runner], entry: &Entry, context: &Context) -> Result<()> {
        let Some(input) = read(&entry.file)? else {
            return Ok(());
        };
        let hash = Sha256::digest(&input).into();
        if self.verdicts.lock().contains_key(&hash) {
            return Ok(());
        }
        let processed = Processed::of(&self.builds[0], slice::from_ref(&entry.file), context)?;
        let given = match processed.path_of(&entry.file) {
            copy if copy != entry.file => &fs::read(copy)?,
            _ => &input,
        };
        let mut worst = Verdict::Clean;
        for runner in runners {
            worst = worst.max(builds::judge(runner, given, context)?);
        }
        match worst {
            Verdict::Crash => kept::keep(&entry.instance, "crashes", &entry.file, &input)?,
            Verdict::Leak => kept::keep(&entry.instance, "leaks", &entry.file, &input)?,
            Verdict::Clean | Verdict::Unfinished => {}
        }
        if !context.is_cancelled() {
            self.verdicts.lock().insert(hash, worst);
        }
        Ok(())
    }
}

/// `None` for an entry that afl-fuzz is rewriting or has renamed. The backlog gives it again.
fn read(file: &Path) -> Result<Option<Vec<u8>>> {
    match files::read_up_to(file, MAX_INPUT_BYTES) {
        Ok(input) => Ok((!input.is_empty()).then_some(input)),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(cause).with_context(|| format!("cannot read {file:?}")),
    }
}
