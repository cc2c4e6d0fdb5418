//! Divides our stage's time between looking for edges, stressing finds and exploring crashes.
//!
//! The bandit can only learn from what is frequent, and bugs are rare. So the operators that look
//! for them have a share of their own, which grows while no new edge is found.

use crate::MAX_INPUT;
use crate::operators::Operator;

/// The share of stress once edges have dried up, and the calls without one that bring it halfway.
const MAX_STRESS_SHARE: f32 = 0.5;
const HALFWAY_CALLS: f32 = 3000.0;
const CRASH_SHARE: f32 = 0.12;
/// An aim can save up this many ordinary executions, and owes no more than a few hangs' worth.
const MAX_SAVED: f32 = 256.0;
const MAX_OWED: f32 = 20_000.0;
const FIRST_GROWTH_BYTES: usize = 6000;
const CALLS_PER_GROWTH_BYTE: f64 = 4.0;
/// An operator that could not be used for a while catches up by no more than this.
const MAX_LAG: f32 = 64.0;

/// Each operator that stresses, whether it is for text, and its share of the time.
pub(crate) const STRESS_OPERATORS: [(Operator, bool, f32); 13] = [
    (Operator::BreakField, false, 3.0),
    (Operator::BreakRecord, false, 3.0),
    (Operator::BlankBlock, false, 1.0),
    (Operator::Truncate, false, 0.4),
    (Operator::MultiplyBlock, false, 0.7),
    (Operator::CutText, true, 1.0),
    (Operator::OddCharacter, true, 1.5),
    (Operator::StretchToken, true, 1.0),
    (Operator::MultiplySpan, true, 1.0),
    (Operator::DeepenSpan, true, 0.7),
    (Operator::OddValue, true, 2.0),
    (Operator::CallWord, true, 1.5),
    (Operator::SpliceTeardown, true, 0.8),
];

/// An aim is what a round of calls is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Aim {
    Edges,
    /// Gives a valid input one fault.
    Stress,
    /// Mutates a crash, since bugs cluster.
    Crashes,
}

/// These accounts hold the time that each aim and each stress operator has had.
#[derive(Default)]
pub(crate) struct Aims {
    /// The share of stress while edges are still frequent; 0 for none at all.
    pub min_stress_share: f32,
    stress_balance: f32,
    crash_balance: f32,
    cost_since_edge: f32,
    total_cost: f64,
    /// Each operator's time over its share, counted from that of the one chosen last.
    turns: [f32; STRESS_OPERATORS.len()],
}

impl Aims {
    pub fn next(&self, has_crashes: bool) -> Aim {
        if has_crashes && self.crash_balance > 0.0 {
            Aim::Crashes
        } else if self.stress_balance > 0.0 {
            Aim::Stress
        } else {
            Aim::Edges
        }
    }

    fn stress_share(&self) -> f32 {
        let least = self.min_stress_share;
        let drought = self.cost_since_edge / (self.cost_since_edge + HALFWAY_CALLS);
        let rise = (MAX_STRESS_SHARE - least).max(0.0) * drought;
        if least > 0.0 { least + rise } else { 0.0 }
    }

    /// Books a call that took `cost` ordinary executions.
    pub fn charge(&mut self, aim: Aim, cost: f32) {
        let stress_share = self.stress_share();
        let settle = |balance: &mut f32, share: f32, own: Aim| {
            *balance += cost * (share - f32::from(aim == own));
            *balance = balance.clamp(-MAX_OWED, MAX_SAVED);
        };
        settle(&mut self.stress_balance, stress_share, Aim::Stress);
        settle(&mut self.crash_balance, CRASH_SHARE, Aim::Crashes);
        self.cost_since_edge += cost;
        self.total_cost += f64::from(cost);
    }

    pub fn charge_operator(&mut self, operator: Operator, cost: f32) {
        for (turn, &(own, _, share)) in self.turns.iter_mut().zip(&STRESS_OPERATORS) {
            *turn += f32::from(own == operator) * cost / share;
        }
    }

    /// How many bytes an operator of stress may add. Long inputs are slow, often by the square of
    /// their length, so they wait until the campaign has tried many short ones. Only deep nesting
    /// doesn't, since few kinds of it exist and each needs its full length.
    pub fn max_growth(&self, operator: Operator) -> usize {
        match operator {
            Operator::DeepenSpan => MAX_INPUT,
            _ => FIRST_GROWTH_BYTES + (self.total_cost / CALLS_PER_GROWTH_BYTE) as usize,
        }
    }

    pub fn found_edge(&mut self) {
        self.cost_since_edge /= 4.0;
    }

    /// The place in [`STRESS_OPERATORS`] of the usable one that has had the least of its share.
    pub fn next_operator(&mut self, is_usable: impl Fn(usize) -> bool) -> Option<usize> {
        let usable = (0..STRESS_OPERATORS.len()).filter(|&place| is_usable(place));
        let place = usable.min_by(|&a, &b| self.turns[a].total_cmp(&self.turns[b]))?;
        let now = self.turns[place];
        self.turns = self.turns.map(|turn| (turn - now).max(-MAX_LAG));
        Some(place)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each aim's share of the time, when a call for it costs `cost` and edges come or don't.
    fn shares(has_crashes: bool, finds_edges: bool, cost: impl Fn(Aim) -> f32) -> [f32; 3] {
        let mut aims = Aims {
            min_stress_share: 0.2,
            ..Aims::default()
        };
        let mut spent = [0.0; 3];
        for _ in 0..200_000 {
            let aim = aims.next(has_crashes);
            aims.charge(aim, cost(aim));
            spent[aim as usize] += cost(aim);
            if finds_edges {
                aims.found_edge();
            }
        }
        spent.map(|part| (part / spent.iter().sum::<f32>() * 100.0).round())
    }

    #[test]
    fn slow_stress_and_crashes_keep_to_their_shares() {
        let cost = |aim| if aim == Aim::Edges { 1.0 } else { 30.0 };
        assert_eq!(shares(true, true, cost), [68.0, 20.0, 12.0]);
        assert_eq!(shares(false, true, cost), [80.0, 20.0, 0.0]);
    }

    #[test]
    fn stress_grows_when_edges_dry_up() {
        assert_eq!(shares(false, false, |_| 1.0), [52.0, 48.0, 0.0]);
    }

    #[test]
    fn a_slow_operator_gets_its_time_in_fewer_calls() {
        let (mut aims, mut calls) = (Aims::default(), [0_u32; STRESS_OPERATORS.len()]);
        for _ in 0..10_100 {
            let place = aims.next_operator(|place| place < 2).unwrap();
            aims.charge_operator(STRESS_OPERATORS[place].0, [1.0, 100.0][place]);
            calls[place] += 1;
        }
        assert!(calls[1].abs_diff(100) <= 1, "{calls:?}");
    }
}
