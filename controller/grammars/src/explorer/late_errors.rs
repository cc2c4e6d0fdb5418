//! Recognises inputs that parse but then fail, as on an undefined name.
//!
//! The known error paths may be the parser's alone. But a target reports later errors through
//! much of the same code, which a seed reaches once one of its names is replaced by nonsense.

use super::examples::{Example, is_name};
use super::spellings::NONSENSE;
use fuzzpilot_engine::probe::{Outcome, RunProbes};
use std::sync::Arc;

const MAX_DAMAGED_NAMES: usize = 12;
const JUNK: &[u8] = b" )) ]] ";
/// Fewer edges may be shared by chance.
const MIN_EDGES: usize = 6;

/// These edges are reached after a syntax error and after an undefined name, but not by the seeds.
#[derive(Default)]
pub(super) struct LateErrors {
    edges: Vec<u32>,
}

impl LateErrors {
    pub fn learn(seeds: &[Arc<Example>], run: RunProbes) -> Option<Self> {
        // The last names of an input are the likeliest to be uses.
        let values = seeds.iter().flat_map(|seed| {
            seed.values
                .iter()
                .rev()
                .take(MAX_DAMAGED_NAMES / 2)
                .map(move |value| (seed, &value.bytes))
        });
        let names = values.filter(|(seed, bytes)| is_name(&seed.text[(*bytes).clone()]));
        let mut inputs = Vec::from_iter(seeds.iter().map(|seed| seed.text.clone()));
        for (seed, bytes) in names.take(MAX_DAMAGED_NAMES) {
            let (before, after) = (&seed.text[..bytes.end], &seed.text[bytes.end..]);
            inputs.extend([JUNK, NONSENSE].map(|more| [before, more, after].concat()));
        }
        if inputs.len() == seeds.len() {
            return Some(Self::default());
        }
        let outcomes = run(&inputs)?;
        let (intact, damaged) = outcomes.split_at(seeds.len());
        let mut malformed = damaged
            .iter()
            .step_by(2)
            .filter(|outcome| !outcome.edges.is_empty());
        let mut edges = malformed
            .next()
            .map(|first| first.edges.clone())
            .unwrap_or_default();
        edges.retain(|&edge| {
            malformed.clone().all(|one| one.has_edge(edge))
                && !intact.iter().any(|one| one.has_edge(edge))
        });
        let mut is_confirmed = false;
        for renamed in damaged
            .iter()
            .skip(1)
            .step_by(2)
            .filter(|outcome| outcome.is_accepted())
        {
            if edges.iter().filter(|&&edge| renamed.has_edge(edge)).count() >= MIN_EDGES {
                edges.retain(|&edge| renamed.has_edge(edge));
                is_confirmed = true;
            }
        }
        edges.retain(|_| is_confirmed);
        Some(Self { edges })
    }

    pub fn edge_count(&self) -> usize {
        self.edges.len()
    }

    /// Whether the target accepted the input, and reached at most half of these edges.
    pub fn accepts(&self, outcome: &Outcome) -> bool {
        let reached = self.edges.iter().filter(|&&edge| outcome.has_edge(edge));
        outcome.is_accepted() && 2 * reached.count() <= self.edges.len()
    }
}
