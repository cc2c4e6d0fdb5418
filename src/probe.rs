//! Probes: inputs that a learner has the target run, in order to test a guess.

/// An outcome says what happened when the target ran one probe.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    /// The entries of the coverage map that were hit, in ascending order. Empty if the probe did
    /// not run to its end, or was not run at all.
    pub edges: Vec<u32>,
    /// How many of them the campaign had not reached before.
    pub new_edges: u32,
    /// Whether the run took one of the target's known error paths.
    pub is_rejected: bool,
    /// The time of the run, and of what AFL++ did to save it.
    pub seconds: f32,
}

impl Outcome {
    /// Whether the target ran the probe to its end, and took no known error path.
    pub fn is_accepted(&self) -> bool {
        !self.edges.is_empty() && !self.is_rejected
    }

    pub fn has_edge(&self, edge: u32) -> bool {
        self.edges.binary_search(&edge).is_ok()
    }
}

/// Runs probes on the target, and returns one outcome for each, or `None` once the campaign ends.
pub type RunProbes<'a> = &'a mut dyn FnMut(&[Vec<u8>]) -> Option<Vec<Outcome>>;
