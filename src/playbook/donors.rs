//! Donors: inputs lexed ahead of time and indexed by context, from which splices take pieces.

use super::index::Index;
use crate::lexer::{self, Kind, Token, pair_key};
use crate::names::{self, Mention};
use crate::rng::Rng;
use crate::span::Span;
use crate::statements;

/// Donors past this many tokens in all are not indexed, so they can only be used whole.
const MAX_DONOR_TOKENS: usize = 120_000;
const MAX_MARKOV_BYTES: usize = 32 << 10;
const SEEN_BITS: usize = 1 << 22;
/// The index lists every call, number and group under this key.
pub(crate) const OPERAND_KEY: u32 = 4;

/// The donors are a recipe's example inputs, lexed and indexed for splicing.
#[derive(Clone, Copy)]
pub(crate) struct Donors<'a> {
    pub text: &'a [u8],
    pub tokens: &'a [Token],
    pub mentions: &'a [Mention],
    pub statements: &'a [Span],
    pub(super) index: Index<'a>,
}

impl<'a> Donors<'a> {
    /// A random token indexed under `key` that `fits`. An input's closing edge is never indexed.
    pub fn find(&self, key: u32, rng: &mut Rng, fits: impl Fn(&Token) -> bool) -> Option<usize> {
        (0..2).find_map(|_| {
            self.index
                .pick(key, rng)
                .filter(|&at| fits(&self.tokens[at]))
        })
    }

    /// A token like `tokens[at]`, often with the same token before it.
    pub fn find_like(&self, tokens: &[Token], at: usize, rng: &mut Rng) -> Option<usize> {
        let key = tokens[at].key;
        let fits = |token: &Token| token.key == key;
        let close = if rng.one_in(3) {
            None
        } else {
            self.find(pair_key(tokens, at), rng, fits)
        };
        close.or_else(|| self.find(key, rng, fits))
    }

    pub fn bytes(&self, first: usize, end: usize) -> &'a [u8] {
        &self.text[lexer::bytes_of(self.tokens, first, end)]
    }

    /// The key of the two bytes before `at`.
    pub fn markov_key(text: &[u8], at: usize) -> u32 {
        text[at.saturating_sub(2)..at]
            .iter()
            .fold(1, |key, &byte| key << 8 | u32::from(byte))
    }
}

/// These tables own what [`Donors`] borrows.
#[derive(Default)]
pub(super) struct Tables {
    pub tokens: Vec<Token>,
    pub mentions: Vec<Mention>,
    pub statements: Vec<Span>,
    pub index: Vec<u32>,
}

/// Lexes the donors that read as text, and indexes their tokens.
///
/// Queue entries mostly repeat their parents. Each piece is indexed only where it first occurs, so
/// that a rare piece is picked as often as a common one.
pub(super) fn lex_and_index(text: &[u8], donors: &[Span]) -> Tables {
    let (mut tables, mut entries) = (Tables::default(), Vec::new());
    let mut seen = vec![0_u64; SEEN_BITS / 64];
    let mut sums = Vec::new();
    let is_text = |donor: &&Span| lexer::looks_like_text(&text[donor.range()]);
    for donor in donors.iter().filter(is_text) {
        let first = tables.tokens.len();
        if first > MAX_DONOR_TOKENS {
            break;
        }
        lexer::lex(text, donor.range(), &mut tables.tokens);
        let own = &tables.tokens[first..];
        tables
            .mentions
            .resize(first + own.len(), Mention::default());
        names::for_each_mention(own, |at, mention| tables.mentions[first + at] = mention);
        running_hashes(text, own, &mut sums);
        let mut is_new = |purpose: u64, from: usize, end: usize| {
            let hash = sums[end.min(own.len())].wrapping_sub(sums[from]) ^ purpose;
            let bit = (mix(hash) % SEEN_BITS as u64) as usize;
            let was_seen = seen[bit / 64] >> (bit % 64) & 1 != 0;
            seen[bit / 64] |= 1 << (bit % 64);
            !was_seen
        };
        for (at, token) in own[..own.len() - 1].iter().enumerate() {
            let mut add = |key: u32| entries.push((key, (first + at) as u32));
            let next = lexer::next_sibling(own, at);
            if is_new(0, at, next + 3) {
                add(token.key);
                add(pair_key(own, at));
            }
            let is_call = token.is(Kind::Word) && own[next].is(Kind::Open);
            let end = if is_call {
                lexer::next_sibling(own, next)
            } else {
                next
            };
            let is_operand = is_call || token.is(Kind::Open) || token.is(Kind::Number);
            if !token.is_quoted() && is_operand && is_new(1, at + usize::from(end > at + 1), end) {
                add(OPERAND_KEY);
            }
            if token.bounds_statement() && !own[next].bounds_statement() && !own[next].ends_group()
            {
                let end = statements::end_of(own, next);
                if is_new(2, next, end) {
                    tables.statements.push(Span::of(first + next..first + end));
                }
            }
        }
    }
    tables.index = Index::build(&entries);
    tables
}

/// Fills `sums` so that `sums[end] - sums[from]` is a hash of tokens `from..end` and the one before.
fn running_hashes(text: &[u8], tokens: &[Token], sums: &mut Vec<u64>) {
    sums.clear();
    sums.push(0);
    for (at, token) in tokens.iter().enumerate() {
        // All numbers have one key, but their values matter.
        let digits = token
            .is(Kind::Number)
            .then(|| lexer::key_of(&text[token.range()]));
        let pair = u64::from(pair_key(tokens, at)) << 32 | u64::from(digits.unwrap_or(0));
        sums.push(sums[at].wrapping_add(mix(pair)));
    }
}

fn mix(value: u64) -> u64 {
    Rng::new(value).bits()
}

/// Maps each pair of bytes to the positions that follow it, which is an order-2 Markov model.
pub(super) fn markov_index(text: &[u8], donors: &[Span]) -> Vec<u32> {
    let entries: Vec<(u32, u32)> = (donors.iter())
        .flat_map(|donor| {
            let bytes = &text[donor.range()];
            (0..bytes.len()).map(|at| (Donors::markov_key(bytes, at), donor.start + at as u32))
        })
        .take(MAX_MARKOV_BYTES)
        .collect();
    Index::build(&entries)
}
