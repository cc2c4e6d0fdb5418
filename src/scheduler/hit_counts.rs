//! Rations the finds of our stage that have only new hit counts.
//!
//! AFL++ saves such an input and runs it about eight times more. Early in a campaign most finds are
//! of this kind, and took 40 % of the time on SQLite, though few are ever visited. So once they have
//! had their share, a run with no new edge is given counts that AFL++ has seen before. Which edges
//! were hit never changes, and that alone decides about crashes, hangs and new edges. A count that
//! was hidden stays new, to be found again when there is time.

/// Our stage may save one such find for this many executions.
const EXECS_PER_FIND: u32 = 200;
/// It may save up for this many finds, which is also what it starts with.
const MAX_SAVED_FINDS: u32 = 64;

/// This ration decides which runs may show new hit counts, and hides those of the others.
pub struct HitCountRation {
    /// For each map entry, a count that AFL++ has seen there, or 0.
    seen: Vec<u8>,
    credit: u32,
}

impl HitCountRation {
    pub fn new(map_len: usize) -> Self {
        Self {
            seen: vec![0; map_len],
            credit: MAX_SAVED_FINDS * EXECS_PER_FIND,
        }
    }

    /// Learns from the map of a queue entry, in which AFL++ has turned each count into one bit.
    pub fn learn(&mut self, trace: &[u8]) {
        for (seen, &bit) in self.seen.iter_mut().zip(trace) {
            let least_count = match bit {
                4 => 3,
                8..=64 => bit / 2,
                _ => bit,
            };
            *seen = if *seen == 0 { least_count } else { *seen };
        }
    }

    /// For each map entry, a count that a queue entry has shown there, or 0.
    pub fn seen(&self) -> &[u8] {
        &self.seen
    }

    /// Reports a find of our stage that has no new edge.
    pub fn spend(&mut self) {
        self.credit = self.credit.saturating_sub(EXECS_PER_FIND);
    }

    /// Takes the map of one of our executions, before AFL++ has looked at it. An input that
    /// `is_inflated` to test a limit always has new counts, and would make a slow queue entry.
    pub fn apply(&mut self, trace: &mut [u8], is_inflated: bool) {
        self.credit = (self.credit + 1).min(MAX_SAVED_FINDS * EXECS_PER_FIND);
        if self.credit >= EXECS_PER_FIND && !is_inflated {
            return;
        }
        // Neither loop branches, so that both work on many entries at once.
        let is_new = |(&count, &seen): (&u8, &u8)| u8::from(count != 0) & u8::from(seen == 0);
        if trace
            .iter()
            .zip(&self.seen)
            .fold(0, |any, pair| any | is_new(pair))
            == 0
        {
            for (count, &seen) in trace.iter_mut().zip(&self.seen) {
                *count = if *count == 0 { 0 } else { seen };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applied(ration: &mut HitCountRation, mut trace: [u8; 4]) -> [u8; 4] {
        ration.apply(&mut trace, false);
        trace
    }

    #[test]
    fn only_counts_are_hidden_and_only_past_the_ration() {
        let mut ration = HitCountRation::new(4);
        ration.learn(&[1, 4, 64, 0]);
        assert_eq!(applied(&mut ration, [9, 0, 200, 0]), [9, 0, 200, 0]);
        (0..MAX_SAVED_FINDS).for_each(|_| ration.spend());
        assert_eq!(applied(&mut ration, [9, 0, 200, 0]), [1, 0, 32, 0]);
        assert_eq!(applied(&mut ration, [0, 1, 0, 0]), [0, 3, 0, 0]);
        // With a new edge the input will be saved, and must then show its true counts.
        assert_eq!(applied(&mut ration, [9, 0, 200, 1]), [9, 0, 200, 1]);
        (0..EXECS_PER_FIND).for_each(|_| ration.apply(&mut [], false));
        assert_eq!(applied(&mut ration, [9, 0, 200, 0]), [9, 0, 200, 0]);
    }
}
