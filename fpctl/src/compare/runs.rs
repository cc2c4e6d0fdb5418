//! One run: afl-fuzz for its full time, then a count of the edges.

use super::edges;
use super::folder::Folder;
use super::plan::{Cell, Plan};
use crate::launch::{Fuzzer, Instance, Launch};
use crate::terminal::Interrupt;
use anyhow::{Context, Result, bail, ensure};
use fuzzpilot_campaign::afl::stats::FuzzerStats;
use fuzzpilot_campaign::config::Ablation;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, thread};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Debug, Serialize, Deserialize)]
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

pub struct Runner<'a> {
    pub plan: &'a Plan,
    /// In the order of the plan's targets.
    pub launches: &'a [Launch],
    pub folder: &'a Folder<'a>,
    pub library: PathBuf,
}

impl Runner<'_> {
    /// The baseline is afl-fuzz without our library, whose thread would cost it time.
    pub fn instance(&self, cell: Cell) -> Instance {
        let mode: Option<Ablation> = self.plan.modes[cell.mode].parse().ok();
        Instance {
            seed: Some(self.plan.seed_of(cell)),
            duration: Some(self.time(cell)),
            ablation: mode,
            library: (mode != Some(Ablation::BaselineAfl)).then(|| self.library.clone()),
            ..Instance::alone(self.folder.of(cell))
        }
    }

    /// `tell` gets the library's messages. An interruption is an error.
    pub fn run(&self, cell: Cell, interrupt: &Interrupt, tell: impl Fn(String)) -> Result<()> {
        if !self.folder.is_fuzzed(cell) {
            self.fuzz(cell, interrupt, tell)?;
            self.folder.mark_fuzzed(cell)?;
        }
        let instance = self.instance(cell);
        let stats = FuzzerStats::read(&instance.folder()).with_context(|| {
            format!(
                "{:?} lacks its fuzzer_stats: remove it to repeat the run",
                instance.output
            )
        })?;
        let curve = edges::curve(
            &self.launches[cell.target],
            &instance,
            self.time(cell),
            interrupt,
        )?;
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

    fn fuzz(&self, cell: Cell, interrupt: &Interrupt, tell: impl Fn(String)) -> Result<()> {
        // A resumed run would differ from the others, so an interrupted one starts afresh.
        let folder = self.folder.of(cell);
        if folder.exists() {
            fs::remove_dir_all(&folder).with_context(|| format!("cannot clear {folder:?}"))?;
        }
        fs::create_dir_all(&folder).with_context(|| format!("cannot create {folder:?}"))?;

        let log = folder.join("afl-fuzz.log");
        let start = Instant::now();
        let mut fuzzer = Fuzzer::start(&self.launches[cell.target], &self.instance(cell), &log)?;
        while !fuzzer.has_ended()? && !interrupt.has_come() {
            // Until then, a notice may be the first half of an error.
            if fuzzer.has_begun() {
                fuzzer.take_notices().into_iter().for_each(&tell);
            }
            thread::sleep(POLL_INTERVAL);
        }
        // afl-fuzz also reports success when a signal ends it.
        let had_full_time = start.elapsed() >= self.time(cell);
        if let Some(failure) = fuzzer.end()? {
            bail!(failure);
        }
        fuzzer.take_notices().into_iter().for_each(&tell);
        ensure!(
            had_full_time && !interrupt.has_come(),
            "afl-fuzz ended early, so the run does not count: leave out -E and AFL_EXIT_* (see {log:?})"
        );
        Ok(())
    }

    fn time(&self, cell: Cell) -> Duration {
        Duration::from_secs(self.plan.targets[cell.target].seconds)
    }
}
