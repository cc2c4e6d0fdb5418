//! Improves a finished draft: drops its detours, and finds values that the target accepts.

use super::Learner;
use super::complete::{ANY_NUMBER, Attempt};
use super::draft::{Candidate, Draft};
use super::oracle::Verdict;
use super::tokens::{Token, replace};
use fuzzpilot_engine::probe::Outcome;

const MAX_SHORTENINGS: usize = 4;
const REPAIRS: usize = 12;

impl Learner<'_> {
    /// Keeps a well-formed input, as short as it can be, and with other values if that mends a fault.
    pub(super) fn finish(&mut self, mut found: Candidate, mut outcome: Outcome) -> Option<()> {
        for _ in 0..MAX_SHORTENINGS {
            match self.try_candidates(self.shortenings(&found))? {
                Attempt::Finished(shorter, run)
                    if self.oracle.verdict(&run) <= self.oracle.verdict(&outcome) =>
                {
                    (found, outcome) = (shorter, run)
                }
                _ => break,
            }
        }
        if self.oracle.verdict(&outcome) == Verdict::Faulty {
            let repairs = self.repairs(&found);
            if let Attempt::Finished(mended, run) = self.try_candidates(repairs)?
                && self.oracle.verdict(&run) == Verdict::Accepted
            {
                (found, outcome) = (mended, run);
            }
        }
        self.explore(found, &outcome);
        Some(())
    }

    /// The candidate without each detour that it may have taken: an infix token and its operand.
    fn shortenings(&self, found: &Candidate) -> Vec<Candidate> {
        let mut tokens = self.vocabulary.lexicon.split(&found.text);
        tokens.retain(|token| {
            found.new.start <= token.bytes.start && token.bytes.end <= found.new.end
        });
        let detours = tokens
            .windows(3)
            .skip(1)
            .filter(|run| run[0].role.is_value() && run[2].role.is_value());
        let without = |run: &[Token]| {
            let detour = run[0].bytes.end..run[2].bytes.end;
            Candidate {
                text: replace(&found.text, &detour, b""),
                new: found.new.start..found.new.end - detour.len(),
            }
        };
        detours.map(without).collect()
    }

    fn repairs(&mut self, found: &Candidate) -> Vec<Candidate> {
        let tokens = self.vocabulary.lexicon.split(&found.text);
        // The value just before the new part may be the wrong sort of operand for it.
        let is_new_value = |t: &&Token| {
            t.role.is_value() && (found.new.start..=found.new.end).contains(&t.bytes.end)
        };
        let values = Vec::from_iter(tokens.iter().filter(is_new_value));
        let front = Draft::open(
            &found.text,
            &tokens,
            tokens.partition_point(|t| t.bytes.start < found.new.start),
        );
        let mut names = self.names_in(&front);
        names.extend([self.fresh_name(&front), ANY_NUMBER.to_vec()]);
        let mut repairs: Vec<Candidate> = Vec::new();
        for _ in 0..2 * REPAIRS {
            let mut repair = found.clone();
            for value in values.iter().rev() {
                if self.rng.below(values.len() + 1) < 2 {
                    let name = &names[self.rng.below(names.len())];
                    repair.text = replace(&repair.text, &value.bytes, name);
                    repair.new.start = repair.new.start.min(value.bytes.start);
                    repair.new.end = repair.new.end + name.len() - value.bytes.len();
                }
            }
            let is_new = |other: &Candidate| other.text != repair.text;
            if repairs.len() < REPAIRS && is_new(found) && repairs.iter().all(is_new) {
                repairs.push(repair);
            }
        }
        repairs
    }
}
