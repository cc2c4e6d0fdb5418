//! Makes recipes of the fuzzing dictionaries in a tree.

use super::format::Clues;
use super::novelty::lex;
use crate::Tree;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::dictionary;
use fuzzpilot_engine::lexer::Kind;
use fuzzpilot_engine::recipe::{Recipe, limits};
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

const MAX_READ: usize = 64;
const MAX_USED: usize = 3;
const MAX_BYTES: usize = 256 << 10;

/// A recipe with the tokens of the `.dict` files that best fit the seeds and the binary.
pub fn dictionaries(tree: &Tree, clues: &Clues, name: &str) -> Option<Recipe> {
    let files = tree.files().iter();
    let files = files.filter(|file| file.path.extension().is_some_and(|e| e == "dict"));
    let words: HashSet<&[u8]> = clues.words.iter().map(Vec::as_slice).collect();
    let is_known = |token: &&Blob| {
        let mut parts = lex(token).into_iter().filter(|part| part.is(Kind::Word));
        parts.any(|part| words.contains(&token[part.range()]))
    };
    let mut found: Vec<(bool, usize, Vec<Blob>)> = Vec::new();
    for file in files.take(MAX_READ) {
        let text = tree.read(file, MAX_BYTES);
        let Some(tokens) = text.and_then(|text| dictionary::parse(&text).ok()) else {
            continue;
        };
        // Projects name the dictionary of each harness after its format.
        let format = file.path.file_stem().unwrap_or_default();
        let is_named = clues
            .extensions
            .iter()
            .any(|e| e.eq_ignore_ascii_case(format));
        found.push((is_named, tokens.iter().filter(is_known).count(), tokens));
    }
    found.sort_by_key(|&(is_named, known, _)| Reverse((is_named, known)));
    let used = if found.first()?.0 { 1 } else { MAX_USED };
    let tokens = found.into_iter().take(used).flat_map(|found| found.2);
    let mut seen = BTreeSet::new();
    let tokens = tokens.filter(|token| tree.is_shareable(token) && seen.insert(token.clone()));
    let mut recipe = Recipe::named(name);
    recipe.tokens = tokens.take(limits::MAX_TOKENS).collect();
    (!recipe.tokens.is_empty()).then_some(recipe)
}
