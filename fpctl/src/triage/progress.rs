//! Progress as a bar on a terminal, and as an occasional line in a log.

use crate::terminal;
use indicatif::ProgressBar;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

const SECONDS_BETWEEN_LINES: u64 = 10;

pub struct Progress {
    bar: ProgressBar,
    task: &'static str,
    /// `None` if no lines are wanted.
    lines: Option<AtomicU64>,
}

impl Progress {
    pub fn start(task: &'static str, steps: usize, is_quiet: bool) -> Self {
        let bar = match is_quiet || steps == 0 {
            true => ProgressBar::hidden(),
            false => terminal::progress_bar(steps as u64).with_message(task),
        };
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(500));
        }
        let lines = (!is_quiet && bar.is_hidden()).then(AtomicU64::default);
        Self { bar, task, lines }
    }

    pub fn step(&self) {
        self.bar.inc(1);
        let due = self.bar.elapsed().as_secs() / SECONDS_BETWEEN_LINES;
        if (self.lines.as_ref()).is_some_and(|lines| lines.fetch_max(due, Relaxed) < due) {
            let (done, all) = (self.bar.position(), self.bar.length().unwrap_or(0));
            terminal::warn(&format!("{}: {done} of {all}", self.task));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
