//! Turns the rules of a lexer with states, from flex, re2c or ANTLR, into the lexemes of its tokens.

use crate::definition::{ByteSet, Definition, Expr, Lexeme, Pattern, UNBOUNDED};
use std::collections::{BTreeMap, BTreeSet};

/// The state in which a lexer starts.
pub(super) const MAIN_STATE: &str = "";
pub(super) const EVERY_STATE: &str = "*";
/// Of the rules for the inside of a string, this many make up its pattern.
const MAX_BODY_RULES: usize = 16;
/// How many tokens are put together from the rules of a state, which each of them copies.
const MAX_COMPOSED_TOKENS: usize = 16;
const MAX_PATTERN_WORK: usize = 1 << 20;

/// A lexer rule says what a lexer does with the text that a pattern matches.
pub(super) struct LexerRule {
    pub state: String,
    pub pattern: Expr,
    pub tokens: Vec<String>,
    /// The rule neither returns anything nor reports an error.
    pub is_silent: bool,
    pub next_state: Option<String>,
}

/// The rules that return nothing, from which a token such as a string is put together.
#[derive(Default)]
struct State<'a> {
    opener: Option<&'a Expr>,
    body: Vec<&'a Expr>,
}

/// Adds the tokens of `rules` to `definition`, which must already hold their fragments.
pub(super) fn define_tokens(rules: &[LexerRule], definition: &mut Definition) {
    let mut states: BTreeMap<&str, State> = BTreeMap::new();
    let (mut skipping, mut returning) = (BTreeSet::new(), BTreeSet::new());
    let mut work_left = MAX_PATTERN_WORK;
    for rule in rules {
        if Pattern::new(&rule.pattern, definition, &mut work_left).matches(b" ") {
            if rule.is_silent {
                skipping.insert(rule.state.as_str());
            } else if !rule.tokens.is_empty() {
                returning.insert(rule.state.as_str());
            }
        }
        match &rule.next_state {
            Some(next) if rule.is_silent && rule.state == MAIN_STATE && next != MAIN_STATE => {
                (states.entry(next).or_default().opener).get_or_insert(&rule.pattern);
            }
            None if rule.is_silent => states
                .entry(&rule.state)
                .or_default()
                .body
                .push(&rule.pattern),
            _ => {}
        }
    }
    // The code around a lexer may skip spaces too, so the main state needs proof to the contrary.
    let is_tight = |state: &str| {
        let skips = skipping.contains(state) || skipping.contains(EVERY_STATE);
        !skips && (state != MAIN_STATE || returning.contains(state))
    };
    definition.is_tight |= is_tight(MAIN_STATE);

    // A token's spacing comes from its first rule, which should be one of the main state.
    let mut rules: Vec<&LexerRule> = rules
        .iter()
        .filter(|rule| !rule.tokens.is_empty())
        .collect();
    rules.sort_by_key(|rule| rule.state != MAIN_STATE);
    let mut composed = 0;
    for rule in rules {
        let state = states.get(rule.state.as_str());
        let state = state.filter(|_| rule.next_state.is_some() && composed < MAX_COMPOSED_TOKENS);
        let whole = state.and_then(|state| state.token_ending_in(&rule.pattern));
        composed += usize::from(whole.is_some());
        let pattern = whole.as_ref().unwrap_or(&rule.pattern);
        let next_state = rule.next_state.as_deref().unwrap_or(&rule.state);
        for token in &rule.tokens {
            let lexeme = definition.lexemes.entry(token.clone()).or_insert(Lexeme {
                is_tight: (next_state != EVERY_STATE).then(|| is_tight(next_state)),
                ..Lexeme::new(Expr::NEVER)
            });
            lexeme.pattern.add_alternative(pattern.clone());
        }
    }
}

impl State<'_> {
    fn token_ending_in(&self, closer: &Expr) -> Option<Expr> {
        // A lexer tries the closer first, so a rule for "anything else" never sees it.
        let closers = ByteSet::from_expr(closer).unwrap_or_default();
        let narrowed = |item: &&Expr| match item {
            Expr::Set(set) => Expr::Set(set.without(closers)),
            _ => (*item).clone(),
        };
        let body = self.body.iter().take(MAX_BODY_RULES).map(narrowed);
        let body = Expr::Choice(body.collect()).repeat(0, UNBOUNDED);
        Some(Expr::Sequence(vec![
            self.opener?.clone(),
            body,
            closer.clone(),
        ]))
    }
}
