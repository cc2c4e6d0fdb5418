//! Decides which candidates are worth a run: those unlike what has run, and unlike known junk.

use super::format::{Format, is_plain_text};
use super::key_set::{KeySet, hash_of, mix};
use fuzzpilot_engine::lexer::{self, Kind, Token};
use fuzzpilot_engine::probe::Outcome;
use std::collections::HashMap;

/// In each pass over the files, a text needs runs of tokens that no earlier one had. These are
/// their length and their number. Rich texts come first, since AFL++ calibrates each find.
const PASSES: [(usize, usize); 4] = [(2, 3), (2, 1), (3, 1), (6, 1)];
const RUN_LENGTHS: [usize; 3] = [2, 3, 6];
/// The last pass takes whatever has not run yet.
pub(super) const LAST_PASS: usize = PASSES.len();
const CUE_BYTES: usize = 48;
const MAX_CUES: usize = 1 << 17;
/// A cue marks junk after this many runs, if fewer than one in `JUNK_ODDS` did any good.
const MIN_CUE_RUNS: u32 = 6;
const JUNK_ODDS: u32 = 12;

/// A cue is how a block starts. In a test script it tells inputs from commands and expected output.
pub(super) type Cue = u64;

#[derive(Default)]
struct CueRecord {
    runs: u32,
    useful: u32,
    skipped: u32,
}

pub(super) struct Novelty {
    token_runs: KeySet,
    released: KeySet,
    inputs: KeySet,
    paths: KeySet,
    cues: HashMap<Cue, CueRecord>,
    /// Without known error paths every run counts as accepted.
    has_seen_rejection: bool,
}

pub(super) fn lex(text: &[u8]) -> Vec<Token> {
    let mut tokens = Vec::with_capacity(lexer::MAX_TOKENS.min(text.len() / 2 + 2));
    lexer::lex(text, 0..text.len(), &mut tokens);
    tokens.retain(|token| !token.is(Kind::Edge) && text[token.start()] != b'\n');
    tokens
}

/// `family` keeps apart the cues of files that have nothing in common.
pub(super) fn cue_of(block: &[u8], family: usize, format: &Format) -> Cue {
    let block = block.trim_ascii_start();
    let head = &block[..block.len().min(CUE_BYTES)];
    let start = if format.is_text && is_plain_text(head) {
        let tokens = lex(head);
        let is_name = tokens.first().is_some_and(|first| format.is_name(first));
        let roles = tokens.iter().map(|token| format.role(token));
        roles.take(1 + usize::from(is_name)).fold(1, mix)
    } else {
        u64::from(format.has_magic(head)) + 2 * u64::from(is_plain_text(head))
    };
    mix(mix(1, family as u64), start)
}

impl CueRecord {
    fn is_junk(&self) -> bool {
        self.runs >= MIN_CUE_RUNS && self.useful * JUNK_ODDS < self.runs
    }
}

impl Novelty {
    pub fn new() -> Self {
        Self {
            token_runs: KeySet::new(25),
            released: KeySet::new(25),
            inputs: KeySet::new(25),
            paths: KeySet::new(23),
            cues: HashMap::new(),
            has_seen_rejection: false,
        }
    }

    pub fn is_junk(&self, cue: Cue) -> bool {
        self.cues.get(&cue).is_some_and(CueRecord::is_junk)
    }

    /// Whether to look at a block. Junk gets another chance ever more rarely.
    pub fn admits(&mut self, cue: Cue) -> bool {
        let Some(record) = self.cues.get_mut(&cue).filter(|record| record.is_junk()) else {
            return true;
        };
        record.skipped = (record.skipped + 1) % record.runs;
        record.skipped == 0
    }

    /// If tokens with these roles are new enough for the pass, marks and returns their new runs.
    pub fn claim_tokens(&mut self, roles: &[u64], pass: usize) -> Option<Vec<u64>> {
        let runs = |len: usize| {
            let windows = roles.windows(len.min(roles.len()).max(1));
            windows.map(|run| run.iter().copied().fold(1, mix))
        };
        if let Some(&(len, count)) = PASSES.get(pass) {
            let mut unseen = runs(len).filter(|&run| !self.token_runs.contains(run));
            unseen.nth(count - 1)?;
        }
        let all = RUN_LENGTHS.into_iter().flat_map(runs);
        (!roles.is_empty()).then(|| all.filter(|&run| self.token_runs.insert(run)).collect())
    }

    /// Gives the runs of a rejected text one more chance, as the target may not have got to them.
    pub fn release(&mut self, runs: &[u64]) {
        for &run in runs {
            if self.released.insert(run) {
                self.token_runs.remove(run);
            }
        }
    }

    /// Whether this very input has not run yet. From now on it counts as run.
    pub fn claim_input(&mut self, input: &[u8]) -> bool {
        self.inputs.insert(hash_of(input))
    }

    /// Notes what a run did, and returns whether its set of edges is new.
    /// `is_alone` says that no other statements came before the block, to find edges for it.
    pub fn record(&mut self, cue: Cue, outcome: &Outcome, is_alone: bool) -> bool {
        let path = (outcome.edges.iter()).fold(1, |path, &edge| mix(path, edge.into()));
        let is_new_path = self.paths.insert(path);
        self.has_seen_rejection |= outcome.is_rejected;
        let is_valid = outcome.is_accepted() && (is_new_path || self.has_seen_rejection);
        if self.cues.len() < MAX_CUES || self.cues.contains_key(&cue) {
            let record = self.cues.entry(cue).or_default();
            record.runs += 1;
            record.useful += u32::from(is_valid || (is_alone && outcome.new_edges > 0));
        }
        is_new_path
    }
}
