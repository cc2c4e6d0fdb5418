//! How many executions our stage gets in each visit of a queue entry.
//!
//! Counting our own finds would overrate our stage, because the stage that runs first takes the
//! easy ones. So our stage is skipped on random visits, and is credited only with what visits that
//! include it find beyond the rate of visits that don't. That gain sets our share of the time.

use crate::rng::Rng;
use std::time::Duration;

const SKIP_ONE_IN: usize = 6;
/// Bounds on our time for each second of AFL++'s.
const MIN_ODDS: f64 = 0.06;
const MAX_ODDS: f64 = 10.0;
/// The ratio of the two stages' rates is raised to this power, which favours the better stage.
const ODDS_EXPONENT: f64 = 1.5;
/// The ratio of rates assumed before any find, and the reward that this prior counts as.
const PRIOR_RATIO: f64 = 0.8;
const PRIOR_REWARD: f64 = 2.5;
/// Skipped visits are few, so AFL++'s stages in the other visits count too, at this weight.
const UNSKIPPED_WEIGHT: f64 = 0.15;
const MIN_HALF_LIFE_SEC: f64 = 8.0;
const FIRST_VISIT_EXECS: u32 = 256;
/// A visit may always go this long without a new edge, whatever time our stage has earned.
const MIN_PATIENCE_SEC: f64 = 0.1;
const MIN_VISIT_EXECS: f64 = 8.0;
const MAX_VISIT_EXECS: f64 = 100_000.0;

#[derive(Clone, Copy, Default)]
struct Tally {
    reward: f64,
    seconds: f64,
}

impl Tally {
    fn add(&mut self, other: Self, weight: f64) {
        self.reward += other.reward * weight;
        self.seconds += other.seconds * weight;
    }
}

/// The stage decides our share of the campaign's time from the visits that the caller reports.
#[derive(Default)]
pub struct Stage {
    rng: Rng,
    /// The totals of the visits that ran our stage, and our stage's part of those totals.
    with: Tally,
    ours: Tally,
    /// The totals of AFL++'s stages alone.
    without: Tally,
    /// The visit under way: its finds, our part of it, and whether our stage runs in it.
    visit_reward: f64,
    visit_ours: Tally,
    runs_ours: Option<bool>,
    /// The time of our executions in this visit since the last that found an edge.
    barren_seconds: f64,
    /// Whether the execution under way is ours and has found an edge.
    has_found_edge: bool,
    /// Seconds that our stage has earned and not yet used.
    balance: f64,
    exec_seconds: f64,
    age_seconds: f64,
}

impl Stage {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: Rng::new(seed),
            ..Self::default()
        }
    }

    /// Whether [`Self::count`] was asked since the last [`Self::end_visit`].
    pub fn is_visiting(&self) -> bool {
        self.runs_ours.is_some()
    }

    /// The executions for this visit, which always include one for each of the new `fragments`.
    pub fn count(&mut self, fragments: u32) -> u32 {
        let runs_ours = fragments > 0 || self.exec_seconds == 0.0 || !self.rng.one_in(SKIP_ONE_IN);
        self.runs_ours = Some(runs_ours);
        self.barren_seconds = 0.0;
        if !runs_ours {
            0
        } else if self.exec_seconds == 0.0 {
            fragments + FIRST_VISIT_EXECS
        } else {
            // Spend only half of the balance, to smooth out AFL++'s very unequal visits.
            fragments
                + (self.balance / 2.0 / self.exec_seconds).clamp(MIN_VISIT_EXECS, MAX_VISIT_EXECS)
                    as u32
        }
    }

    /// Whether the rest of this visit's executions should be skipped. They were counted before their
    /// time was known, and on a slow target even one run of each fragment takes minutes.
    #[inline]
    pub fn is_overdue(&self) -> bool {
        self.barren_seconds > self.balance.max(MIN_PATIENCE_SEC)
    }

    /// Reports one execution of our stage, and returns its cost in ordinary executions.
    pub fn spent(&mut self, time: Duration) -> f32 {
        let seconds = time.as_secs_f64().max(1e-9);
        self.visit_ours.seconds += seconds;
        self.barren_seconds = match std::mem::take(&mut self.has_found_edge) {
            true => 0.0,
            false => self.barren_seconds + seconds,
        };
        if self.exec_seconds == 0.0 {
            self.exec_seconds = seconds;
        }
        let cost = seconds / self.exec_seconds;
        self.exec_seconds += (seconds - self.exec_seconds) / 256.0;
        cost as f32
    }

    /// Reports a queue entry from any stage.
    pub fn found(&mut self, new_edges: u32, is_ours: bool) {
        let reward = f64::from(new_edges).sqrt();
        self.visit_reward += reward;
        if is_ours {
            self.visit_ours.reward += reward;
            self.has_found_edge |= new_edges > 0;
        }
    }

    /// Closes a visit that took `time` in all.
    pub fn end_visit(&mut self, time: Duration) {
        let visit = Tally {
            reward: std::mem::take(&mut self.visit_reward),
            seconds: time.as_secs_f64(),
        };
        let ours = std::mem::take(&mut self.visit_ours);
        self.age_seconds += visit.seconds;
        let kept = (-visit.seconds / (self.age_seconds / 5.0).max(MIN_HALF_LIFE_SEC)).exp2();
        for tally in [&mut self.with, &mut self.ours, &mut self.without] {
            tally.add(*tally, kept - 1.0);
        }
        let theirs = Tally {
            reward: visit.reward - ours.reward,
            seconds: (visit.seconds - ours.seconds).max(0.0),
        };
        if self.runs_ours.take() == Some(true) {
            self.with.add(visit, 1.0);
            self.ours.add(ours, 1.0);
            self.without.add(theirs, UNSKIPPED_WEIGHT);
        } else {
            self.without.add(visit, 1.0);
        }
        let balance = self.balance - ours.seconds + theirs.seconds * self.odds();
        self.balance = balance.clamp(0.0, 4.0 * MAX_VISIT_EXECS * self.exec_seconds);
    }

    /// The share of the campaign's time that our stage is given now.
    pub fn share(&self) -> f64 {
        self.odds() / (1.0 + self.odds())
    }

    fn odds(&self) -> f64 {
        let their_rate = self.without.reward / self.without.seconds.max(1e-6);
        let their_seconds = (self.with.seconds - self.ours.seconds).max(0.0);
        let earned =
            (self.with.reward - their_rate * their_seconds).clamp(0.0, self.ours.reward.max(0.0));
        let forgone = their_rate * self.ours.seconds;
        let ratio = (earned + PRIOR_REWARD * PRIOR_RATIO) / (forgone + PRIOR_REWARD);
        ratio.powf(ODDS_EXPONENT).clamp(MIN_ODDS, MAX_ODDS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXEC: Duration = Duration::from_micros(100);

    /// Our share of the time in a campaign where `finds` gives each visit's edges, ours and AFL++'s.
    fn share_of_time(finds: impl Fn(u32) -> (u32, u32)) -> f64 {
        let mut stage = Stage::new(1);
        let (mut our_execs, mut their_execs) = (0, 0);
        for _ in 0..600 {
            let count = stage.count(0);
            (0..count).for_each(|_| _ = stage.spent(EXEC));
            let (ours, theirs) = finds(count);
            (0..ours).for_each(|_| stage.found(1, true));
            (0..theirs).for_each(|_| stage.found(1, false));
            stage.end_visit(EXEC * (count + 200));
            (our_execs, their_execs) = (our_execs + count, their_execs + 200);
        }
        f64::from(our_execs) / f64::from(our_execs + their_execs)
    }

    #[test]
    fn a_stage_that_pays_gets_most_of_the_time() {
        assert!(share_of_time(|count| (count / 10, 1)) > 0.85);
    }

    #[test]
    fn a_barren_stage_keeps_only_its_floor() {
        assert!((0.03..0.1).contains(&share_of_time(|_| (0, 1))));
    }

    #[test]
    fn taking_the_finds_that_havoc_would_make_earns_little() {
        assert!(share_of_time(|count| if count > 0 { (4, 0) } else { (0, 4) }) < 0.6);
    }
}
