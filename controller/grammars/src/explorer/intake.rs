//! Decides which inputs become examples: those that the target accepts quickly, each only once.

use super::late_errors::LateErrors;
use fuzzpilot_engine::hash::fnv1a;
use fuzzpilot_engine::probe::{Outcome, RunProbes};
use std::collections::{HashSet, VecDeque};

pub(super) const MAX_EXAMPLE_BYTES: usize = 4096;
const MAX_WAITING: usize = 256;
/// Samples are taken only while fewer inputs wait, since the explorer's own finds come first.
const MAX_WAITING_FOR_SAMPLES: usize = 32;
/// How many hashes of inputs are remembered, so that none runs twice.
const MAX_REMEMBERED: usize = 1 << 16;
/// An example passes its time on to every probe made from it, so it may be only this much slower
/// than the typical probe.
pub(super) const MAX_FIND_SLOWDOWN: f32 = 2.5;
/// A sample is allowed more, because it brings what the grammar alone would not write.
pub(super) const MAX_SAMPLE_SLOWDOWN: f32 = 8.0;
/// By what factor each probe moves the estimate of the typical time.
const TIME_STEP: f32 = 1.01;

/// The intake holds accepted inputs until they are parsed.
#[derive(Default)]
pub(super) struct Intake {
    pub late_errors: LateErrors,
    pub waiting: VecDeque<Vec<u8>>,
    seen: HashSet<u64>,
    /// About the median time of a probe.
    typical_seconds: Option<f32>,
}

impl Intake {
    pub fn is_new(&mut self, input: &[u8]) -> bool {
        if self.seen.len() == MAX_REMEMBERED {
            self.seen.clear();
        }
        self.seen.insert(fnv1a(input))
    }

    pub fn note_time(&mut self, outcome: &Outcome) {
        if outcome.new_edges == 0 && outcome.seconds > 0.0 {
            let typical = self.typical_seconds.get_or_insert(outcome.seconds);
            *typical *= if outcome.seconds > *typical {
                TIME_STEP
            } else {
                TIME_STEP.recip()
            };
        }
    }

    /// The first few of the samples that have not run yet.
    pub fn choose<'a>(&mut self, samples: impl Iterator<Item = &'a [u8]>) -> Vec<Vec<u8>> {
        let room = MAX_WAITING_FOR_SAMPLES.saturating_sub(self.waiting.len());
        let fresh =
            samples.filter(|sample| sample.len() <= MAX_EXAMPLE_BYTES && self.is_new(sample));
        fresh.take(room).map(<[u8]>::to_vec).collect()
    }

    /// Runs the inputs, even those that have just run, because a find's time includes saving it.
    pub fn admit(&mut self, inputs: Vec<Vec<u8>>, max_slowdown: f32, run: RunProbes) -> Option<()> {
        if inputs.is_empty() {
            return Some(());
        }
        let outcomes = run(&inputs)?;
        let max_seconds = self
            .typical_seconds
            .map_or(f32::INFINITY, |typical| typical * max_slowdown);
        for (input, outcome) in inputs.into_iter().zip(outcomes).rev() {
            if self.late_errors.accepts(&outcome)
                && outcome.seconds <= max_seconds
                && input.len() <= MAX_EXAMPLE_BYTES
            {
                self.waiting.push_front(input);
            }
        }
        self.waiting.truncate(MAX_WAITING);
        Some(())
    }
}
