//! Learns which edges the target takes when it refuses an input, by damaging the seeds.
//!
//! AFL++ tells no exit status, and most harnesses return 0 anyway. But a parser reports its errors
//! through a few functions, which nearly every damaged seed reaches and the intact one does not.

use super::prober::{Lesson, Prober};
use fuzzpilot_engine::lexer::{self, Kind};
use fuzzpilot_engine::probe::Outcome;
use fuzzpilot_engine::rng::Rng;
use serde_json::json;
use std::cmp::Reverse;
use std::collections::BTreeMap;

const RECIPE: &str = "errors";
const MAX_SEEDS: usize = 4;
const COPIES_PER_DAMAGE: usize = 16;
/// An edge marks an error if this many damaged copies reach it.
const MIN_COPIES: usize = 5;
const MAX_EDGES: usize = 5;
/// Unbalanced brackets and stray symbols, which few text formats accept.
const JUNK: [&[u8]; 4] = [b" )) ", b" ]] <", b" }} <", b" = = < "];
const UNKNOWN_WORD: &[u8] = b"zqx";

#[derive(Clone, Copy)]
enum Damage {
    Junk,
    UnknownWord,
    Cut,
    Bytes,
}

impl Damage {
    fn apply(self, seed: &[u8], rng: &mut Rng) -> Vec<u8> {
        let mut tokens = Vec::new();
        lexer::lex(seed, 0..seed.len(), &mut tokens);
        tokens.retain(|token| token.is(Kind::Word) && !token.is_quoted());
        let word = rng.pick(&tokens).map_or(0..0, |token| token.range());
        let (old, new): (_, &[u8]) = match self {
            Self::Junk => (word.start..word.start, JUNK[rng.below(JUNK.len())]),
            Self::UnknownWord => (word, UNKNOWN_WORD),
            Self::Cut => (rng.between(1, seed.len())..seed.len(), b""),
            Self::Bytes => {
                let start = rng.small(seed.len()) - 1;
                (start..seed.len().min(start + 4), &[0xfe; 4])
            }
        };
        [&seed[..old.start], new, &seed[old.end..]].concat()
    }
}

pub(super) fn learn(prober: &mut Prober) -> Option<()> {
    let mut seeds = prober.evidence.seeds.clone();
    seeds.retain(|seed| !seed.is_empty());
    // The smallest run fastest, but a very short one has too few places to damage.
    seeds.sort_by_key(|seed| (seed.len() < 32, seed.len()));
    seeds.truncate(MAX_SEEDS);
    let Some(smallest) = seeds.first() else {
        return Some(());
    };
    let damages = match lexer::looks_like_text(smallest) {
        true => [Damage::Junk, Damage::UnknownWord],
        false => [Damage::Cut, Damage::Bytes],
    };
    let mut rng = Rng::new(0);
    let mut inputs = seeds.clone();
    for damage in damages {
        let originals = seeds.iter().cycle().take(COPIES_PER_DAMAGE);
        inputs.extend(originals.map(|seed| damage.apply(seed, &mut rng)));
    }
    let outcomes = prober.run_at_once(RECIPE, &inputs)?;
    let (intact, damaged) = outcomes.split_at(seeds.len());
    let edges = marks(intact, damaged);
    prober.teach(Lesson::Event("error_paths", json!({"edges": edges})));
    prober.shared.error_paths.set(edges);
    Some(())
}

/// The edge that the most copies reach, then the one that most of the others reach, and so on. The
/// first is usually in the function that reports every kind of error.
fn marks(intact: &[Outcome], copies: &[Outcome]) -> Vec<u32> {
    let mut marks = Vec::new();
    let is_usual = |edge: u32| intact.iter().any(|seed| seed.has_edge(edge));
    for _ in 0..MAX_EDGES {
        let is_unexplained = |copy: &&Outcome| !marks.iter().any(|&edge| copy.has_edge(edge));
        let mut counts: BTreeMap<u32, usize> = BTreeMap::new();
        for &edge in copies.iter().filter(is_unexplained).flat_map(|c| &c.edges) {
            *counts.entry(edge).or_default() += 1;
        }
        counts.retain(|&edge, &mut count| count >= MIN_COPIES && !is_usual(edge));
        let best = counts.iter().min_by_key(|(_, count)| Reverse(**count));
        marks.extend(best.map(|(edge, _)| edge));
    }
    marks
}
