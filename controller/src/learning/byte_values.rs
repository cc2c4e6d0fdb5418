//! Cross-entropy learning of the byte values and offsets that paid.
//!
//! Small edits that reached a new edge are the elite. Both distributions move a step towards each
//! of them, and the recipe repeats values and ranges in proportion to their probability.

use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::recipe::Recipe;

const MAX_EDIT_BYTES: usize = 4;
const BUCKET_BYTES: usize = 4;
const STEP: f32 = 0.02;
const MIN_EDITS: usize = 8;
/// How many entries a distribution is rounded to.
const RESOLUTION: f32 = 128.0;

pub(super) struct ByteValues {
    values: [f32; 256],
    offsets: [f32; 256],
    edits: usize,
}

impl ByteValues {
    pub fn new() -> Self {
        Self {
            values: [0.0; 256],
            offsets: [0.0; 256],
            edits: 0,
        }
    }

    pub fn learn(&mut self, parent: &[u8], child: &[u8]) {
        let start = parent.iter().zip(child).take_while(|(a, b)| a == b).count();
        let (old, new) = (&parent[start..], &child[start..]);
        let tails = old.iter().rev().zip(new.iter().rev());
        let written = &new[..new.len() - tails.take_while(|(a, b)| a == b).count()];
        if (1..=MAX_EDIT_BYTES).contains(&written.len()) {
            written
                .iter()
                .for_each(|&value| step_towards(&mut self.values, usize::from(value)));
            step_towards(&mut self.offsets, start / BUCKET_BYTES);
            self.edits += 1;
        }
    }

    pub fn recipe(&self) -> Option<Recipe> {
        if self.edits < MIN_EDITS {
            return None;
        }
        let mut recipe = Recipe::named("byte-values");
        recipe.priority = Some(super::NARROW_PRIORITY);
        recipe.tokens = in_proportion(&self.values)
            .map(|value| Blob(vec![value as u8]))
            .collect();
        recipe.focus = in_proportion(&self.offsets)
            .map(|bucket| [bucket, bucket + 1].map(|edge| (edge * BUCKET_BYTES) as u32))
            .collect();
        recipe.operators = super::VALUE_OPERATORS.into();
        Some(recipe)
    }
}

fn step_towards(distribution: &mut [f32; 256], outcome: usize) {
    distribution
        .iter_mut()
        .for_each(|weight| *weight *= 1.0 - STEP);
    if let Some(weight) = distribution.get_mut(outcome) {
        *weight += STEP;
    }
}

fn in_proportion(distribution: &[f32; 256]) -> impl Iterator<Item = usize> {
    let total: f32 = distribution.iter().sum();
    let copies = move |weight: f32| (weight / total * RESOLUTION).round() as usize;
    (0..256).flat_map(move |outcome| std::iter::repeat_n(outcome, copies(distribution[outcome])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_values_and_offsets_of_small_edits_are_favoured() {
        let mut learner = ByteValues::new();
        for _ in 0..MIN_EDITS {
            assert_eq!(learner.recipe(), None);
            learner.learn(b"0123456789", b"01234#6789");
            learner.learn(b"0123456789", b"a wholly different input");
        }
        let recipe = learner.recipe().unwrap();
        assert_eq!(recipe.tokens, vec![Blob::from("#"); RESOLUTION as usize]);
        assert_eq!(recipe.focus, vec![[4, 8]; RESOLUTION as usize]);
    }
}
