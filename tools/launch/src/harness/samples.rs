//! Inputs of many formats, among which running a harness picks those that suit it.

use crate::names;
use fuzzpilot_engine::packs::PACKS;
use fuzzpilot_engine::rng::Rng;
use fuzzpilot_harvest::Tree;
use std::collections::{BTreeMap, BTreeSet};

/// No format accepts this.
pub const GARBAGE: &[u8] = b"\x01\xfe)]}>\"\x80\\ \xff\x7f#\x1b%(\xc0\xf5\x03=;\x9b\xe2\x10";
pub const MAX_SAMPLE_BYTES: usize = 24 << 10;
const MAX_FILES: usize = 240;
const FRAGMENTS_PER_PACK: usize = 4;

/// Garbage first, then files of the tree, fragments of the built-in packs, and a few plain texts.
pub fn pool(tree: &Tree) -> Vec<Vec<u8>> {
    let mut pool = vec![GARBAGE.to_vec()];
    pool.extend(files(tree));
    for recipe in PACKS.iter().flat_map(|pack| pack.recipe()) {
        let fragments = recipe.fragments.into_iter().map(|fragment| fragment.0);
        pool.extend(spread(fragments.collect(), FRAGMENTS_PER_PACK));
    }
    let texts = [
        "a",
        "1",
        "a b",
        "a=1\n",
        "1 + 2.5",
        "a/b/c",
        "http://a.example/b?c=d#e",
        "1,2\n3,4\n",
    ];
    pool.extend(texts.map(Vec::from));
    pool.push(b"abcd".repeat(300));
    let mut seen = BTreeSet::new();
    pool.retain(|it| (1..=MAX_SAMPLE_BYTES).contains(&it.len()) && seen.insert(it.clone()));
    pool
}

/// Files of each extension in turn, since the format's own may be a small share of the tree.
fn files(tree: &Tree) -> Vec<Vec<u8>> {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for file in tree
        .files()
        .iter()
        .filter(|it| it.len <= MAX_SAMPLE_BYTES as u64)
    {
        let kind = (!names::is_side_code(&file.path), file.path.extension());
        kinds.entry(kind).or_default().push(file);
    }
    let mut ranked = Vec::new();
    for ((is_main_code, _), files) in kinds {
        let is_code = names::is_source(&files[0].path) || names::is_header(&files[0].path);
        let pace = if is_code {
            32
        } else {
            1 + 3 * usize::from(is_main_code)
        };
        let files = spread(files, MAX_FILES).into_iter().enumerate();
        ranked.extend(files.map(|(at, file)| (at * pace, file)));
    }
    ranked.sort_by_key(|&(rank, _)| rank);
    let read = ranked
        .into_iter()
        .filter_map(|(_, file)| tree.read(file, MAX_SAMPLE_BYTES));
    read.take(MAX_FILES).collect()
}

/// At most `most` of the items, chosen at random but always the same.
pub fn spread<T>(mut items: Vec<T>, most: usize) -> Vec<T> {
    let mut rng = Rng::new(1);
    items.sort_by_cached_key(|_| rng.bits());
    items.truncate(most);
    items
}

/// A sample that is cut short, or has one byte changed.
pub fn damaged(sample: &[u8], rng: &mut Rng) -> Vec<u8> {
    let (mut damaged, at) = (sample.to_vec(), rng.below(sample.len()));
    match rng.one_in(2) {
        true => damaged.truncate(at + 1),
        false => damaged[at] ^= 1 << rng.below(8),
    }
    damaged
}
