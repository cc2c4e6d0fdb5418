//! When the next round is held, and how long its trials may last.

use fuzzpilot_campaign::config::TrialSettings;
use std::time::Duration;

/// Of the run's time. The promise is 15 %; the rest covers children that start slower than before.
const TRIAL_SHARE: f64 = 0.12;
const MAX_DOUBLINGS: u32 = 6;
const MAX_REST: Duration = Duration::from_secs(3600);
const MIN_BUDGET: Duration = Duration::from_secs(2);
const MAX_BUDGET: Duration = Duration::from_secs(60);
/// A slow target has a long plateau window, and needs long trials too.
const BUDGETS_PER_WINDOW: u32 = 15;
const FIRST_START_UP_GUESS: Duration = Duration::from_secs(1);

/// Spaces the rounds and budgets their trials. Times are measured from the start of the run.
pub(super) struct Schedule {
    last_round_ended: Duration,
    /// Rounds since the last promotion.
    barren_rounds: u32,
    /// The children's lifetimes, summed. Each uses a core at most, so this bounds their CPU time.
    spent: Duration,
    start_up: Duration,
}

impl Schedule {
    pub fn new() -> Self {
        Self {
            last_round_ended: Duration::ZERO,
            barren_rounds: 0,
            spent: Duration::ZERO,
            start_up: FIRST_START_UP_GUESS,
        }
    }

    /// The rest after a round is one window, and doubles with each barren round if it `backs_off`.
    pub fn has_rested(&self, now: Duration, window: Duration, backs_off: bool) -> bool {
        let barren_rounds = if backs_off { self.barren_rounds } else { 0 };
        let doublings = barren_rounds.saturating_sub(1);
        let rest = window.saturating_mul(1 << doublings.min(MAX_DOUBLINGS));
        now - self.last_round_ended >= rest.min(MAX_REST.max(window))
    }

    /// The time for each arm, or `None` if the campaign cannot afford a round yet.
    pub fn budget(
        &self,
        now: Duration,
        window: Duration,
        settings: &TrialSettings,
    ) -> Option<Duration> {
        if settings.budget.is_some() {
            return settings.budget;
        }
        let arms = settings.candidates as u32 + 1;
        let each = (now.mul_f64(TRIAL_SHARE).saturating_sub(self.spent) / arms)
            .saturating_sub(self.start_up);
        let shortest = (window / BUDGETS_PER_WINDOW).clamp(MIN_BUDGET, MAX_BUDGET);
        (each >= shortest).then(|| each.min(MAX_BUDGET))
    }

    pub fn begin_round(&mut self) {
        self.barren_rounds += 1;
    }

    pub fn charge(&mut self, lifetime: Duration, start_up: Duration) {
        self.spent += lifetime;
        self.start_up = (self.start_up + start_up) / 2;
    }

    pub fn note_promotion(&mut self) {
        self.barren_rounds = 0;
    }

    pub fn end_round(&mut self, now: Duration) {
        self.last_round_ended = now;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fuzzpilot_engine::rng::Rng;

    const WINDOW: Duration = Duration::from_secs(30);

    #[test]
    fn trials_stay_within_their_share_of_a_campaign_that_is_always_on_a_plateau() {
        let mut rng = Rng::new(1);
        for candidates in 1..=16 {
            let settings = TrialSettings {
                candidates,
                ..TrialSettings::default()
            };
            let (mut schedule, mut now) = (Schedule::new(), Duration::ZERO);
            while now < Duration::from_secs(20_000) {
                now += Duration::from_secs(1);
                let Some(budget) = schedule.budget(now, WINDOW, &settings) else {
                    continue;
                };
                for _ in 0..=candidates {
                    let start_up = Duration::from_millis(rng.between(100, 2000) as u64);
                    schedule.charge(budget + start_up, start_up);
                    now += budget + start_up;
                    assert!(
                        schedule.spent <= now.mul_f64(0.15),
                        "{candidates} candidates at {now:?}"
                    );
                }
            }
            assert!(schedule.spent >= now.mul_f64(0.1));
        }
    }

    #[test]
    fn barren_rounds_double_the_rest_and_a_promotion_resets_it() {
        let mut schedule = Schedule::new();
        let rest = |schedule: &Schedule| {
            (0..).find(|&at| schedule.has_rested(Duration::from_secs(at), WINDOW, true))
        };
        let rests = [(); 4].map(|()| {
            schedule.begin_round();
            rest(&schedule).unwrap()
        });
        assert_eq!(rests, [30, 60, 120, 240]);
        assert!(schedule.has_rested(WINDOW, WINDOW, false));
        schedule.note_promotion();
        assert_eq!(rest(&schedule), Some(30));
    }
}
