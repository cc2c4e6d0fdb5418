//! Earley's parser, which finds the rule that each span of an input belongs to.
//!
//! There is no lexer of its own: the next token is the longest among those that may come next.

use crate::grammar::{Grammar, START, Token};
use fuzzpilot_engine::lexer::is_word_byte;
use std::collections::HashSet;
use std::ops::Range;

/// An ambiguous grammar can take cubic time, so a parse ends after this many steps.
const MAX_STEPS: usize = 400_000;
const COMMENTS: [(&[u8], &[u8]); 4] = [
    (b"/*", b"*/"),
    (b"//", b"\n"),
    (b"--", b"\n"),
    (b"#", b"\n"),
];
const NONE: u32 = u32::MAX;

/// A span is the text that the symbol in a slot stands for.
#[derive(Clone)]
pub(super) struct Span {
    pub slot: usize,
    pub bytes: Range<usize>,
}

/// An item is a production that has been read up to a slot.
#[derive(Clone, Copy)]
struct Item {
    slot: u32,
    call: u32,
    /// The same production one slot earlier, and the finished item of the rule in between.
    previous: u32,
    child: u32,
    /// How many tokens lie before the slot.
    column: u32,
    /// The next item that waits for the same call or token.
    next_waiter: u32,
}

/// A call is a symbol that is expected at one column.
#[derive(Clone, Copy)]
struct Call {
    column: u32,
    first_waiter: u32,
}

struct Chart<'a> {
    grammar: &'a Grammar,
    items: Vec<Item>,
    calls: Vec<Call>,
    /// The latest call of each symbol.
    latest_calls: Vec<u32>,
    /// The slots and calls of this column's items.
    seen: HashSet<(u32, u32)>,
    expected_tokens: Vec<usize>,
    tokens: Vec<Range<usize>>,
    steps: usize,
}

/// Parses the longest start of `text` that is a whole input. Also returns the steps that it took.
pub(super) fn parse(grammar: &Grammar, text: &[u8]) -> (Vec<Span>, usize) {
    let mut chart = Chart {
        grammar,
        items: Vec::new(),
        calls: Vec::new(),
        latest_calls: vec![NONE; grammar.symbols.len()],
        seen: HashSet::new(),
        expected_tokens: Vec::new(),
        tokens: Vec::new(),
        steps: 0,
    };
    let mut comments = COMMENTS.to_vec();
    for spelling in grammar.tokens().flat_map(|(_, token)| &token.spellings) {
        comments.retain(|(opener, _)| !spelling.starts_with(opener));
    }
    chart.call(START);
    let (mut next, mut whole) = (0, None);
    loop {
        while next < chart.items.len() && chart.steps < MAX_STEPS {
            whole = chart.process(next as u32).then_some(next as u32).or(whole);
            next += 1;
        }
        if chart.steps >= MAX_STEPS || !chart.scan(text, &comments) {
            return (
                whole.map(|item| chart.spans(item)).unwrap_or_default(),
                chart.steps,
            );
        }
    }
}

impl Chart<'_> {
    fn column(&self) -> u32 {
        self.tokens.len() as u32
    }

    fn add(&mut self, slot: u32, call: u32, previous: u32, child: u32) {
        self.steps += 1;
        if previous == NONE || self.seen.insert((slot, call)) {
            let (column, next_waiter) = (self.column(), NONE);
            self.items.push(Item {
                slot,
                call,
                previous,
                child,
                column,
                next_waiter,
            });
        }
    }

    fn call(&mut self, symbol: usize) -> usize {
        let (grammar, column) = (self.grammar, self.column());
        let latest = self.latest_calls[symbol] as usize;
        if self
            .calls
            .get(latest)
            .is_some_and(|call| call.column == column)
        {
            return latest;
        }
        let call = self.calls.len();
        self.latest_calls[symbol] = call as u32;
        self.calls.push(Call {
            column,
            first_waiter: NONE,
        });
        if grammar.symbols[symbol].token.is_some() {
            self.expected_tokens.push(symbol);
        }
        for &production in &grammar.symbols[symbol].productions {
            self.add(
                grammar.productions[production].first_slot as u32,
                call as u32,
                NONE,
                NONE,
            );
        }
        call
    }

    /// Returns whether the item is a whole input.
    fn process(&mut self, number: u32) -> bool {
        let item = self.items[number as usize];
        let Some(symbol) = self.grammar.slots[item.slot as usize].symbol else {
            // Those that wait for an empty rule have already moved on.
            if self.calls[item.call as usize].column < item.column {
                self.resume_waiters(item.call, number);
            }
            return item.call == 0;
        };
        let call = self.call(symbol);
        self.items[number as usize].next_waiter =
            std::mem::replace(&mut self.calls[call].first_waiter, number);
        if self.grammar.symbols[symbol].min_tokens == 0 {
            self.add(item.slot + 1, item.call, number, NONE);
        }
        false
    }

    fn resume_waiters(&mut self, call: u32, child: u32) {
        let mut number = self.calls[call as usize].first_waiter;
        while let Some(&waiter) = self.items.get(number as usize) {
            self.add(waiter.slot + 1, waiter.call, number, child);
            number = waiter.next_waiter;
        }
    }

    /// Reads the next token, and returns whether there was one that fits.
    fn scan(&mut self, text: &[u8], comments: &[(&[u8], &[u8])]) -> bool {
        let grammar = self.grammar;
        let expected = std::mem::take(&mut self.expected_tokens);
        let expected = expected
            .iter()
            .filter_map(|&symbol| Some((symbol, grammar.symbols[symbol].token.as_ref()?)));
        let mut at = self.tokens.last().map_or(0, |token| token.end);
        while at < text.len() && self.steps < MAX_STEPS {
            let rest = &text[at..];
            let comment = comments.iter().find(|(opener, _)| rest.starts_with(opener));
            if let Some((_, closer)) = comment.filter(|_| !grammar.is_tight) {
                // The end of a line may be a token.
                let closer_len = closer.trim_ascii().len();
                at += memchr::memmem::find(rest, closer).map_or(rest.len(), |len| len + closer_len);
                continue;
            }
            let mut fits = Vec::from_iter(
                expected
                    .clone()
                    .map(|(symbol, token)| (fit(token, rest, grammar.is_tight), symbol)),
            );
            self.steps += fits.len() + 1;
            if fits.iter().all(|((len, _), _)| *len == 0) {
                if rest[0].is_ascii_whitespace() {
                    at += 1;
                    continue;
                }
                // Text that nothing matches shows how a wrongly guessed token is really written.
                let len = rest
                    .iter()
                    .take_while(|byte| !b" \t\n,;=()[]{}".contains(byte))
                    .count();
                let guessed = expected
                    .clone()
                    .filter(|(_, token)| !token.guesses.is_empty());
                fits = guessed
                    .map(|(symbol, token)| ((len, token.is_keyword()), symbol))
                    .collect();
            }
            let Some(best) = fits
                .iter()
                .map(|&(fit, _)| fit)
                .max()
                .filter(|(len, _)| *len > 0)
            else {
                return false;
            };
            self.tokens.push(at..at + best.0);
            self.seen.clear();
            for (_, symbol) in fits.into_iter().filter(|(fit, _)| *fit == best) {
                self.resume_waiters(self.latest_calls[symbol], NONE);
            }
            return true;
        }
        false
    }

    fn spans(&self, whole: u32) -> Vec<Span> {
        let (mut spans, mut pending) = (Vec::new(), vec![whole]);
        while let Some(number) = pending.pop() {
            let item = self.items[number as usize];
            let Some(previous) = self.items.get(item.previous as usize) else {
                continue;
            };
            let tokens = &self.tokens[..item.column as usize];
            let end = tokens.last().map_or(0, |token| token.end);
            let start = tokens
                .get(previous.column as usize)
                .map_or(end, |token| token.start);
            spans.push(Span {
                slot: previous.slot as usize,
                bytes: start..end,
            });
            pending.push(item.previous);
            pending.extend((item.child != NONE).then_some(item.child));
        }
        spans
    }
}

/// The length of the token at the start of `text`, and whether it is fixed, which wins a tie.
fn fit(token: &Token, text: &[u8], is_tight: bool) -> (usize, bool) {
    if let Some(pattern) = &token.pattern {
        return (pattern.longest_match(text), false);
    }
    let is_here = |spelling: &&Vec<u8>| match text.split_at_checked(spelling.len()) {
        Some((found @ [.., last], after)) if found.eq_ignore_ascii_case(spelling) => {
            is_tight
                || !is_word_byte(*last)
                || !after.first().is_some_and(|&next| is_word_byte(next))
        }
        _ => false,
    };
    let found = token.spellings.iter().chain(&token.guesses).filter(is_here);
    (found.map(Vec::len).max().unwrap_or(0), true)
}
