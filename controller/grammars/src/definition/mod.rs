//! What a grammar file defines, in one form for every notation.

mod pattern;

pub(crate) use pattern::{ByteSet, Pattern};

use std::collections::BTreeMap;

/// How deep groups may nest in a rule or a regular expression.
pub(crate) const MAX_NESTING: usize = 48;
/// The `max` of a repetition that has none.
pub(crate) const UNBOUNDED: u32 = u32::MAX;

/// An expression is the right-hand side of a rule, or a regular expression.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Expr {
    Text(Vec<u8>),
    Set(ByteSet),
    /// A rule or token, or inside a regular expression a fragment.
    Name(String),
    Sequence(Vec<Expr>),
    Choice(Vec<Expr>),
    Repeat {
        item: Box<Expr>,
        min: u32,
        max: u32,
    },
    /// A token without a name.
    Inline(Box<Lexeme>),
}

/// A lexeme says how a token is written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Lexeme {
    pub pattern: Expr,
    /// Whether no space may follow the token, as after the opening quote of a string. `None` leaves
    /// that to the definition.
    pub is_tight: Option<bool>,
    /// If no lexer spells the token, these are the spellings to try on the target.
    pub guesses: Vec<Vec<u8>>,
}

/// A definition holds the rules of a grammar file, and the tokens of the lexer that goes with it.
#[derive(Default)]
pub(crate) struct Definition {
    pub rules: BTreeMap<String, Expr>,
    pub start: String,
    pub lexemes: BTreeMap<String, Lexeme>,
    /// The named parts of regular expressions.
    pub fragments: BTreeMap<String, Expr>,
    /// The lexer skips no spaces between tokens.
    pub is_tight: bool,
    pub ignores_case: bool,
}

impl Expr {
    pub const EMPTY: Self = Self::Sequence(Vec::new());
    /// Matches nothing, so whatever needs it is left out of the grammar.
    pub const NEVER: Self = Self::Choice(Vec::new());

    pub fn text(text: &str) -> Self {
        Self::Text(text.into())
    }

    pub fn sequence(mut items: Vec<Self>) -> Self {
        items.retain(|item| *item != Self::EMPTY);
        match items.len() {
            1 => items.remove(0),
            _ => Self::Sequence(items),
        }
    }

    pub fn choice(mut alternatives: Vec<Self>) -> Self {
        match alternatives.len() {
            1 => alternatives.remove(0),
            _ => Self::Choice(alternatives),
        }
    }

    pub fn repeat(self, min: u32, max: u32) -> Self {
        let item = Box::new(self);
        Self::Repeat { item, min, max }
    }

    /// Makes `self` a choice, if it is none yet, and adds `other` to it.
    pub fn add_alternative(&mut self, other: Self) {
        match self {
            Self::Choice(alternatives) => alternatives.push(other),
            _ => *self = Self::Choice(vec![std::mem::replace(self, Self::NEVER), other]),
        }
    }

    /// The names that the expression uses, with repeats.
    pub fn names(&self) -> Vec<&str> {
        let (mut names, mut pending) = (Vec::new(), vec![self]);
        while let Some(expr) = pending.pop() {
            match expr {
                Self::Name(name) => names.push(name.as_str()),
                Self::Sequence(items) | Self::Choice(items) => pending.extend(items),
                Self::Repeat { item, .. } => pending.push(item),
                Self::Text(_) | Self::Set(_) | Self::Inline(_) => {}
            }
        }
        names
    }
}

impl Lexeme {
    pub fn new(pattern: Expr) -> Self {
        Self {
            pattern,
            is_tight: None,
            guesses: Vec::new(),
        }
    }
}

impl Definition {
    /// Adds an alternative to a rule. The first rule is the start, unless the file names another.
    pub fn add_alternative(&mut self, rule: &str, alternative: Expr) {
        if self.start.is_empty() {
            self.start = rule.to_owned();
        }
        let rule = self.rules.entry(rule.to_owned()).or_insert(Expr::NEVER);
        rule.add_alternative(alternative);
    }

    /// The names that rules use, and that are neither rules nor tokens with a lexeme.
    pub fn unspelled_tokens(&self) -> Vec<String> {
        let mut names: Vec<&str> = self.rules.values().flat_map(Expr::names).collect();
        names.sort_unstable();
        names.dedup();
        names.retain(|&name| !self.rules.contains_key(name) && !self.lexemes.contains_key(name));
        names.into_iter().map(str::to_owned).collect()
    }
}
