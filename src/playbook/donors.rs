//! Donors: inputs lexed ahead of time and indexed by context, from which splices take pieces.

use super::index::Index;
use crate::lexer::{self, Kind, Token, pair_key};
use crate::rng::Rng;
use crate::span::Span;

/// Donors past this many tokens in all are not indexed, so they can only be used whole.
const MAX_DONOR_TOKENS: usize = 80_000;
const MAX_MARKOV_BYTES: usize = 32 << 10;
/// The index lists every token that comes before a statement under this key.
pub(crate) const STATEMENT_KEY: u32 = 3;
/// The index lists every call, number and group under this key.
pub(crate) const OPERAND_KEY: u32 = 4;

/// The donors are a recipe's example inputs, lexed and indexed for splicing.
#[derive(Clone, Copy)]
pub(crate) struct Donors<'a> {
    pub text: &'a [u8],
    pub tokens: &'a [Token],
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

/// Lexes the donors that read as text, and indexes their tokens.
pub(super) fn lex_and_index(text: &[u8], donors: &[Span]) -> (Vec<Token>, Vec<u32>) {
    let mut tokens = Vec::new();
    let mut entries = Vec::new();
    let is_text = |donor: &&Span| lexer::looks_like_text(&text[donor.range()]);
    for donor in donors.iter().filter(is_text) {
        let first = tokens.len();
        if first > MAX_DONOR_TOKENS {
            break;
        }
        lexer::lex(text, donor.range(), &mut tokens);
        let own = &tokens[first..];
        for (at, token) in own[..own.len() - 1].iter().enumerate() {
            let mut add = |key: u32| entries.push((key, (first + at) as u32));
            add(token.key);
            add(pair_key(own, at));
            if token.bounds_statement() && !own[at + 1].bounds_statement() {
                add(STATEMENT_KEY);
            }
            let is_call = token.is(Kind::Word) && own[at + 1].is(Kind::Open);
            if !token.is_quoted() && (is_call || token.is(Kind::Open) || token.is(Kind::Number)) {
                add(OPERAND_KEY);
            }
        }
    }
    let index = Index::build(&entries);
    (tokens, index)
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
