//! Takes withheld words out of a recipe, and leaves as much of the rest as still works.

use super::HarmFilter;
use crate::blob::Blob;
use crate::grammar;
use crate::recipe::Recipe;
use std::collections::BTreeSet;

impl HarmFilter {
    /// Stops withholding the words of a recipe that is the user's own.
    pub fn allow_recipe(&mut self, recipe: &Recipe) {
        for_each_text(recipe, |text| self.allow(text));
    }

    /// The withheld words that the recipe holds.
    pub fn withheld_from(&self, recipe: &Recipe) -> BTreeSet<Blob> {
        let mut words = BTreeSet::new();
        for_each_text(recipe, |text| {
            words.extend(self.withheld_in(text).map(Blob::from));
        });
        words
    }

    /// The recipe without the withheld words, or `None` if it then has nothing to do.
    pub fn apply(&self, recipe: &Recipe) -> Option<Recipe> {
        let is_harmless = |text: &[u8]| self.is_harmless(text);
        let mut kept = recipe.clone();
        let lists = [&mut kept.tokens, &mut kept.phrases, &mut kept.samples];
        for list in lists.into_iter().chain(&mut kept.word_groups) {
            list.retain(|item| is_harmless(item));
        }
        for list in &mut kept.edge_tokens {
            list.tokens.retain(|item| is_harmless(item));
        }
        kept.word_groups.retain(|group| !group.is_empty());
        kept.fragments.retain_mut(|fragment| {
            if is_harmless(fragment) {
                return true;
            }
            // Cutting binary data would only damage it.
            let is_text = str::from_utf8(fragment).is_ok() && !fragment.contains(&0);
            let statements = fragment.split_inclusive(|byte| matches!(byte, b';' | b'\n'));
            let harmless = statements.filter(|statement| is_harmless(statement));
            fragment.0 = harmless.flatten().copied().collect();
            is_text && !fragment.trim_ascii().is_empty() && is_harmless(fragment)
        });
        grammar::retain_alternatives(&mut kept.grammar, is_harmless);
        (kept.names).retain(|rule, _| kept.grammar.contains_key(rule));

        let mut operators = std::mem::take(&mut kept.operators);
        operators.retain(|&operator, _| kept.can_use(operator));
        kept.operators = operators;
        let has_operator = kept.operators.values().any(|&weight| weight > 0.0);
        let is_of_use = (has_operator || recipe.operators.is_empty())
            && (kept.has_material() || !recipe.has_material());
        is_of_use.then_some(kept)
    }
}

/// Visits everything that the recipe can put into an input.
fn for_each_text(recipe: &Recipe, mut visit: impl FnMut(&[u8])) {
    let lists = [
        &recipe.tokens,
        &recipe.phrases,
        &recipe.fragments,
        &recipe.samples,
    ];
    for item in lists.into_iter().chain(&recipe.word_groups).flatten() {
        visit(item);
    }
    for item in recipe.edge_tokens.iter().flat_map(|list| &list.tokens) {
        visit(item);
    }
    for alternative in recipe.grammar.values().flatten() {
        visit(&alternative.outline(&recipe.grammar).literals);
    }
}
