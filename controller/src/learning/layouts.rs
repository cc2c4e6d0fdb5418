//! Infers the record layout of a binary format, and makes a recipe of it.

use crate::live::Live;
use fuzzpilot_campaign::afl::queue::MAX_ENTRY_BYTES;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::layout::{self, LayoutSpec};
use fuzzpilot_engine::operators::Operator;
use fuzzpilot_engine::recipe::{Recipe, limits};
use serde_json::json;

const INFERENCE_SAMPLES: usize = 16;
const LARGE_DONORS: usize = 2;

#[derive(Default)]
pub(super) struct Layouts {
    layout: Option<LayoutSpec>,
    /// Inference is tried again each time the sample has grown to this size.
    next_inference: usize,
}

impl Layouts {
    pub fn publish(
        &mut self,
        seeds: &[Vec<u8>],
        samples: &[Blob],
        types: Vec<Blob>,
        live: &mut Live,
    ) {
        let Some(layout) = self.layout(seeds, samples, live) else {
            return;
        };
        // A sample is too short to hold the records of a large seed.
        let large = seeds
            .iter()
            .filter(|seed| seed.len() as u64 > MAX_ENTRY_BYTES);
        let head = |seed: &Vec<u8>| Blob::from(&seed[..seed.len().min(limits::MAX_FRAGMENT_BYTES)]);
        let mut recipe = Recipe::named("layout");
        recipe.samples = large.take(LARGE_DONORS).map(head).collect();
        recipe.samples.extend_from_slice(samples);
        recipe.layout = Some(layout);
        recipe.tokens = types;
        let operators = Operator::ALL.iter().copied();
        recipe.operators = super::equal_weights(operators.filter(|op| op.edits_records()));
        live.set_built_in(&recipe);
    }

    /// The layout of the seeds or, if they show none, of the queue.
    fn layout(
        &mut self,
        seeds: &[Vec<u8>],
        samples: &[Blob],
        live: &mut Live,
    ) -> Option<LayoutSpec> {
        if self.layout.is_none() && samples.len() >= self.next_inference {
            // The first attempt sees only the seeds.
            let finds = samples.iter().rev().filter(|_| self.next_inference > 0);
            let inputs = seeds.iter().chain(finds.map(|find| &find.0));
            let evidence: Vec<&[u8]> = inputs.map(Vec::as_slice).take(INFERENCE_SAMPLES).collect();
            self.layout = layout::infer(&evidence);
            self.next_inference = samples.len().max(4) * 4;
            if let Some(layout) = &self.layout {
                live.log("layout_inferred", json!({"layout": layout}));
            }
        }
        self.layout.clone()
    }
}
