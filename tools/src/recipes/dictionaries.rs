//! Converts between recipes and AFL++'s dictionaries.

use super::files::{checked_json, load};
use crate::Context;
use anyhow::{Context as _, Result, anyhow, ensure};
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::dictionary::{self, Dictionary, MAX_TOKEN_BYTES};
use fuzzpilot_engine::recipe::Recipe;
use std::collections::HashSet;
use std::path::Path;

/// Fields that a dictionary holds, or that make no difference to mutation.
const NOT_MISSED: [&str; 8] = [
    "tokens",
    "word_groups",
    "version",
    "name",
    "description",
    "detect",
    "diagnosis",
    "memory",
];

/// The text of a recipe with the dictionary's tokens. It has no name, and so takes its file's.
pub fn to_recipe(path: &Path, context: &Context) -> Result<String> {
    let name = path.display();
    let Dictionary { tokens, losses } =
        Dictionary::load(path).map_err(|cause| anyhow!("{name}: {cause}"))?;
    for loss in losses {
        let others = match loss.count - 1 {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        let (place, cause) = (&loss.first_place, &loss.cause);
        context.warn(&format!("{name}: {place}{others}: {cause}"));
    }
    ensure!(
        !tokens.is_empty(),
        "{name} has no token; write one to a line, in double quotes"
    );
    let mut recipe = Recipe::default();
    recipe.tokens = distinct(&tokens).cloned().collect();
    checked_json(&recipe).with_context(|| format!("{name} is too large for one recipe; split it"))
}

/// The text of a dictionary with the recipe's tokens and the words of its groups.
pub fn from_recipe(source: &Path, context: &Context) -> Result<String> {
    let (name, (recipe, _)) = (source.display(), load(source)?);
    let grouped = recipe.word_groups.iter().flatten();
    let words = distinct(recipe.tokens.iter().chain(grouped));
    let (fitting, too_long): (Vec<&Blob>, Vec<&Blob>) = words
        .filter(|word| !word.is_empty())
        .partition(|word| word.len() <= MAX_TOKEN_BYTES);
    ensure!(
        !fitting.is_empty(),
        "{name} has no tokens or word_groups of up to {MAX_TOKEN_BYTES} bytes, and a dictionary holds nothing else"
    );
    if !too_long.is_empty() {
        context.warn(&format!(
            "{name}: words left out for exceeding AFL++'s {MAX_TOKEN_BYTES} bytes: {}",
            too_long.len()
        ));
    }
    let fields = serde_json::to_value(&recipe)?;
    let fields = fields.as_object().into_iter().flatten();
    let mut missed = Vec::from_iter(fields.map(|(field, _)| field.as_str()));
    missed.retain(|field| !NOT_MISSED.contains(field));
    if !missed.is_empty() {
        let missed = missed.join(", ");
        context.warn(&format!("{name}: a dictionary cannot hold its {missed}"));
    }
    let lines = fitting.iter().map(|word| dictionary::quote(word) + "\n");
    Ok(lines.collect())
}

fn distinct<'a>(words: impl IntoIterator<Item = &'a Blob>) -> impl Iterator<Item = &'a Blob> {
    let mut seen = HashSet::new();
    words.into_iter().filter(move |&word| seen.insert(word))
}
