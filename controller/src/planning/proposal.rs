//! Turns what a model or a rule says into a recipe that is safe to run and to store.

use super::board::Sample;
use super::roles::{Role, SPECIALISTS};
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::hash::fnv1a;
use fuzzpilot_engine::playbook::CompiledRecipe;
use fuzzpilot_engine::recipe::{Detect, FORMAT_VERSION, Recipe, RecipeError};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

const MAX_NOTE_CHARS: usize = 500;
/// Leaves room in a tag for the digest.
const MAX_STEM_BYTES: usize = 36;
const SHOWN_ITEMS: usize = 5;
const SHOWN_BYTES: usize = 24;

/// A recipe, with the name of the role that proposed it.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub agent: &'static str,
    /// The role's rule made it, and not a model.
    pub is_by_rule: bool,
    pub recipe: Recipe,
}

/// A model's reply, checked.
pub(super) struct Reply {
    pub recipe: Option<Recipe>,
    pub diagnosis: String,
    pub memory: String,
    /// The coordinator's choice.
    pub ask: Vec<&'static Role>,
}

impl Reply {
    pub fn read(
        role: &Role,
        mut fields: Map<String, Value>,
        samples: &[Sample],
    ) -> Result<Self, RecipeError> {
        let names = fields.remove("ask").unwrap_or_default();
        let names = names.as_array().into_iter().flatten();
        let ask = names
            .filter_map(|name| specialist(name.as_str()?))
            .collect();

        let mut recipe = Recipe::parse(Value::Object(fields).to_string().as_bytes())?;
        for note in [&mut recipe.diagnosis, &mut recipe.memory] {
            *note = note.trim().chars().take(MAX_NOTE_CHARS).collect();
        }
        recipe.description.clear();
        recipe.detect = Detect::default();
        pin_to_content(&mut recipe, samples);
        let is_empty = effect_of(&recipe) == Recipe::default();
        name_by_content(&mut recipe, role.name);
        CompiledRecipe::new(&recipe)?;
        Ok(Self {
            diagnosis: recipe.diagnosis.clone(),
            memory: recipe.memory.clone(),
            recipe: (!is_empty).then_some(recipe),
            ask,
        })
    }
}

/// The specialist with this name, ignoring case.
fn specialist(name: &str) -> Option<&'static Role> {
    let mut roles = SPECIALISTS.into_iter();
    roles.find(|role| role.name.eq_ignore_ascii_case(name))
}

/// Selects a recipe's queue entry by its hash instead of its number, which differs in a trial, in
/// another instance and after a resume.
pub fn pin_to_content(recipe: &mut Recipe, samples: &[Sample]) {
    let selector = &mut recipe.applies_to;
    let is_selected = |sample: &&Sample| sample.id.is_some() && sample.id == selector.seed_id;
    if let Some(sample) = samples.iter().find(is_selected) {
        selector.seed_id = None;
        selector.seed_hash = Some(format!("{:016x}", fnv1a(&sample.bytes)));
    }
}

/// Names the recipe `<stem>-<digest>`. The name becomes a file's, so no reply has a say in it.
pub(super) fn name_by_content(recipe: &mut Recipe, stem: &str) {
    let tag = Recipe::named(stem).tag();
    let stem: String = tag.chars().take(MAX_STEM_BYTES).collect();
    recipe.name = format!("{}-{}", stem.trim_start_matches('.'), digest(recipe));
    recipe.version = Some(FORMAT_VERSION);
}

/// A short hash of what the recipe does, which ignores its name, notes and priority.
pub(super) fn digest(recipe: &Recipe) -> String {
    let json = serde_json::to_vec(&effect_of(recipe)).unwrap_or_default();
    hex::encode(&Sha256::digest(json)[..4])
}

fn effect_of(recipe: &Recipe) -> Recipe {
    let mut effect = recipe.clone();
    (effect.version, effect.priority) = (None, None);
    effect.name.clear();
    effect.description.clear();
    effect.diagnosis.clear();
    effect.memory.clear();
    effect
}

/// One line on what a recipe holds. It quotes no `samples`, which are the campaign's inputs.
pub fn outline(recipe: &Recipe) -> String {
    let mut parts = Vec::new();
    for (field, items) in [("tokens", &recipe.tokens), ("fragments", &recipe.fragments)] {
        let head = |item: &Blob| Blob::from(&item[..item.len().min(SHOWN_BYTES)]);
        let shown: Vec<Blob> = items.iter().take(SHOWN_ITEMS).map(head).collect();
        parts.extend((!items.is_empty()).then(|| format!("{} {field} {shown:?}", items.len())));
    }
    for (field, count) in [
        ("word groups", recipe.word_groups.len()),
        ("grammar rules", recipe.grammar.len()),
        ("samples", recipe.samples.len()),
        ("byte ranges", recipe.focus.len() + recipe.protect.len()),
    ] {
        parts.extend((count > 0).then(|| format!("{count} {field}")));
    }
    parts.extend(recipe.layout.as_ref().map(|_| "a layout".to_owned()));
    let operators: Vec<&str> = recipe.operators.keys().map(|op| op.name()).collect();
    parts.extend((!operators.is_empty()).then(|| format!("operators {}", operators.join(" "))));
    parts
        .extend((recipe.applies_to != Default::default()).then(|| "for chosen entries".to_owned()));
    parts.join("; ")
}
