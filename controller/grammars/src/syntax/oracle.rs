//! Reads from a run's edges what the target's parser made of the input.
//!
//! A prefix is *viable* if some well-formed input starts with it. A parser that stops at its first
//! error lexes what follows a prefix only if the prefix is viable, so an odd token put there shows
//! as an edge in the lexer. A parser that recovers still treats an early end differently from a
//! wrong token. Which edges tell is learned from cut and damaged seeds.

use super::tokens::{self, Lexicon, Role, Token, join, replace};
use fuzzpilot_engine::probe::{Outcome, RunProbes};
use fuzzpilot_engine::rng::Rng;
use std::collections::HashMap;

pub(super) const UNKNOWN_WORD: &[u8] = b"zqx";
const BATCH_LEN: usize = 64;
const CUTS: usize = 32;
const MISSPELLINGS: usize = 48;
/// What may follow a prefix to show that the lexer got that far. The blank ones end the input.
const SENTINELS: [&[u8]; 6] = [b" 0x1F", b" 1.5e+3", b" \"\\", b" \x01", b"", b"\n"];
/// By how much the share of runs with an edge must differ between two sets to tell them apart.
const MIN_CONTRAST: f32 = 0.8;
const GOOD_CONTRAST: f32 = 0.9;
/// An edge that more of the damage than this misses belongs to only some syntax errors.
const CONTRAST_TOLERANCE: f32 = 0.07;
const MAX_SIGNS: usize = 64;

/// A verdict says how far the target got with a whole input. The best comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Accepted,
    /// It has an error that is not one of syntax, such as an undefined name.
    Faulty,
    Malformed,
    /// It crashed, hung or was withheld.
    Unknown,
}

/// A mark is a few edges, each wanted or unwanted, that vote on whether a run is of some sort.
#[derive(Default)]
struct Mark(Vec<(u32, bool)>);

impl Mark {
    /// Takes the signs with the highest scores.
    fn best(mut signs: Vec<(f32, (u32, bool))>) -> Self {
        signs.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        let best = signs.iter().take_while(|sign| sign.0 == signs[0].0);
        Self(best.take(MAX_SIGNS).map(|sign| sign.1).collect())
    }

    fn votes(&self, outcome: &Outcome) -> usize {
        let agrees = |&&(edge, is_wanted): &&(u32, bool)| outcome.has_edge(edge) == is_wanted;
        self.0.iter().filter(agrees).count() * usize::from(!outcome.edges.is_empty())
    }

    fn is_mostly_in(&self, outcome: &Outcome) -> bool {
        self.votes(outcome) * 2 > self.0.len()
    }

    fn is_wholly_in(&self, outcome: &Outcome) -> bool {
        self.votes(outcome) == self.0.len().max(1)
    }
}

/// The edges that tell the two sets apart, with how much more common each is in the first.
fn contrasts(first: &[Outcome], second: &[Outcome]) -> impl Iterator<Item = (u32, f32)> {
    let mut counts: HashMap<u32, [u16; 2]> = HashMap::new();
    for (side, outcomes) in [first, second].into_iter().enumerate() {
        for &edge in outcomes.iter().flat_map(|outcome| &outcome.edges) {
            counts.entry(edge).or_default()[side] += 1;
        }
    }
    let share = |count: u16, all: &[Outcome]| f32::from(count) / all.len().max(1) as f32;
    let all = counts.into_iter();
    all.map(move |(edge, [a, b])| (edge, share(a, first) - share(b, second)))
        .filter(|(_, contrast)| contrast.abs() >= MIN_CONTRAST)
}

fn is_blank(sentinel: &[u8]) -> bool {
    sentinel.trim_ascii().is_empty()
}

/// A cut is a place in a seed, with text that is almost surely wrong there.
struct Cut<'s> {
    front: &'s [u8],
    junk: Vec<u8>,
    back: &'s [u8],
}

impl<'s> Cut<'s> {
    fn random(seed: &'s [u8], tokens: &[Token], rng: &mut Rng) -> Option<Self> {
        let at = rng.below(tokens.len());
        let (front, back) = seed.split_at(tokens.get(at)?.bytes.end);
        let closers = tokens::missing_closers(seed, &tokens[..=at]);
        let stray = stray_closer(&closers, rng);
        // The junk varies, so that no edge of the lexer goes with all of it.
        let junk = match rng.pick(tokens).filter(|token| token.role.is_word()) {
            Some(word) => [&seed[word.bytes.clone()], b" "].concat().repeat(4),
            // A bracket that the format lacks would be an error of the lexer.
            None if seed.contains(&stray) => vec![stray],
            None => b"= , =".to_vec(),
        };
        Some(Self { front, junk, back })
    }
}

/// A closing bracket that is not the one which is due.
pub(super) fn stray_closer(missing: &[u8], rng: &mut Rng) -> u8 {
    let at = rng.below(3);
    b")]}"[(at + usize::from(missing.first() == b")]}".get(at))) % 3]
}

/// The oracle runs inputs on the target, and judges them.
pub(super) struct Oracle<'a> {
    run: RunProbes<'a>,
    /// The marks of a wrong token and of an early end. Often no edge is common to both.
    syntax_errors: [Mark; 2],
    any_error: Mark,
    viable: Mark,
    sentinel: &'static [u8],
    pub probes: u64,
    pub new_edges: u64,
}

impl<'a> Oracle<'a> {
    pub fn new(run: RunProbes<'a>) -> Self {
        Self {
            run,
            syntax_errors: Default::default(),
            any_error: Mark::default(),
            viable: Mark::default(),
            sentinel: b"",
            probes: 0,
            new_edges: 0,
        }
    }

    pub fn calibrate(&mut self, seeds: &[Vec<u8>], rng: &mut Rng) -> Option<()> {
        let lexicon = Lexicon::default();
        let split = Vec::from_iter(seeds.iter().map(|seed| (seed, lexicon.split(seed))));
        let in_turn = |count: usize| split.iter().cycle().take(count);
        let cuts = in_turn(CUTS).filter_map(|(seed, tokens)| Cut::random(seed, tokens, rng));
        let cuts = Vec::from_iter(cuts);
        let misspelled = in_turn(MISSPELLINGS).filter_map(|(seed, tokens)| {
            let words = Vec::from_iter(tokens.iter().filter(|token| token.role == Role::Name));
            Some(replace(seed, &rng.pick(&words)?.bytes, UNKNOWN_WORD))
        });
        let misspelled = self.run(&Vec::from_iter(misspelled))?;
        let unfinished = in_turn(CUTS).filter_map(|(seed, tokens)| {
            let needs_more =
                |t: &&Token| matches!(t.role, Role::Open | Role::Comma | Role::Operator);
            let ends = Vec::from_iter(tokens.iter().filter(needs_more));
            Some(seed[..rng.pick(&ends)?.bytes.end].to_vec())
        });
        let unfinished = self.run(&Vec::from_iter(unfinished))?;
        let wrong = (cuts.iter()).map(|cut| [cut.front, b" ", &cut.junk, cut.back].concat());
        let wrong = self.run(&Vec::from_iter(wrong))?;
        let intact = self.run(seeds)?;

        // A misspelled name is well formed. So of the edges that damage reaches, those of syntax
        // errors are reached by the fewest misspellings, and those of all errors by the most.
        let mark = |damaged: &[Outcome], sign: f32| {
            let mut errors = Vec::from_iter(contrasts(damaged, &intact));
            let highest = errors
                .iter()
                .map(|error| error.1)
                .fold(MIN_CONTRAST, f32::max);
            errors.retain(|error| error.1 >= highest - CONTRAST_TOLERANCE);
            let signs = errors.into_iter().map(|(edge, contrast)| {
                let reached = misspelled.iter().filter(|run| run.has_edge(edge)).count();
                (
                    contrast + sign * reached as f32 / MISSPELLINGS as f32,
                    (edge, true),
                )
            });
            Mark::best(signs.collect())
        };
        self.syntax_errors = [mark(&wrong, -2.0), mark(&unfinished, -2.0)];
        self.any_error = mark(&wrong, 2.0);
        self.find_viability(&cuts)
    }

    fn find_viability(&mut self, cuts: &[Cut<'_>]) -> Option<()> {
        let mut best_contrast = 0.0;
        for sentinel in SENTINELS {
            let viable = cuts.iter().map(|cut| [cut.front, sentinel].concat());
            let mut viable = self.run(&Vec::from_iter(viable))?;
            viable.retain(|run| !is_blank(sentinel) || self.is_malformed(run));
            let wrong = (cuts.iter()).map(|cut| [cut.front, b" ", &cut.junk, sentinel].concat());
            let wrong = self.run(&Vec::from_iter(wrong))?;
            let signs = contrasts(&viable, &wrong)
                .filter(|(_, contrast)| *contrast > 0.0 || is_blank(sentinel))
                .map(|(edge, contrast)| (contrast.abs(), (edge, contrast > 0.0)));
            let signs = Vec::from_iter(signs);
            let contrast = signs.iter().map(|sign| sign.0).fold(0.0, f32::max);
            if contrast > best_contrast {
                (best_contrast, self.sentinel) = (contrast, sentinel);
                self.viable = Mark::best(signs);
            }
            if contrast >= GOOD_CONTRAST {
                break;
            }
        }
        Some(())
    }

    pub fn knows_syntax_errors(&self) -> bool {
        self.syntax_errors.iter().all(|mark| !mark.0.is_empty())
    }

    pub fn knows_viability(&self) -> bool {
        self.knows_syntax_errors() && !self.viable.0.is_empty()
    }

    fn is_malformed(&self, outcome: &Outcome) -> bool {
        self.syntax_errors
            .iter()
            .any(|mark| mark.is_wholly_in(outcome))
    }

    pub fn run(&mut self, inputs: &[Vec<u8>]) -> Option<Vec<Outcome>> {
        let mut outcomes = Vec::with_capacity(inputs.len());
        for batch in inputs.chunks(BATCH_LEN) {
            outcomes.extend((self.run)(batch)?);
        }
        self.probes += inputs.len() as u64;
        self.new_edges += (outcomes.iter().map(|run| u64::from(run.new_edges))).sum::<u64>();
        Some(outcomes)
    }

    pub fn verdict(&self, outcome: &Outcome) -> Verdict {
        match outcome {
            _ if outcome.edges.is_empty() => Verdict::Unknown,
            _ if self.is_malformed(outcome) => Verdict::Malformed,
            _ if outcome.is_rejected || self.any_error.is_mostly_in(outcome) => Verdict::Faulty,
            _ => Verdict::Accepted,
        }
    }

    pub fn judge(&mut self, inputs: &[Vec<u8>]) -> Option<Vec<Verdict>> {
        let outcomes = self.run(inputs)?;
        Some(outcomes.iter().map(|run| self.verdict(run)).collect())
    }

    /// Whether `prefix` is viable with each of `texts` after it.
    pub fn may_follow<T: AsRef<[u8]>>(&mut self, prefix: &[u8], texts: &[T]) -> Option<Vec<bool>> {
        let probe = |text: &T| [&join(prefix, text.as_ref())[..], self.sentinel].concat();
        let outcomes = self.run(&Vec::from_iter(texts.iter().map(probe)))?;
        let is_whole =
            |run: &Outcome| is_blank(self.sentinel) && self.verdict(run) <= Verdict::Faulty;
        Some(Vec::from_iter(
            outcomes
                .iter()
                .map(|run| self.viable.is_mostly_in(run) || is_whole(run)),
        ))
    }
}
