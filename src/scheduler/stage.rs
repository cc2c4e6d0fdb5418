//! How many executions our stage gets in each visit of a queue entry.
//!
//! Counting our own finds would overrate our stage, because the stage that runs first takes the
//! easy ones. So our stage is skipped on random visits, and is credited only with what visits that
//! include it find beyond the rate of visits that don't. That gain sets our share of the time.
//!
//! On a slow target one visit takes many seconds, which is too coarse for that. So while our stage
//! finds edges quickly it may work *overtime*, up to the largest share that it could have earned.

use super::CRASH_REWARD;
use crate::rng::Rng;
use std::time::Duration;

const SKIP_ONE_IN: usize = 6;
/// Bounds on our time for each second of AFL++'s. Havoc and cmplog thus keep a sixth of the time.
const MIN_ODDS: f64 = 0.06;
const MAX_ODDS: f64 = 5.0;
/// The ratio of the two stages' rates is raised to this power, which favours the better stage.
const ODDS_EXPONENT: f64 = 1.5;
/// The ratio of rates assumed before any find, and the reward that this prior counts as.
const PRIOR_RATIO: f64 = 0.8;
const PRIOR_REWARD: f64 = 2.5;
/// Skipped visits are few, so AFL++'s stages in the other visits count too, at this weight.
const UNSKIPPED_WEIGHT: f64 = 0.15;
const MIN_HALF_LIFE_SEC: f64 = 8.0;
/// A slow target has only a few visits a minute, so none of the first is skipped.
const UNSKIPPED_VISITS: u32 = 4;
/// A visit may have overtime if the one before found an edge in fewer executions than this, and
/// more than the few easy ones that any stage would have found.
const PAYING_EXECS: u32 = 256;
const MIN_PAYING_FINDS: u32 = 8;
/// Overtime ends after this many ordinary executions without a new edge, within these seconds.
const PATIENCE_EXECS: f64 = 1500.0;
const PATIENCE_SEC: (f64, f64) = (1.0, 2.5);
/// A hang counts against that patience as no more than this many executions.
const MAX_BARREN_COST: f64 = 16.0;
/// In a visit that has found nothing, it ends after this long.
const BARREN_VISIT_SEC: f64 = 0.1;
/// The first visit has earned no time yet, and may have this many executions, within these seconds.
/// AFL++'s first havoc stage, which follows, often takes half as many.
const FIRST_OVERTIME_EXECS: f64 = 30_000.0;
const FIRST_OVERTIME_SEC: (f64, f64) = (10.0, 30.0);
const MIN_VISIT_EXECS: u32 = 8;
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

/// This is how our stage has fared in the visit under way.
#[derive(Clone, Copy, Default)]
struct Progress {
    execs: u32,
    edge_finds: u32,
    /// Our seconds since the last execution that found an edge.
    barren_seconds: f64,
    /// Whether the execution under way has found one.
    has_find: bool,
}

/// A visit is all that AFL++ does with one queue entry before it picks the next.
#[derive(Clone, Copy, Debug)]
pub struct Visit {
    /// The sum over its finds, from any stage, of the square root of their new edges.
    pub reward: f64,
    pub seconds: f64,
    pub has_our_stage: bool,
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
    progress: Progress,
    visits: u32,
    /// Whether our stage found edges quickly when it last ran.
    was_paying: bool,
    /// The seconds that our stage may have in this visit, overtime included. After the first visit
    /// it is negative until AFL++ has had its share.
    ceiling: f64,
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

    /// The most executions for this visit, which include one for each of the new `fragments`.
    /// [`Self::is_overdue`] may end the visit sooner.
    pub fn count(&mut self, fragments: u32) -> u32 {
        let is_due = fragments > 0 || self.visits < UNSKIPPED_VISITS;
        let runs_ours = is_due || !self.rng.one_in(SKIP_ONE_IN);
        self.runs_ours = Some(runs_ours);
        let seconds = match (self.visits, self.was_paying) {
            (0, _) => FIRST_OVERTIME_SEC.1,
            (_, true) => self.ceiling,
            (_, false) => self.balance,
        };
        let execs = (seconds / self.exec_seconds.max(1e-9)).min(MAX_VISIT_EXECS) as u32;
        u32::from(runs_ours) * (fragments + execs.max(MIN_VISIT_EXECS))
    }

    /// Whether the rest of this visit's executions should be skipped.
    #[inline]
    pub fn is_overdue(&self) -> bool {
        let (progress, seconds) = (self.progress, self.visit_ours.seconds);
        if seconds <= self.balance || progress.execs < MIN_VISIT_EXECS {
            return false;
        }
        let patience = match progress.edge_finds {
            0 => BARREN_VISIT_SEC,
            _ => self.seconds_for(PATIENCE_EXECS, PATIENCE_SEC),
        };
        let ceiling = match self.visits {
            0 => self.seconds_for(FIRST_OVERTIME_EXECS, FIRST_OVERTIME_SEC),
            _ => self.ceiling,
        };
        seconds > ceiling || progress.barren_seconds > patience
    }

    /// What an ordinary execution takes; zero until our stage has run.
    pub fn exec_time(&self) -> Duration {
        Duration::from_secs_f64(self.exec_seconds)
    }

    fn seconds_for(&self, execs: f64, (least, most): (f64, f64)) -> f64 {
        (execs * self.exec_seconds).clamp(least, most)
    }

    /// Reports one execution of our stage, and returns its cost in ordinary executions.
    pub fn spent(&mut self, time: Duration) -> f32 {
        let seconds = time.as_secs_f64().max(1e-9);
        self.visit_ours.seconds += seconds;
        self.progress.execs += 1;
        if std::mem::take(&mut self.progress.has_find) {
            self.progress.edge_finds += 1;
            self.progress.barren_seconds = 0.0;
        }
        if self.exec_seconds == 0.0 {
            self.exec_seconds = seconds;
        }
        let cost = seconds / self.exec_seconds;
        let usual_seconds = seconds.min(MAX_BARREN_COST * self.exec_seconds);
        self.progress.barren_seconds += usual_seconds;
        // The first few executions include the saving of finds, so they are soon forgotten.
        let memory = if self.visits == 0 {
            self.progress.execs.min(256)
        } else {
            256
        };
        self.exec_seconds += (usual_seconds - self.exec_seconds) / f64::from(memory);
        cost as f32
    }

    /// Reports a queue entry from any stage.
    pub fn found(&mut self, new_edges: u32, is_ours: bool) {
        let reward = f64::from(new_edges).sqrt();
        self.visit_reward += reward;
        if is_ours {
            self.visit_ours.reward += reward;
            self.progress.has_find |= new_edges > 0;
        }
    }

    /// Reports a crash of a new kind from any stage.
    pub fn found_crash(&mut self, is_ours: bool) {
        self.found(CRASH_REWARD.powi(2) as u32, is_ours);
    }

    /// The visit under way, which has taken `time` so far.
    pub fn visit(&self, time: Duration) -> Visit {
        Visit {
            reward: self.visit_reward,
            seconds: time.as_secs_f64(),
            has_our_stage: self.runs_ours == Some(true),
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
            let progress = std::mem::take(&mut self.progress);
            self.was_paying = progress.edge_finds >= MIN_PAYING_FINDS
                && progress.edge_finds * PAYING_EXECS > progress.execs;
            self.ceiling = (self.ceiling - ours.seconds).min(self.balance);
            self.with.add(visit, 1.0);
            self.ours.add(ours, 1.0);
            self.without.add(theirs, UNSKIPPED_WEIGHT);
        } else {
            self.without.add(visit, 1.0);
        }
        let balance = self.balance - ours.seconds + theirs.seconds * self.odds();
        self.ceiling += theirs.seconds * MAX_ODDS;
        let most = self.ceiling.min(4.0 * MAX_VISIT_EXECS * self.exec_seconds);
        self.balance = balance.min(most).max(0.0);
        self.visits += 1;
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

    /// Our share of the time in a campaign of `visits`, in each of which AFL++ has 1,000 executions.
    /// `ours` says whether our execution of this number in a visit finds an edge, and `theirs` how
    /// many AFL++ finds after so many of ours.
    fn share(
        exec: Duration,
        visits: u32,
        ours: impl Fn(u32) -> bool,
        theirs: impl Fn(u32) -> u32,
    ) -> f64 {
        let (mut stage, mut our_execs) = (Stage::new(1), 0);
        for _ in 0..visits {
            let (count, mut done) = (stage.count(0), 0);
            while done < count && !stage.is_overdue() {
                if ours(done) {
                    stage.found(1, true);
                }
                stage.spent(exec);
                done += 1;
            }
            (0..theirs(done)).for_each(|_| stage.found(1, false));
            stage.end_visit(exec * (done + 1000));
            our_execs += done;
        }
        f64::from(our_execs) / f64::from(our_execs + visits * 1000)
    }

    #[test]
    fn a_stage_that_pays_gets_most_of_the_time_but_never_all() {
        assert!((0.78..0.84).contains(&share(EXEC, 300, |exec| exec % 10 == 0, |_| 1)));
    }

    #[test]
    fn a_barren_stage_keeps_only_its_floor() {
        assert!((0.03..0.1).contains(&share(EXEC, 600, |_| false, |_| 1)));
    }

    #[test]
    fn taking_the_finds_that_havoc_would_make_earns_little() {
        assert!(
            share(
                EXEC,
                600,
                |exec| exec < 4,
                |done| if done > 0 { 0 } else { 4 }
            ) < 0.6
        );
    }

    #[test]
    fn one_hang_does_not_end_a_visit_that_pays() {
        let mut stage = Stage::new(1);
        stage.count(0);
        stage.found(1, true);
        (0..20).for_each(|_| _ = stage.spent(EXEC));
        stage.spent(Duration::from_secs(3));
        assert!(!stage.is_overdue());
    }

    #[test]
    fn on_a_slow_target_the_first_visit_lasts_only_while_it_finds() {
        assert!(share(Duration::from_millis(50), 1, |_| false, |_| 0) < 0.01);
        assert!(share(Duration::from_millis(2), 1, |exec| exec % 50 == 0, |_| 100) > 0.8);
    }

    #[test]
    fn the_first_visits_overtime_is_paid_back() {
        assert!(share(Duration::from_millis(1), 1, |_| true, |_| 0) > 0.95);
        assert!(share(Duration::from_millis(1), 6, |_| true, |_| 0) < 0.84);
    }
}
