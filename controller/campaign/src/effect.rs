//! Estimates whether FuzzPilot's stage helps, from the visits that skip it at random.
//!
//! Finds thin out as a campaign ages, and our share of the time changes, so visits are compared
//! only within short periods. The periods are joined as in Mantel and Haenszel's ratio of rates.

use fuzzpilot_engine::scheduler::Visit;
use serde::{Deserialize, Serialize};

/// The range's half width in standard errors. With finds in bursts, the usual 1.64 is too narrow.
const Z: f64 = 2.4;
/// A period lasts at least this share of the time before it.
const PERIOD_SHARE: f64 = 0.2;
/// A period needs this many visits of each kind, or their spread would be unknown.
const MIN_PERIOD_VISITS: u32 = 4;
const MIN_PERIODS: u32 = 2;
const MIN_REWARD: f64 = 10.0;
/// Added to each side, since no find in the skipped visits does not make their rate zero.
const PRIOR_REWARD: f64 = 0.5;

/// The rate of progress in visits with our stage, divided by the rate in visits without it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Effect {
    pub ratio: f64,
    /// The bounds of a confidence interval of about 90 %.
    pub low: f64,
    pub high: f64,
}

/// The sums over one period's visits of one kind.
#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    visits: u32,
    reward: f64,
    seconds: f64,
    reward_squares: f64,
    products: f64,
    seconds_squares: f64,
}

impl Sums {
    fn add(&mut self, reward: f64, seconds: f64) {
        self.visits += 1;
        self.reward += reward;
        self.seconds += seconds;
        self.reward_squares += reward * reward;
        self.products += reward * seconds;
        self.seconds_squares += seconds * seconds;
    }

    /// Of the total reward. Finds come in bursts, so this is often far above Poisson's.
    fn variance(&self) -> f64 {
        let (rate, visits) = (self.reward / self.seconds, f64::from(self.visits));
        let residuals =
            self.reward_squares - 2.0 * rate * self.products + rate * rate * self.seconds_squares;
        (residuals * visits / (visits - 1.0)).max(self.reward)
    }
}

/// One side of the ratio: the weighted rewards of all closed periods.
#[derive(Clone, Copy, Debug, Default)]
struct Side {
    reward: f64,
    variance: f64,
    weights: f64,
}

/// The running comparison of visits that ran our stage with visits that skipped it.
#[derive(Clone, Debug, Default)]
pub struct Experiment {
    /// The open period, first without our stage and then with it, like `sides`.
    period: [Sums; 2],
    sides: [Side; 2],
    periods: u32,
    closed_seconds: f64,
    closed_reward: f64,
}

impl Experiment {
    pub fn add(&mut self, visit: Visit) {
        let sums = &mut self.period[usize::from(visit.has_our_stage)];
        sums.add(visit.reward, visit.seconds.max(1e-9));
        let seconds = self.period[0].seconds + self.period[1].seconds;
        if seconds < self.closed_seconds * PERIOD_SHARE
            || (self.period.iter()).any(|sums| sums.visits < MIN_PERIOD_VISITS)
        {
            return;
        }
        for (side, sums) in self.sides.iter_mut().zip(std::mem::take(&mut self.period)) {
            // Each side's reward is weighted by the other's share of the time.
            let weight = 1.0 - sums.seconds / seconds;
            side.reward += weight * sums.reward;
            side.variance += weight * weight * sums.variance();
            side.weights += weight;
            self.closed_reward += sums.reward;
        }
        self.periods += 1;
        self.closed_seconds += seconds;
    }

    /// `None` until there are enough visits and finds to tell.
    pub fn effect(&self) -> Option<Effect> {
        if self.periods < MIN_PERIODS || self.closed_reward < MIN_REWARD {
            return None;
        }
        let [without, with] = self.sides.map(|side| {
            let weight = side.weights / f64::from(self.periods);
            let reward = side.reward + PRIOR_REWARD * weight;
            let variance = side.variance + PRIOR_REWARD * weight * weight;
            (reward, variance / (reward * reward))
        });
        let (ratio, spread) = (with.0 / without.0, (Z * (with.1 + without.1).sqrt()).exp());
        Some(Effect {
            ratio,
            low: ratio / spread,
            high: ratio * spread,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fuzzpilot_engine::rng::Rng;

    /// Finds thin out and come in bursts, and our stage is long at first and short later.
    fn simulate(rng: &mut Rng, true_ratio: f64, visits: u32) -> Option<Effect> {
        let (mut experiment, mut age) = (Experiment::default(), 1.0);
        for number in 0..visits {
            let has_our_stage = !rng.one_in(6);
            let our_ticks = if number < visits / 4 { 8 } else { 1 };
            let ticks = rng.between(1, 3) * (1 + our_ticks * usize::from(has_our_stage));
            let chance = if has_our_stage { true_ratio } else { 1.0 } * 0.3 / f64::sqrt(age);
            let mut reward = 0.0;
            for _ in 0..ticks {
                if (rng.below(10_000) as f64) < chance * 10_000.0 {
                    reward += if rng.one_in(10) { 8.0 } else { 1.0 };
                }
            }
            let seconds = ticks as f64 * 0.01;
            age += seconds;
            experiment.add(Visit {
                reward,
                seconds,
                has_our_stage,
            });
        }
        experiment.effect()
    }

    #[test]
    fn the_range_holds_the_true_ratio_and_tells_help_from_harm() {
        let mut rng = Rng::new(1);
        for truth in [0.3, 1.0, 3.0] {
            let effects = Vec::from_iter((0..100).flat_map(|_| simulate(&mut rng, truth, 2000)));
            let count =
                |test: &dyn Fn(&Effect) -> bool| effects.iter().filter(|it| test(it)).count();
            let held = count(&|effect| (effect.low..effect.high).contains(&truth));
            let decided = count(&|effect| !(effect.low..effect.high).contains(&1.0));
            assert!(held >= 85, "{truth}: {held}");
            assert!(truth == 1.0 || decided >= 70, "{truth}: {decided}");
        }
    }

    #[test]
    fn a_few_visits_give_no_estimate() {
        assert_eq!(simulate(&mut Rng::new(1), 3.0, 12), None);
    }
}
