//! Works through the runs, a few at a time.

use super::plan::Cell;
use super::runs::Runner;
use crate::pool::lock;
use crate::terminal::{self, Interrupt};
use anyhow::{Context, Result};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::collections::HashSet;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

/// A core for each job, from the highest down: other afl-fuzz processes take the lowest.
pub fn cores(jobs: usize) -> Result<Vec<Option<usize>>> {
    let allowed = sched_getaffinity(None)?;
    let cores = (0..CpuSet::MAX_CPU)
        .rev()
        .filter(|&core| allowed.is_set(core));
    Ok(cores.cycle().take(jobs).map(Some).collect())
}

/// Has one worker for each of `cores`, where `None` is any core. A failure is told at once, and
/// ends the runs of that target only. Returns the number of targets that failed.
pub fn run(
    runner: &Runner,
    cells: &[Cell],
    cores: &[Option<usize>],
    interrupt: &Interrupt,
) -> usize {
    let bar = terminal::progress_bar(cells.len() as u64);
    bar.enable_steady_tick(Duration::from_secs(1));
    let waiting = Mutex::new(cells.iter().copied());
    let (failed, told) = (Mutex::new(HashSet::new()), Mutex::new(HashSet::new()));
    let tell = |message: String| {
        if lock(&told).insert(message.clone()) {
            bar.suspend(|| terminal::warn(&message));
        }
    };
    let next = || lock(&waiting).find(|cell| !lock(&failed).contains(&cell.target));
    let work = |core: Option<usize>| {
        while let Some(cell) = next().filter(|_| !interrupt.has_come()) {
            let label = runner.plan.label_of(cell);
            bar.set_message(label.clone());
            let outcome = pin(core).and_then(|()| runner.run(cell, interrupt, tell));
            if let Err(cause) = outcome
                && !interrupt.has_come()
                && lock(&failed).insert(cell.target)
            {
                tell(format!("{label}: {cause:#}"));
            }
            bar.inc(1);
        }
    };
    thread::scope(|scope| {
        for &core in cores {
            scope.spawn(move || work(core));
        }
    });
    bar.finish_and_clear();
    lock(&failed).len()
}

/// Children inherit the thread's core, so our control thread and trials get no more than plain AFL++.
fn pin(core: Option<usize>) -> Result<()> {
    let Some(core) = core else { return Ok(()) };
    let mut only = CpuSet::new();
    only.set(core);
    sched_setaffinity(None, &only).with_context(|| format!("cannot move to core {core}"))
}
