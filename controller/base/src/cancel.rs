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
            flag: Arc::default(),
            parent: Some(Box::new(self.clone())),
        }
    }

    pub fn cancel(&self) {
        self.flag.store(true, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.flag.load(Relaxed) || self.parent.as_deref().is_some_and(Self::is_cancelled)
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
