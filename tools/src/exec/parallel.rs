//! Works through a list on several threads.

use super::runner::BATCH_INPUTS;
use crate::Context;
use anyhow::Result;
use fuzzpilot_campaign::target::Target;
use rayon::ThreadPoolBuilder;
use rayon::iter::{ParallelBridge, ParallelIterator};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

/// Each thread makes its own state with `start`. Ends at the first error, or once cancelled.
pub fn each<T: Sync, W>(
    task: &str,
    items: &[T],
    jobs: usize,
    context: &Context,
    start: impl Fn() -> Result<W> + Sync,
    work: impl Fn(&mut W, &T) -> Result<()> + Sync,
) -> Result<()> {
    let threads = jobs.min(items.len()).max(1);
    let pool = ThreadPoolBuilder::new().num_threads(threads).build()?;
    let done = AtomicUsize::new(0);
    let take = |state: &mut Option<W>, item: &T| {
        context.progress(task, done.load(Relaxed), items.len());
        let state = match state {
            Some(state) => state,
            None => state.insert(start()?),
        };
        work(state, item).inspect(|()| _ = done.fetch_add(1, Relaxed))
    };
    // A bridge hands the items out one at a time and in order.
    let pending = items.iter().take_while(|_| !context.is_cancelled());
    pool.install(|| pending.par_bridge().try_for_each_init(|| None, take))
}

/// Full batches for [`Runner::run_together`](super::Runner), and then the other items one by one.
pub fn batches<T>(items: &[T]) -> Vec<&[T]> {
    let full = items.chunks_exact(BATCH_INPUTS);
    full.clone().chain(full.remainder().chunks(1)).collect()
}

/// How many copies of the target may run at once. One that opens a fixed file runs alone.
pub fn jobs_for(target: &Target, wanted: Option<usize>) -> usize {
    let jobs = wanted.unwrap_or_else(usable_cores);
    if target.input_file.is_some() { 1 } else { jobs }
}

/// Within our affinity mask and our container's quota.
pub fn usable_cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}
