//! The learner's experiments, and how it carries out the next one.

use super::agenda::Topic;
use super::draft::Draft;
use super::tokens::Input;
use super::{Learner, spans};
use std::ops::Range;
use std::rc::Rc;

/// What tasks cost on the agenda, beside the few probes that finish a draft.
pub(super) const SWEEP_COST: u32 = 4;
pub(super) const WORDS_COST: u32 = 4;

/// A task is one experiment, of up to a few thousand probes.
pub(super) enum Task {
    /// Finds what may stand before this token.
    Sweep(Rc<Input>, usize),
    /// Finishes the draft after this text.
    Complete(Rc<Draft>, Vec<u8>),
    /// Sorts the spans around these new tokens into kinds.
    Generalise(Rc<Input>, Range<usize>),
    /// Tries words in place of this token: all of them, or at first only some.
    Words(Rc<Input>, usize, bool),
}

impl Learner<'_> {
    /// Does the most promising task. Returns whether there was one, or `None` if the campaign ended.
    pub fn step(&mut self) -> Option<bool> {
        let Some((topic, task)) = self.agenda.take() else {
            return Some(false);
        };
        match task {
            Task::Sweep(input, at) => {
                let Input { text, tokens } = &*input;
                let draft = match Draft::open_second(text, tokens, at, &self.vocabulary.lexicon) {
                    Some(second) if self.oracle.may_follow(&second.text, &[b""])? == [true] => {
                        second
                    }
                    _ => Draft::open(text, tokens, at),
                };
                self.branch(draft)?;
            }
            Task::Complete(_, text) if self.is_misleading(&text) => {}
            Task::Complete(draft, text) => {
                self.agenda.note_done(topic);
                let (swept, longer) = (
                    self.swept.len(),
                    draft.with(&text, &self.vocabulary.lexicon),
                );
                // Another attempt gets further, as it need not repeat this one's sweeps.
                if !self.complete(longer)? && self.swept.len() > swept + 2 {
                    self.agenda
                        .add(Topic::FollowUp, SWEEP_COST, Task::Complete(draft, text));
                }
            }
            Task::Generalise(input, part) => {
                let region = spans::statements_around(&input.tokens, &part);
                let spans = spans::find(&input.tokens, region, &part);
                let is_whole = part.len() == input.tokens.len();
                self.kinds
                    .learn(&input, &spans, is_whole, &mut self.oracle)?;
            }
            Task::Words(input, at, is_promising) => {
                if !is_promising {
                    self.agenda.note_done(topic);
                }
                self.try_words(&input, at, is_promising)?;
            }
        }
        Some(true)
    }
}
