//! Tries an imported grammar on the target, and fuzzes with it.
//!
//! A grammar says what parses, but not which names are defined or which statements may stand where.
//! So the explorer parses inputs that the target accepts, and changes one phrase of them at a time.

mod examples;
mod intake;
mod late_errors;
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
use fuzzpilot_engine::probe::{Outcome, RunProbes};
use fuzzpilot_engine::recipe::Recipe;
use fuzzpilot_engine::rng::Rng;
use intake::{Intake, MAX_FIND_SLOWDOWN, MAX_SAMPLE_SLOWDOWN};
use late_errors::LateErrors;
use parser::Span;
use serde::Serialize;
use std::collections::VecDeque;
use writer::Writer;

const BATCH: usize = 48;
const MAX_EXAMPLES: usize = 8192;
/// How many of a production's first accepted probes become examples, even if they find nothing.
const EXAMPLES_PER_PRODUCTION: f32 = 2.0;
/// How many tokens of one probe may be chosen at random.
const MAX_BUDGET: usize = 16;
/// A production's promise is the mean over about this many of its latest probes.
const MAX_MEAN_PROBES: f32 = 64.0;
/// Parsing may take this many steps for each probe, which is a small part of a probe's own time.
const PARSE_STEPS_PER_PROBE: isize = 1000;
/// This is also what the seeds may take, before any probe has paid for them.
const MAX_SAVED_PARSE_STEPS: isize = 1_000_000;
const MAX_WORDS: usize = 4096;
const MAX_GUESSED_TOKENS: usize = 1024;
/// The best of this many random productions gets the next probe.
const TOURNAMENT: usize = 4;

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
    intake: Intake,
    parse_steps_left: isize,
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
    /// How many edges tell that an input parsed, but then failed.
    pub late_error_edges: usize,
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
            intake: Intake::default(),
            parse_steps_left: MAX_SAVED_PARSE_STEPS,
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

    /// Takes the first examples, names and spellings from the seeds.
    pub fn study_seeds(&mut self, seeds: &[Vec<u8>], run: RunProbes) -> Option<()> {
        self.study(seeds.iter().map(Vec::as_slice), run)?;
        let mut parsed = Vec::new();
        while let Some((text, spans)) = self.parse_next() {
            for span in spans.iter().rev() {
                if let Some(symbol) = self.grammar.slots[span.slot].symbol {
                    self.grammar
                        .learn_spelling(symbol, &text[span.bytes.clone()]);
                }
            }
            parsed.push(self.examples.add(&self.grammar, text, spans, &mut self.rng));
        }
        self.intake.late_errors = LateErrors::learn(&parsed, run)?;
        self.tally.late_error_edges = self.intake.late_errors.edge_count();
        Some(())
    }

    /// Runs a few of the samples that it has not seen, and learns from those that are accepted.
    pub fn study<'a>(
        &mut self,
        samples: impl Iterator<Item = &'a [u8]>,
        run: RunProbes,
    ) -> Option<()> {
        let inputs = self.intake.choose(samples);
        self.intake.admit(inputs, MAX_SAMPLE_SLOWDOWN, run)
    }

    /// Runs a few batches of probes, and returns how many probes reached new edges.
    pub fn explore(&mut self, run: RunProbes) -> Option<usize> {
        let finds_before = self.tally.finds;
        while let Some((text, spans)) = self.parse_next() {
            self.examples.add(&self.grammar, text, spans, &mut self.rng);
        }
        self.confirm_spellings(run)?;
        let (mut productions, mut inputs) = (Vec::new(), Vec::new());
        for _ in 0..BATCH {
            let production = self
                .untried
                .pop()
                .unwrap_or_else(|| self.promising_production());
            let budget = self.rng.small(MAX_BUDGET) - 1;
            let input = self.writer(budget).probe(production);
            if !input.trim_ascii().is_empty() && self.intake.is_new(&input) {
                productions.push(production);
                inputs.push(input);
            }
        }
        if inputs.is_empty() {
            return Some(0);
        }
        let mut results = productions.into_iter().zip(run(&inputs)?);
        inputs.retain(|_| {
            results
                .next()
                .is_some_and(|(production, outcome)| self.record(production, &outcome))
        });
        self.intake.admit(inputs, MAX_FIND_SLOWDOWN, run)?;
        Some(self.tally.finds - finds_before)
    }

    /// Returns whether the probe is worth keeping as an example.
    fn record(&mut self, production: usize, outcome: &Outcome) -> bool {
        let (is_accepted, is_find) = (
            self.intake.late_errors.accepts(outcome),
            outcome.new_edges > 0,
        );
        let record = &mut self.records[production];
        record.probes += 1.0;
        record.accepted += f32::from(is_accepted);
        record.promise +=
            (f32::from(is_find) - record.promise) / (record.probes + 2.0).min(MAX_MEAN_PROBES);
        self.tally.probes += 1;
        self.tally.finds += usize::from(is_find);
        self.tally.accepted += usize::from(is_accepted);
        self.intake.note_time(outcome);
        self.parse_steps_left =
            MAX_SAVED_PARSE_STEPS.min(self.parse_steps_left + PARSE_STEPS_PER_PROBE);
        is_accepted && (is_find || record.accepted <= EXAMPLES_PER_PRODUCTION)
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

    fn promising_production(&mut self) -> usize {
        let drawn: [usize; TOURNAMENT] =
            std::array::from_fn(|_| self.rng.below(self.records.len()));
        let by_promise =
            |&a: &usize, &b: &usize| self.records[a].promise.total_cmp(&self.records[b].promise);
        drawn.into_iter().max_by(by_promise).unwrap_or(0)
    }

    fn parse_next(&mut self) -> Option<(Vec<u8>, Vec<Span>)> {
        let may_parse = self.parse_steps_left > 0 && self.tally.examples < MAX_EXAMPLES;
        let text = may_parse.then(|| self.intake.waiting.pop_front())??;
        let (spans, steps) = parser::parse(&self.grammar, &text);
        self.parse_steps_left -= steps as isize;
        self.tally.examples += usize::from(!spans.is_empty());
        Some((text, spans))
    }
}
