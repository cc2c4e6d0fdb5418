//! Which map entries the campaign has reached, known the moment a find is made.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

/// AFL++'s bitmap marks a map entry that was never hit with this.
const VIRGIN: u8 = 0xff;

#[derive(Default)]
pub(crate) struct Coverage {
    reached: OnceLock<Box<[AtomicBool]>>,
    edges: AtomicU32,
}

impl Coverage {
    pub fn set_map_len(&self, len: usize) {
        self.reached
            .get_or_init(|| (0..len).map(|_| AtomicBool::new(false)).collect());
    }

    pub fn map_len(&self) -> Option<usize> {
        self.reached.get().map(|reached| reached.len())
    }

    /// Adds one execution's trace and returns how many of its edges are new.
    pub fn add_trace(&self, trace: &[u8]) -> u32 {
        self.add(trace, 0)
    }

    /// Adds AFL++'s `fuzz_bitmap`, which also covers seeds and earlier runs.
    pub fn add_bitmap(&self, bitmap: &[u8]) {
        self.add(bitmap, VIRGIN);
    }

    fn add(&self, map: &[u8], unreached: u8) -> u32 {
        const STRIDE: usize = 32;
        let reached = self.reached.get().map_or(&[][..], |reached| reached);
        let mut new_edges = 0;
        for (marks, flags) in map.chunks(STRIDE).zip(reached.chunks(STRIDE)) {
            if marks != [unreached; STRIDE] {
                for (_, flag) in marks
                    .iter()
                    .zip(flags)
                    .filter(|(mark, _)| **mark != unreached)
                {
                    new_edges += u32::from(!flag.load(Relaxed) && !flag.swap(true, Relaxed));
                }
            }
        }
        self.edges.fetch_add(new_edges, Relaxed);
        new_edges
    }

    pub fn edges(&self) -> u32 {
        self.edges.load(Relaxed)
    }

    pub fn snapshot(&self) -> Vec<u8> {
        self.reached
            .get()
            .into_iter()
            .flatten()
            .map(|flag| u8::from(flag.load(Relaxed)))
            .collect()
    }
}
