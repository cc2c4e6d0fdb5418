//! FuzzPilot as AFL++'s main thread sees it: one method for each hook.
//!
//! [`Session::fuzz`] neither allocates, locks nor makes a system call, so the clock is read in
//! [`Session::before_execution`] and reports leave in [`Session::queue_get`].

mod dropped_crashes;
mod faults;
mod finds;
mod life;
mod slow_entries;
mod synced;

pub use slow_entries::Verdict;

use crate::batches::{Batches, Place};
use crate::control::Controller;
use crate::link::{Report, Shared};
use crate::trials::log;
use faults::FaultWatch;
use fuzzpilot_campaign::afl::queue::EntryName;
use fuzzpilot_engine::MAX_INPUT;
use fuzzpilot_engine::mutator::{Mutator, Receipt};
use fuzzpilot_engine::operators::Operator;
use fuzzpilot_engine::scheduler::{HitCountRation, Stage};
use slow_entries::Pace;
use std::any::Any;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

const YIELD_INTERVAL: Duration = Duration::from_secs(2);
/// The least share of our stage that goes to stress, without a sanitizer and with one. Without one,
/// most of the bugs that stress reaches do not crash.
const STRESS_SHARES: [f32; 2] = [0.12, 0.35];
/// After this many panics our stage stops, as it would only slow the campaign down.
const MAX_PANICS: u32 = 100;

/// The mutator's state in one run of afl-fuzz, from `afl_custom_init` to `afl_custom_deinit`.
pub struct Session {
    mutator: Mutator,
    stage: Stage,
    hit_counts: HitCountRation,
    faults: FaultWatch,
    uses_stress: bool,
    /// Where to save the crashes that AFL++ drops, until fuzzing starts.
    crash_folder: Option<PathBuf>,
    pace: Pace,
    verdict: Verdict,
    shared: Arc<Shared>,
    controller: Option<Controller>,
    instance: Option<PathBuf>,
    is_mutating: bool,
    /// Our executions in each visit, if ours is the only stage.
    count_when_alone: Option<u32>,
    batches: Batches,
    /// The synced entries that learning has heard of.
    synced_ids: HashSet<u32>,
    /// In a trial's child: the arm's folder, and once fuzzing has begun its log.
    arm: Option<PathBuf>,
    trial_log: Option<log::Writer>,
    has_status_screen: bool,
    has_started: bool,
    followed_seeds: usize,
    panics: u32,
    #[cfg(debug_assertions)]
    panics_on_request: bool,
    visit: Visit,
    output: Output,
    /// Whether the execution under way is the first of a mutation or a probe.
    is_rationed: bool,
    /// Our execution that is under way, and when it began.
    running: Option<(Running, Instant)>,
    next_yields: Instant,
}

struct Visit {
    began: Instant,
    seed_id: Option<u32>,
    has_entry: bool,
}

/// An execution of ours whose time counts.
#[derive(Clone, Copy)]
enum Running {
    Mutation(Receipt),
    Probe(Place),
}

/// What has become of the last output of `fuzz`.
#[derive(Clone, Copy, PartialEq)]
enum Output {
    /// There is none, or AFL++ has gone on to other inputs.
    None,
    Returned,
    Executed,
    /// AFL++ asked for its name. Unless a queue entry follows, it was a crash or a hang.
    Named,
}

impl Session {
    /// AFL++ has picked a queue entry, which it may still skip.
    pub fn queue_get(&mut self, path: &Path, trace: &[u8]) {
        self.start();
        let now = Instant::now();
        self.settle_output();
        self.notice_crash(now, trace);
        self.write_dropped_crashes();
        self.end_execution(now, trace);
        if self.stage.is_visiting() {
            // With no other stage, a visit that is meant to skip ours runs it all the same.
            if let Some(controller) = &self.controller
                && self.count_when_alone.is_none()
            {
                controller.report(Report::Visit(self.stage.visit(now - self.visit.began)));
            }
            self.stage.end_visit(now - self.visit.began);
            self.visit.began = now;
        }
        let name = EntryName::parse(path);
        self.visit.seed_id = name.as_ref().map(|name| name.id);
        // Only afl-fuzz has a map, and takes the signal that skips an entry.
        let may_skip = !trace.is_empty() && self.count_when_alone.is_none();
        let is_our_entry = may_skip && name.is_some_and(|name| name.is_ours);
        let file = is_our_entry.then(|| path.metadata().ok()).flatten();
        self.pace
            .begin_visit(file.map(|file| file.len() as usize), now);
        self.visit.has_entry = true;
        self.notice_if_synced(path);
        if now >= self.next_yields {
            self.next_yields = now + YIELD_INTERVAL;
            self.report_yields();
        }
    }

    /// How many times to call [`Self::fuzz`] on `input`.
    pub fn fuzz_count(&mut self, input: &[u8]) -> u32 {
        self.start();
        // AFL++'s splice rounds enter the stage again, but the visit has had its share.
        let is_splice_round = self.visit.has_entry && self.stage.is_visiting();
        if is_splice_round || input.len() > MAX_INPUT || self.pace.is_skipped() {
            return 0;
        }
        self.settle_output();
        // If our stage runs, this is renewed at its end.
        self.pace.begin_havoc(Instant::now());
        if self.running.is_none() {
            self.batches.exchange(&self.shared.batches);
        }
        let imports = self.batches.imports_left() as u32;
        if !self.is_mutating {
            return imports;
        }
        if self.uses_stress {
            let is_sanitized = self.shared.is_sanitized.load(Relaxed);
            (self.mutator).set_stress_share(STRESS_SHARES[usize::from(is_sanitized)]);
        }
        let owed = imports + self.mutator.begin_visit(input, self.visit.seed_id) as u32;
        let count = self.stage.count(owed);
        let permille = (self.stage.share() * 1000.0) as u32;
        self.shared.stage_permille.store(permille, Relaxed);
        self.count_when_alone.map_or(count, |alone| owed + alone)
    }

    /// `trace` is the coverage map, which still shows the execution before.
    #[inline]
    pub fn fuzz(
        &mut self,
        input: &[u8],
        partner: &[u8],
        max_len: usize,
        trace: &[u8],
    ) -> Option<&[u8]> {
        #[cfg(debug_assertions)]
        assert!(
            !std::mem::take(&mut self.panics_on_request),
            "asked for by a test"
        );
        if self.output == Output::Executed && !self.batches.is_current() {
            let trace = self.shared.coverage.used_part(trace);
            (self.mutator).report_trace(trace, self.shared.error_paths.are_in(trace));
        }
        self.settle_output();
        self.shared.started.store(true, Relaxed);
        // Without a map, as in a benchmark, a lack of finds says nothing.
        let may_end_early = !trace.is_empty() && self.count_when_alone.is_none();
        if may_end_early && self.stage.is_overdue() && self.batches.imports_left() == 0 {
            return None;
        }
        let may_probe = !self.mutator.is_owed_time();
        if (may_probe || self.batches.imports_left() > 0) && self.batches.advance() {
            let input = self
                .batches
                .input()
                .filter(|input| input.len() <= max_len)?;
            self.output = Output::Returned;
            return Some(input);
        }
        if !self.is_mutating {
            return None;
        }
        let output = self.mutator.mutate(input, partner, max_len)?;
        self.output = Output::Returned;
        Some(output)
    }

    /// Whether the next execution is the first of our last output.
    pub fn awaits_execution(&self) -> bool {
        self.output == Output::Returned
    }

    /// An `input` of any stage is about to run; `is_in_our_buffer` says where it lies. If it is the
    /// first run of our last output, returns that output as it left us. `trace` is the coverage
    /// map, which still shows the execution before.
    pub fn before_execution(
        &mut self,
        input: &[u8],
        is_in_our_buffer: bool,
        trace: &[u8],
    ) -> Option<&[u8]> {
        self.is_rationed = false;
        // Only this thread writes, which spares the locked instruction.
        if self.has_started {
            let execs = &self.shared.execs;
            execs.store(execs.load(Relaxed) + 1, Relaxed);
        }
        let now = Instant::now();
        self.notice_crash(now, trace);
        // FrameShift may have written into our output, which is restored before it runs.
        let is_restored = is_in_our_buffer && self.output == Output::Returned;
        let output = self.batches.input().unwrap_or(self.mutator.output());
        self.faults
            .begin(if is_restored { output } else { input }, now);
        if is_in_our_buffer && self.output != Output::Returned {
            return None;
        }
        if self.output != Output::Returned {
            self.settle_output();
            if self.running.is_some() {
                self.end_execution(now, trace);
                self.pace.begin_havoc(now);
            }
            self.verdict = self.pace.judge(input, self.stage.exec_time(), now);
            return None;
        }
        self.end_execution(now, trace);
        let running = match self.batches.is_current() {
            true => self.batches.current_probe().map(Running::Probe),
            false => self.mutator.receipt().map(Running::Mutation),
        };
        self.is_rationed = running.is_some();
        self.running = running.map(|running| (running, now));
        self.output = Output::Executed;
        is_in_our_buffer.then(|| self.batches.input().unwrap_or(self.mutator.output()))
    }

    /// Closes the last execution, where another process runs next and tells of none of its own.
    pub fn leave_stage(&mut self, trace: &[u8]) {
        let now = Instant::now();
        self.notice_crash(now, trace);
        self.settle_output();
        self.end_execution(now, trace);
    }

    /// What is to become of the execution that [`Self::before_execution`] was told of.
    pub fn take_verdict(&mut self) -> Verdict {
        std::mem::take(&mut self.verdict)
    }

    /// An input has run, and AFL++ is about to judge its `trace`.
    #[inline]
    pub fn after_execution(&mut self, trace: &mut [u8]) {
        if !std::mem::take(&mut self.is_rationed) {
            return;
        }
        let operator = self
            .mutator
            .operator()
            .filter(|_| !self.batches.is_current());
        if !self.faults.is_rationed_timeout() {
            let is_inflated = operator.is_some() && self.mutator.is_output_inflated();
            self.hit_counts.apply(trace, is_inflated);
        } else if !matches!(operator, Some(Operator::Fragment | Operator::DeepenSpan)) {
            // A fragment has no second chance, and deep nesting may be about to overflow the stack.
            self.faults.timeouts.apply(trace, self.hit_counts.seen());
        }
    }

    /// A hook has panicked, and AFL++ got a harmless answer in its place.
    pub fn survive(&mut self, panic: &(dyn Any + Send)) {
        self.panics += 1;
        self.is_mutating &= self.panics < MAX_PANICS;
        (self.output, self.running) = (Output::None, None);
        if self.panics == 1 {
            self.shared
                .notices
                .say_panicked("a hook", panic, "fuzzing goes on");
        }
    }

    fn settle_output(&mut self) {
        if std::mem::replace(&mut self.output, Output::None) == Output::Named {
            match self.batches.tally() {
                Some(tally) => tally.faults += 1,
                None => self.mutator.report_fault(),
            }
        }
        self.batches.release();
    }

    fn end_execution(&mut self, now: Instant, trace: &[u8]) {
        if let Some((running, began)) = self.running.take() {
            let (time, shared) = (now - began, &self.shared);
            let cost = self.stage.spent(time);
            self.faults.timeouts.earn(time);
            match running {
                Running::Mutation(receipt) => {
                    if receipt.seeks_edges() {
                        self.batches.mutation_rate.charge(time.as_secs_f32());
                    }
                    self.mutator.report_cost(receipt, cost);
                }
                Running::Probe(place) => {
                    self.mutator.report_other_cost(cost);
                    if let Some(outcome) = self.batches.outcome(place) {
                        outcome.edges = shared.coverage.edges_in(trace);
                        outcome.is_rejected = shared.error_paths.are_in(trace);
                        outcome.seconds = time.as_secs_f32();
                    }
                }
            }
        }
        self.batches.exchange(&self.shared.batches);
    }
}
