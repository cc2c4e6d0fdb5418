//! Tells UBSan's edges from the target's own.
//!
//! Each check adds an edge that only undefined behaviour reaches. Counted as unreached code, those
//! would put every function with much arithmetic on the frontier.

use super::code::Slot;

/// The compiler joins checks of one kind at a common end, which is a jump or two away.
const MAX_JUMPS: usize = 4;

/// How a stretch of straight code ends.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Exit {
    /// With UBSan's trap, or a call of its handler.
    Report,
    Jump(u64),
    /// With a condition, a return or the next edge's guard.
    Other,
}

/// The exits of one function, by their rising addresses.
#[derive(Default)]
pub(super) struct Exits(Vec<(u64, Exit)>);

impl Exits {
    pub fn add(&mut self, address: u64, exit: Exit) {
        self.0.push((address, exit));
    }

    /// The slots, among those that are read at these addresses, from which code runs into a report.
    pub fn guards_before_reports(&self, reads: &[(u64, Slot)]) -> Vec<Slot> {
        if self.0.iter().all(|(_, exit)| *exit != Exit::Report) {
            return Vec::new();
        }
        let doomed = reads.iter().filter(|read| self.is_reported(read.0 + 1));
        let mut slots: Vec<Slot> = doomed.map(|read| read.1).collect();
        slots.sort_unstable();
        slots.dedup();
        slots
    }

    fn is_reported(&self, mut address: u64) -> bool {
        for _ in 0..=MAX_JUMPS {
            let next = self.0.partition_point(|exit| exit.0 < address);
            match self.0.get(next) {
                Some(&(_, Exit::Jump(target))) => address = target,
                exit => return matches!(exit, Some((_, Exit::Report))),
            }
        }
        false
    }
}
