//! The built-in format packs, and how a campaign recognises which of them it needs.

use crate::blob::Blob;
use crate::lexer::{is_word_byte, looks_like_text};
use crate::recipe::{Detect, Recipe, RecipeError};
use memchr::memmem;
use serde::Deserialize;

/// Several packs may go live, because the bandit soon stops choosing the wrong ones.
const MAX_LIVE_PACKS: usize = 3;
/// A pack needs this share of the best pack's evidence.
const MIN_SHARE_OF_BEST: f32 = 0.4;
const MIN_SEED_WORDS: usize = 2;
const MIN_BINARY_STRINGS: usize = 3;
/// Every pack searches every seed, so only the start of a long one is searched.
const MAX_SEARCHED_BYTES: usize = 64 << 10;

/// A pack is a built-in recipe for one format.
#[derive(Clone, Copy, Debug)]
pub struct Pack {
    pub name: &'static str,
    pub json: &'static str,
}

pub const PACKS: &[Pack] = include!(concat!(env!("OUT_DIR"), "/packs.rs"));

impl Pack {
    pub fn named(name: &str) -> Option<Self> {
        PACKS
            .iter()
            .copied()
            .find(|pack| pack.name.eq_ignore_ascii_case(name))
    }

    pub fn recipe(self) -> Result<Recipe, RecipeError> {
        Recipe::parse(self.json.as_bytes())
    }

    /// Parses only the `detect` field, which is several times faster than parsing the whole pack.
    fn detect(self) -> Option<Detect> {
        #[derive(Deserialize)]
        struct Head {
            detect: Detect,
        }
        serde_json::from_str::<Head>(self.json)
            .ok()
            .map(|head| head.detect)
    }
}

/// The packs that match the seeds and the binary's strings, best first.
pub fn recognise(seeds: &[&[u8]], binary_has: &dyn Fn(&[u8]) -> bool) -> Vec<Pack> {
    let lowercase: Vec<Vec<u8>> = seeds
        .iter()
        .filter(|seed| looks_like_text(seed))
        .map(|seed| seed[..seed.len().min(MAX_SEARCHED_BYTES)].to_ascii_lowercase())
        .collect();
    let score = |pack: Pack| Some(evidence(&pack.detect()?, seeds, &lowercase, binary_has));
    let mut guesses: Vec<(f32, Pack)> = (PACKS.iter())
        .filter_map(|&pack| Some((score(pack)?, pack)))
        .filter(|&(evidence, _)| evidence > 0.0)
        .collect();
    guesses.sort_by(|a, b| b.0.total_cmp(&a.0));
    let best = guesses.first().map_or(0.0, |&(evidence, _)| evidence);
    guesses.retain(|&(evidence, _)| evidence >= best * MIN_SHARE_OF_BEST);
    guesses.truncate(MAX_LIVE_PACKS);
    guesses.into_iter().map(|(_, pack)| pack).collect()
}

fn evidence(
    detect: &Detect,
    seeds: &[&[u8]],
    lowercase: &[Vec<u8>],
    binary_has: &dyn Fn(&[u8]) -> bool,
) -> f32 {
    let matched = (detect.magic.iter()).filter(|magic| seeds.iter().any(|seed| magic.is_in(seed)));
    let magic_len = matched.map(|magic| magic.bytes.len()).max().unwrap_or(0);
    let in_seeds = |word: &&Blob| {
        let word = word.to_ascii_lowercase();
        lowercase.iter().any(|seed| has_word(seed, &word))
    };
    let in_binary = |string: &&Blob| binary_has(string);
    let words = detect.seed_words.iter().filter(in_seeds).count();
    let strings = detect.binary_strings.iter().filter(in_binary).count();

    let mut evidence = magic_len.min(8) as f32;
    if words >= MIN_SEED_WORDS {
        evidence += (words as f32).min(8.0);
    }
    if strings >= MIN_BINARY_STRINGS && strings * 2 >= detect.binary_strings.len() {
        evidence += 6.0 * strings as f32 / detect.binary_strings.len() as f32;
    }
    evidence
}

/// Whether `word` occurs other than as part of a longer word.
fn has_word(text: &[u8], word: &[u8]) -> bool {
    let joins = |a: Option<&u8>, b: Option<&u8>| {
        a.zip(b)
            .is_some_and(|(&a, &b)| is_word_byte(a) && is_word_byte(b))
    };
    memmem::find_iter(text, word).any(|at| {
        !joins(text[..at].last(), word.first()) && !joins(word.last(), text.get(at + word.len()))
    })
}
