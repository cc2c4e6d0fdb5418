//! Confirms guessed spellings: the target accepts the right one where it refuses nonsense.

use super::writer::Context;
use super::{BATCH, Explorer};
use crate::grammar::Token;
use fuzzpilot_engine::probe::{Outcome, RunProbes};

pub(super) const NONSENSE: &[u8] = b"zqx";
/// A shorter name is a part of too many words.
const MIN_STEM_BYTES: usize = 4;
const MAX_SIMILAR_WORDS: usize = 4;
const MAX_CONTEXTS_PER_TOKEN: usize = 8;
/// Two unknown words reach nearly the same edges. A real token differs from them in at least this many.
const MIN_DIFFERENT_EDGES: usize = 12;

impl Explorer {
    /// Tries the guesses for a few tokens. One that stays unsettled gets another context later.
    pub(super) fn confirm_spellings(&mut self, run: RunProbes) -> Option<()> {
        let (mut inputs, mut tried) = (Vec::new(), Vec::new());
        while inputs.len() < BATCH
            && let Some((symbol, contexts)) = self.guessed.pop_front()
        {
            let context = self.writer(0).context(symbol);
            let first = inputs.len();
            let token = self.grammar.symbols[symbol].token.iter();
            inputs.extend(token.flat_map(|token| probes(token, &context)));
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
            if token.is_some_and(|token| judge(token, &outcomes[range])) {
                self.tally.confirmed_tokens += 1;
            } else if contexts < MAX_CONTEXTS_PER_TOKEN {
                self.guessed.push_back((symbol, contexts));
            }
        }
        Some(())
    }
}

/// One input with nonsense for the token, and then one for each of its guesses.
fn probes(token: &Token, context: &Context) -> Vec<Vec<u8>> {
    let spellings = [NONSENSE]
        .into_iter()
        .chain(token.guesses.iter().map(Vec::as_slice));
    let probe = |spelling: &[u8]| {
        let space: &[u8] = if token.needs_space(spelling) {
            b" "
        } else {
            b""
        };
        [&context.before, spelling, space, &context.after].concat()
    };
    spellings.map(probe).collect()
}

/// Keeps the accepted guesses, and returns whether the outcomes of [`probes`] settled the matter.
fn judge(token: &mut Token, outcomes: &[Outcome]) -> bool {
    let [nonsense, outcomes @ ..] = outcomes else {
        return false;
    };
    let difference = |one: &Outcome| {
        let shared = one
            .edges
            .iter()
            .filter(|&&edge| nonsense.has_edge(edge))
            .count();
        one.edges.len() + nonsense.edges.len() - 2 * shared
    };
    // Where any word is accepted, as a name, a wrong guess behaves like the nonsense.
    let min_difference = match nonsense.is_accepted() {
        true => MIN_DIFFERENT_EDGES + 2 * outcomes.iter().map(difference).min().unwrap_or(0),
        false => 0,
    };
    let guesses = token.guesses.iter().zip(outcomes);
    let right = guesses.filter(|(_, one)| one.is_accepted() && difference(one) >= min_difference);
    let mut accepted = Vec::from_iter(right.map(|(guess, _)| guess.clone()));
    if accepted.is_empty() || (nonsense.is_accepted() && token.pattern.is_some()) {
        return false;
    }
    match &token.pattern {
        // A value may be refused for its size, so the target only settles how values start.
        Some(pattern) if accepted.iter().any(|guess| pattern.matches(guess)) => {
            let kind = |text: &[u8]| text.first().copied().filter(u8::is_ascii_punctuation);
            token
                .spellings
                .retain(|text| accepted.iter().any(|guess| kind(guess) == kind(text)));
        }
        _ => {
            accepted.dedup_by(|a, b| a.eq_ignore_ascii_case(b));
            (token.spellings, token.pattern) = (accepted, None);
        }
    }
    token.guesses.clear();
    true
}

/// Takes the letter case of a guessed keyword from the binary, and adds the words that resemble it.
pub(super) fn compare_with_words(token: &mut Token, words: &[Vec<u8>]) {
    let Some(stem) = token
        .spellings
        .first()
        .filter(|_| token.is_keyword() && !token.guesses.is_empty())
    else {
        return;
    };
    let resembles = |word: &&Vec<u8>| {
        let len = word.len().min(stem.len());
        (len >= MIN_STEM_BYTES || word.len() == stem.len())
            && word[..len].eq_ignore_ascii_case(&stem[..len])
    };
    let mut similar = Vec::from_iter(words.iter().filter(resembles));
    similar.sort_by_key(|word| (word.len().abs_diff(stem.len()), *word != stem));
    if let Some(&same) = similar.first().filter(|word| word.len() == stem.len()) {
        token.spellings = vec![same.clone()];
    }
    similar.retain(|word| !token.guesses.contains(word));
    token
        .guesses
        .extend(similar.into_iter().take(MAX_SIMILAR_WORDS).cloned());
}
