//! Tries an imported grammar on the target, and fuzzes with it.
//!
//! A grammar says what parses, but not which names are defined or which statements may stand where.
//! So the explorer parses inputs that the target accepts, and changes one phrase of them at a time.

mod examples;
mod parser;
mod spellings;
#[cfg(test)]
mod tests;
mod writer;

use crate::ImportError;
use crate::grammar::Grammar;
use examples::Examples;
use fuzzpilot_engine::hash::fnv1a;
use fuzzpilot_engine::lexer::is_word_byte;
use fuzzpilot_engine::probe::RunProbes;
use fuzzpilot_engine::recipe::Recipe;
use fuzzpilot_engine::rng::Rng;
use serde::Serialize;
use std::collections::{HashSet, VecDeque};
use writer::Writer;

const BATCH: usize = 48;
const MAX_EXAMPLE_BYTES: usize = 4096;
const MAX_EXAMPLES: usize = 8192;
const MAX_WAITING_EXAMPLES: usize = 64;
/// Parsing may take this many steps for each probe, which is a small part of a probe's own time.
const PARSE_STEPS_PER_PROBE: isize = 1000;
/// The seeds are parsed before any probe has paid for it.
const FIRST_PARSE_STEPS: isize = 1_000_000;
const MAX_WORDS: usize = 4096;
const MAX_GUESSED_TOKENS: usize = 1024;
const MAX_CONTEXTS_PER_GUESS: usize = 8;
/// The best of this many random productions gets the next probe.
const TOURNAMENT: usize = 4;
/// How many hashes of inputs are remembered, so that none runs twice.
const MAX_REMEMBERED: usize = 1 << 16;

/// An explorer learns how a grammar's productions fare on the target.
pub struct Explorer {
    grammar: Grammar,
    examples: Examples,
    words: Vec<Vec<u8>>,
    rng: Rng,
    records: Vec<Record>,
    /// The productions that have had no probe yet, with those nearest to the start last.
    untried: Vec<usize>,
    /// The guessed tokens, each with the number of contexts in which it has been tried.
    guessed: VecDeque<(usize, usize)>,
    /// Accepted inputs that wait to be parsed.
    waiting: VecDeque<Vec<u8>>,
    parse_steps_left: isize,
    seen: HashSet<u64>,
    tally: Tally,
}

/// What the probes of one production did.
#[derive(Clone, Copy, Default)]
struct Record {
    probes: f32,
    accepted: f32,
    /// A moving mean of whether a probe found new edges.
    promise: f32,
}

/// A tally counts what an explorer has done so far.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Tally {
    pub probes: usize,
    pub accepted: usize,
    /// The probes that reached new edges.
    pub finds: usize,
    /// The accepted inputs that were parsed.
    pub examples: usize,
    pub guessed_tokens: usize,
    pub confirmed_tokens: usize,
}

impl Explorer {
    /// `words` are those of the target's binary, best first.
    pub fn new(mut grammar: Grammar, words: &[Vec<u8>]) -> Self {
        let is_word = |word: &&Vec<u8>| {
            word.len() > 1
                && word[0].is_ascii_alphabetic()
                && word.iter().all(|&byte| is_word_byte(byte))
        };
        let mut words = Vec::from_iter(words.iter().filter(is_word).take(MAX_WORDS).cloned());
        words.sort();
        let guessed = grammar
            .tokens()
            .filter(|(_, token)| !token.guesses.is_empty());
        let mut guessed = Vec::from_iter(
            guessed
                .map(|(symbol, _)| (symbol, 0))
                .take(MAX_GUESSED_TOKENS),
        );
        guessed.sort_by_key(|&(symbol, _)| grammar.symbols[symbol].distance);
        for &(symbol, _) in &guessed {
            if let Some(token) = &mut grammar.symbols[symbol].token {
                spellings::compare_with_words(token, &words);
            }
        }
        let mut untried = Vec::from_iter(0..grammar.productions.len());
        untried.sort_by_key(|&number| !grammar.symbols[grammar.productions[number].rule].distance);
        Self {
            examples: Examples::new(&grammar),
            records: vec![
                Record {
                    promise: 0.1,
                    ..Record::default()
                };
                grammar.productions.len()
            ],
            tally: Tally {
                guessed_tokens: guessed.len(),
                ..Tally::default()
            },
            guessed: guessed.into(),
            rng: Rng::new(fnv1a(grammar.name.as_bytes())),
            waiting: VecDeque::new(),
            parse_steps_left: FIRST_PARSE_STEPS,
            seen: HashSet::new(),
            grammar,
            words,
            untried,
        }
    }

    pub fn grammar(&self) -> &Grammar {
        &self.grammar
    }

    pub fn tally(&self) -> Tally {
        self.tally
    }

    /// Runs a few of the samples that it has not seen, and learns from those that are accepted.
    pub fn study<'a>(
        &mut self,
        samples: impl Iterator<Item = &'a [u8]>,
        run: RunProbes,
    ) -> Option<()> {
        let room = MAX_WAITING_EXAMPLES
            .saturating_sub(self.waiting.len())
            .min(BATCH);
        let samples =
            samples.filter(|sample| sample.len() <= MAX_EXAMPLE_BYTES && self.is_new(sample));
        let inputs = Vec::from_iter(samples.take(room).map(<[u8]>::to_vec));
        if !inputs.is_empty() {
            let outcomes = run(&inputs)?;
            let accepted = inputs
                .into_iter()
                .zip(outcomes)
                .filter(|(_, outcome)| outcome.is_accepted());
            self.waiting.extend(accepted.map(|(input, _)| input));
        }
        Some(())
    }

    /// Runs one or two batches of probes, and returns how many of them reached new edges.
    pub fn explore(&mut self, run: RunProbes) -> Option<usize> {
        let finds_before = self.tally.finds;
        self.parse_waiting();
        self.confirm_spellings(run)?;
        let (mut productions, mut inputs) = (Vec::new(), Vec::new());
        for _ in 0..BATCH {
            let production = self
                .untried
                .pop()
                .unwrap_or_else(|| self.promising_production());
            let budget = self.rng.small(32) - 1;
            let input = self.writer(budget).probe(production);
            if !input.trim_ascii().is_empty() && self.is_new(&input) {
                productions.push(production);
                inputs.push(input);
            }
        }
        let outcomes = if inputs.is_empty() {
            Vec::new()
        } else {
            run(&inputs)?
        };
        for ((production, input), outcome) in productions.into_iter().zip(inputs).zip(outcomes) {
            let (record, is_find) = (&mut self.records[production], outcome.new_edges > 0);
            let is_first = record.accepted == 0.0;
            record.probes += 1.0;
            record.accepted += f32::from(outcome.is_accepted());
            record.promise +=
                (f32::from(is_find) - record.promise) / (record.probes + 2.0).min(64.0);
            self.tally.probes += 1;
            self.tally.finds += usize::from(is_find);
            self.tally.accepted += usize::from(outcome.is_accepted());
            self.parse_steps_left =
                (self.parse_steps_left + PARSE_STEPS_PER_PROBE).min(FIRST_PARSE_STEPS);
            if outcome.is_accepted() && (is_find || is_first) && input.len() <= MAX_EXAMPLE_BYTES {
                self.waiting.push_front(input);
                self.waiting.truncate(4 * MAX_WAITING_EXAMPLES);
            }
        }
        Some(self.tally.finds - finds_before)
    }

    /// The grammar as a recipe, in which productions that the target mostly refused are rare.
    pub fn recipe(&self) -> Result<Recipe, ImportError> {
        let acceptance = |record: Record| (record.accepted + 0.5) / (record.probes + 1.0);
        (self.grammar).recipe_with(|production| acceptance(self.records[production]).max(0.02))
    }

    fn writer(&mut self, budget: usize) -> Writer<'_> {
        Writer::new(
            &self.grammar,
            &self.examples,
            &self.words,
            &mut self.rng,
            budget,
        )
    }

    fn is_new(&mut self, input: &[u8]) -> bool {
        if self.seen.len() == MAX_REMEMBERED {
            self.seen.clear();
        }
        self.seen.insert(fnv1a(input))
    }

    fn promising_production(&mut self) -> usize {
        let drawn: [usize; TOURNAMENT] =
            std::array::from_fn(|_| self.rng.below(self.records.len()));
        let by_promise =
            |&a: &usize, &b: &usize| self.records[a].promise.total_cmp(&self.records[b].promise);
        drawn.into_iter().max_by(by_promise).unwrap_or(0)
    }

    fn parse_waiting(&mut self) {
        while self.parse_steps_left > 0
            && self.tally.examples < MAX_EXAMPLES
            && let Some(text) = self.waiting.pop_front()
        {
            let (spans, steps) = parser::parse(&self.grammar, &text);
            self.parse_steps_left -= steps as isize;
            self.tally.examples += usize::from(!spans.is_empty());

            let is_seed = self.tally.probes == 0;
            for span in spans.iter().rev().filter(|_| is_seed) {
                if let Some(symbol) = self.grammar.slots[span.slot].symbol {
                    self.grammar
                        .learn_spelling(symbol, &text[span.bytes.clone()]);
                }
            }
            self.examples.add(&self.grammar, text, spans, &mut self.rng);
        }
    }

    /// Tries the guesses for a few tokens. One that stays unsettled gets another context later.
    fn confirm_spellings(&mut self, run: RunProbes) -> Option<()> {
        let (mut inputs, mut tried) = (Vec::new(), Vec::new());
        while inputs.len() < BATCH
            && let Some((symbol, contexts)) = self.guessed.pop_front()
        {
            let context = self.writer(0).context(symbol);
            let first = inputs.len();
            let token = self.grammar.symbols[symbol].token.as_ref();
            inputs.extend(
                token
                    .into_iter()
                    .flat_map(|token| spellings::probes(token, &context)),
            );
            tried.push((symbol, contexts + 1, first..inputs.len()));
        }
        if inputs.is_empty() {
            return Some(());
        }
        let outcomes = run(&inputs)?;
        self.tally.finds += outcomes
            .iter()
            .filter(|outcome| outcome.new_edges > 0)
            .count();
        for (symbol, contexts, range) in tried {
            let token = self.grammar.symbols[symbol].token.as_mut();
            if token.is_some_and(|token| spellings::judge(token, &outcomes[range])) {
                self.tally.confirmed_tokens += 1;
            } else if contexts < MAX_CONTEXTS_PER_GUESS {
                self.guessed.push_back((symbol, contexts));
            }
        }
        Some(())
    }
}
