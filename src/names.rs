//! Finds the names in a text and guesses what kind of thing each one names, knowing no language.
//!
//! A name is a word that is no keyword. Its first mention is taken as its definition, and the
//! tokens around that give its *role*: `t` in `TABLE t(a)` has one role, and `a` another. Names of
//! one role can usually stand in for each other.

use crate::lexer::{Kind, Token};
use bytemuck::{Pod, Zeroable};

/// The first names of an input, up to this many, are offered to the pieces spliced into it.
pub(crate) const MAX_NAMES: usize = 48;
const KEYWORD_BITS: usize = 1 << 16;
const FIRST_MENTION_SLOTS: usize = 512;
const MAX_LIST_DEPTH: usize = 32;

/// A mention tells where the word at some token was first seen, and in which role.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Mention {
    /// How many tokens lie back to the first mention; 0 if this is the first.
    pub back: u16,
    /// 0 for a token that is not an unquoted word.
    pub role: u16,
}

/// A name is the first mention of a word that is no keyword.
#[derive(Clone, Copy)]
pub(crate) struct Name {
    pub key: u32,
    pub role: u16,
    pub token: u16,
}

/// This Bloom filter holds the words that the target itself knows.
pub(crate) struct Keywords(Vec<u64>);

impl Keywords {
    pub fn new() -> Self {
        Self(vec![0; KEYWORD_BITS / 64])
    }

    pub fn clear(&mut self) {
        self.0.fill(0);
    }

    pub fn insert(&mut self, key: u32) {
        for bit in Self::bits_of(key) {
            self.0[bit / 64] |= 1 << (bit % 64);
        }
    }

    /// A single letter is always taken as a name, though a binary may well hold it as a string.
    #[inline]
    pub fn has(&self, word: &Token) -> bool {
        (word.range().len() > 1) & self.has_key(word.key)
    }

    #[inline]
    pub fn has_key(&self, key: u32) -> bool {
        let is_set = |bit: usize| self.0[bit / 64] >> (bit % 64) & 1 != 0;
        let [first, second] = Self::bits_of(key);
        is_set(first) & is_set(second)
    }

    fn bits_of(key: u32) -> [usize; 2] {
        [key as usize % KEYWORD_BITS, (key >> 16) as usize]
    }
}

/// Visits each unquoted word of one lexed input.
pub(crate) fn for_each_mention(tokens: &[Token], mut visit: impl FnMut(usize, Mention)) {
    // Two words that share a slot only make each other look new again.
    let mut firsts = [(0_u16, 0_u16); FIRST_MENTION_SLOTS];
    let (mut lists, mut depth) = ([0_u32; MAX_LIST_DEPTH], 0_usize);
    for at in 1..tokens.len().saturating_sub(1) {
        let (before, token) = (&tokens[at - 1], &tokens[at]);
        if token.is(Kind::Open) {
            // The list in `TABLE t(a, b)` is known by `TABLE`, whatever the table is called.
            let owner = &tokens[at - 1 - usize::from(before.is(Kind::Word))];
            depth += 1;
            lists[depth % MAX_LIST_DEPTH] = context_of(owner).rotate_left(7) ^ token.key;
        } else if token.is(Kind::Close) {
            depth = depth.saturating_sub(1);
        } else if token.is(Kind::Word) && !token.is_quoted() {
            let slot = &mut firsts[(token.key >> 8) as usize % FIRST_MENTION_SLOTS];
            if slot.0 == 0 || tokens[usize::from(slot.0)].key != token.key {
                let context = if before.is_any(&[Kind::Open, Kind::Comma]) && depth > 0 {
                    lists[depth % MAX_LIST_DEPTH]
                } else if before.bounds_statement() {
                    !tokens[at + 1].key
                } else {
                    before.key
                };
                *slot = (
                    at as u16,
                    (context.wrapping_mul(0x9e37_79b1) >> 16) as u16 | 1,
                );
            }
            let (back, role) = (at as u16 - slot.0, slot.1);
            visit(at, Mention { back, role });
        }
    }
}

fn context_of(token: &Token) -> u32 {
    if token.bounds_statement() {
        0
    } else {
        token.key
    }
}

/// Replaces the content of `names`, which has room for [`MAX_NAMES`], by the input's.
pub(crate) fn list(tokens: &[Token], keywords: &Keywords, names: &mut Vec<Name>) {
    names.clear();
    for_each_mention(tokens, |at, Mention { back, role }| {
        if back == 0 && names.len() < MAX_NAMES && !keywords.has(&tokens[at]) {
            let (key, token) = (tokens[at].key, at as u16);
            names.push(Name { key, role, token });
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lexer::{self, key_of};
    use std::collections::BTreeMap;

    #[test]
    fn names_defined_alike_share_a_role() {
        let text = "make table one(a int, b); make table two(c); make view v; pick a from two;";
        let (mut tokens, mut names, mut keywords) = (Vec::new(), Vec::new(), Keywords::new());
        for word in ["make", "table", "view", "int", "pick", "from", "a"] {
            keywords.insert(key_of(word.as_bytes()));
        }
        lexer::lex(text.as_bytes(), 0..text.len(), &mut tokens);
        list(&tokens, &keywords, &mut names);
        let mut by_role: BTreeMap<u16, Vec<&str>> = BTreeMap::new();
        for name in names {
            let word = &text[tokens[usize::from(name.token)].range()];
            by_role.entry(name.role).or_default().push(word);
        }
        let mut kinds = Vec::from_iter(by_role.into_values());
        kinds.sort();
        assert_eq!(kinds, [vec!["a", "b", "c"], vec!["one", "two"], vec!["v"]]);
    }
}
