//! The few edges by which a run shows that the target refused its input.

use std::sync::OnceLock;

/// The edges are learned once, by probing. Until then no run counts as refused.
#[derive(Default)]
pub(crate) struct ErrorPaths(OnceLock<Vec<u32>>);

impl ErrorPaths {
    pub fn set(&self, edges: Vec<u32>) {
        self.0.get_or_init(|| edges);
    }

    #[inline]
    pub fn edges(&self) -> &[u32] {
        self.0.get().map_or(&[], Vec::as_slice)
    }

    /// Whether a run with this coverage map took one of the paths.
    #[inline]
    pub fn are_in(&self, trace: &[u8]) -> bool {
        let is_hit = |&edge: &u32| trace.get(edge as usize).is_some_and(|&hits| hits != 0);
        self.edges().iter().any(is_hit)
    }
}
