//! Inputs that the target accepted, indexed by the symbols and slots that their spans belong to.

use super::parser::Span;
use crate::grammar::Grammar;
use fuzzpilot_engine::lexer::is_word_byte;
use fuzzpilot_engine::rng::Rng;
use std::ops::Range;
use std::sync::Arc;

const MAX_PHRASES_PER_SYMBOL: usize = 48;
const MAX_PHRASES_PER_SLOT: usize = 16;
const MAX_VALUES: usize = 128;

/// An example is an accepted input.
pub(super) struct Example {
    pub text: Vec<u8>,
    /// Its names and literal values, from the first to the last. The slot tells each one's role.
    pub values: Vec<Span>,
}

/// A phrase is the part of an example that one symbol stands for.
#[derive(Clone)]
pub(super) struct Phrase {
    pub example: Arc<Example>,
    pub bytes: Range<usize>,
}

/// These are a few recent phrases for each symbol and each slot of a grammar.
pub(super) struct Examples {
    pub by_symbol: Vec<Vec<Phrase>>,
    pub by_slot: Vec<Vec<Phrase>>,
}

impl Phrase {
    pub fn text(&self) -> &[u8] {
        &self.example.text[self.bytes.clone()]
    }
}

/// Whether a value is a name, perhaps with a sigil, rather than a number or a string.
pub(super) fn is_name(value: &[u8]) -> bool {
    value.iter().any(u8::is_ascii_alphabetic)
        && !value[0].is_ascii_digit()
        && !b"\"'".contains(&value[0])
        && value[1..]
            .iter()
            .filter(|&&byte| !is_word_byte(byte))
            .count()
            <= 1
}

impl Examples {
    pub fn new(grammar: &Grammar) -> Self {
        Self {
            by_symbol: vec![Vec::new(); grammar.symbols.len()],
            by_slot: vec![Vec::new(); grammar.slots.len()],
        }
    }

    pub fn add(
        &mut self,
        grammar: &Grammar,
        text: Vec<u8>,
        mut spans: Vec<Span>,
        rng: &mut Rng,
    ) -> Arc<Example> {
        let is_value = |span: &&Span| {
            let symbol = grammar.slots[span.slot].symbol;
            symbol.is_some_and(|symbol| grammar.symbols[symbol].is_value)
                && !grammar.symbols[grammar.rule_of(span.slot)].is_single
        };
        let mut values = Vec::from_iter(spans.iter().filter(is_value).cloned());
        values.sort_by_key(|value| value.bytes.start);
        values.truncate(MAX_VALUES);
        let example = Arc::new(Example { text, values });

        // A long input would crowd out all others, so it gives each slot only one phrase.
        spans.sort_by_cached_key(|span| (span.slot, rng.bits()));
        spans.dedup_by_key(|span| span.slot);
        for Span { slot, bytes } in spans {
            let phrase = Phrase {
                example: Arc::clone(&example),
                bytes,
            };
            if let Some(symbol) = grammar.slots[slot].symbol {
                keep(
                    &mut self.by_symbol[symbol],
                    MAX_PHRASES_PER_SYMBOL,
                    phrase.clone(),
                    rng,
                );
            }
            keep(&mut self.by_slot[slot], MAX_PHRASES_PER_SLOT, phrase, rng);
        }
        example
    }
}

/// A full list loses the longer of two random examples, because short inputs run faster.
fn keep(phrases: &mut Vec<Phrase>, max_phrases: usize, phrase: Phrase, rng: &mut Rng) {
    if phrases.len() < max_phrases {
        return phrases.push(phrase);
    }
    let two = [rng.below(max_phrases), rng.below(max_phrases)];
    let longer = two
        .into_iter()
        .max_by_key(|&at| phrases[at].example.text.len());
    phrases[longer.unwrap_or(0)] = phrase;
}
