//! Plays afl-fuzz's part for our stage: picks an entry, runs our mutants, saves what is new, and
//! then gives libFuzzer its turn. The session shares out the time by what each of the two finds.

use super::executor::Executor;
use super::harness::Harness;
use super::own_stage::{self, Found, OwnStage};
use crate::engines::afl::{diagnosis, kept};
use crate::instance::Run;
use crate::instance::folder::{Fault, read_input};
use anyhow::{Result, ensure};
use fuzzpilot_controller::session::Session;
use fuzzpilot_engine::crash_kinds::{self, CrashKinds, Novelty};
use fuzzpilot_engine::unseen::Unseen;
use std::path::PathBuf;
use std::time::{Duration, Instant};

const LIBFUZZER_TURN: Duration = Duration::from_millis(100);
const RUNS_PER_PARTNER: u32 = 64;
/// The session skips single calls as it likes, and all that are left once its time is up.
const MAX_SKIPS_IN_A_ROW: u32 = 64;
/// Faults that came without counters cannot be told apart, so only this many are kept.
const MAX_UNTRACED_FAULTS: u32 = 20;

/// Who made an input.
#[derive(Clone, Copy)]
enum Maker<'a> {
    OurStage,
    /// With its fields for a file's name.
    Other(&'a str),
}

struct Stages<'a> {
    run: &'a mut Run,
    session: Session,
    executor: Executor<'a>,
    libfuzzer: OwnStage<'a>,
    /// For our mutants. One that passes it and shows new edges is run again with the full limit.
    time_limit: Duration,
    unseen: Unseen,
    /// In the order of [`Fault`].
    faults: [CrashKinds; 2],
    untraced_faults: u32,
    /// The entries that run to their end.
    entries: Vec<PathBuf>,
    /// Those with new edges that have not been picked yet.
    unvisited: Vec<PathBuf>,
}

pub fn fuzz<'a>(run: &'a mut Run, harness: &'a Harness, mut executor: Executor<'a>) -> Result<()> {
    let counters = executor.trace().len();
    let mut stages = Stages {
        libfuzzer: OwnStage::new(run, harness, &[], true)?,
        session: Session::new(run.rng.below(usize::MAX) as u64, Some(run.campaign.clone())),
        time_limit: run.time_limit(),
        run,
        executor,
        unseen: Unseen::new(counters),
        faults: [(); 2].map(|()| CrashKinds::new(counters)),
        untraced_faults: 0,
        entries: Vec::new(),
        unvisited: Vec::new(),
    };
    let outcome = stages.run_seeds().and_then(|()| stages.take_turns());
    let saved = stages.save_last_faults();
    stages.run.end(stages.session, outcome.and(saved))
}

impl Stages<'_> {
    fn run_seeds(&mut self) -> Result<()> {
        let (mut crashing, mut slowest) = (Vec::new(), Duration::ZERO);
        for path in self.run.folder.queue.clone() {
            self.run.cancel().check()?;
            let (input, began) = (read_input(&path)?, Instant::now());
            match self.execute(&input, self.time_limit)? {
                None => {
                    slowest = slowest.max(began.elapsed());
                    self.note_coverage();
                    self.session.queue_new_entry(&path, None, &[]);
                    self.libfuzzer.corpus.add(&input)?;
                    self.entries.push(path);
                }
                Some(Fault::Crash) => crashing.push((path, input)),
                Some(Fault::Hang) => {}
            }
        }
        ensure!(!self.entries.is_empty(), diagnosis::ALL_SEEDS_FAIL);
        for (path, input) in crashing {
            kept::keep_crashing_seed(&self.run.folder.path, &path, &input, &self.run.context)?;
        }
        self.time_limit = self.run.short_time_limit(slowest);
        let mut figures = self.run.folder.statistics.figures();
        (figures.total_edges, figures.time_limit) = (self.unseen.bitmap().len(), self.time_limit);
        drop(figures);
        self.run.begin()
    }

    fn take_turns(&mut self) -> Result<()> {
        while !self.run.is_over() && !self.libfuzzer.has_finished {
            for import in self.run.siblings.fetch(&self.run.folder) {
                self.adopt(&import.input, &import.origin)?;
            }
            self.our_turn()?;
            self.session.leave_stage(self.executor.trace());
            for found in self.libfuzzer.work(LIBFUZZER_TURN, self.run)? {
                match found {
                    Found::Entry(input) => drop(self.adopt(&input, own_stage::ORIGIN)?),
                    // If it fails here too, it is saved only if it is of a new kind.
                    Found::Fault(fault, input) => {
                        if self.run.is_over() || self.adopt(&input, own_stage::ORIGIN)?.is_none() {
                            self.run
                                .folder
                                .add_fault(fault, &input, own_stage::ORIGIN)?;
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn save_last_faults(&mut self) -> Result<()> {
        for found in self.libfuzzer.end(self.run)? {
            if let Found::Fault(fault, input) = found {
                self.run
                    .folder
                    .add_fault(fault, &input, own_stage::ORIGIN)?;
            }
        }
        Ok(())
    }

    fn any_entry(&mut self) -> PathBuf {
        self.entries[self.run.rng.below(self.entries.len())].clone()
    }

    fn our_turn(&mut self) -> Result<()> {
        let path = self.unvisited.pop().unwrap_or_else(|| self.any_entry());
        let (parent, max_len) = (read_input(&path)?, self.executor.max_len);
        let (mut partner, mut mutant, mut skips) = (Vec::new(), Vec::new(), 0);
        self.session.queue_get(&path, self.executor.trace());
        for count in 0..self.session.fuzz_count(&parent) {
            if skips == MAX_SKIPS_IN_A_ROW || self.run.is_over() {
                break;
            }
            if count % RUNS_PER_PARTNER == 0 {
                partner = read_input(&self.any_entry())?;
            }
            let output = self
                .session
                .fuzz(&parent, &partner, max_len, self.executor.trace());
            let Some(output) = output.filter(|output| !output.is_empty()) else {
                skips += 1;
                continue;
            };
            skips = 0;
            output.clone_into(&mut mutant);
            self.session
                .before_execution(&mutant, true, self.executor.trace());
            let fault = self.execute(&mutant, self.time_limit)?;
            self.session.after_execution(self.executor.trace());
            self.judge(&mutant, fault, Maker::OurStage)?;
        }
        Ok(())
    }

    /// Runs an input that another fuzzer has saved, and returns how it failed.
    fn adopt(&mut self, input: &[u8], origin: &str) -> Result<Option<Fault>> {
        if self.run.is_over() || self.run.folder.has_queued(input) {
            return Ok(None);
        }
        self.session
            .before_execution(input, false, self.executor.trace());
        let fault = self.execute(input, self.run.time_limit())?;
        self.judge(input, fault, Maker::Other(origin))?;
        self.session.leave_stage(self.executor.trace());
        Ok(fault)
    }

    /// libFuzzer's custom mutator cannot give it an empty input, which it has run at its start anyway.
    fn execute(&mut self, input: &[u8], limit: Duration) -> Result<Option<Fault>> {
        if input.is_empty() {
            self.executor.trace().fill(0);
            return Ok(None);
        }
        self.run.folder.statistics.figures().execs += 1;
        self.executor.run(input, limit, self.run.cancel())
    }

    fn judge(&mut self, input: &[u8], fault: Option<Fault>, maker: Maker) -> Result<()> {
        if let Some(fault) = fault {
            return self.judge_fault(input, fault, maker);
        }
        let Some(has_new_edges) = self.note_coverage() else {
            return Ok(());
        };
        let origin = self.origin(maker);
        if let Some(path) = self.run.folder.add_find(input, &origin, has_new_edges)? {
            self.session
                .queue_new_entry(&path, None, self.executor.trace());
            if origin != own_stage::ORIGIN {
                self.libfuzzer.corpus.add(input)?;
            }
            self.unvisited.extend(has_new_edges.then(|| path.clone()));
            self.entries.push(path);
        }
        Ok(())
    }

    fn judge_fault(&mut self, input: &[u8], mut fault: Fault, maker: Maker) -> Result<()> {
        let trace = self.executor.trace();
        let is_untraced = trace.iter().all(|&count| count == 0);
        self.untraced_faults += u32::from(is_untraced);
        crash_kinds::simplify(trace);
        let is_new = self.faults[fault as usize].add(trace, |_| true) != Novelty::None;
        if !(is_new || is_untraced && self.untraced_faults <= MAX_UNTRACED_FAULTS) {
            return Ok(());
        }
        let is_cut_short =
            matches!(maker, Maker::OurStage) && self.time_limit < self.run.time_limit();
        if fault == Fault::Hang && is_cut_short {
            let verdict = self.execute(input, self.run.time_limit())?;
            crash_kinds::simplify(self.executor.trace());
            let Some(verdict) = verdict else {
                return Ok(());
            };
            fault = verdict;
        }
        let origin = self.origin(maker);
        self.run.folder.add_fault(fault, input, &origin)
    }

    fn origin(&mut self, maker: Maker) -> String {
        match maker {
            Maker::Other(origin) => origin.to_owned(),
            Maker::OurStage => {
                let label = self.session.describe().unwrap_or(b"op:fuzzpilot");
                String::from_utf8_lossy(label)
                    .trim_end_matches('\0')
                    .to_owned()
            }
        }
    }

    /// If the last run was new, notes it and returns whether it had a new edge.
    fn note_coverage(&mut self) -> Option<bool> {
        let new_edges = self.unseen.add(self.executor.trace())?;
        let mut figures = self.run.folder.statistics.figures();
        figures.edges += new_edges;
        figures.bitmap = Some(self.unseen.bitmap().to_vec());
        Some(new_edges > 0)
    }
}
