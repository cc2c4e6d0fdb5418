//! Learns the syntax of a text format by running the target, with no grammar to go by.
//!
//! The `oracle` tells from a run's edges whether a prefix can still become well formed. A `sweep`
//! tries every keyword and symbol after a prefix, and `complete` grows each that fits into a whole
//! input. `words` tries the binary's other words in place of names. `kinds` generalises the
//! accepted inputs into a grammar. The `agenda` puts first what has been tried least.

mod agenda;
mod complete;
mod context;
mod draft;
mod habits;
mod keep;
mod kinds;
mod mend;
mod oracle;
mod spans;
mod sweep;
mod task;
#[cfg(test)]
mod tests;
mod tokens;
mod vocabulary;
mod words;

pub use vocabulary::Mined;

use agenda::Agenda;
use context::Context;
use draft::Candidate;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::hash::fnv1a;
use fuzzpilot_engine::lexer::is_clean_text;
use fuzzpilot_engine::probe::RunProbes;
use fuzzpilot_engine::recipe::Recipe;
use fuzzpilot_engine::rng::Rng;
use kinds::Kinds;
use oracle::{Oracle, Verdict};
use serde::Serialize;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use sweep::Follower;
use task::Task;
use tokens::{Class, join};
use vocabulary::Vocabulary;

/// The name of the recipe that holds what was learned.
pub const RECIPE: &str = "syntax";
const MAX_SEEDS: usize = 4;
/// A shorter seed shows too little of the syntax, and is used only if others are lacking.
const MIN_TELLING_BYTES: usize = 16;
const MAX_INPUT_BYTES: usize = 2048;
const MAX_SAMPLE_BYTES: usize = 512;
const SAMPLES_AT_ONCE: usize = 64;
/// A sample must run this many edges that the learner's own inputs do not.
const MIN_SAMPLE_EDGES: usize = 16;

/// A summary counts what a learner has found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Summary {
    pub keywords: usize,
    pub statements: usize,
    pub word_groups: usize,
    pub kinds: usize,
    pub spans: usize,
}

/// A learner grows a set of well-formed inputs, each with something that the others lack.
pub struct Learner<'a> {
    oracle: Oracle<'a>,
    vocabulary: Vocabulary,
    agenda: Agenda<Task>,
    /// What was found to be viable in each context.
    swept: HashMap<Context, Rc<[Follower]>>,
    sweeps: usize,
    /// How often nothing could follow a draft, by its last keyword.
    dead_ends: HashMap<Vec<u8>, u32>,
    used_tokens: HashSet<Class>,
    endings: HashMap<Context, Vec<Vec<u8>>>,
    usual_names: HashMap<Context, Vec<u8>>,
    /// The binary's words that have a known place.
    placed_words: HashSet<Vec<u8>>,
    /// The edges of the inputs that were kept.
    reached: Vec<bool>,
    groups: Vec<Vec<Vec<u8>>>,
    statements: BTreeSet<Vec<u8>>,
    statement_bytes: usize,
    kinds: Kinds,
    /// The hashes of the samples that were looked at.
    adopted: HashSet<u64>,
    rng: Rng,
}

impl<'a> Learner<'a> {
    /// Finds out how the target reports errors, and its keywords. Returns `None` if no seed is a
    /// short text, or once the campaign ends.
    pub fn start(seeds: &[Vec<u8>], mined: Mined<'_>, run: RunProbes<'a>) -> Option<Self> {
        let mut learner = Self {
            oracle: Oracle::new(run),
            vocabulary: Vocabulary::new(mined),
            agenda: Agenda::new(),
            swept: HashMap::new(),
            sweeps: 0,
            dead_ends: HashMap::new(),
            used_tokens: HashSet::new(),
            endings: HashMap::new(),
            usual_names: HashMap::new(),
            placed_words: HashSet::new(),
            reached: Vec::new(),
            groups: Vec::new(),
            statements: BTreeSet::new(),
            statement_bytes: 0,
            kinds: Kinds::default(),
            adopted: HashSet::new(),
            rng: Rng::new(0),
        };
        let is_usable = |s: &&Vec<u8>| s.len() <= MAX_INPUT_BYTES && is_text(s);
        let mut seeds = Vec::from_iter(seeds.iter().filter(is_usable).cloned());
        seeds.sort_by_key(|seed| (seed.len() < MIN_TELLING_BYTES, seed.len()));
        seeds.truncate(MAX_SEEDS);
        seeds.reverse();
        seeds.first()?;
        learner.oracle.calibrate(&seeds, &mut learner.rng)?;
        if learner.oracle.knows_viability() {
            (learner.vocabulary).find_terminals(&seeds, mined, &mut learner.oracle)?;
        }
        // Seeds that can be joined offer each other their names.
        let joined = seeds.iter().fold(Vec::new(), |all, seed| join(&all, seed));
        if joined.len() <= MAX_INPUT_BYTES / 4
            && learner.oracle.judge(std::slice::from_ref(&joined))? == [Verdict::Accepted]
        {
            seeds = vec![joined];
        }
        for (outcome, text) in learner.oracle.run(&seeds)?.iter().zip(seeds) {
            let new = 0..text.len();
            learner.explore(Candidate { text, new }, outcome);
        }
        Some(learner)
    }

    /// Learns from some of the samples that it has not seen, if they are accepted and run new code.
    pub fn adopt(&mut self, samples: &[Blob]) -> Option<()> {
        let mut samples = Vec::from_iter(
            samples
                .iter()
                .filter(|s| s.len() <= MAX_SAMPLE_BYTES && is_text(s)),
        );
        samples.sort_by_key(|sample| sample.len());
        let unseen = samples
            .into_iter()
            .filter(|sample| self.adopted.insert(fnv1a(sample)));
        let texts = Vec::from_iter(unseen.take(SAMPLES_AT_ONCE).map(|sample| sample.to_vec()));
        for (outcome, text) in self.oracle.run(&texts)?.iter().zip(texts) {
            let is_new = |&&edge: &&u32| self.reached.get(edge as usize) != Some(&true);
            let has_news = outcome.edges.iter().filter(is_new).count() >= MIN_SAMPLE_EDGES;
            if has_news && self.oracle.verdict(outcome) == Verdict::Accepted {
                let new = 0..text.len();
                self.explore(Candidate { text, new }, outcome);
            }
        }
        Some(())
    }

    pub fn summary(&self) -> Summary {
        Summary {
            keywords: self.vocabulary.lexicon.keywords.len(),
            statements: self.statements.len(),
            word_groups: self.groups.len(),
            kinds: self.kinds.count(),
            spans: self.kinds.spans(),
        }
    }

    /// The statements as donors, the words that share a place, and the grammar.
    pub fn recipe(&self) -> Recipe {
        let mut recipe = Recipe::named(RECIPE);
        recipe.samples = self.statements.iter().cloned().map(Blob).collect();
        recipe.grammar = self.kinds.rules();
        let group = |words: &Vec<Vec<u8>>| words.iter().cloned().map(Blob).collect();
        recipe.word_groups = self.groups.iter().map(group).collect();
        recipe
    }
}

fn is_text(bytes: &[u8]) -> bool {
    is_clean_text(bytes) && !String::from_utf8_lossy(bytes).trim().is_empty()
}
