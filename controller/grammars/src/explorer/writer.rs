//! Writes one probe: an accepted example in which one phrase is new.

use super::examples::{Example, Examples, Phrase, is_name};
use crate::grammar::{Grammar, START, Token};
use fuzzpilot_engine::rng::Rng;
use std::ops::Range;

const MAX_PHRASE_BYTES: usize = 256;
/// How many symbols one probe may expand, however long the shortest expansions of its rules are.
const MAX_STEPS: usize = 16_384;

/// A writer holds what is known while one probe is written.
pub(super) struct Writer<'a> {
    pub grammar: &'a Grammar,
    pub examples: &'a Examples,
    /// The words of the target's binary, in order.
    pub words: &'a [Vec<u8>],
    pub rng: &'a mut Rng,
    /// How many more tokens may be chosen at random.
    pub budget: usize,
    /// The example that is edited, and whose names the new text uses.
    host: Option<&'a Example>,
    /// The symbol and text that are replaced. A production that holds the symbol may keep the text.
    replaced: Option<(usize, &'a [u8])>,
    steps: usize,
}

/// A context is the text around a symbol.
pub(super) struct Context {
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

impl<'a> Writer<'a> {
    pub fn new(
        grammar: &'a Grammar,
        examples: &'a Examples,
        words: &'a [Vec<u8>],
        rng: &'a mut Rng,
        budget: usize,
    ) -> Self {
        Self {
            grammar,
            examples,
            words,
            rng,
            budget,
            host: None,
            replaced: None,
            steps: 0,
        }
    }

    /// An input that uses the production.
    pub fn probe(&mut self, production: usize) -> Vec<u8> {
        let production = &self.grammar.productions[production];
        let Context { mut before, after } = self.context(production.rule);
        self.write_slots(production.slots(), &mut before);
        before.pop_if(|last| *last == b' ' && after.starts_with(b" "));
        before.extend(after);
        before
    }

    /// Climbs from the symbol towards the start, until it reaches a rule that an example has.
    pub fn context(&mut self, mut symbol: usize) -> Context {
        let (grammar, examples) = (self.grammar, self.examples);
        let mut context = Context {
            before: Vec::new(),
            after: Vec::new(),
        };
        let mut path = Vec::new();
        loop {
            // Climbing on now and then puts a known rule into a new place.
            let phrase = self.rng.pick(&examples.by_symbol[symbol]);
            if let Some(phrase) = phrase.filter(|_| !path.is_empty() || !self.rng.one_in(6)) {
                let text = &phrase.example.text;
                (self.host, self.replaced) =
                    (Some(&*phrase.example), Some((symbol, phrase.text())));
                self.push(&text[..phrase.bytes.start], &mut context.before);
                context.after = text[phrase.bytes.end..].to_vec();
                break;
            } else if symbol == START {
                break;
            }
            let leads_up = |slot: &usize| {
                let rule = grammar.rule_of(*slot);
                let is_known = path.is_empty() && !examples.by_symbol[rule].is_empty();
                is_known || grammar.symbols[rule].distance < grammar.symbols[symbol].distance
            };
            let uses = Vec::from_iter(
                grammar.symbols[symbol]
                    .uses
                    .iter()
                    .copied()
                    .filter(leads_up),
            );
            let Some(&slot) = self.rng.pick(&uses) else {
                break;
            };
            path.push(slot);
            symbol = grammar.rule_of(slot);
        }
        let mut tails = vec![context.after];
        for &slot in path.iter().rev() {
            let slots = grammar.productions[grammar.slots[slot].production].slots();
            self.write_slots(slots.start..slot, &mut context.before);
            let mut tail = Vec::new();
            self.write_slots(slot + 1..slots.end, &mut tail);
            tails.push(tail);
        }
        context.after = tails.into_iter().rev().flatten().collect();
        context
    }

    fn write_slots(&mut self, slots: Range<usize>, text: &mut Vec<u8>) {
        let grammar = self.grammar;
        let mut pending = Vec::from_iter(slots.rev());
        while let Some(slot) = pending.pop().filter(|_| self.steps < MAX_STEPS) {
            self.steps += 1;
            let Some(number) = grammar.slots[slot].symbol else {
                continue;
            };
            let symbol = &grammar.symbols[number];
            if let Some((_, old)) = self.replaced.take_if(|(replaced, _)| *replaced == number)
                && !self.rng.one_in(4)
            {
                self.push(old, text);
            } else if let Some(value) = symbol.is_value.then(|| self.value_for(slot)).flatten() {
                self.push(value, text);
            } else if let Some(phrase) = self.phrase_for(slot) {
                self.push_renamed(phrase, text);
            } else if let Some(token) = &symbol.token {
                self.push_token(token, text);
            } else {
                let mut draw = self.rng.unit();
                let drawn = symbol.productions.iter().find(|&&production| {
                    draw -= grammar.productions[production].weight;
                    draw < 0.0
                });
                let production = drawn
                    .filter(|_| self.budget > 0)
                    .unwrap_or(&symbol.shortest_production);
                let slots = grammar.productions[*production].slots();
                self.budget = self.budget.saturating_sub(slots.len().saturating_sub(1));
                pending.extend(slots.rev());
            }
        }
    }

    /// Mostly a value that the host has in the same role, because that one is likely to be defined.
    fn value_for(&mut self, slot: usize) -> Option<&'a [u8]> {
        let grammar = self.grammar;
        let symbol = grammar.slots[slot].symbol;
        let draw = self.rng.below(16);
        let same_role = (draw < 9)
            .then(|| self.host_value(|other| other == slot))
            .flatten();
        same_role.or_else(|| match draw {
            0..4 | 9 => self.host_value(|other| grammar.slots[other].symbol == symbol),
            4 | 10 => {
                let word = self.rng.pick(self.words)?;
                let known = self.rng.pick(&self.examples.by_symbol[symbol?])?;
                known
                    .text()
                    .first()
                    .is_some_and(u8::is_ascii_alphabetic)
                    .then_some(word)
            }
            _ => None,
        })
    }

    fn host_value(&mut self, has_role: impl Fn(usize) -> bool) -> Option<&'a [u8]> {
        let host = self.host?;
        let mut values = host.values.iter().filter(|value| has_role(value.slot));
        let value = values.nth(self.rng.below(values.clone().count()))?;
        Some(&host.text[value.bytes.clone()])
    }

    /// What an example has in the same slot, now and then, or always once the budget is spent.
    fn phrase_for(&mut self, slot: usize) -> Option<&'a Phrase> {
        let symbol = self.grammar.slots[slot].symbol?;
        let token = self.grammar.symbols[symbol].token.as_ref();
        let is_settled =
            token.is_some_and(|token| token.pattern.is_none() && token.guesses.is_empty());
        if is_settled || (self.budget > 0 && self.rng.one_in(2)) || self.rng.one_in(8) {
            return None;
        }
        let phrase = self.rng.pick(&self.examples.by_slot[slot]);
        let phrase = phrase.or_else(|| self.rng.pick(&self.examples.by_symbol[symbol]));
        phrase.filter(|phrase| phrase.bytes.len() <= MAX_PHRASE_BYTES)
    }

    /// The names that another example defines mean nothing in the host, so they become the host's.
    fn push_renamed(&mut self, phrase: &Phrase, text: &mut Vec<u8>) {
        let (
            source,
            Range {
                start: mut copied,
                end,
            },
        ) = (&phrase.example.text, phrase.bytes.clone());
        for value in &phrase.example.values {
            let name = &source[value.bytes.clone()];
            let is_inside = copied <= value.bytes.start && value.bytes.end <= end;
            if is_inside
                && is_name(name)
                && self
                    .words
                    .binary_search_by_key(&name, Vec::as_slice)
                    .is_err()
                && let Some(own) = self.host_value(|slot| slot == value.slot)
            {
                text.extend([&source[copied..value.bytes.start], own].concat());
                copied = value.bytes.end;
            }
        }
        self.push(&source[copied..end], text);
    }

    fn push_token(&mut self, token: &Token, text: &mut Vec<u8>) {
        let tries_a_guess = !token.guesses.is_empty() && self.rng.one_in(8);
        let spellings = if tries_a_guess {
            &token.guesses
        } else {
            &token.spellings
        };
        if let Some(spelling) = self.rng.pick(spellings) {
            text.extend(spelling);
            text.extend(token.needs_space(spelling).then_some(b' '));
        }
    }

    fn push(&self, more: &[u8], text: &mut Vec<u8>) {
        text.extend(more);
        let ends_in_token = text.last().is_some_and(|last| !last.is_ascii_whitespace());
        text.extend((ends_in_token && !self.grammar.is_tight).then_some(b' '));
    }
}
