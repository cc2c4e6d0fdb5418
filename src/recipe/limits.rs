//! The limits of a recipe, and the check that holds it to them.

use super::{FORMAT_VERSION, Recipe, RecipeError};

pub const MAX_FILE_BYTES: usize = 4 << 20;
pub const MAX_TOKENS: usize = 65_536;
pub const MAX_TOKEN_BYTES: usize = 256;
pub const MAX_PHRASE_BYTES: usize = 1024;
pub const MAX_FRAGMENTS: usize = 8192;
pub const MAX_FRAGMENT_BYTES: usize = 64 << 10;
pub const MAX_RANGES: usize = 256;
pub const MAX_DELIMITERS: usize = 64;
pub const MAX_LIMITS: usize = 1024;
pub const MAX_PRIORITY: usize = 100;
/// Longer names are cut in tags, because AFL++ cuts file names.
pub const MAX_TAG_BYTES: usize = 48;
const MAX_WEIGHT: f32 = 1e6;

pub(crate) fn within(what: &str, found: usize, limit: usize) -> Result<(), RecipeError> {
    if found <= limit {
        return Ok(());
    }
    let what = what.to_owned();
    Err(RecipeError::PastLimit { what, found, limit })
}

/// Checks everything but the grammar and the layout, which their own compilers check.
pub(crate) fn check(recipe: &Recipe) -> Result<(), RecipeError> {
    if let Some(version) = recipe.version.filter(|&version| version != FORMAT_VERSION) {
        return Err(RecipeError::Version(version));
    }
    let group_words = recipe.word_groups.concat();
    for (field, items, max_items, max_bytes) in [
        ("tokens", &recipe.tokens, MAX_TOKENS, MAX_TOKEN_BYTES),
        ("word_groups", &group_words, MAX_TOKENS, MAX_TOKEN_BYTES),
        ("phrases", &recipe.phrases, MAX_TOKENS, MAX_PHRASE_BYTES),
        (
            "fragments",
            &recipe.fragments,
            MAX_FRAGMENTS,
            MAX_FRAGMENT_BYTES,
        ),
        (
            "samples",
            &recipe.samples,
            MAX_FRAGMENTS,
            MAX_FRAGMENT_BYTES,
        ),
    ] {
        within(&format!("the number of {field}"), items.len(), max_items)?;
        if let Some(at) = items.iter().position(|item| item.len() > max_bytes) {
            let what = format!("the length of {field}[{at}]");
            within(&what, items[at].len(), max_bytes)?;
        }
    }
    for (field, ranges) in [("focus", &recipe.focus), ("protect", &recipe.protect)] {
        let what = format!("the number of {field} ranges");
        within(&what, ranges.len(), MAX_RANGES)?;
        if let Some(&[start, end]) = ranges.iter().find(|[start, end]| start > end) {
            return Err(RecipeError::ReversedRange { field, start, end });
        }
    }
    within("the number of limits", recipe.limits.len(), MAX_LIMITS)?;
    let priority = recipe.priority.unwrap_or(0) as usize;
    within("priority", priority, MAX_PRIORITY)?;
    let needle = recipe.applies_to.contains.len();
    within("the length of applies_to.contains", needle, MAX_TOKEN_BYTES)?;
    let pairs = &recipe.delimiters;
    within("the number of delimiters", pairs.len(), MAX_DELIMITERS)?;
    if let Some(delimiter) = pairs.iter().flatten().find(|blob| blob.len() != 1) {
        return Err(RecipeError::Delimiter(format!("{delimiter:?}")));
    }
    let mut weights = recipe.operators.iter();
    match weights.find(|(_, weight)| !(0.0..=MAX_WEIGHT).contains(*weight)) {
        Some((&operator, _)) => Err(RecipeError::Weight(operator)),
        None => Ok(()),
    }
}
