//! Rations the timeouts of our stage that AFL++ runs again.
//!
//! AFL++ confirms each timeout with a new trace by a run of a whole second. Our mutants reach one
//! slow loop by many ways, which took half of the time on a regular expression engine. So past the
//! ration, a timeout that has no new edge is given a trace that AFL++ has seen in a timeout before.
//! Its own trace stays new, to be confirmed when there is time.

use std::time::Duration;

/// One timeout may be confirmed for this much of our stage's time.
const TIME_PER_TIMEOUT: Duration = Duration::from_secs(20);
/// It may save up for this many, which is also what it starts with.
const MAX_SAVED_TIMEOUTS: u32 = 2;

/// This ration decides which timeouts AFL++ gets to see, and disguises the others.
pub struct TimeoutRation {
    /// The edges of the first timeout that the queue also has, with counts that AFL++ has seen. A
    /// run that ended just in time is therefore no find either.
    disguise: Vec<u8>,
    /// For each map entry, whether a timeout that AFL++ saw has hit it.
    shown: Vec<bool>,
    credit: Duration,
}

impl TimeoutRation {
    pub fn new(map_len: usize) -> Self {
        Self {
            disguise: Vec::with_capacity(map_len),
            shown: vec![false; map_len],
            credit: TIME_PER_TIMEOUT * MAX_SAVED_TIMEOUTS,
        }
    }

    pub fn earn(&mut self, time: Duration) {
        self.credit = (self.credit + time).min(TIME_PER_TIMEOUT * MAX_SAVED_TIMEOUTS);
    }

    /// Takes the map of a timeout before AFL++ has looked at it. `queue_counts` has, for each entry,
    /// a count that a queue entry showed there, or 0.
    pub fn apply(&mut self, trace: &mut [u8], queue_counts: &[u8]) {
        let entries = || trace.iter().zip(&self.shown).zip(queue_counts);
        let is_new = entries().any(|((&count, &shown), _)| count != 0 && !shown);
        let has_new_edge =
            entries().any(|((&count, &shown), &queued)| count != 0 && !shown && queued == 0);
        if self.credit < TIME_PER_TIMEOUT && !has_new_edge {
            let len = self.disguise.len().min(trace.len());
            return trace[..len].copy_from_slice(&self.disguise[..len]);
        }
        if self.disguise.is_empty() {
            let known = |((&count, _), &queued): ((&u8, _), &u8)| queued * u8::from(count != 0);
            self.disguise.extend(entries().map(known));
        }
        for (shown, &count) in self.shown.iter_mut().zip(&*trace) {
            *shown |= count != 0;
        }
        self.credit = self
            .credit
            .saturating_sub(TIME_PER_TIMEOUT * u32::from(is_new));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_timeouts_in_known_code_are_disguised_and_only_past_the_ration() {
        let mut ration = TimeoutRation::new(5);
        let applied = |ration: &mut TimeoutRation, mut trace: [u8; 5]| {
            ration.apply(&mut trace, &[1, 2, 3, 0, 0]);
            trace
        };
        assert_eq!(applied(&mut ration, [9, 0, 0, 9, 0]), [9, 0, 0, 9, 0]);
        assert_eq!(applied(&mut ration, [9, 9, 0, 0, 0]), [9, 9, 0, 0, 0]);
        assert_eq!(applied(&mut ration, [9, 0, 9, 9, 0]), [1, 0, 0, 0, 0]);
        assert_eq!(applied(&mut ration, [9, 0, 0, 0, 9]), [9, 0, 0, 0, 9]);
        ration.earn(TIME_PER_TIMEOUT);
        assert_eq!(applied(&mut ration, [9, 0, 9, 9, 0]), [9, 0, 9, 9, 0]);
    }
}
