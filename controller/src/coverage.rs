//! Which map entries the campaign has reached, known the moment a find is made.

use fuzzpilot_engine::crash_kinds::is_fault;
use fuzzpilot_engine::probe;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

#[derive(Default)]
pub(crate) struct Coverage {
    reached: OnceLock<Box<[AtomicBool]>>,
    edges: AtomicU32,
    /// For each map entry, the queue entry that reached it last, counted from 1.
    holders: OnceLock<Box<[AtomicU32]>>,
}

impl Coverage {
    pub fn set_map_len(&self, len: usize) {
        self.reached
            .get_or_init(|| (0..len).map(|_| AtomicBool::new(false)).collect());
        self.holders
            .get_or_init(|| (0..len).map(|_| AtomicU32::new(0)).collect());
    }

    pub fn map_len(&self) -> Option<usize> {
        self.reached.get().map(|reached| reached.len())
    }

    /// The entries of AFL++'s map that the target can hit; none until their number is known.
    #[inline]
    pub fn used_part<'a>(&self, trace: &'a [u8]) -> &'a [u8] {
        &trace[..trace.len().min(self.map_len().unwrap_or(0))]
    }

    pub fn is_reached(&self, edge: usize) -> bool {
        let flag = self.reached.get().and_then(|reached| reached.get(edge));
        flag.is_some_and(|flag| flag.load(Relaxed))
    }

    /// Adds a map that is non-zero where it was hit, and returns its new edges.
    pub fn add(&self, map: &[u8]) -> Vec<u32> {
        self.add_edges(probe::edges_in(self.used_part(map)))
    }

    fn add_edges(&self, mut new_edges: Vec<u32>) -> Vec<u32> {
        let reached = self.reached.get().map_or(&[][..], |reached| reached);
        new_edges.retain(|&edge| {
            let flag = &reached[edge as usize];
            !flag.load(Relaxed) && !flag.swap(true, Relaxed)
        });
        self.edges.fetch_add(new_edges.len() as u32, Relaxed);
        new_edges
    }

    /// The edges of a run. A crash or a hang has none.
    pub fn edges_in(&self, trace: &[u8]) -> Vec<u32> {
        match self.used_part(trace) {
            trace if is_fault(trace) => Vec::new(),
            trace => probe::edges_in(trace),
        }
    }

    /// Like [`Self::add`], and also notes that queue entry `id` has this trace.
    pub fn hold(&self, trace: &[u8], id: u32) -> Vec<u32> {
        let edges = probe::edges_in(self.used_part(trace));
        let holders = self.holders.get().map_or(&[][..], |holders| holders);
        for &edge in &edges {
            holders[edge as usize].store(id.wrapping_add(1), Relaxed);
        }
        self.add_edges(edges)
    }

    /// By queue entry, how many edges it was the last to reach. These entries cover every edge.
    pub fn edges_held(&self) -> HashMap<u32, u32> {
        let mut counts = HashMap::new();
        for holder in self.holders.get().into_iter().flatten() {
            if let Some(id) = holder.load(Relaxed).checked_sub(1) {
                *counts.entry(id).or_default() += 1;
            }
        }
        counts
    }

    /// The queue entries that were the last to reach one of these map entries.
    pub fn holders_of(&self, edges: Range<usize>) -> BTreeSet<u32> {
        let holders = self.holders.get().and_then(|holders| holders.get(edges));
        let ids = holders.into_iter().flatten();
        ids.filter_map(|holder| holder.load(Relaxed).checked_sub(1))
            .collect()
    }

    pub fn edges(&self) -> u32 {
        self.edges.load(Relaxed)
    }

    pub fn snapshot(&self) -> Vec<u8> {
        let reached = self.reached.get().into_iter().flatten();
        reached.map(|flag| u8::from(flag.load(Relaxed))).collect()
    }
}
