//! Makes a recipe of the small queue entries that reached new edges.

use crate::Context;
use anyhow::Result;
use fuzzpilot_base::files::read_head;
use fuzzpilot_campaign::afl::inputs::Kind;
use fuzzpilot_campaign::afl::queue::{self, Entry};
use fuzzpilot_campaign::overview::Instance;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::harm::HarmFilter;
use fuzzpilot_engine::recipe::{Recipe, limits};
use std::collections::BTreeSet;

const MAX_INPUT_BYTES: u64 = 16 << 10;
/// Of JSON, so that the file stays well within a recipe's limit.
const MAX_TOTAL_BYTES: usize = 2 << 20;
/// What the indentation of one fragment may take.
const INDENT_BYTES: usize = 24;

/// The smallest come first, and fill the recipe. `None` if there is no such entry.
pub(super) fn recipe(
    instances: &[Instance],
    filter: &HarmFilter,
    context: &Context,
) -> Result<Option<Recipe>> {
    let queues = instances.iter().map(|one| &one.folder);
    let entries = queues.flat_map(|folder| queue::of_instance(folder, Kind::Saved));
    let mut entries: Vec<Entry> = entries.filter(is_find_with_new_edges).collect();
    entries.sort_by_key(|entry| entry.len);
    let (mut fragments, mut bytes, mut harmful) = (BTreeSet::new(), 0, 0);
    let mut too_large = entries.len();
    for entry in entries.iter().take_while(|it| it.len <= MAX_INPUT_BYTES) {
        context.cancel.check()?;
        let input = Blob(read_head(&entry.path, MAX_INPUT_BYTES).unwrap_or_default());
        if !filter.is_harmless(&input) {
            harmful += 1;
        } else if !input.is_empty() && !fragments.contains(&input) {
            bytes += serde_json::to_string(&input)?.len() + INDENT_BYTES;
            if bytes > MAX_TOTAL_BYTES || fragments.len() == limits::MAX_FRAGMENTS {
                break;
            }
            fragments.insert(input);
        }
        too_large -= 1;
    }
    if harmful + too_large > 0 {
        context.warn(&format!(
            "of {} finds with new edges, {too_large} are left out for their size and {harmful} for harmful words",
            entries.len()
        ));
    }
    let mut recipe = Recipe::named("inputs");
    recipe.fragments = fragments.into_iter().collect();
    Ok((!recipe.fragments.is_empty()).then_some(recipe))
}

/// A resume keeps a find's old name within its new one. A name that is only a hash says nothing.
fn is_find_with_new_edges(entry: &Entry) -> bool {
    let name = entry.path.file_name().unwrap_or_default();
    entry.id.is_none() || name.to_string_lossy().contains(",+cov")
}
