//! Decides which candidates won. It compares sets of edges, since equal counts can hide new code.

use std::collections::BTreeSet;

/// What an arm's finds reached.
#[derive(Clone, Debug, Default)]
pub(super) struct Reach {
    pub edges: BTreeSet<u32>,
    /// Those that the candidate itself reached first, rather than a recipe beside it.
    pub own_edges: BTreeSet<u32>,
}

impl Reach {
    /// `known[i]` is non-zero if map entry `i` was reached before.
    pub fn beyond(&self, known: &[u8]) -> Self {
        let is_new = |edge: &&u32| known.get(**edge as usize).is_none_or(|&mark| mark == 0);
        Self {
            edges: self.edges.iter().filter(is_new).copied().collect(),
            own_edges: self.own_edges.iter().filter(is_new).copied().collect(),
        }
    }

    pub fn mark_in(&self, known: &mut Vec<u8>) {
        let len = self.edges.last().map_or(0, |&last| last as usize + 1);
        known.resize(known.len().max(len), 0);
        self.edges.iter().for_each(|&edge| known[edge as usize] = 1);
    }
}

/// The winners' places in `arms`, best first. Each has an edge of its own that no better one has.
pub(super) fn winners(arms: &[Reach], mut known: Vec<u8>) -> Vec<usize> {
    let mut winners = Vec::new();
    loop {
        let gains = arms.iter().map(|arm| arm.beyond(&known)).enumerate().rev();
        let best = gains
            .filter(|(_, gain)| !gain.own_edges.is_empty())
            .max_by_key(|(_, gain)| gain.edges.len());
        let Some((winner, gain)) = best else {
            return winners;
        };
        gain.mark_in(&mut known);
        winners.push(winner);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_new_edges_that_no_better_arm_has_win() {
        let reach = |edges: &[u32], own: &[u32]| Reach {
            edges: edges.iter().copied().collect(),
            own_edges: own.iter().copied().collect(),
        };
        let arms = [
            reach(&[0, 1, 2, 3], &[0, 1, 2, 3]),
            reach(&[5], &[5]),
            reach(&[5, 6], &[5]),
            reach(&[0, 7, 8, 9], &[0]),
            reach(&[4], &[4]),
        ];
        assert_eq!(winners(&arms, vec![1; 4]), [2, 4]);
    }
}
