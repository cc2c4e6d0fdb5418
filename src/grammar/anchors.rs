//! Learns, by sampling a grammar, between which tokens each rule stands.
//!
//! Queue entries rarely follow the grammar exactly, so they can't be parsed. The tokens on both
//! sides of a span are enough to guess which rule could replace the span.

use super::{Grammar, Sink};
use crate::lexer::{self, Token, pair_key};
use crate::rng::Rng;
use bytemuck::{Pod, Zeroable};
use std::ops::Range;

const MAX_SAMPLES: usize = 1500;
const MAX_SAMPLED_BYTES: usize = 512 << 10;
/// The first samples are kept as donors. A small grammar has less variety, so it keeps fewer bytes.
const DONOR_BYTES_PER_SYMBOL: usize = 16;
const MAX_DONOR_BYTES: usize = 32 << 10;
const MIN_DONORS: usize = 4;

/// An anchor records that a rule was seen to expand between two tokens.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Anchor {
    /// The key of the token, or the pair of tokens, before the rule.
    pub before: u32,
    pub after: u32,
    pub rule: u32,
}

/// A sampling holds the anchors and the donor inputs found by generating from a grammar.
#[derive(Default)]
pub(crate) struct Sampling {
    pub anchors: Vec<Anchor>,
    pub donors: Vec<Vec<u8>>,
}

#[derive(Default)]
struct Trace {
    text: Vec<u8>,
    expansions: Vec<(u32, Range<usize>)>,
}

impl Sink for Trace {
    fn write(&mut self, literals: &[u8], range: Range<usize>) {
        self.text.extend_from_slice(&literals[range]);
    }

    fn written(&self) -> usize {
        self.text.len()
    }

    fn truncate(&mut self, len: usize) {
        self.text.truncate(len);
        self.expansions.retain(|(_, bytes)| bytes.start < len);
    }

    fn expanded(&mut self, rule: u32, start: usize) {
        self.expansions.push((rule, start..self.text.len()));
    }
}

pub(crate) fn sample_grammar(grammar: Grammar<'_>) -> Sampling {
    let mut sampling = Sampling::default();
    if grammar.rules.is_empty() {
        return sampling;
    }
    let mut rng = Rng::new(0);
    let mut tokens = Vec::new();
    let mut work = 0;
    let donor_bytes = MAX_DONOR_BYTES.min(DONOR_BYTES_PER_SYMBOL * grammar.symbols.len());
    for _ in 0..MAX_SAMPLES {
        let mut trace = Trace::default();
        grammar.generate_input(&mut rng, &mut trace);
        tokens.clear();
        lexer::lex(&trace.text, 0..trace.text.len(), &mut tokens);
        for (rule, bytes) in &trace.expansions {
            if let Some((before, after)) = neighbours(&tokens, bytes) {
                let keys = [tokens[before].key, pair_key(&tokens, before)];
                let after = tokens[after].key;
                sampling.anchors.extend(keys.map(|before| Anchor {
                    before,
                    after,
                    rule: *rule,
                }));
            }
        }
        work += trace.text.len() + trace.expansions.len();
        if work <= donor_bytes || sampling.donors.len() < MIN_DONORS {
            sampling.donors.push(trace.text);
        } else if work > MAX_SAMPLED_BYTES {
            break;
        }
    }
    sampling.anchors.sort_unstable();
    sampling.anchors.dedup();
    sampling
}

/// The tokens before and after `bytes`, if the range covers whole tokens at one nesting level.
fn neighbours(tokens: &[Token], bytes: &Range<usize>) -> Option<(usize, usize)> {
    let inner = &tokens[1..tokens.len() - 1];
    let before = inner.partition_point(|token| token.start() < bytes.start);
    let mut after = before + 1;
    while tokens[after].start() < bytes.end && !tokens[after].ends_group() {
        after = lexer::next_sibling(tokens, after);
    }
    let is_whole = tokens[before].end() <= bytes.start
        && tokens[after - 1].end() <= bytes.end
        && tokens[after].start() >= bytes.end;
    is_whole.then_some((before, after))
}
