//! Finds out which of the binary's words have a meaning at a place, and what arguments they take.
//!
//! The target shows that it knows a word by running other code than for a nonsense word, even if
//! it then fails. So `a.b` can be found one word at a time, though neither step finds a new edge.

use super::Learner;
use super::agenda::Topic;
use super::draft::{Candidate, Draft};
use super::oracle::{UNKNOWN_WORD, Verdict};
use super::task::Task;
use super::tokens::{Input, Role, STRING, after_group, replace};
use fuzzpilot_engine::probe::Outcome;
use std::cmp::Reverse;
use std::ops::Range;
use std::rc::Rc;

/// How many words are tried at a place before it is given up as one where any word will do.
const TRIAL_WORDS: usize = 96;
const NONSENSE_WORDS: usize = 21;
const MAX_TRIED_WORDS: usize = 1024;
/// Lexers and hash tables run an edge or two more for some words.
const MIN_TELLING_EDGES: usize = 3;
const MAX_KNOWN_WORDS: usize = 160;
/// After this many known words in a row that lead to nothing, the rest count as noise.
const MAX_FAILURES: usize = 8;
const ARGUMENT_LISTS: usize = 16;
const MAX_GROUPS: usize = 256;
const LITERALS: [&[u8]; 4] = [b"1", b"2", b"-1", b"2.5"];

/// A known word is one that the target treated differently from nonsense.
struct KnownWord {
    word: Vec<u8>,
    outcome: Outcome,
    telling_edges: usize,
}

impl Learner<'_> {
    /// Tries the binary's words in place of token `at`. `is_promising` says to try them all.
    pub(super) fn try_words(&mut self, input: &Input, at: usize, is_promising: bool) -> Option<()> {
        let (text, token) = (&input.text, &input.tokens[at]);
        let quotes = usize::from(token.class == STRING);
        let place = token.bytes.start + quotes..token.bytes.end - quotes;
        // Words of every length and case, spelled backwards, show what any word makes the target do.
        let backwards = (0..NONSENSE_WORDS).filter_map(|_| self.rng.pick(&self.vocabulary.words));
        let backwards = backwards.map(|word| word.iter().rev().chain(b"q").copied().collect());
        let nonsense = [UNKNOWN_WORD, b"q", b"Qz"]
            .map(Vec::from)
            .into_iter()
            .chain(backwards);
        let nonsense = Vec::from_iter(nonsense.map(|word| replace(text, &place, &word)));
        let usual = self.oracle.run(&nonsense)?;

        let mut words = self.vocabulary.words.clone();
        words.truncate(MAX_TRIED_WORDS);
        let trial_len = TRIAL_WORDS.min(words.len());
        for index in 0..trial_len {
            let other = self.rng.between(index, words.len() - 1);
            words.swap(index, other);
        }
        let (trial, rest) = words.split_at(trial_len);
        let mut known = self.known_words(text, &place, trial, &usual)?;
        let is_needed = self.oracle.verdict(&usual[0]) != Verdict::Accepted;
        let is_built_in = is_needed && self.vocabulary.is_mined(&text[place.clone()]);
        let pays = |known: &KnownWord| {
            known.outcome.new_edges > 0 || self.oracle.verdict(&known.outcome) == Verdict::Accepted
        };
        if is_promising || is_built_in || known.iter().any(pays) {
            known.extend(self.known_words(text, &place, rest, &usual)?);
        }
        self.use_words(input, at, &place, known)
    }

    fn known_words(
        &mut self,
        text: &[u8],
        place: &Range<usize>,
        words: &[Vec<u8>],
        usual: &[Outcome],
    ) -> Option<Vec<KnownWord>> {
        let mut usual_edges =
            Vec::from_iter(usual.iter().flat_map(|run| run.edges.iter().copied()));
        usual_edges.sort_unstable();
        usual_edges.dedup();
        let takes_any_word = self.oracle.verdict(&usual[0]) == Verdict::Accepted;
        let inputs = Vec::from_iter(words.iter().map(|word| replace(text, place, word)));
        let mut known = Vec::new();
        for (word, outcome) in words.iter().zip(self.oracle.run(&inputs)?) {
            let mut rest = usual_edges.iter().peekable();
            let is_telling = |&edge: &&u32| {
                while rest.next_if(|usual| *usual < edge).is_some() {}
                rest.peek() != Some(&edge)
            };
            let telling_edges = outcome.edges.iter().filter(is_telling).count();
            let verdict = self.oracle.verdict(&outcome);
            let is_known = match verdict {
                Verdict::Malformed | Verdict::Unknown => false,
                _ if takes_any_word || self.placed_words.contains(word) => {
                    outcome.new_edges as usize >= MIN_TELLING_EDGES
                }
                Verdict::Accepted => true,
                Verdict::Faulty => telling_edges >= MIN_TELLING_EDGES,
            };
            known.extend(is_known.then(|| KnownWord {
                word: word.clone(),
                outcome,
                telling_edges,
            }));
        }
        Some(known)
    }

    fn use_words(
        &mut self,
        input: &Input,
        at: usize,
        place: &Range<usize>,
        mut known: Vec<KnownWord>,
    ) -> Option<()> {
        known.sort_by_key(|known| {
            (
                Reverse(self.oracle.verdict(&known.outcome)),
                Reverse(known.telling_edges),
            )
        });
        let role_of = |index: usize| input.tokens.get(index).map(|token| token.role);
        let is_qualifier =
            [role_of(at + 1), role_of(at + 2)] == [Some(Role::Operator), Some(Role::Name)];
        let is_call =
            (input.tokens.get(at + 1)).is_some_and(|next| input.text[next.bytes.start] == b'(');
        let (mut group, mut failures) = (Vec::new(), 0);
        for known in known.into_iter().take(MAX_KNOWN_WORDS) {
            let changed = self
                .vocabulary
                .lexicon
                .read(replace(&input.text, place, &known.word));
            let is_accepted = self.oracle.verdict(&known.outcome) == Verdict::Accepted;
            if changed.tokens.len() != input.tokens.len()
                || (failures >= MAX_FAILURES && !is_accepted)
            {
                continue;
            }
            let as_it_is = is_accepted.then(|| {
                let (text, new) = (changed.text.clone(), changed.tokens[at].bytes.clone());
                (Candidate { text, new }, known.outcome)
            });
            let found = match is_call {
                true => self.try_arguments(&changed, at)?.or(as_it_is),
                false => as_it_is,
            };
            if let Some((found, outcome)) = found {
                self.placed_words.insert(known.word.clone());
                self.keep(found, &outcome);
                group.push(known.word);
                failures = 0;
                continue;
            }
            failures += 1;
            if is_qualifier {
                self.agenda.add(
                    Topic::FollowUp,
                    0,
                    Task::Words(Rc::new(changed), at + 2, true),
                );
            }
        }
        group.sort_unstable();
        if group.len() > 1 && self.groups.len() < MAX_GROUPS && !self.groups.contains(&group) {
            self.groups.push(group);
        }
        Some(())
    }

    /// Calls the word at `at` with various arguments, and returns the accepted call that gets furthest.
    fn try_arguments(&mut self, input: &Input, at: usize) -> Option<Option<(Candidate, Outcome)>> {
        let (text, tokens) = (&input.text, &input.tokens);
        let close = &tokens[after_group(tokens, at + 1) - 1];
        if close.role != Role::Close {
            return Some(None);
        }
        let arguments = tokens[at + 1].bytes.end..close.bytes.start;
        let strings = tokens.iter().filter(|token| token.class == STRING);
        let kinds = [
            Vec::from(LITERALS.map(Vec::from)),
            strings
                .map(|token| text[token.bytes.clone()].to_vec())
                .collect(),
            self.names_in(&Draft::open(text, tokens, at)),
        ];
        let kinds = Vec::from_iter(kinds.iter().filter(|values| !values.is_empty()));
        let mut calls = vec![replace(text, &arguments, b"")];
        for number in 1..ARGUMENT_LISTS {
            let values = (0..1 + number % 3).map(|_| {
                let values = kinds[self.rng.below(kinds.len())];
                &values[self.rng.below(values.len())][..]
            });
            calls.push(replace(
                text,
                &arguments,
                &Vec::from_iter(values).join(&b", "[..]),
            ));
        }
        calls.sort_unstable();
        calls.dedup();
        let outcomes = self.oracle.run(&calls)?;
        let is_accepted = |(run, _): &(Outcome, _)| self.oracle.verdict(run) == Verdict::Accepted;
        let accepted = outcomes.into_iter().zip(calls).filter(is_accepted);
        let best = accepted.max_by_key(|(run, call)| (run.edges.len(), Reverse(call.len())));
        Some(best.map(|(outcome, call)| {
            let new = tokens[at].bytes.start..close.bytes.end + call.len() - text.len();
            (Candidate { text: call, new }, outcome)
        }))
    }
}
