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

/// Whether a coverage map shows `edge`, which may lie beyond its end.
#[inline]
pub fn is_hit(trace: &[u8], edge: u32) -> bool {
    trace.get(edge as usize).is_some_and(|&hits| hits != 0)
}

/// The entries of a coverage map that were hit, in ascending order.
pub fn edges_in(trace: &[u8]) -> Vec<u32> {
    let (words, rest) = trace.as_chunks::<8>();
    let mut last = [0; 8];
    last[..rest.len()].copy_from_slice(rest);
    let mut edges = Vec::new();
    // Maps are sparse, so eight entries are tested at once.
    for (number, word) in words.iter().chain([&last]).enumerate() {
        let mut counts = u64::from_le_bytes(*word);
        while counts != 0 {
            let place = counts.trailing_zeros() / 8;
            edges.push(number as u32 * 8 + place);
            counts &= !(0xff << (place * 8));
        }
    }
    edges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_that_was_hit_is_listed() {
        assert_eq!(
            edges_in(&[1, 0, 0, 0, 0, 0, 0, 128, 3, 0, 255]),
            [0, 7, 8, 10]
        );
    }
}
