//! Tries the Kaitai Struct specs of the source tree, and publishes those that the target reads.

use super::prober::{Lesson, Prober};
use fuzzpilot_engine::probe::Outcome;
use fuzzpilot_engine::recipe::Recipe;
use fuzzpilot_grammars::ImportError;
use fuzzpilot_grammars::kaitai::{self, MAX_SPEC_BYTES, Spec};
use fuzzpilot_harvest::{Tree, TreeFile};
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// A tree may hold the whole public collection, which has nearly 200.
const MAX_SPECS: usize = 256;
const MAX_PUBLISHED: usize = 8;
/// Further failures are only logged.
const MAX_NOTICES: usize = 3;
const MAX_SEEDS: usize = 4;
const PROBES_PER_RECIPE: usize = 24;
/// A spec's `meta` and first fields come within this many bytes.
const HEAD_BYTES: usize = 8 << 10;

type Edges = BTreeSet<u32>;

pub(super) fn learn(prober: &mut Prober, tree: &Tree) -> Option<()> {
    let specs = tree
        .files()
        .iter()
        .filter(|file| kaitai::is_spec(&file.path));
    let by_path: BTreeMap<&Path, &TreeFile> =
        specs.clone().map(|file| (&*file.path, file)).collect();
    let read = |path: &Path| tree.read(by_path.get(path)?, MAX_SPEC_BYTES + 1);
    let seeds = Vec::from_iter(prober.evidence.seeds.iter().take(MAX_SEEDS).cloned());
    let mut files: Vec<&TreeFile> = specs.take(MAX_SPECS).collect();
    let magic = magic_letters(seeds.first().filter(|_| !files.is_empty())?);
    files.sort_by_cached_key(|file| {
        let head = tree.read(file, HEAD_BYTES).unwrap_or_default();
        memchr::memmem::find(&head, magic).is_none()
    });
    let seed_edges = edges_of(&prober.run_at_once("specs", &seeds)?);
    let (mut failures, mut published) = (0, 0);
    for file in files {
        let Some(text) = read(&file.path) else {
            continue;
        };
        let spec = Spec::load(&file.path, &text, &read);
        match spec.and_then(|spec| Ok((spec.recipe(&seeds)?, spec))) {
            Ok((recipe, spec)) => {
                published += usize::from(try_spec(prober, &spec, recipe, &seeds, &seed_edges)?);
            }
            Err(error) => {
                failures += 1;
                report(prober, &error, failures <= MAX_NOTICES);
            }
        }
        if published == MAX_PUBLISHED || prober.cancel().is_cancelled() {
            break;
        }
    }
    Some(())
}

/// The first letters of a seed, such as `GIF`, which its format's spec is likely to spell out.
fn magic_letters(seed: &[u8]) -> &[u8] {
    let mut runs = seed[..seed.len().min(8)].split(|byte| !byte.is_ascii_alphabetic());
    let letters = runs.find(|run| run.len() > 1).unwrap_or_default();
    &letters[..letters.len().min(4)]
}

fn report(prober: &Prober, error: &ImportError, is_shown: bool) {
    prober.log_refusal("spec_refused", error);
    if is_shown {
        prober.teach(Lesson::Notice(format!(
            "{error}; fuzzing goes on without this spec"
        )));
    }
}

/// Publishes a recipe of the spec if the target reads its format, and says whether it does.
fn try_spec(
    prober: &mut Prober,
    spec: &Spec,
    mut best: Recipe,
    seeds: &[Vec<u8>],
    seed_edges: &Edges,
) -> Option<bool> {
    let name = format!("spec-{}", best.name);
    let mut reach = |inputs: &[Vec<u8>]| Some(&edges_of(&prober.run(&name, inputs)?) - seed_edges);
    let probes = probes_of(&best);
    let mut reached = reach(&probes)?;
    // Any bytes open some code that the seeds do not, so scrambled copies serve as a control.
    let scramble = |input: &Vec<u8>| input.iter().rev().map(|byte| byte ^ 1).collect();
    let control = reach(&Vec::from_iter(probes.iter().map(scramble)))?;
    // A wrong checksum may hide all the code, so each guess is tried before the verdict.
    for recipe in spec.other_recipes(seeds) {
        let edges = reach(&probes_of(&recipe))?;
        if edges.len() > reached.len() {
            (best, reached) = (recipe, edges);
        }
    }
    let opened = reached.difference(&control).count();
    let is_read = opened > 2 * control.difference(&reached).count();
    let detail =
        json!({"recipe": name, "inputs": best.fragments.len(), "edges": opened, "kept": is_read});
    prober.teach(Lesson::Event("spec_probed", detail));
    if is_read {
        best.name = name;
        prober.publish(best);
    }
    Some(is_read)
}

fn probes_of(recipe: &Recipe) -> Vec<Vec<u8>> {
    let first = recipe.fragments.iter().take(PROBES_PER_RECIPE);
    first.map(|input| input.to_vec()).collect()
}

fn edges_of(outcomes: &[Outcome]) -> Edges {
    outcomes
        .iter()
        .flat_map(|outcome| &outcome.edges)
        .copied()
        .collect()
}
