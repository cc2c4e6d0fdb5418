//! Finishes a viable prefix into a whole input, token by token.

use super::Learner;
use super::draft::{Candidate, Draft};
use super::oracle::Verdict;
use super::sweep::Follower;
use super::tokens::Role;
use fuzzpilot_engine::probe::Outcome;
use std::collections::HashSet;

pub(super) const ANY_NUMBER: &[u8] = b"1";
const MAX_STEPS: usize = 20;
const MAX_SWEEPS: usize = 7;
/// How many followers are tried with their known endings before one is chosen, and how many at once.
const MAX_LOOKAHEAD: usize = 48;
const LOOKAHEAD_STEP: usize = 12;
const MAX_CHOICES: usize = 8;
/// So many followers are mostly operators, as are those of them that have fitted so often.
const MANY: usize = 16;

/// This is what came of trying to finish some drafts at once.
pub(super) enum Attempt {
    Finished(Candidate, Outcome),
    Unfinished,
    /// The target hung or crashed, and would again.
    Hopeless,
}

impl Learner<'_> {
    /// Adds tokens until the draft is a whole input, and keeps that. Returns whether it did.
    pub(super) fn complete(&mut self, mut draft: Draft) -> Option<bool> {
        let (mut taken, most_swept) = (HashSet::new(), self.sweeps + MAX_SWEEPS);
        for _ in 0..MAX_STEPS {
            let clause = draft.context().clause();
            // Taking a token twice in one clause would lead in a circle.
            let is_spent = |text: &Vec<u8>| taken.contains(&(clause, text.clone()));
            let (mut attempt, mut next) = (self.try_endings(&draft)?, None);
            if let Attempt::Unfinished = attempt {
                let guesses = self.guesses(&draft);
                next = self.first_viable(&draft, guesses, is_spent)?;
            }
            if let (Attempt::Unfinished, None) = (&attempt, &next)
                && self.sweeps < most_swept
            {
                let followers = self.rarest_followers(&draft)?;
                attempt = self.look_ahead(&draft, &followers)?;
                if let Attempt::Unfinished = attempt {
                    next = self.first_viable(&draft, self.choices(followers), is_spent)?;
                }
            }
            match (attempt, next) {
                (Attempt::Finished(found, run), _) => {
                    return self.finish(found, run).map(|()| true);
                }
                (Attempt::Unfinished, Some(next)) => {
                    draft = draft.with(&next, &self.vocabulary.lexicon);
                    taken.insert((clause, next));
                }
                _ => break,
            }
        }
        Some(false)
    }

    /// Tries the draft as it is, and then with what has finished others after the same tokens.
    fn try_endings(&mut self, draft: &Draft) -> Option<Attempt> {
        let attempt = self.try_candidates(draft.candidates().collect())?;
        if !matches!(attempt, Attempt::Unfinished) {
            return Some(attempt);
        }
        let endings = self.endings_after(draft.context()).to_vec();
        let viable = self.oracle.may_follow(&draft.text, &endings)?;
        let viable = endings
            .iter()
            .zip(viable)
            .filter(|(_, is_viable)| *is_viable);
        let ended = viable.map(|(ending, _)| draft.with(ending, &self.vocabulary.lexicon));
        self.try_candidates(ended.flat_map(|draft| draft.candidates()).collect())
    }

    pub(super) fn try_candidates(&mut self, candidates: Vec<Candidate>) -> Option<Attempt> {
        let texts = Vec::from_iter(candidates.iter().map(|whole| whole.text.clone()));
        let outcomes = self.oracle.run(&texts)?;
        let has_no_outcome = outcomes.iter().any(|run| run.edges.is_empty());
        let tried = candidates.into_iter().zip(outcomes);
        Some(
            match tried.min_by_key(|(_, run)| self.oracle.verdict(run)) {
                Some((found, run)) if self.oracle.verdict(&run) <= Verdict::Faulty => {
                    Attempt::Finished(found, run)
                }
                _ if has_no_outcome => Attempt::Hopeless,
                _ => Attempt::Unfinished,
            },
        )
    }

    /// The few tokens that most often bring a draft closer to its end. A number comes before a
    /// name, as it needs no definition.
    fn guesses(&mut self, draft: &Draft) -> Vec<Vec<u8>> {
        let closer = draft.missing_closers().first().map(|closer| vec![*closer]);
        let mut guesses = Vec::from_iter(closer);
        match draft.context().last_role {
            Role::Terminator => {}
            role if role.ends_value() => guesses.extend(self.vocabulary.terminator.map(Vec::from)),
            _ => {
                guesses.extend([
                    ANY_NUMBER.to_vec(),
                    self.name_for(draft),
                    self.fresh_name(draft),
                ]);
                guesses.extend(self.vocabulary.odd_values.iter().cloned());
            }
        }
        guesses
    }

    fn first_viable(
        &mut self,
        draft: &Draft,
        mut texts: Vec<Vec<u8>>,
        is_spent: impl Fn(&Vec<u8>) -> bool,
    ) -> Option<Option<Vec<u8>>> {
        texts.retain(|text| !is_spent(text));
        let viable = self.oracle.may_follow(&draft.text, &texts)?;
        let first = viable.iter().position(|is_viable| *is_viable);
        Some(first.map(|first| texts.swap_remove(first)))
    }

    /// A token that fits almost nowhere else is probably one that the draft needs, whereas an
    /// operator fits after any value and only makes the draft longer.
    fn rarest_followers(&mut self, draft: &Draft) -> Option<Vec<Follower>> {
        let mut followers = self
            .followers(draft, draft.context().in_any_statement())?
            .to_vec();
        followers.retain(|follower| !self.is_misleading(&follower.text));
        followers.sort_by_cached_key(|follower| {
            let terminal = follower.terminal.map(|t| &self.vocabulary.terminals[t]);
            let rank = terminal.map_or((true, u32::MAX), |t| (t.role == Role::Operator, t.fits));
            (rank, self.rng.bits())
        });
        followers.truncate(MAX_LOOKAHEAD);
        Some(followers)
    }

    fn choices(&self, mut followers: Vec<Follower>) -> Vec<Vec<u8>> {
        if followers.len() >= MANY {
            let is_rare = |index: usize| {
                (self.vocabulary.terminals[index].fits as usize) < MANY.max(self.sweeps / MANY)
            };
            followers.retain(|follower| follower.terminal.is_some_and(is_rare));
        }
        followers
            .into_iter()
            .take(MAX_CHOICES)
            .map(|follower| follower.text)
            .collect()
    }

    fn look_ahead(&mut self, draft: &Draft, followers: &[Follower]) -> Option<Attempt> {
        let (lexicon, mut drafts) = (&self.vocabulary.lexicon, Vec::new());
        for follower in followers {
            let extended = draft.with(&follower.text, lexicon);
            let context = extended.context();
            let ending = self.endings_after(context).first().map(Vec::as_slice);
            let ended = extended.with(ending.unwrap_or(ANY_NUMBER), lexicon);
            drafts.extend((context.last_role != Role::Operator).then_some(extended));
            drafts.push(ended);
        }
        for drafts in drafts.chunks(LOOKAHEAD_STEP) {
            let candidates = drafts.iter().flat_map(|draft| draft.candidates().take(2));
            let attempt = self.try_candidates(candidates.collect())?;
            if let Attempt::Finished(..) = attempt {
                return Some(attempt);
            }
        }
        Some(Attempt::Unfinished)
    }
}
