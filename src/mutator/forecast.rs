//! Predicts how much mutating a parent will find, from a few of its traits.
//!
//! This is a Poisson regression, learned by gradient descent while fuzzing. Each trait has a few
//! levels, and each level a weight. The priors suit most targets, and finds correct them.

const LEVELS: usize = 5;
const TRAITS: usize = 6;
#[rustfmt::skip]
const PRIORS: [[f32; LEVELS]; TRAITS] = [
    // The target accepted the parent, or refused it.
    [0.0, -0.9, 0.0, 0.0, 0.0],
    // Few or many edges are unreached around those that it found; the last level is "unknown".
    [-0.4, -0.1, 0.1, 0.3, 0.0],
    // It is short or long.
    [0.2, 0.15, 0.0, -0.25, -0.6],
    // It found no edge, one, or many.
    [-0.5, -0.3, 0.0, 0.3, 0.7],
    // Its mutants have found nothing, or much.
    [0.0, 0.35, 0.7, 1.0, 1.3],
    // Its mutants run quickly or slowly.
    [0.2, 0.0, -0.5, -1.3, -2.5],
];
/// A parent's rate falls with this power of the time that it has had.
const FATIGUE: f32 = 0.9;
/// A new parent counts as having had this many executions.
const STARTING_COST: f32 = 40.0;
const LEARNING_RATE: f32 = 0.015;
/// One lucky or slow round moves the weights no more than a surprise of this size.
const MAX_SURPRISE: f32 = 4.0;
/// The campaign's overall rate is measured over roughly this much recent reward.
const WINDOW_REWARD: f32 = 24.0;

/// These are the traits of one parent.
#[derive(Clone, Copy, Default)]
pub(super) struct Traits {
    levels: [u8; TRAITS],
    fatigue: f32,
}

/// This is what is known about a parent.
#[derive(Clone, Copy, Default)]
pub(super) struct History {
    pub is_rejected: bool,
    pub len: u32,
    pub new_edges: u32,
    /// What its mutants have earned, how many there were, and their time in ordinary executions.
    pub reward: f32,
    pub calls: u32,
    pub cost: f32,
}

fn level(value: f32, bounds: [f32; LEVELS - 1]) -> u8 {
    bounds.iter().map(|&bound| u8::from(value >= bound)).sum()
}

impl Traits {
    pub fn of(history: &History) -> Self {
        let pace = (history.cost + 1.0) / (history.calls + 1) as f32;
        Self {
            levels: [
                history.is_rejected.into(),
                LEVELS as u8 - 1,
                level(history.len as f32, [64.0, 160.0, 400.0, 1024.0]),
                level(history.new_edges as f32, [1.0, 2.0, 4.0, 12.0]),
                level(history.reward, [1.0, 3.0, 8.0, 20.0]),
                level(pace, [0.6, 1.5, 4.0, 15.0]),
            ],
            fatigue: FATIGUE * (1.0 + history.cost.max(0.0) / STARTING_COST).ln(),
        }
    }

    /// Adds how many of the 32 map entries around the parent's own are unreached. Neighbours in the
    /// map are mostly branches of the same function.
    pub fn with_unreached(mut self, count: u32) -> Self {
        self.levels[1] = level(count as f32, [4.0, 9.0, 17.0, f32::MAX]);
        self
    }
}

/// The forecast holds the weights that have been learned.
pub(super) struct Forecast {
    weights: [[f32; LEVELS]; TRAITS],
    /// How often each level has been chosen lately.
    usage: [[f32; LEVELS]; TRAITS],
    recent_reward: f32,
    recent_exposure: f32,
}

impl Forecast {
    pub fn new() -> Self {
        Self {
            weights: PRIORS,
            usage: [[1.0 / LEVELS as f32; LEVELS]; TRAITS],
            recent_reward: 1.0,
            recent_exposure: 100.0,
        }
    }

    /// The logarithm of the parent's rate of finds, relative to other parents.
    #[inline]
    pub fn score(&self, traits: &Traits) -> f32 {
        let weights = self.weights.iter().zip(traits.levels);
        let sum: f32 = weights.map(|(row, level)| row[usize::from(level)]).sum();
        sum - traits.fatigue
    }

    /// Learns from one round on a parent.
    pub fn learn(&mut self, traits: &Traits, cost: f32, reward: f32) {
        let exposure = cost.max(0.0) * self.score(traits).exp();
        let expected = exposure * self.recent_reward / self.recent_exposure;
        let reward = reward.min(MAX_SURPRISE);
        let step = LEARNING_RATE * (reward - expected.min(MAX_SURPRISE));
        for (number, &chosen) in traits.levels.iter().enumerate() {
            for level in 0..LEVELS {
                // Finds get rarer for all parents alike. Measuring against the usual choice keeps
                // that from counting against the levels that are chosen most.
                let usage = &mut self.usage[number][level];
                let difference = f32::from(level == usize::from(chosen)) - *usage;
                self.weights[number][level] += step * difference;
                *usage += difference / 64.0;
            }
        }
        let kept = (-reward / WINDOW_REWARD).exp();
        self.recent_reward = self.recent_reward * kept + reward;
        self.recent_exposure = self.recent_exposure * kept + exposure;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::Rng;

    #[test]
    fn finds_overturn_a_wrong_prior() {
        let [accepted, rejected] = [false, true].map(|is_rejected| {
            Traits::of(&History {
                is_rejected,
                ..History::default()
            })
        });
        let (mut forecast, mut rng) = (Forecast::new(), Rng::new(1));
        assert!(forecast.score(&accepted) > forecast.score(&rejected));
        for _ in 0..2000 {
            forecast.learn(&accepted, 24.0, f32::from(rng.one_in(20)));
            forecast.learn(&rejected, 24.0, f32::from(rng.one_in(5)));
        }
        let ratio = (forecast.score(&rejected) - forecast.score(&accepted)).exp();
        assert!((2.5..6.0).contains(&ratio), "{ratio}");
    }
}
