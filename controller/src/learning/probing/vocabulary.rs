//! Publishes the words of the target's source code, and tries each where one of its kind stands.

use super::prober::{Lesson, Prober};
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::recipe::Recipe;
use fuzzpilot_harvest::{Swaps, Tree, Vocabulary};
use serde_json::json;
use std::collections::HashSet;
use std::time::Duration;

const RECIPE: &str = "source-words";
const BATCH_INPUTS: usize = 48;
const MIN_REST: Duration = Duration::from_secs(1);
const MAX_REST: Duration = Duration::from_secs(120);

pub(super) fn learn(prober: &mut Prober, tree: &Tree) -> Option<()> {
    let vocabulary = read(prober, tree);
    if vocabulary.tokens.is_empty() {
        return None;
    }
    let blobs = |words: &Vec<Vec<u8>>| words.iter().cloned().map(Blob).collect();
    let mut recipe = Recipe::named(RECIPE);
    recipe.tokens = blobs(&vocabulary.tokens);
    recipe.word_groups = vocabulary.groups.iter().map(blobs).collect();
    // The mutator takes the longest list of limits, so this one holds the binary's too.
    let mined = prober
        .evidence
        .binary
        .iter()
        .flat_map(|known| &known.limits);
    recipe.limits = vocabulary.limits.iter().chain(mined).copied().collect();
    let counts = json!({"words": recipe.tokens.len(), "groups": recipe.word_groups.len()});
    prober.teach(Lesson::Event("source_words", counts));
    prober.publish(recipe);

    let (mut swaps, mut rest) = (Swaps::new(&vocabulary.groups), MIN_REST);
    loop {
        rest = match try_swaps(prober, &mut swaps)? {
            0 => MAX_REST.min(rest * 2),
            _ => MIN_REST,
        };
        prober.rest(rest)?;
    }
}

fn read(prober: &Prober, tree: &Tree) -> Vocabulary {
    let mut in_binary: HashSet<&[u8]> = HashSet::new();
    if let Some(known) = &prober.evidence.binary {
        let lists = [&known.words, &known.constants, &known.phrases];
        in_binary.extend(lists.into_iter().flatten().map(Vec::as_slice));
    }
    Vocabulary::read(tree, &in_binary, &prober.evidence.seeds, prober.cancel())
}

/// Runs the swaps that the queue's sample newly allows, and returns how many edges they found.
fn try_swaps(prober: &mut Prober, swaps: &mut Swaps) -> Option<u32> {
    let samples = prober.samples();
    let by_one = run_all(prober, samples.iter().flat_map(|sample| swaps.of(sample)))?;
    let pairs = samples.iter().flat_map(|sample| swaps.pairs_of(sample));
    Some(by_one + run_all(prober, pairs)?)
}

fn run_all(prober: &mut Prober, mut inputs: impl Iterator<Item = Vec<u8>>) -> Option<u32> {
    let mut new_edges = 0;
    loop {
        let batch = Vec::from_iter(inputs.by_ref().take(BATCH_INPUTS));
        if batch.is_empty() {
            return Some(new_edges);
        }
        let outcomes = prober.run(RECIPE, &batch)?;
        new_edges += outcomes.iter().map(|run| run.new_edges).sum::<u32>();
    }
}
