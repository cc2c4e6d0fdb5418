//! The input being mutated, with its tokens and hash cached across calls.

use crate::hash::fnv1a;
use crate::lexer::{self, MAX_TOKENS, Token};
use crate::mutations::PADDING;
use crate::names::{self, Keywords, MAX_NAMES, Name};
use crate::playbook::{RecipeView, Section};
use crate::rng::Rng;
use crate::span::Span;
use std::cell::{Cell, Ref, RefCell};

/// A longer input is lexed one window at a time.
const WINDOW_BYTES: usize = 8 << 10;

/// These are the two inputs that a mutation can start from.
pub(super) struct Parents {
    /// The input that the caller asked to mutate.
    pub entry: Parent,
    /// An earlier find, which some rounds mutate in the entry's place.
    pub find: Parent,
    pub uses_find: bool,
}

impl Parents {
    pub fn current(&self) -> &Parent {
        if self.uses_find {
            &self.find
        } else {
            &self.entry
        }
    }
}

/// A parent is an input that mutations start from.
pub(super) struct Parent {
    /// The input, then [`PADDING`].
    padded: Vec<u8>,
    seed_id: Option<u32>,
    is_text: bool,
    hash: Cell<Option<u64>>,
    window_start: Cell<usize>,
    /// The input is lexed on first use, since byte and record operators need no tokens.
    tokens: RefCell<Vec<Token>>,
    /// Listed on first use after each lexing, since only splices need them.
    names: RefCell<Vec<Name>>,
    has_names: Cell<bool>,
}

impl Parent {
    pub fn new(capacity: usize) -> Self {
        let mut padded = Vec::with_capacity(capacity + PADDING);
        padded.resize(PADDING, 0);
        Self {
            padded,
            seed_id: None,
            is_text: true,
            hash: Cell::new(None),
            window_start: Cell::new(0),
            tokens: RefCell::new(Vec::with_capacity(MAX_TOKENS)),
            names: RefCell::new(Vec::with_capacity(MAX_NAMES)),
            has_names: Cell::new(false),
        }
    }

    pub fn set(&mut self, bytes: &[u8], seed_id: Option<u32>, rng: &mut Rng) {
        self.padded.clear();
        self.padded.extend_from_slice(bytes);
        self.padded.extend_from_slice(&[0; PADDING]);
        self.seed_id = seed_id;
        self.is_text = lexer::looks_like_text(bytes);
        self.hash.set(None);
        self.window_start.set(0);
        self.tokens.get_mut().clear();
        self.move_window(rng);
    }

    pub fn move_window(&mut self, rng: &mut Rng) {
        if self.bytes().len() > WINDOW_BYTES {
            self.window_start.set(
                rng.below(self.bytes().len())
                    .saturating_sub(WINDOW_BYTES / 4),
            );
            self.tokens.get_mut().clear();
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.padded[..self.padded.len() - PADDING]
    }

    pub fn padded(&self) -> &[u8] {
        &self.padded
    }

    pub fn is_text(&self) -> bool {
        self.is_text
    }

    /// The tokens of the window. A window that misses every focus range first moves to one.
    pub fn tokens(&self, recipe: RecipeView<'_>) -> Ref<'_, [Token]> {
        let mut tokens = self.tokens.borrow_mut();
        if self.bytes().len() > WINDOW_BYTES {
            let (start, len) = (self.window_start.get(), self.bytes().len());
            let focus = recipe.section::<Span>(Section::Focus);
            let is_seen = |span: &Span| {
                span.range().end > start && span.range().start < start + WINDOW_BYTES / 2
            };
            if let Some(span) = focus.iter().find(|span| span.range().start < len)
                && !focus.iter().any(is_seen)
            {
                self.window_start.set(span.range().start);
                tokens.clear();
            }
        }
        if tokens.is_empty() {
            let start = self.window_start.get();
            let end = self.bytes().len().min(start + WINDOW_BYTES);
            lexer::lex(self.bytes(), start..end, &mut tokens);
            self.has_names.set(false);
        }
        drop(tokens);
        Ref::map(self.tokens.borrow(), Vec::as_slice)
    }

    /// The names among `tokens`, which [`Self::tokens`] has just given.
    pub fn names(&self, tokens: &[Token], keywords: &Keywords) -> Ref<'_, [Name]> {
        if !self.has_names.replace(true) {
            names::list(tokens, keywords, &mut self.names.borrow_mut());
        }
        Ref::map(self.names.borrow(), Vec::as_slice)
    }

    pub fn is_selected_by(&self, recipe: RecipeView<'_>) -> bool {
        recipe.applies_to(self.bytes(), self.seed_id, || {
            let hash = self.hash.get().unwrap_or_else(|| fnv1a(self.bytes()));
            self.hash.set(Some(hash));
            hash
        })
    }
}
