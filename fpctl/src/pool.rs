//! Works through a list on several threads.

use crate::terminal::Interrupt;
use anyhow::Result;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{panic, thread};

/// Each thread makes its own state with `start`. Ends at the first error, or at an interrupt.
pub fn each<T: Sync, W>(
    items: &[T],
    jobs: usize,
    interrupt: &Interrupt,
    start: impl Fn() -> Result<W> + Sync,
    work: impl Fn(&mut W, &T) -> Result<()> + Sync,
) -> Result<()> {
    let next = AtomicUsize::new(0);
    let take = || (items.get(next.fetch_add(1, Relaxed))).filter(|_| !interrupt.has_come());
    let worker = || {
        let outcome = start().and_then(|mut state| {
            std::iter::from_fn(take).try_for_each(|item| work(&mut state, item))
        });
        outcome.inspect_err(|_| next.store(items.len(), Relaxed))
    };
    thread::scope(|scope| {
        let count = jobs.max(1).min(items.len());
        let threads: Vec<_> = (0..count).map(|_| scope.spawn(worker)).collect();
        (threads.into_iter())
            .try_for_each(|thread| thread.join().unwrap_or_else(|e| panic::resume_unwind(e)))
    })
}

/// Ignores a holder's panic, which reaches the caller when its thread is joined.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
