//! The latest crashes of new kinds, each of which is mutated for a short while.

use super::finds::{MAX_FOLLOWED_BYTES, site_of};
use crate::rng::Rng;
use crate::span::Span;
use std::ops::Range;

const MAX_CRASHES: usize = 32;
const CALLS_PER_CRASH: u32 = 256;

struct Crash {
    input: Vec<u8>,
    /// The bytes that differ from the input that it was made from; empty if unknown.
    site: Span,
    calls_left: u32,
}

/// The pool keeps crashes until they have had their calls.
pub(super) struct CrashPool {
    crashes: Vec<Crash>,
    current: usize,
    calls_left: u32,
}

impl CrashPool {
    pub fn new() -> Self {
        let empty = || Crash {
            input: Vec::with_capacity(MAX_FOLLOWED_BYTES),
            site: Span::default(),
            calls_left: 0,
        };
        Self {
            crashes: Vec::from_iter((0..MAX_CRASHES).map(|_| empty())),
            current: 0,
            calls_left: 0,
        }
    }

    /// Adds a crash in place of the one with the fewest calls left.
    pub fn add(&mut self, input: &[u8], parent: &[u8]) {
        let spent = self.crashes.iter_mut().min_by_key(|crash| crash.calls_left);
        if let Some(crash) = spent.filter(|_| (1..=MAX_FOLLOWED_BYTES).contains(&input.len())) {
            crash.input.clear();
            crash.input.extend_from_slice(input);
            crash.site = site_of(parent, input);
            self.calls_left += CALLS_PER_CRASH - crash.calls_left;
            crash.calls_left = CALLS_PER_CRASH;
        }
    }

    pub fn has_calls_left(&self) -> bool {
        self.calls_left > 0
    }

    /// Begins a round on the crash that has had the fewest calls.
    pub fn begin_round(&mut self) -> &[u8] {
        let calls_left = |&place: &usize| self.crashes[place].calls_left;
        self.current = (0..MAX_CRASHES).max_by_key(calls_left).unwrap_or(0);
        &self.crashes[self.current].input
    }

    /// Counts a call on the round's crash, and usually returns its site: the edit that caused the
    /// crash is the likeliest to cause another if it is varied.
    pub fn begin_call(&mut self, rng: &mut Rng) -> Option<Range<usize>> {
        let crash = &mut self.crashes[self.current];
        if crash.calls_left > 0 {
            crash.calls_left -= 1;
            self.calls_left -= 1;
        }
        Some(crash.site.range()).filter(|site| !site.is_empty() && !rng.one_in(4))
    }
}
