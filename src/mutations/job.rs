//! What an operator works with, and how it chooses where to work.

use super::Draft;
use crate::lexer::{self, Kind, Token};
use crate::names::{Keywords, Name};
use crate::playbook::{Donors, RecipeView, Section};
use crate::rng::Rng;
use crate::seen::Seen;
use crate::span::Span;
use std::ops::Range;

/// How many tokens are examined when searching for one that fits.
const MAX_SEARCH_TOKENS: usize = 48;
/// How far from the last change an edit may be drawn to lie. With 0 it varies that very change, as
/// when one instruction or type has led to new code and its siblings may too.
const NEAR_BYTES: [usize; 4] = [0, 12, 12, 12];

/// The fields that steer a decoder mostly lie this near the start, however long the input is.
const HEAD_BYTES: usize = 128;

/// A job holds what an operator reads and the draft that it writes to.
pub(crate) struct Job<'a> {
    pub input: &'a [u8],
    /// The lexed input, between two edges.
    pub tokens: &'a [Token],
    /// Another queue entry; may be empty.
    pub partner: &'a [u8],
    pub recipe: RecipeView<'a>,
    /// The recipe to take tokens from: `recipe` if it has any, or else the live one with the most.
    pub word_source: RecipeView<'a>,
    /// The recipe to take donors from, chosen in the same way.
    pub donor_source: RecipeView<'a>,
    pub focus: &'a [Span],
    pub protect: &'a [Span],
    /// Where the input was last changed, if this job is to work near there.
    pub near: Option<Range<usize>>,
    /// The input's names; empty unless the operator takes pieces from donors.
    pub names: &'a [Name],
    /// Some of the edges that the input was the first to reach; may be empty.
    pub edges: &'a [u32],
    pub keywords: &'a Keywords,
    /// Numbers that the target compares with; may be empty.
    pub limits: &'a [u32],
    /// Which edits have been tried in which contexts, on any input.
    pub tried: &'a Seen,
    pub rng: &'a mut Rng,
    pub draft: &'a mut Draft,
    /// The token that the previous operator of the stack chose.
    pub last_site: Option<usize>,
}

impl<'a> Job<'a> {
    /// Runs an operator's function, and drops any bytes that it wrote but could not place.
    #[inline]
    pub fn run(&mut self, function: fn(&mut Job<'_>) -> Option<()>) {
        if function(self).is_none() {
            self.draft.discard();
        }
    }

    /// The bytes to work in: a focus range that the input reaches, or all of it.
    #[inline]
    pub fn window(&mut self) -> Range<usize> {
        if self.focus.is_empty() {
            0..self.input.len()
        } else {
            self.focused_window()
        }
    }

    fn focused_window(&mut self) -> Range<usize> {
        let len = self.input.len();
        let first = self.rng.below(self.focus.len());
        let (before, after) = self.focus.split_at(first);
        let mut ranges = after.iter().chain(before).map(|span| span.range());
        ranges
            .find(|range| range.start < len)
            .map_or(0..len, |range| range.start..range.end.min(len))
    }

    /// The bytes for a small edit: those around `near`, or else the head or the window.
    #[inline]
    fn area(&mut self) -> Range<usize> {
        match &self.near {
            Some(near) if self.focus.is_empty() => {
                let margin = NEAR_BYTES[self.rng.below(NEAR_BYTES.len())];
                let end = self.input.len().min(near.end + margin);
                near.start.min(end).saturating_sub(margin)..end
            }
            None if self.focus.is_empty()
                && self.input.len() > 4 * HEAD_BYTES
                && self.rng.one_in(4) =>
            {
                0..HEAD_BYTES
            }
            _ => self.window(),
        }
    }

    pub fn is_in_focus(&self, offset: usize) -> bool {
        self.focus.is_empty() || self.focus.iter().any(|span| span.range().contains(&offset))
    }

    /// A random range of exactly `len` bytes of the input.
    #[inline]
    pub fn field(&mut self, len: usize) -> Option<Range<usize>> {
        let window = self.area();
        let start = window.start + self.rng.below(window.len().checked_sub(len)? + 1);
        Some(start..start + len)
    }

    /// A short run of at least one byte, sometimes up to `longest`.
    pub fn block(&mut self, longest: usize) -> Option<Range<usize>> {
        let window = Some(self.area()).filter(|window| !window.is_empty())?;
        let start = window.start + self.rng.below(window.len());
        Some(start..start + self.rng.small(longest.min(window.end - start)))
    }

    /// A place to insert at, as an empty range. The two ends are favoured, since formats often have
    /// a prologue or a trailer.
    pub fn gap(&mut self) -> Range<usize> {
        let window = self.area();
        let anywhere = self.rng.between(window.start, window.end);
        let places = [window.start, window.end, anywhere];
        let at = places[self.rng.below(24).min(2)];
        at..at
    }

    /// A token to work on that `fits`; never the closing edge. Operators in a stack often work
    /// side by side, because a new feature tends to need two neighbouring changes.
    pub fn site(&mut self, fits: impl Fn(&Token) -> bool) -> Option<usize> {
        let mut among = 0..self.tokens.len() - 1;
        if !self.focus.is_empty() {
            let window = self.window();
            let index_of = |offset: usize| {
                self.tokens[among.clone()].partition_point(|token| token.start() < offset)
            };
            among = index_of(window.start)..index_of(window.end);
        }
        let first = match self.last_site {
            Some(last) if among.contains(&(last + 1)) && self.rng.one_in(2) => last + 1,
            _ if self.near.is_some() && self.focus.is_empty() => {
                let area = self.area();
                let offset = self.rng.between(area.start, area.end);
                let after = self.tokens[among.clone()].partition_point(|t| t.start() < offset);
                after.saturating_sub(1)
            }
            _ => among.start + self.rng.below(among.len()),
        };
        self.last_site = search(self.tokens, among, first, fits);
        self.last_site
    }

    /// Any token that `fits`, to copy from.
    pub fn source(&mut self, fits: impl Fn(&Token) -> bool) -> Option<usize> {
        let end = self.tokens.len() - 1;
        search(self.tokens, 0..end, self.rng.below(end), fits)
    }

    pub fn text_of(&self, at: usize) -> &'a [u8] {
        &self.input[self.tokens[at].range()]
    }

    /// The bytes of the word, number, call or group that starts at `at`.
    pub fn operand_at(&self, at: usize) -> Range<usize> {
        lexer::bytes_of(self.tokens, at, operand_end(self.tokens, at))
    }

    pub fn own_word(&mut self) -> Option<&'a [u8]> {
        let at = self.source(|token| token.is(Kind::Word))?;
        Some(self.text_of(at))
    }

    pub fn own_operand(&mut self) -> Option<&'a [u8]> {
        let at = self.source(Token::starts_value)?;
        Some(&self.input[self.operand_at(at)])
    }

    /// One of the recipe's tokens or, if it has none, a word from the input.
    pub fn token(&mut self) -> Option<&'a [u8]> {
        self.pick_from(Section::Tokens)
    }

    /// Like [`Self::token`], but text.
    pub fn vocabulary_word(&mut self) -> Option<&'a [u8]> {
        self.pick_from(Section::Words)
    }

    #[inline]
    fn pick_from(&mut self, tokens: Section) -> Option<&'a [u8]> {
        let source = self.word_source;
        if source.has(Section::EdgeLists) {
            let must_be_text = matches!(tokens, Section::Words);
            let mut draw =
                || source.edge_token(*self.rng.pick(self.edges)?, must_be_text, self.rng);
            return (0..3).find_map(|_| draw());
        }
        let list = if source.has(tokens) {
            tokens
        } else {
            Section::GroupWords
        };
        source
            .strings(list)
            .pick_ranked(self.rng)
            .or_else(|| self.own_word())
    }

    pub fn whole_donor(&mut self) -> Option<&'a [u8]> {
        self.donor_source.strings(Section::Donors).pick(self.rng)
    }

    pub fn donors(&self) -> Donors<'a> {
        self.donor_source.donors()
    }

    #[inline]
    pub fn write(&mut self, bytes: &[u8]) {
        self.draft.write(bytes);
    }

    /// Puts what was written in place of `old`, byte for byte.
    pub fn replace(&mut self, old: Range<usize>) -> Option<()> {
        self.draft.commit(self.input, old, self.protect, false)
    }

    /// Puts what was written in place of `old`, without merging it into a neighbouring word.
    pub fn replace_text(&mut self, old: Range<usize>) -> Option<()> {
        self.draft.commit(self.input, old, self.protect, true)
    }
}

fn search(
    tokens: &[Token],
    among: Range<usize>,
    first: usize,
    fits: impl Fn(&Token) -> bool,
) -> Option<usize> {
    // Test eight tokens without branching, since the CPU cannot predict where a search ends.
    if let Some(near) = tokens[..among.end].get(first..first + 8) {
        let matches = near
            .iter()
            .rfold(0_u8, |matches, token| matches << 1 | u8::from(fits(token)));
        if matches != 0 {
            return Some(first + matches.trailing_zeros() as usize);
        }
    }
    let end = among.end.min(first + MAX_SEARCH_TOKENS);
    let wrapped_end = first.min(among.start + MAX_SEARCH_TOKENS - (end - first));
    (first..end)
        .find(|&at| fits(&tokens[at]))
        .or_else(|| (among.start..wrapped_end).find(|&at| fits(&tokens[at])))
}

/// The index after the operand at `at`. A word with a group right behind it is a call.
pub(super) fn operand_end(tokens: &[Token], at: usize) -> usize {
    let next = lexer::next_sibling(tokens, at);
    let is_call = tokens[at].is(Kind::Word)
        & tokens[next].is(Kind::Open)
        & (tokens[next].start() == tokens[at].end());
    next + usize::from(is_call) * (tokens[next].reach() + 1)
}

/// The bytes strictly between two tokens, with their spaces.
pub(super) fn between(tokens: &[Token], before: usize, after: usize) -> Range<usize> {
    tokens[before].end()..tokens[after].start()
}
