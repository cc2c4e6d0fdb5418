//! Operators that look for bugs rather than for new code.
//!
//! Most bugs need an input that passes every check but one, so each of these makes a single edit.

pub(super) mod binary;
pub(super) mod calls;
pub(super) mod characters;
pub(super) mod growth;

use super::Job;
use crate::lexer::{Token, pair_key};
use crate::operators::Operator;

/// How many places are drawn in search of one where an edit has not been tried.
const MAX_DRAWS: usize = 4;
/// An edit that has been tried is made again this seldom, as the rest of the input may matter.
const REPEAT_ODDS: usize = 8;

impl Job<'_> {
    /// A token that `fits`, behind whose predecessor this `variant` of the operator is new. Most
    /// finds share most of their text, which would otherwise get nearly all of the edits.
    fn untried_site(
        &mut self,
        operator: Operator,
        variant: usize,
        fits: impl Fn(&Token) -> bool,
    ) -> Option<usize> {
        self.untried(operator, variant, |job| {
            let at = job.site(&fits)?;
            Some((at, pair_key(job.tokens, at)))
        })
    }

    /// A place from `draw`, which also gives the key of its context, where this `variant` is new.
    fn untried<T>(
        &mut self,
        operator: Operator,
        variant: usize,
        mut draw: impl FnMut(&mut Self) -> Option<(T, u32)>,
    ) -> Option<T> {
        for left in (0..MAX_DRAWS).rev() {
            self.last_site = None;
            if let Some((place, context)) = draw(self)
                && (self
                    .tried
                    .insert_parts([operator as u32, variant as u32, context])
                    || left == 0 && self.rng.one_in(REPEAT_ODDS))
            {
                return Some(place);
            }
        }
        None
    }
}
