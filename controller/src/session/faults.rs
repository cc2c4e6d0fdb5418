//! Notices the crashes of every stage, and keeps our stage's timeouts from taking all of its time.

use super::dropped_crashes::DroppedCrashes;
use super::{Running, Session};
use fuzzpilot_engine::crash_kinds::{self, CrashKinds, Novelty};
use fuzzpilot_engine::mutator::MAX_FOLLOWED_BYTES;
use fuzzpilot_engine::scheduler::TimeoutRation;
use std::ops::Range;
use std::time::{Duration, Instant};

/// Under a shorter limit, a crash may time out while the sanitizer reports it, and AFL++ finds it
/// only by running it again. From the longer one on, AFL++ runs no timeout again.
const RATIONED_LIMITS: Range<Duration> = Duration::from_millis(100)..Duration::from_secs(1);

/// This watch holds what is needed to judge an execution once it has ended.
pub(super) struct FaultWatch {
    kinds: CrashKinds,
    pub dropped: Option<DroppedCrashes>,
    pub timeouts: TimeoutRation,
    /// AFL++'s limit for one execution. It tells no outcome, so a fault that took less is a crash.
    time_limit: Duration,
    /// When the execution under way began, and its input unless that is too long to follow.
    began: Option<Instant>,
    input: Vec<u8>,
}

impl FaultWatch {
    pub fn new(map_len: usize, time_limit: Duration) -> Self {
        Self {
            kinds: CrashKinds::new(map_len),
            dropped: None,
            timeouts: TimeoutRation::new(map_len),
            time_limit,
            began: None,
            input: Vec::with_capacity(MAX_FOLLOWED_BYTES),
        }
    }

    pub fn begin(&mut self, input: &[u8], now: Instant) {
        self.began = Some(now);
        self.input.clear();
        if input.len() <= MAX_FOLLOWED_BYTES {
            self.input.extend_from_slice(input);
        }
    }

    /// Whether the execution that has just ended was a timeout of the kind that is rationed.
    pub fn is_rationed_timeout(&self) -> bool {
        RATIONED_LIMITS.contains(&self.time_limit)
            && (self.began).is_some_and(|began| began.elapsed() >= self.time_limit)
    }
}

impl Session {
    /// `trace` is the map of the last execution, which AFL++ has judged.
    pub(super) fn notice_crash(&mut self, now: Instant, trace: &[u8]) {
        let (faults, coverage) = (&mut self.faults, &self.shared.coverage);
        let is_in_time = (faults.began.take()).is_some_and(|began| now - began < faults.time_limit);
        let trace = coverage.used_part(trace);
        if !is_in_time || !crash_kinds::is_fault(trace) {
            return;
        }
        let novelty = faults.kinds.add(trace, |edge| coverage.is_reached(edge));
        match &mut faults.dropped {
            Some(dropped) if novelty == Novelty::None => dropped.add_dropped(trace, &faults.input),
            Some(dropped) => dropped.add_saved(trace),
            None => {}
        }
        let is_new_kind = novelty == Novelty::NewKind;
        let running = self.running.map(|(running, _)| running);
        let receipt = match running {
            Some(Running::Mutation(receipt)) => Some(receipt),
            _ => None,
        };
        self.mutator
            .report_crash(&faults.input, receipt, is_new_kind);
        if is_new_kind {
            self.stage.found_crash(running.is_some());
        }
    }

    pub(super) fn write_dropped_crashes(&mut self) {
        // On a full disk they go on waiting, and afl-fuzz stops at its own next find.
        let _ = self.faults.dropped.as_mut().map(DroppedCrashes::write);
    }
}
