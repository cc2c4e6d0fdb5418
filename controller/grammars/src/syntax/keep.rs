//! Keeps each well-formed input that was found, and plans the tasks that its new part gives.

use super::agenda::Topic;
use super::context::Context;
use super::draft::Candidate;
use super::oracle::Verdict;
use super::task::{SWEEP_COST, Task, WORDS_COST};
use super::tokens::{Input, Role, STRING};
use super::{Learner, MAX_INPUT_BYTES, spans};
use fuzzpilot_engine::probe::Outcome;
use std::ops::Range;
use std::rc::Rc;

const MAX_STATEMENTS: usize = 4096;
const MAX_STATEMENT_BYTES: usize = 96 << 10;
/// An input's tasks cost one more for each of these counts that its own edges stay below.
const EDGE_STEPS: [usize; 4] = [1, 4, 16, 64];

/// This is an input that was kept, with its new tokens and what its tasks cost.
pub(super) struct Kept {
    input: Rc<Input>,
    part: Range<usize>,
    contexts: Vec<Context>,
    cost: u32,
}

impl Learner<'_> {
    /// Keeps a well-formed input, and plans to try other words in its new part.
    pub(super) fn keep(
        &mut self,
        Candidate { text, new }: Candidate,
        outcome: &Outcome,
    ) -> Option<Kept> {
        if text.len() > MAX_INPUT_BYTES {
            return None;
        }
        let verdict = self.oracle.verdict(outcome);
        let map_len = outcome.edges.last().map_or(0, |&last| last as usize + 1);
        self.reached.resize(map_len.max(self.reached.len()), false);
        let is_new = |&&edge: &&u32| !std::mem::replace(&mut self.reached[edge as usize], true);
        let new_edges = outcome.edges.iter().filter(is_new).count();
        // An input that runs much code of its own probably leads to more.
        let dullness = EDGE_STEPS.iter().filter(|&&step| new_edges < step).count();
        let cost = dullness as u32 + u32::from(verdict != Verdict::Accepted);

        let input = Rc::new(self.vocabulary.lexicon.read(text));
        let (text, tokens) = (&input.text, &input.tokens);
        let index_of = |byte: usize| tokens.partition_point(|token| token.bytes.start < byte);
        let (part, contexts) = (
            index_of(new.start)..index_of(new.end),
            Context::along(tokens),
        );
        if part.len() < tokens.len() {
            self.note_statement(&input, &part);
        }
        if verdict == Verdict::Accepted && self.oracle.knows_syntax_errors() {
            self.agenda.add(
                Topic::FollowUp,
                cost,
                Task::Generalise(Rc::clone(&input), part.clone()),
            );
        }
        for at in part.start.saturating_sub(1)..part.end {
            let word = &text[tokens[at].bytes.clone()];
            let own_cost = match (tokens[at].role, tokens[at].class) {
                _ if self.placed_words.contains(word) => 3 * WORDS_COST,
                (Role::Name, _) if self.vocabulary.is_mined(word) => 1,
                (Role::Name, _) => WORDS_COST,
                (_, STRING) => 2 * WORDS_COST,
                (Role::Keyword, _) => 4 * WORDS_COST,
                _ => continue,
            };
            let topic = Topic::Words(
                contexts[at],
                tokens.get(at + 1).map_or(0, |next| next.class),
            );
            self.agenda.offer(topic, cost + own_cost, || {
                Task::Words(Rc::clone(&input), at, false)
            });
        }
        Some(Kept {
            input,
            part,
            contexts,
            cost,
        })
    }

    /// Keeps a well-formed input, and plans to find what else may stand between its new tokens.
    pub(super) fn explore(&mut self, found: Candidate, outcome: &Outcome) {
        let kept = self
            .keep(found, outcome)
            .filter(|_| self.oracle.knows_viability());
        let Some(Kept {
            input,
            part,
            contexts,
            cost,
        }) = kept
        else {
            return;
        };
        let tokens = &input.tokens;
        self.note_endings(&input.text, tokens, &contexts, part.clone());
        // Early sweeps of the seeds show which tokens are common, which guides all that follows.
        let base = if self.sweeps == 0 { 0 } else { SWEEP_COST };
        // A place in the middle has definitions before it and uses after it, so it comes first.
        let mut places = Vec::from_iter(part.start..=part.end);
        places.sort_by_key(|at| at.abs_diff(tokens.len() * 3 / 5));
        for at in places {
            let (context, task) = (contexts[at], || Task::Sweep(Rc::clone(&input), at));
            if self.swept.contains_key(&context) {
                self.agenda.offer(Topic::Branches(context), cost / 2, task);
                continue;
            }
            let own_cost = match (context.last_role, tokens.get(at).map(|next| next.role)) {
                // New tokens would part a name from the bracket that it belongs with.
                (Role::Name, Some(Role::Open)) => 3,
                // A literal is most likely an operand, and so like the others that were swept.
                (Role::Literal, _) | (_, Some(Role::Literal)) => 2,
                (Role::Keyword | Role::Terminator, _) => 0,
                _ => 1,
            };
            self.agenda
                .offer(Topic::Followers(context), base + cost + own_cost, task);
        }
    }

    /// Keeps the statement around `part` as a donor.
    fn note_statement(&mut self, input: &Input, part: &Range<usize>) {
        let tokens = &input.tokens;
        let Range { start: first, end } = spans::statements_around(tokens, part);
        let has_room =
            self.statements.len() < MAX_STATEMENTS && self.statement_bytes < MAX_STATEMENT_BYTES;
        if first < end && has_room {
            let statement = &input.text[tokens[first].bytes.start..tokens[end - 1].bytes.end];
            self.statement_bytes +=
                statement.len() * usize::from(self.statements.insert(statement.to_vec()));
        }
    }
}
