//! An input in the making: the start of a known input, new tokens, and ways back into the rest.

use super::context::Context;
use super::tokens::{self, Lexicon, Role, Token, after_group, join, next_of};
use std::ops::Range;
use std::rc::Rc;

/// A draft is a viable prefix, with the texts that might finish it.
#[derive(Clone)]
pub(super) struct Draft {
    pub text: Vec<u8>,
    pub tokens: Vec<Token>,
    /// How many bytes come from the known input.
    kept: usize,
    /// Ends of the known input, the longest first.
    pub tails: Rc<[Vec<u8>]>,
}

/// A candidate is a whole input, with the part of it that is new.
#[derive(Clone)]
pub(super) struct Candidate {
    pub text: Vec<u8>,
    pub new: Range<usize>,
}

impl Draft {
    /// Opens `text` before its token `at`.
    pub fn open(text: &[u8], tokens: &[Token], at: usize) -> Self {
        let end_of = |count: usize| tokens[..count].last().map_or(0, |token| token.bytes.end);
        let kept = end_of(at);
        let statement_end = next_of(tokens, at, &[Role::Terminator]);
        let mut tails = Vec::new();
        let previous = tokens[..at]
            .last()
            .filter(|token| token.role == Role::Terminator);
        if previous.is_some() || at == 0 || text[kept - 1] == b'{' {
            // A new statement ends as its neighbour does.
            let neighbour =
                previous.or_else(|| tokens.iter().find(|token| token.role == Role::Terminator));
            let terminator = neighbour.map_or(0..0, |token| token.bytes.clone());
            tails.push([&text[terminator], &text[kept..]].concat());
        }
        let mut starts = vec![
            at,
            after_group(tokens, at).min(statement_end),
            next_of(tokens, at, &[Role::Terminator, Role::Comma, Role::Keyword]),
            statement_end,
        ];
        // Some statements must be the last of their block.
        starts.extend((!tails.is_empty()).then(|| next_of(tokens, at, &[])));
        starts.sort_unstable();
        starts.dedup();
        tails.extend(starts.iter().map(|&start| text[end_of(start)..].to_vec()));
        Self {
            text: text[..kept].to_vec(),
            tokens: tokens[..at].to_vec(),
            kept,
            tails: tails.into(),
        }
    }

    /// Copies the start of the first statement, up to token `at`, to the start of a second one.
    /// There it has the first one's definitions, and the rest of the input may use its own.
    pub fn open_second(
        text: &[u8],
        tokens: &[Token],
        at: usize,
        lexicon: &Lexicon,
    ) -> Option<Self> {
        let end = next_of(tokens, 0, &[Role::Terminator]);
        let start = tokens
            .get(..at)
            .filter(|start| !start.is_empty() && at <= end && end < tokens.len())?;
        let is_plain = start.iter().all(|token| token.role == Role::Keyword);
        let mut draft = is_plain.then(|| Self::open(text, tokens, end + 1))?;
        draft.tails = draft.tails.get(..1)?.into();
        Some(draft.with(&text[..start[at - 1].bytes.end], lexicon))
    }

    pub fn with(&self, more: &[u8], lexicon: &Lexicon) -> Self {
        let text = join(&self.text, more);
        Self {
            tokens: lexicon.split(&text),
            text,
            kept: self.kept,
            tails: Rc::clone(&self.tails),
        }
    }

    pub fn context(&self) -> Context {
        Context::after(&self.tokens)
    }

    pub fn new_tokens(&self) -> &[Token] {
        &self.tokens[self.tokens.partition_point(|t| t.bytes.start < self.kept)..]
    }

    /// The brackets that the new tokens leave open, innermost first.
    pub fn missing_closers(&self) -> Vec<u8> {
        tokens::missing_closers(&self.text, self.new_tokens())
    }

    /// The whole inputs that the draft gives with its brackets closed, one for each tail.
    pub fn candidates(&self) -> impl Iterator<Item = Candidate> + use<> {
        let front = join(&self.text, &self.missing_closers());
        let (new, tails) = (self.kept..front.len(), Rc::clone(&self.tails));
        (0..tails.len()).map(move |tail| Candidate {
            text: join(&front, &tails[tail]),
            new: new.clone(),
        })
    }
}
