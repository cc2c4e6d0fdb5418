//! Notices when coverage stops growing, and when it grows again.

use std::collections::VecDeque;
use std::time::Duration;

/// The adaptive window lasts this many executions, within the two limits below.
const WINDOW_EXECS: u64 = 1_000_000;
const MIN_WINDOW: Duration = Duration::from_secs(30);
const MAX_WINDOW: Duration = Duration::from_secs(600);
/// Unless the user says otherwise, progress is one new edge more than this share of those known.
/// A large target never quite stops finding some.
const PROGRESS_ONE_IN: u32 = 1000;

/// The start or the end of a plateau.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlateauChange {
    /// The `window` before `at` brought too few new edges.
    Began { at: Point, window: Duration },
    /// Enough new edges have come since the plateau began, `lasted` ago.
    Ended { at: Point, lasted: Duration },
}

/// An instance's figures at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    pub elapsed: Duration,
    pub execs: u64,
    pub edges: u32,
}

/// Follows an instance's coverage and tells when a plateau begins or ends.
#[derive(Debug)]
pub struct PlateauDetector {
    window: Option<Duration>,
    min_new_edges: Option<u32>,
    /// When coverage rose to each level that is within `min_new_edges` of today's,
    /// so there are never more than that many.
    rises: VecDeque<Point>,
    /// When the present plateau was noticed, and the start of its window.
    began: Option<(Point, Point)>,
    latest: Option<Point>,
}

/// The present plateau, from the start of the window in which it was noticed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plateau {
    pub lasted: Duration,
    pub execs: u64,
    pub new_edges: u32,
}

impl Plateau {
    pub fn reason(&self) -> String {
        let (new_edges, seconds, execs) = (self.new_edges, self.lasted.as_secs(), self.execs);
        format!("plateau: {new_edges} new edges in the last {seconds} s and {execs} executions")
    }
}

impl PlateauDetector {
    /// A plateau is a window with fewer than `min_new_edges` new edges; 0 counts as 1.
    pub fn new(window: Option<Duration>, min_new_edges: Option<u32>) -> Self {
        Self {
            window,
            min_new_edges,
            rises: VecDeque::new(),
            began: None,
            latest: None,
        }
    }

    pub fn plateau(&self) -> Option<Plateau> {
        let ((_, since), now) = self.began.zip(self.latest)?;
        Some(Plateau {
            lasted: now.elapsed.saturating_sub(since.elapsed),
            execs: now.execs.saturating_sub(since.execs),
            new_edges: now.edges - since.edges,
        })
    }

    /// The user's window, or the time that the adaptive one takes at the campaign's mean speed.
    pub fn window(&self) -> Duration {
        let latest = self.latest.filter(|now| now.execs > 0);
        let adaptive = latest.map_or(MAX_WINDOW, |now| {
            let seconds = now.elapsed.as_secs_f64() * WINDOW_EXECS as f64 / now.execs as f64;
            Duration::from_secs(seconds as u64).clamp(MIN_WINDOW, MAX_WINDOW)
        });
        self.window.unwrap_or(adaptive)
    }

    pub fn observe(&mut self, elapsed: Duration, execs: u64, edges: u32) -> Option<PlateauChange> {
        // A stale reading may be lower than an earlier one; coverage itself never falls.
        let edges = self.rises.back().map_or(0, |last| last.edges).max(edges);
        let now = Point {
            elapsed,
            execs,
            edges,
        };
        self.latest = Some(now);
        let adaptive = 1 + edges / PROGRESS_ONE_IN;
        let min_new_edges = self.min_new_edges.unwrap_or(adaptive).max(1);
        if self.rises.back().is_none_or(|last| last.edges < edges) {
            self.rises.push_back(now);
        }
        while edges - self.rises.front()?.edges >= min_new_edges {
            self.rises.pop_front();
        }

        if let Some((began, _)) = self.began {
            if edges - began.edges < min_new_edges {
                return None;
            }
            self.began = None;
            self.rises = [now].into();
            let lasted = elapsed.saturating_sub(began.elapsed);
            return Some(PlateauChange::Ended { at: now, lasted });
        }

        let quiet_since = *self.rises.front()?;
        let window = elapsed.saturating_sub(quiet_since.elapsed);
        let adaptive = match execs.saturating_sub(quiet_since.execs) {
            WINDOW_EXECS.. => MIN_WINDOW,
            _ => MAX_WINDOW,
        };
        (window >= self.window.unwrap_or(adaptive)).then(|| {
            self.began = Some((now, quiet_since));
            PlateauChange::Began { at: now, window }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fuzzpilot_engine::rng::Rng;

    /// The seconds at which plateaus begin and end, alternately.
    fn changes(mut detector: PlateauDetector, speed: u64, edges: impl Fn(u64) -> u32) -> Vec<u64> {
        (0..1000)
            .filter(|&at| {
                detector
                    .observe(Duration::from_secs(at), at * speed, edges(at))
                    .is_some()
            })
            .collect()
    }

    #[test]
    fn a_plateau_begins_once_and_ends_on_growth() {
        let detector = PlateauDetector::new(Some(Duration::from_secs(10)), Some(3));
        let edges = |at| match at {
            0..5 => 100,
            5..40 => 102,
            40..50 => 0,
            _ => 105,
        };
        assert_eq!(changes(detector, 1, edges), [10, 50, 60]);
    }

    #[test]
    fn a_trickle_is_progress_on_a_small_target_and_a_plateau_on_a_large_one() {
        let detector = || PlateauDetector::new(Some(Duration::from_secs(100)), None);
        let first_change = |known: u32| {
            changes(detector(), 1, |at| known + at as u32 / 20)
                .first()
                .copied()
        };
        assert_eq!((first_change(300), first_change(20_000)), (None, Some(100)));
    }

    #[test]
    fn the_window_follows_the_speed_of_the_target() {
        for (speed, window) in [(500_000, 30), (10_000, 100), (50, 600), (0, 600)] {
            assert_eq!(
                changes(PlateauDetector::new(None, Some(0)), speed, |_| 7),
                [window]
            );
        }
    }

    #[test]
    fn agrees_with_a_full_history_in_bounded_memory() {
        let mut rng = Rng::new(1);
        for _ in 0..100 {
            let (window, min) = (rng.between(1, 20), rng.between(1, 6));
            let mut detector =
                PlateauDetector::new(Some(Duration::from_secs(window as u64)), Some(min as u32));
            let mut history = vec![0];
            for at in 0..500 {
                let change =
                    detector.observe(Duration::from_secs(at as u64), 0, history[at] as u32);
                assert_eq!(
                    change.is_some(),
                    at >= window && history[at] - history[at - window] < min
                );
                assert!(detector.rises.len() <= min);
                if change.is_some() {
                    break;
                }
                history.push(history[at] + rng.below(2));
            }
        }
    }
}
