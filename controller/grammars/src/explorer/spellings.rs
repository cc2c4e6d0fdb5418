//! Confirms guessed spellings: the target accepts the right one where it refuses nonsense.

use super::writer::Context;
use crate::grammar::Token;
use fuzzpilot_engine::probe::Outcome;

const NONSENSE: &[u8] = b"zqx";
/// A shorter name is a part of too many words.
const MIN_STEM_BYTES: usize = 4;
const MAX_SIMILAR_WORDS: usize = 4;

/// One input with nonsense for the token, and then one for each of its guesses.
pub(super) fn probes(token: &Token, context: &Context) -> Vec<Vec<u8>> {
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
pub(super) fn judge(token: &mut Token, outcomes: &[Outcome]) -> bool {
    let [nonsense, outcomes @ ..] = outcomes else {
        return false;
    };
    let guesses = token.guesses.iter().zip(outcomes);
    let mut accepted = Vec::from_iter(
        guesses
            .filter(|(_, one)| one.is_accepted())
            .map(|(guess, _)| guess.clone()),
    );
    if nonsense.is_accepted() || accepted.is_empty() {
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
