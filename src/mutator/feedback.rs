//! What the mutator is told about its outputs: their time, their finds and their crashes.

use super::finds::{Find, FindPool};
use super::{Mutator, PLAN_CALLS};
use crate::operators::Operator;
use crate::playbook::Playbook;
use crate::scheduler::{self, Aim, Arm, Yield};

/// AFL++ confirms a new hang for a whole second, which says little about the arm that made it.
const MAX_ARM_COST: f32 = 256.0;
/// Saving a find costs less than this many calls.
const MAX_STREAK_COST: u32 = 12;
/// A mutant of the entry is slow if it takes this many executions. Finds then get this many times
/// as long before the entry has another turn.
const SLOW_ENTRY_COST: f32 = 8.0;
/// A parent pays this many executions for a mutant that crashes in a known way.
const REPEATED_CRASH_COST: f32 = 24.0;

/// A receipt identifies an output, so that its running time can be reported later.
#[derive(Clone, Copy)]
pub struct Receipt {
    arm: Arm,
    aim: Aim,
    find: Option<usize>,
    is_of_entry: bool,
    is_near: bool,
    swaps: u32,
}

impl Receipt {
    /// Whether the output was made to find edges, rather than bugs.
    pub fn seeks_edges(self) -> bool {
        self.aim == Aim::Edges
    }
}

impl Mutator {
    /// Identifies the last output for [`Self::report_cost`], which may be called after later
    /// outputs.
    pub fn receipt(&self) -> Option<Receipt> {
        let finds = self.finds.as_ref().filter(|_| self.parents.uses_find);
        Some(Receipt {
            arm: self.last?,
            aim: self.aim,
            find: finds.and_then(FindPool::current),
            is_of_entry: !self.parents.uses_find,
            is_near: self.is_near,
            swaps: self.swaps,
        })
    }

    /// Reports that an output took `cost` times as long to run as an ordinary one.
    pub fn report_cost(&mut self, receipt: Receipt, cost: f32) {
        self.aims.charge(receipt.aim, cost);
        if receipt.aim == Aim::Stress {
            self.aims.charge_operator(receipt.arm.operator, cost);
        }
        // A crash's mutants are slow whichever arm makes them.
        if receipt.swaps == self.swaps && receipt.aim != Aim::Crashes {
            self.bandit
                .charge(receipt.arm, cost.min(MAX_ARM_COST) - 1.0);
        }
        self.charge_parent(receipt, cost);
        let is_slow_entry = receipt.is_of_entry && cost > SLOW_ENTRY_COST;
        let rest = if is_slow_entry {
            cost * SLOW_ENTRY_COST
        } else {
            -cost
        };
        self.entry_rest = (self.entry_rest + rest).max(0.0);
        // A slow arm or parent gives way sooner.
        let extra_calls = (cost / 2.0) as u32;
        self.round_left = self.round_left.saturating_sub(extra_calls);
        self.plan_left = self.plan_left.saturating_sub(extra_calls);
        if extra_calls > MAX_STREAK_COST {
            self.bandit.end_streak();
        }
    }

    /// Reports time that the caller has spent on inputs of its own, in search of edges.
    pub fn report_other_cost(&mut self, cost: f32) {
        self.aims.charge(Aim::Edges, cost);
    }

    /// Whether the search for bugs has had less than its share, which comes before other inputs.
    #[inline]
    pub fn is_owed_time(&self) -> bool {
        self.pending_fragments == 0 && self.next_aim() != Aim::Edges
    }

    fn charge_parent(&mut self, receipt: Receipt, cost: f32) {
        match (self.finds.as_mut().zip(receipt.find), receipt.aim) {
            (Some((finds, find)), Aim::Stress) => finds.charge_stress(find, cost),
            (Some((finds, find)), _) => finds.charge(find, receipt.is_near, cost),
            (None, _) => {}
        }
    }

    /// Reports that `input` crashed the target. `receipt` is given if it was an output.
    pub fn report_crash(&mut self, input: &[u8], receipt: Option<Receipt>, is_new_kind: bool) {
        if let Some(crashes) = self.crashes.as_mut().filter(|_| is_new_kind) {
            let parents = &self.parents;
            let parent = receipt.map_or(&parents.entry, |_| parents.current());
            crashes.add(input, parent.bytes());
        }
        match receipt {
            Some(receipt) if is_new_kind => self.credit(receipt, scheduler::CRASH_REWARD),
            Some(receipt) => self.charge_parent(receipt, REPEATED_CRASH_COST),
            None => {}
        }
    }

    fn credit(&mut self, receipt: Receipt, reward: f32) {
        if receipt.swaps == self.swaps {
            self.bandit.credit(receipt.arm, reward);
        }
        if let Some((finds, find)) = self.finds.as_mut().zip(receipt.find)
            && receipt.aim == Aim::Edges
        {
            finds.credit(find, receipt.is_near, reward);
        }
    }

    /// Reports that the last output joined the queue, with `new_edges` or only new hit counts.
    pub fn report_find(&mut self, new_edges: u32) {
        let Some(receipt @ Receipt { arm, .. }) = self.receipt() else {
            return;
        };
        let reward = scheduler::reward(new_edges);
        self.credit(receipt, reward);
        if new_edges > 0 {
            self.aims.found_edge();
        }
        if arm.operator.edits_records() {
            self.applier.credit_records(reward);
        }
        // While finds are frequent, the bandit has more to learn from.
        self.plan_left = self
            .plan_left
            .saturating_sub(PLAN_CALLS / 12 * u32::from(new_edges > 0));
        let tally = self.bandit.yield_of(arm);
        tally.finds = tally.finds.wrapping_add(1);
        tally.edge_finds = tally.edge_finds.wrapping_add(u32::from(new_edges > 0));
    }

    /// Adds the last output to the finds that [`Self::follow_finds`] follows.
    pub fn follow_output(&mut self, find: &Find<'_>) {
        if let Some(finds) = &mut self.finds {
            let parent = self.parents.current().bytes();
            finds.add(self.applier.output(), parent, find, &mut self.rng);
        }
    }

    /// Adds any other input to them. It may stem from the entry being visited.
    pub fn follow(&mut self, input: &[u8], find: &Find<'_>) {
        if let Some(finds) = &mut self.finds {
            finds.add(input, self.parents.entry.bytes(), find, &mut self.rng);
        }
    }

    /// Reports the coverage map of the last output, which may then take its parent's place among
    /// the finds: a short and valid input makes a better parent.
    #[inline]
    pub fn report_trace(&mut self, trace: &[u8], is_rejected: bool) {
        let output = self.applier.output();
        if self.parents.uses_find
            && self.aim == Aim::Edges
            && self.last.is_some()
            && (self.finds.as_mut()).is_some_and(|finds| finds.improve(output, trace, is_rejected))
        {
            self.parents.find.set(output, None, &mut self.rng);
        }
    }

    /// Reports that the last output was saved as a crash or a hang.
    pub fn report_fault(&mut self) {
        if let Some(arm) = self.last {
            let tally = self.bandit.yield_of(arm);
            tally.faults = tally.faults.wrapping_add(1);
        }
    }

    /// Reports and resets the counts for each pair of recipe tag and operator.
    pub fn drain_yields(&mut self, mut report: impl FnMut(&[u8], Operator, Yield)) {
        let playbook = Playbook(&self.playbook);
        self.bandit.drain_yields(|recipe, operator, tally| {
            report(playbook.recipe(recipe).tag(), operator, tally)
        });
    }
}
