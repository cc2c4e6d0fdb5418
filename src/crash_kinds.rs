//! Guesses from its edges whether a crash is of a new kind, since AFL++ tells no stack.
//!
//! AFL++ saves every crash with an edge that no crash had before, which is mostly a known bug
//! reached by another way. A crash counts as a new kind if it ran code that has never run, or if it
//! differs from all earlier crashes in more edges than there have been such crashes.

/// AFL++ puts these in the map of a crash or timeout, for an edge that was hit and one that was not.
pub const HIT: u8 = 128;
const MISSED: u8 = 1;

/// Whether this coverage map, which has no spare entries, is that of a crash or a timeout.
#[inline]
pub fn is_fault(trace: &[u8]) -> bool {
    !trace.is_empty() && trace.iter().all(|&entry| matches!(entry, HIT | MISSED))
}

/// Turns a run's hit counts into the map of a crash or a timeout, as AFL++ does.
pub fn simplify(trace: &mut [u8]) {
    for entry in trace {
        *entry = if *entry == 0 { MISSED } else { HIT };
    }
}

/// How a crash compares with those before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Novelty {
    /// No edge sets it apart, so AFL++ drops it.
    None,
    /// AFL++ saves it, but it is probably a known bug.
    NewWay,
    NewKind,
}

/// This holds what the crashes so far have had in common.
pub struct CrashKinds {
    /// For each map entry, whether some crash hit it, and whether some crash missed it.
    was_hit: Vec<bool>,
    was_missed: Vec<bool>,
    /// How many crashes have differed from all before them.
    distinct: usize,
}

impl CrashKinds {
    pub fn new(map_len: usize) -> Self {
        Self {
            was_hit: vec![false; map_len],
            was_missed: vec![false; map_len],
            distinct: 0,
        }
    }

    /// Adds a crash's map, and compares it with the earlier ones. `is_reached` says whether a
    /// queue entry has an edge.
    pub fn add(&mut self, trace: &[u8], is_reached: impl Fn(usize) -> bool) -> Novelty {
        let (mut differences, mut has_new_code) = (0, false);
        let known = self.was_hit.iter_mut().zip(&mut self.was_missed);
        for (edge, (&entry, (was_hit, was_missed))) in trace.iter().zip(known).enumerate() {
            let was_so = if entry == HIT { was_hit } else { was_missed };
            if !std::mem::replace(was_so, true) {
                differences += 1;
                has_new_code |= entry == HIT && !is_reached(edge);
            }
        }
        let is_new = has_new_code || differences > self.distinct;
        self.distinct += usize::from(differences > 0);
        match (is_new, differences) {
            (true, _) => Novelty::NewKind,
            (false, 0) => Novelty::None,
            (false, _) => Novelty::NewWay,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crash(edges: impl IntoIterator<Item = usize>) -> [u8; 64] {
        let mut trace = [MISSED; 64];
        edges.into_iter().for_each(|edge| trace[edge] = HIT);
        trace
    }

    #[test]
    fn a_known_crash_is_not_new_by_another_way_but_new_code_is() {
        let mut kinds = CrashKinds::new(64);
        let mut add = |trace: [u8; 64]| kinds.add(&trace, |edge| edge < 60);
        assert_eq!(add(crash(0..10)), Novelty::NewKind);
        assert_eq!(add(crash(0..10)), Novelty::None);
        assert!((10..20).all(|detour| add(crash((0..10).chain([detour]))) == Novelty::NewWay));
        assert_eq!(add(crash((0..10).chain([60]))), Novelty::NewKind);
        assert_eq!(add(crash(30..50)), Novelty::NewKind);
        assert_eq!(add(crash(30..51)), Novelty::NewWay);
    }

    #[test]
    fn an_ordinary_run_is_no_fault() {
        assert!(is_fault(&crash(3..9)));
        assert!(!is_fault(&[1, 0, 128]) && !is_fault(&[1, 2]) && !is_fault(&[]));
    }
}
