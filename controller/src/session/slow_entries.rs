//! Ends AFL++'s visit of an entry of ours that is far slower to mutate than the others.
//!
//! AFL++ plans a visit by the entry's own speed. But when many of its mutants time out, or it is one
//! that we made very long, a single visit can take minutes, which no other stage or entry gets.

use std::time::{Duration, Instant};

/// AFL++'s stages have this long on any entry, or this share of the campaign's age if that is more.
/// So a long campaign does fuzz its slow entries to the end.
const MIN_TIME: Duration = Duration::from_secs(2);
const AGE_DIVISOR: u32 = 50;
/// An entry is slow if its mutants take this many times as long as ordinary ones.
const SLOW_FACTOR: u32 = 6;

/// This counts AFL++'s own executions on one entry.
pub(super) struct Pace {
    campaign_began: Instant,
    /// Since when AFL++'s stages have run without ours, unless the entry is not ours to end.
    began: Option<Instant>,
    execs: u32,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self {
            campaign_began: now,
            began: None,
            execs: 0,
        }
    }

    /// An entry that plain AFL++ would have too, such as a seed, is always fuzzed to the end.
    pub fn begin_visit(&mut self, is_our_entry: bool, now: Instant) {
        (self.began, self.execs) = (is_our_entry.then_some(now), 0);
    }

    /// Reports that our stage is running, or that AFL++'s has just found new code.
    pub fn restart(&mut self, now: Instant) {
        self.begin_visit(self.began.is_some(), now);
    }

    /// Counts an execution of AFL++'s, and returns, once, whether the visit should end.
    pub fn is_too_slow(&mut self, ordinary: Duration, now: Instant) -> bool {
        self.execs = self.execs.saturating_add(1);
        let allowed = MIN_TIME.max((now - self.campaign_began) / AGE_DIVISOR);
        let expected = ordinary.saturating_mul(self.execs.saturating_mul(SLOW_FACTOR));
        let is_over = |began: &mut Instant| now - *began > allowed.max(expected);
        !ordinary.is_zero() && self.began.take_if(is_over).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// After how many executions, which each take `millis` where 1 is ordinary, a visit ends.
    fn ends_after(is_our_entry: bool, millis: u64, age: Duration) -> Option<u64> {
        let start = Instant::now();
        let mut pace = Pace::new(start);
        pace.begin_visit(is_our_entry, start + age);
        (1..2000).find(|execs| {
            let now = start + age + Duration::from_millis(execs * millis);
            pace.is_too_slow(Duration::from_millis(1), now)
        })
    }

    #[test]
    fn only_a_slow_entry_of_ours_is_cut_short_and_less_so_later() {
        assert_eq!(ends_after(true, 50, Duration::ZERO), Some(41));
        assert_eq!(ends_after(true, 5, Duration::ZERO), None);
        assert_eq!(ends_after(false, 50, Duration::ZERO), None);
        assert_eq!(ends_after(true, 50, Duration::from_secs(86_400)), None);
    }
}
