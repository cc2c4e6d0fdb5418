//! What the pages show of each run, read through `tools` and kept while it is fresh.

pub mod bugs;
pub mod coverage;
pub mod launch;
pub mod past;
pub mod standing;

use crate::cache::Cache;
use crate::catalog::{Catalog, Kind, MAX_RUNS, Run};
use fuzzpilot_tools::doctor::Finding;
use parking_lot::Mutex;
use std::sync::Arc;

/// Of the large views, only so many are kept.
const MAX_LARGE: usize = 4;

/// The caches. An error is kept as its words, so that one damaged run does not spoil a list.
pub struct Views {
    pub catalog: Arc<Catalog>,
    standings: Cache<standing::Standing>,
    pasts: Cache<Result<past::Past, String>>,
    bug_lists: Cache<Result<Option<bugs::BugList>, String>>,
    coverages: Cache<Result<Option<coverage::Coverage>, String>>,
    launches: Cache<Result<launch::Launch, String>>,
    /// Those of the doctor's last job.
    pub findings: Mutex<Vec<Finding>>,
}

impl Views {
    pub fn new(catalog: Catalog) -> Self {
        Self {
            catalog: catalog.into(),
            standings: Cache::new(MAX_RUNS),
            pasts: Cache::new(MAX_LARGE),
            bug_lists: Cache::new(MAX_RUNS),
            coverages: Cache::new(MAX_LARGE),
            launches: Cache::new(MAX_RUNS),
            findings: Mutex::default(),
        }
    }

    /// Reads the largest campaigns while the user is still opening the browser.
    pub fn read_ahead(self: &Arc<Self>) {
        let runs = self.catalog.runs(0);
        let mut campaigns = Vec::from_iter(
            runs.iter()
                .filter(|it| it.kind == Kind::Campaign && it.parent.is_none()),
        );
        campaigns.sort_by_cached_key(|run: &&Run| {
            std::cmp::Reverse(self.standing(run, 0).instances.len())
        });
        for run in campaigns.into_iter().take(MAX_LARGE) {
            self.past(run, 0);
            self.coverage(run);
        }
    }
}

fn in_words(cause: anyhow::Error) -> String {
    format!("{cause:#}")
}
