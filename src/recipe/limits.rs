//! The limits of a recipe, and the check that holds it to them.

use super::{FORMAT_VERSION, Recipe, RecipeError};
use crate::blob::Blob;

pub const MAX_FILE_BYTES: usize = 4 << 20;
pub const MAX_TOKENS: usize = 65_536;
pub const MAX_TOKEN_BYTES: usize = 256;
pub const MAX_PHRASE_BYTES: usize = 1024;
pub const MAX_FRAGMENTS: usize = 8192;
pub const MAX_FRAGMENT_BYTES: usize = 64 << 10;
pub const MAX_RANGES: usize = 256;
pub const MAX_DELIMITERS: usize = 64;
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

fn check_list<'a>(
    field: &str,
    items: impl Iterator<Item = &'a Blob> + Clone,
    most: usize,
    longest: usize,
) -> Result<(), RecipeError> {
    within(
        &format!("the number of {field}"),
        items.clone().count(),
        most,
    )?;
    match items.enumerate().find(|(_, item)| item.len() > longest) {
        Some((at, item)) => within(&format!("the length of {field}[{at}]"), item.len(), longest),
        None => Ok(()),
    }
}

fn check_ranges(field: &'static str, ranges: &[[u32; 2]]) -> Result<(), RecipeError> {
    within(
        &format!("the number of {field} ranges"),
        ranges.len(),
        MAX_RANGES,
    )?;
    match ranges.iter().find(|[start, end]| start > end) {
        Some(&[start, end]) => Err(RecipeError::ReversedRange { field, start, end }),
        None => Ok(()),
    }
}

/// Everything but the grammar and the layout, which their compilers check.
pub(crate) fn check(recipe: &Recipe) -> Result<(), RecipeError> {
    if let Some(version) = recipe.version.filter(|&version| version != FORMAT_VERSION) {
        return Err(RecipeError::Version(version));
    }
    check_list("tokens", recipe.tokens.iter(), MAX_TOKENS, MAX_TOKEN_BYTES)?;
    check_list(
        "word_groups",
        recipe.word_groups.iter().flatten(),
        MAX_TOKENS,
        MAX_TOKEN_BYTES,
    )?;
    check_list(
        "phrases",
        recipe.phrases.iter(),
        MAX_TOKENS,
        MAX_PHRASE_BYTES,
    )?;
    check_list(
        "fragments",
        recipe.fragments.iter(),
        MAX_FRAGMENTS,
        MAX_FRAGMENT_BYTES,
    )?;
    check_list(
        "samples",
        recipe.samples.iter(),
        MAX_FRAGMENTS,
        MAX_FRAGMENT_BYTES,
    )?;
    check_ranges("focus", &recipe.focus)?;
    check_ranges("protect", &recipe.protect)?;
    within(
        "priority",
        recipe.priority.unwrap_or(0) as usize,
        MAX_PRIORITY,
    )?;
    within(
        "the length of applies_to.contains",
        recipe.applies_to.contains.len(),
        MAX_TOKEN_BYTES,
    )?;
    within(
        "the number of delimiters",
        recipe.delimiters.len(),
        MAX_DELIMITERS,
    )?;
    if let Some(delimiter) = recipe
        .delimiters
        .iter()
        .flatten()
        .find(|blob| blob.len() != 1)
    {
        return Err(RecipeError::Delimiter(format!("{delimiter:?}")));
    }
    let mut weights = recipe.operators.iter();
    match weights.find(|(_, weight)| !(0.0..=MAX_WEIGHT).contains(*weight)) {
        Some((&operator, _)) => Err(RecipeError::Weight(operator)),
        None => Ok(()),
    }
}
