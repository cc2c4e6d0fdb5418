//! Shares the time and the cores among the harnesses, by what each has lately found.

use std::time::Duration;

/// Each turn starts afl-fuzz anew, so a share that is shorter than this is not divided.
const MIN_DIVIDED_SHARE: Duration = Duration::from_secs(180);
const TURNS_PER_SHARE: u32 = 3;
const MIN_TURN: Duration = Duration::from_secs(1);
const MAX_TURN: Duration = Duration::from_secs(1200);

/// What is known of one harness.
#[derive(Clone, Default)]
struct Standing {
    turns: u32,
    /// The edges that its last turn added.
    gain: u32,
    is_busy: bool,
    is_retired: bool,
}

/// Hands out turns. A *lane* is a set of cores that fuzzes one harness at a time.
pub struct Schedule {
    pub lanes: usize,
    pub instances_per_lane: usize,
    pub turn: Duration,
    /// Whether each harness gets several turns, of which the first may go to the fast build.
    pub is_divided: bool,
    turns_left: usize,
    standings: Vec<Standing>,
}

impl Schedule {
    pub fn new(harnesses: usize, jobs: usize, time: Duration) -> Self {
        let lanes = harnesses.min(jobs).max(1);
        let waves = harnesses.div_ceil(lanes).max(1) as u32;
        let share = time / waves;
        let is_divided = share >= MIN_DIVIDED_SHARE;
        let parts = TURNS_PER_SHARE.max(share.div_duration_f64(MAX_TURN).ceil() as u32);
        let turns_per_lane = waves.saturating_mul(if is_divided { parts } else { 1 });
        Self {
            lanes,
            instances_per_lane: jobs / lanes,
            turn: (time / turns_per_lane).max(MIN_TURN),
            is_divided,
            turns_left: lanes * turns_per_lane as usize,
            standings: vec![Standing::default(); harnesses],
        }
    }

    pub fn turns_left(&self) -> usize {
        self.turns_left
    }

    /// The harness that is to have the next turn: any that has had none, and then the one that found
    /// the most. Having had many turns counts against it, so none starves.
    pub fn begin_turn(&mut self) -> Option<usize> {
        let promise = |it: &Standing| match it.turns {
            0 => f64::INFINITY,
            turns => f64::from(it.gain + 1).sqrt() / f64::from(turns),
        };
        let idle = self
            .standings
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, it)| !it.is_busy && !it.is_retired);
        let (best, _) = idle.max_by(|one, other| promise(one.1).total_cmp(&promise(other.1)))?;
        self.turns_left = self.turns_left.checked_sub(1)?;
        self.standings[best].is_busy = true;
        Some(best)
    }

    /// `gain` is `None` if the turn failed. The harness then gets no other, and the time goes back.
    pub fn end_turn(&mut self, harness: usize, gain: Option<u32>) {
        let standing = &mut self.standings[harness];
        (standing.is_busy, standing.is_retired) = (false, gain.is_none());
        (standing.turns, standing.gain) = (standing.turns + 1, gain.unwrap_or(0));
        self.turns_left += usize::from(gain.is_none());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_turns_fill_the_time_and_favour_the_harness_that_finds_edges() {
        let time = Duration::from_secs(36_000);
        let mut schedule = Schedule::new(3, 1, time);
        let mut turns = [0; 3];
        while let Some(harness) = schedule.begin_turn() {
            turns[harness] += 1;
            schedule.end_turn(harness, [Some(0), Some(35), None][harness]);
        }
        assert_eq!(turns, [5, 25, 1]);
        assert_eq!(schedule.turn * 30, time);
    }

    #[test]
    fn a_lone_harness_gets_all_cores_for_the_whole_of_a_short_time() {
        let schedule = Schedule::new(1, 8, Duration::from_secs(60));
        let shape = (
            schedule.instances_per_lane,
            schedule.turn.as_secs(),
            schedule.turns_left(),
        );
        assert_eq!(shape, (8, 60, 1));
    }
}
