//! Makes a spec's recipe, by generating inputs until they take no new branch of the spec.

use super::draft::Key;
use super::pass::{AttributeId, Branch, Hints, Pass};
use super::spec::{Coverage, Kind, Spec, attribute_keys};
use super::template::Template;
use super::value::Value;
use crate::ImportError;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::recipe::Recipe;
use fuzzpilot_engine::recipe::limits::{MAX_FRAGMENT_BYTES, MAX_TOKEN_BYTES};
use std::collections::{BTreeMap, BTreeSet};

const MAX_TEMPLATES: usize = 2;
const MAX_TEMPLATE_BYTES: usize = 32 << 10;
/// A step is about one operand of an expression. The limits hold for each template, and for none.
const MAX_STEPS: usize = 1_000_000;
const MAX_STEPS_PER_PASS: usize = 200_000;
const MAX_PASSES: usize = 8;
/// Up to this many inputs are kept even if they take no new branch, since their values differ.
const MIN_INPUTS: usize = 32;
const MAX_INPUTS: usize = 512;
const MAX_TOTAL_BYTES: usize = 256 << 10;
/// Generating ends after this many attempts in a row that give nothing to keep.
const MAX_BARREN_ATTEMPTS: usize = 64;
/// A branch is no longer sought after this many inputs that took it could not be completed.
const MAX_FAILURES_PER_BRANCH: usize = 4;
const MAX_GROUP_WORDS: usize = 256;
const MAX_WORDS: usize = 4096;

impl Spec {
    /// The recipe with the likeliest guess at what checksums cover.
    ///
    /// Seeds that the spec can parse serve as templates for its first fragments.
    pub fn recipe(&self, seeds: &[Vec<u8>]) -> Result<Recipe, ImportError> {
        self.recipe_with(Coverage::AfterLength, seeds)
    }

    /// The recipes with the other guesses, if the spec names a checksum.
    pub fn other_recipes(&self, seeds: &[Vec<u8>]) -> impl Iterator<Item = Recipe> {
        let differs = |guess: &Coverage| {
            self.types.iter().any(|owner| {
                let sums =
                    (0..owner.seq_len).filter(|&at| owner.attributes[at].checksum().is_some());
                let mut covered = sums.map(|at| &owner.attributes[..at]);
                covered.any(|earlier| {
                    guess.first_field(earlier) != Coverage::AfterLength.first_field(earlier)
                })
            })
        };
        let guesses = [Coverage::AllFields, Coverage::LastField].into_iter();
        guesses
            .filter(differs)
            .filter_map(|guess| self.recipe_with(guess, seeds).ok())
    }

    fn recipe_with(&self, coverage: Coverage, seeds: &[Vec<u8>]) -> Result<Recipe, ImportError> {
        let mut generator = Generator {
            spec: self,
            coverage,
            steps: 0,
            groups: BTreeMap::new(),
            failed_at: None,
        };
        let mut recipe = Recipe::named(&self.name);
        let small = seeds.iter().filter(|seed| seed.len() <= MAX_TEMPLATE_BYTES);
        for template in small
            .filter_map(|seed| Template::parse(self, seed))
            .take(MAX_TEMPLATES)
        {
            generator.add_inputs(Some(&template), &mut recipe.fragments);
        }
        generator.add_inputs(None, &mut recipe.fragments);
        if recipe.fragments.is_empty() {
            return Err(self.explain_failure(generator.failed_at));
        }
        recipe.description = format!("From the Kaitai Struct spec {}", self.name);
        let mut groups: Vec<Vec<Blob>> = generator.groups.into_values().collect();
        let (mut seen, mut words) = (BTreeSet::new(), 0);
        groups.retain(|group| {
            words += group.len();
            words <= MAX_WORDS && seen.insert(group.clone())
        });
        let magic =
            (self.types.iter().flat_map(|owner| &owner.attributes)).filter_map(
                |field| match &field.kind {
                    Kind::Contents(bytes) if bytes.len() <= MAX_TOKEN_BYTES => {
                        Some(Blob(bytes.clone()))
                    }
                    _ => None,
                },
            );
        let mut seen = BTreeSet::new();
        let tokens = magic
            .chain(groups.concat())
            .filter(|word| word.iter().any(|&byte| byte != 0));
        recipe.tokens = tokens
            .filter(|word| seen.insert(word.clone()))
            .take(MAX_WORDS)
            .collect();
        groups.retain(|group| group.len() > 1);
        recipe.word_groups = groups;
        recipe.layout = self.layout(coverage);
        Ok(recipe)
    }

    fn explain_failure(&self, failed_at: Option<AttributeId>) -> ImportError {
        let at_fault = failed_at
            .and_then(|(id, index)| Some((id, index, self.types[id].attributes.get(index)?)));
        let Some((id, index, attribute)) = at_fault else {
            return self.error(0, &[], "the spec describes no bytes".to_owned());
        };
        let keys = attribute_keys(&attribute.id, index >= self.types[id].seq_len);
        let cause = format!(
            "no input of up to 64 KiB could be generated past `{}`",
            attribute.id
        );
        self.error(id, &keys, cause)
    }
}

struct Generator<'a> {
    spec: &'a Spec,
    coverage: Coverage,
    steps: usize,

    /// The stored values of each enum field and switch.
    groups: BTreeMap<AttributeId, Vec<Blob>>,
    failed_at: Option<AttributeId>,
}

impl Generator<'_> {
    fn add_inputs(&mut self, template: Option<&Template>, inputs: &mut Vec<Blob>) {
        // A branch is settled once it is covered or given up.
        let (mut covered, mut settled) = (BTreeSet::new(), BTreeSet::new());
        let mut failures: BTreeMap<Branch, usize> = BTreeMap::new();
        let (mut kept, mut barren, mut bytes) = (0, 0, 0);
        self.steps = MAX_STEPS;
        let fits = |input: &Vec<u8>| (1..=MAX_FRAGMENT_BYTES).contains(&input.len());
        for key in inputs.len() as Key.. {
            if self.steps == 0
                || barren == MAX_BARREN_ATTEMPTS
                || kept == MAX_INPUTS
                || bytes > MAX_TOTAL_BYTES
            {
                break;
            }
            let (input, taken) = self.attempt(key, template, &settled);
            barren += 1;
            let Some(input) = input.filter(fits).map(Blob) else {
                for branch in taken {
                    let failures = failures.entry(branch).or_default();
                    *failures += 1;
                    settled.extend((*failures >= MAX_FAILURES_PER_BRANCH).then_some(branch));
                }
                continue;
            };
            if (kept < MIN_INPUTS || !taken.is_subset(&covered)) && !inputs.contains(&input) {
                (kept, barren, bytes) = (kept + 1, 0, bytes + input.len());
                inputs.push(input);
            }
            settled.extend(&taken);
            covered.extend(taken);
        }
    }

    /// Makes passes until one needs no new hint. Gives its input and the branches that it took.
    fn attempt(
        &mut self,
        key: Key,
        template: Option<&Template>,
        settled: &BTreeSet<Branch>,
    ) -> (Option<Vec<u8>>, BTreeSet<Branch>) {
        let (mut hints, mut taken) = (Hints::new(), BTreeSet::new());
        for _ in 0..MAX_PASSES {
            let steps = self.steps.min(MAX_STEPS_PER_PASS);
            let mut pass = Pass::new(self.spec, self.coverage, settled, hints.clone(), steps);
            pass.template = template;
            let input = pass.run(key);
            self.steps -= steps - pass.steps;
            if input.is_none() || pass.hints != hints {
                self.failed_at = Some(pass.current);
            }
            if pass.hints == hints {
                for (&id, &cell) in &pass.tag_cells {
                    self.groups
                        .entry(id)
                        .or_insert_with(|| words_of(&pass, id, cell));
                }
                return (input, pass.taken);
            }
            (hints, taken) = (pass.hints, pass.taken);
        }
        (None, taken)
    }
}

/// The labels of a switch, or the members of an enum, as the cell would store them.
fn words_of(pass: &Pass, (type_id, index): AttributeId, cell: usize) -> Vec<Blob> {
    let (attribute, cell) = (
        &pass.spec.types[type_id].attributes[index],
        &pass.draft.cells[cell],
    );
    let labels = attribute
        .switch
        .iter()
        .flat_map(|switch| switch.labels.iter().cloned());
    let members = attribute
        .enumeration
        .iter()
        .flat_map(|&id| &pass.spec.enums[id].values);
    let values = labels
        .chain(members.copied().map(Value::Int))
        .take(MAX_GROUP_WORDS);
    let is_word = (8..=MAX_TOKEN_BYTES * 8).contains(&cell.format.bits);
    values
        .filter(|_| is_word)
        .filter_map(|value| cell.encode(&value).map(Blob))
        .collect()
}
