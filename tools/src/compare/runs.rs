//! One run: afl-fuzz for its full time, then a count of the edges.

use super::arm::Arm;
use super::edges;
use super::folder::Folder;
use super::plan::{Cell, Plan};
use crate::engines::afl::{FuzzJob, Fuzzer, Instance};
use crate::fleet::leftovers;
use crate::library::Library;
use crate::{Context, exec};
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_campaign::afl::stats::FuzzerStats;
use fuzzpilot_campaign::config::Ablation;
use parking_lot::Mutex;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::fs;
use std::time::{Duration, Instant};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The figures of one finished run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// Counts from 1.
    pub repeat: u32,
    pub seed: u64,
    pub edges: u32,
    pub execs: u64,
    /// The crashing inputs that afl-fuzz saved, which may share their bugs.
    pub crashes: u64,
    /// The edges of the seeds, then at even steps of time.
    pub curve: [u32; edges::STEPS + 1],
}

/// All that the runs of one comparison share.
pub struct Comparison<'a> {
    pub plan: &'a Plan,
    /// In the order of the plan's targets.
    pub jobs: &'a [FuzzJob],
    pub folder: &'a Folder<'a>,
    pub library: &'a Library,
    pub context: &'a Context,
}

impl Comparison<'_> {
    /// The baseline is afl-fuzz without our library, whose thread would cost it time.
    pub fn instance(&self, cell: Cell) -> Instance {
        let arm = Arm::named(&self.plan.modes[cell.mode]);
        let mode = arm.map(|arm| arm.mode);
        Instance {
            engine: arm.map(|arm| arm.engine).unwrap_or_default(),
            seed: Some(self.plan.seed_of(cell)),
            duration: Some(self.time(cell)),
            ablation: mode,
            library: (mode != Some(Ablation::BaselineAfl)).then(|| self.library.path.clone()),
            ..Instance::alone(self.folder.of(cell))
        }
    }

    /// Does `cores` runs at a time, each pinned to its own core, or with `None` one on any core.
    /// A failure is reported at once and ends only that target's runs. Returns whether one failed.
    pub fn run_all(&self, cells: &[Cell], cores: Option<usize>) -> Result<bool> {
        self.library.unpack()?;
        let (failed, told) = (Mutex::new(HashSet::new()), Mutex::new(HashSet::new()));
        let tell = |message: String| {
            if told.lock().insert(message.clone()) {
                self.context.warn(&message);
            }
        };
        let work = |(): &mut (), &cell: &Cell| {
            if !failed.lock().contains(&cell.target)
                && let Err(cause) = self.run(cell, tell)
                && !self.context.is_cancelled()
                && failed.lock().insert(cell.target)
            {
                tell(format!("{}: {cause:#}", self.plan.label_of(cell)));
            }
            Ok(())
        };
        let allowed = sched_getaffinity(None)?;
        let start = || cores.map_or(Ok(()), |_| pin_worker(&allowed));
        let workers = cores.unwrap_or(1);
        exec::each("comparing", cells, workers, self.context, start, work)?;
        Ok(!failed.lock().is_empty())
    }

    /// `tell` gets the library's messages. Cancellation is an error.
    fn run(&self, cell: Cell, tell: impl Fn(String)) -> Result<()> {
        if !self.folder.is_fuzzed(cell) {
            self.fuzz(cell, tell)?;
            self.folder.mark_fuzzed(cell)?;
        }
        let (job, instance) = (&self.jobs[cell.target], self.instance(cell));
        let output = &instance.output;
        let stats = FuzzerStats::read(&instance.folder()).with_context(|| {
            format!("{output:?} lacks its fuzzer_stats: remove it to repeat the run")
        })?;
        let curve = edges::curve(job, &instance, self.time(cell), self.context)?;
        let outcome = Outcome {
            repeat: cell.repeat + 1,
            seed: self.plan.seed_of(cell),
            edges: curve[edges::STEPS],
            execs: stats.execs_done,
            crashes: stats.saved_crashes,
            curve,
        };
        self.folder.save(cell, &outcome)
    }

    fn fuzz(&self, cell: Cell, tell: impl Fn(String)) -> Result<()> {
        // A resumed run would differ from the others, so an interrupted one starts afresh.
        let folder = self.folder.of(cell);
        let instance = self.instance(cell);
        if folder.exists() {
            leftovers::unlock(&instance.folder());
            fs::remove_dir_all(&folder).with_context(|| format!("cannot clear {folder:?}"))?;
        }
        fs::create_dir_all(&folder).with_context(|| format!("cannot create {folder:?}"))?;

        let log = folder.join("afl-fuzz.log");
        let start = Instant::now();
        let mut fuzzer = Fuzzer::start(&self.jobs[cell.target], &instance, &log)?;
        while !fuzzer.has_ended()? && self.context.cancel.sleep(POLL_INTERVAL).is_ok() {
            // Before fuzzing begins, a notice may be the first half of an error message.
            if fuzzer.has_begun() {
                fuzzer.take_notices().into_iter().for_each(&tell);
            }
        }
        // afl-fuzz also reports success when a signal ends it.
        let had_full_time = start.elapsed() >= self.time(cell);
        let failure = fuzzer.end()?;
        leftovers::unlock(&instance.folder());
        if let Some(failure) = failure {
            bail!(failure);
        }
        fuzzer.take_notices().into_iter().for_each(&tell);
        ensure!(
            had_full_time && !self.context.is_cancelled(),
            "afl-fuzz ended early, so the run does not count: leave out -E and AFL_EXIT_* (see {log:?})"
        );
        Ok(())
    }

    fn time(&self, cell: Cell) -> Duration {
        Duration::from_secs(self.plan.targets[cell.target].seconds)
    }
}

/// Gives each worker a core from the highest down, as other afl-fuzz processes take the lowest.
/// Children inherit the core, so our control thread and trials get no more than plain AFL++.
fn pin_worker(allowed: &CpuSet) -> Result<()> {
    let cores = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core));
    let worker = rayon::current_thread_index().unwrap_or(0);
    let core = cores.rev().cycle().nth(worker).unwrap_or(0);
    let mut only = CpuSet::new();
    only.set(core);
    sched_setaffinity(None, &only).with_context(|| format!("cannot move to core {core}"))
}
