//! What the hooks share with the control thread. Nothing here makes a hook wait.

use crate::batches::Batch;
use crate::coverage::Coverage;
use crate::error_paths::ErrorPaths;
use crate::notices::Notices;
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_campaign::record::YieldRow;
use fuzzpilot_engine::scheduler::Visit;
use parking_lot::Mutex;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

/// Learning works on a sample of the queue, so a report that finds the channel full is dropped.
pub(crate) const CHANNEL_CAPACITY: usize = 4096;

#[derive(Default)]
pub(crate) struct Shared {
    /// AFL++ has begun to fuzz, and so has stopped changing the environment.
    pub started: AtomicBool,
    pub cancel: Cancel,
    /// The run is ending because its engine failed.
    pub has_failed: AtomicBool,
    /// Executions of every stage in this run.
    pub execs: AtomicU64,
    pub queue_len: AtomicU32,
    /// The target is built with AddressSanitizer.
    pub is_sanitized: AtomicBool,
    pub stage_permille: AtomicU32,
    pub coverage: Coverage,
    pub notices: Notices,
    pub error_paths: ErrorPaths,
    /// What trials found and learners ask about. The hooks only ever try this lock.
    pub batches: Mutex<Vec<Batch>>,
}

pub(crate) enum Report {
    Find(Find),
    Yields(Vec<YieldRow>),
    Visit(Visit),
}

pub(crate) struct Find {
    pub path: PathBuf,
    pub parent: Option<PathBuf>,
    pub has_new_edges: bool,
    /// Whether the target is known to have taken an error path.
    pub is_rejected: bool,
}
