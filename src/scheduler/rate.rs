//! Reward for each second spent, with old evidence fading as new reward comes in.

/// The rate is measured over roughly this much recent reward.
const WINDOW_REWARD: f32 = 40.0;
/// Counted as already earned, so that a rate falls gradually while nothing is found.
const PRIOR_REWARD: f32 = 1.0;

/// A rate tells how well a source of inputs has paid lately.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rate {
    reward: f32,
    seconds: f64,
}

impl Rate {
    pub fn charge(&mut self, seconds: f32) {
        self.seconds += f64::from(seconds);
    }

    pub fn credit(&mut self, reward: f32) {
        let kept = (-reward / WINDOW_REWARD).exp();
        self.reward = self.reward * kept + reward;
        self.seconds *= f64::from(kept);
    }

    pub fn per_second(&self) -> f32 {
        (self.reward + PRIOR_REWARD) / self.seconds.max(1e-4) as f32
    }
}
