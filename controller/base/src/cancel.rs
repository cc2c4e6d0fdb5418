//! Asking work on other threads to end early.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

/// How soon a wait notices that it is cancelled.
pub const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A request to end early, which all clones share.
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    flag: Arc<AtomicBool>,
    deadline: Option<Instant>,
    parent: Option<Box<Cancel>>,
}

/// The error of work that was cancelled before it had a result.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Cancelled;

impl Cancel {
    /// A token that is cancelled with this one, and can also be cancelled alone.
    pub fn child(&self) -> Self {
        Self {
            parent: Some(Box::new(self.clone())),
            ..Self::default()
        }
    }

    /// A child that also counts as cancelled once `time` has passed.
    pub fn within(&self, time: Duration) -> Self {
        Self {
            deadline: Instant::now().checked_add(time),
            ..self.child()
        }
    }

    pub fn cancel(&self) {
        self.flag.store(true, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.flag.load(Relaxed)
            || self.deadline.is_some_and(|end| Instant::now() >= end)
            || self.parent.as_deref().is_some_and(Self::is_cancelled)
    }

    pub fn check(&self) -> Result<(), Cancelled> {
        (!self.is_cancelled()).then_some(()).ok_or(Cancelled)
    }

    pub fn sleep(&self, time: Duration) -> Result<(), Cancelled> {
        let began = Instant::now();
        while !self.is_cancelled() && began.elapsed() < time {
            thread::sleep(POLL_INTERVAL.min(time));
        }
        self.check()
    }
}
