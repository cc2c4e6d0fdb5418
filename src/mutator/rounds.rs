//! A round is a few calls on one parent with one aim. This chooses both, and each call's arm.

use super::applier::Request;
use super::crashes::CrashPool;
use super::finds::FindPool;
use super::{MAX_FOLLOWED_BYTES, Mutator, ROUND_CALLS};
use crate::operators::Operator;
use crate::playbook::Playbook;
use crate::scheduler::{Aim, Arm};
use std::ops::Range;

/// How many arms one call tries before giving up.
const MAX_ATTEMPTS: usize = 12;
/// An arm pays this for a failed attempt, so that operators with nothing to work on are tried less.
const SKIP_COST: f32 = 0.1;
/// In a round of stress it pays more, since it also fails once it has been tried everywhere.
const STRESS_SKIP_COST: f32 = 1.0;
/// A longer mutant is hardly ever made twice.
const MAX_REMEMBERED_BYTES: usize = 1024;

impl Mutator {
    pub(super) fn run_operators(&mut self, partner: &[u8], max_len: usize) -> Option<Arm> {
        if self.round_left == 0 {
            self.begin_round();
        }
        if self.plan_left == 0 {
            self.plan();
        }
        self.round_left -= 1;
        self.plan_left -= 1;
        let mut shrinking = self.shrinking_arm();
        let near = self.draw_site().filter(|_| shrinking.is_none());
        self.is_near = near.is_some();
        for attempt in 0..MAX_ATTEMPTS {
            // A call is never left empty for want of a fault to make.
            let is_stress = self.aim == Aim::Stress && attempt < MAX_ATTEMPTS / 2;
            let special = if is_stress {
                self.stress_arm()
            } else {
                shrinking.take()
            };
            let arm = special.or_else(|| self.bandit.choose(&mut self.rng))?;
            let longest = match is_stress {
                true => self.parents.current().bytes().len() + self.aims.max_growth(arm.operator),
                false => max_len,
            };
            if self.run_arm(arm, near.clone(), partner, max_len.min(longest)) {
                return Some(arm);
            }
            self.bandit.end_streak();
            self.bandit.charge(arm, SKIP_COST);
            if is_stress {
                self.aims.charge_operator(arm.operator, STRESS_SKIP_COST);
            }
        }
        None
    }

    /// Returns whether the arm made an output that has not run lately.
    #[inline]
    fn run_arm(
        &mut self,
        arm: Arm,
        near: Option<Range<usize>>,
        partner: &[u8],
        max_len: usize,
    ) -> bool {
        let finds = self.finds.as_ref().filter(|_| self.parents.uses_find);
        let request = Request {
            arm,
            playbook: Playbook(&self.playbook),
            fallbacks: self.fallbacks,
            parent: self.parents.current(),
            partner,
            max_len,
            near,
            edges: finds.map_or(&[], FindPool::signature),
            keywords: &self.keywords,
            tried: &self.seen_edits,
        };
        if !self.applier.run(&request, &mut self.rng) {
            return false;
        }
        let output = self.applier.output();
        let may_repeat = self.parents.uses_find && output.len() <= MAX_REMEMBERED_BYTES;
        !may_repeat || self.seen_mutants.insert(output)
    }

    /// Every fourth call on a find of text tries a deletion, until several have failed.
    fn shrinking_arm(&mut self) -> Option<Arm> {
        let is_turn = self.round_left % 4 == 3
            && self.aim == Aim::Edges
            && self.parents.uses_find
            && self.parents.find.is_text();
        let recipe = self.shrinker.filter(|_| is_turn)?;
        let arm = Arm::single(recipe, Operator::DeleteStatement);
        self.finds.as_mut()?.attempt_shrink().then_some(arm)
    }

    fn stress_arm(&mut self) -> Option<Arm> {
        let bandit = &self.bandit;
        let is_usable = |place: usize| bandit.stress_arm(place).is_some();
        bandit.stress_arm(self.aims.next_operator(is_usable)?)
    }

    /// Where the parent was last changed, if this call is to work near there.
    fn draw_site(&mut self) -> Option<Range<usize>> {
        match self.aim {
            _ if !self.parents.uses_find => None,
            Aim::Crashes => self.crashes.as_mut()?.begin_call(&mut self.rng),
            _ => self.finds.as_ref()?.draw_site(&mut self.rng),
        }
    }

    #[inline]
    pub(super) fn next_aim(&self) -> Aim {
        let crashes = self.crashes.as_ref();
        self.aims
            .next(crashes.is_some_and(CrashPool::has_calls_left))
    }

    /// Chooses the aim and the parent of the next few calls: the entry, a find or a crash.
    fn begin_round(&mut self) {
        self.round_left = ROUND_CALLS;
        let was_text = self.parents.current().is_text();
        self.aim = self.next_aim();
        // An entry too long for the pool is never chosen as a find, so choose it more often here.
        let is_long = self.parents.entry.bytes().len() > MAX_FOLLOWED_BYTES;
        let is_entrys_turn =
            self.entry_rest == 0.0 && self.rng.one_in(if is_long { 2 } else { 16 });
        self.finds.iter_mut().for_each(FindPool::end_round);
        let finds = self.finds.as_mut().filter(|_| !is_entrys_turn);
        let find = match self.aim {
            Aim::Edges => finds.and_then(|finds| finds.begin_round(&mut self.rng)),
            Aim::Stress => finds.and_then(|finds| finds.begin_stress_round(&mut self.rng)),
            Aim::Crashes => self.crashes.as_mut().map(|crashes| crashes.begin_round()),
        };
        self.parents.uses_find = find.is_some();
        match find {
            Some(find) => self.parents.find.set(find, None, &mut self.rng),
            None => self.parents.entry.move_window(&mut self.rng),
        }
        if self.is_selective || self.parents.current().is_text() != was_text {
            self.plan_left = 0;
        }
    }
}
