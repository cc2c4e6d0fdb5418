//! The few edges by which a run shows that the target refused its input.

use fuzzpilot_engine::probe;
use std::sync::OnceLock;

/// The edges are learned once, by probing. Until then no run counts as refused.
#[derive(Default)]
pub(crate) struct ErrorPaths(OnceLock<Vec<u32>>);

impl ErrorPaths {
    pub fn set(&self, edges: Vec<u32>) {
        self.0.get_or_init(|| edges);
    }

    /// Whether a run with this coverage map took one of the paths.
    #[inline]
    pub fn are_in(&self, trace: &[u8]) -> bool {
        let mut edges = self.0.get().into_iter().flatten();
        edges.any(|&edge| probe::is_hit(trace, edge))
    }
}
