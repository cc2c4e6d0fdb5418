//! Tells a launch's new bugs from those that an earlier launch or triage has listed.

use crate::summary::{Comparison, FoundBug};
use anyhow::{Context as _, Result, anyhow};
use fuzzpilot_base::files;
use fuzzpilot_tools::triage::{self, Bug, Listed};
use serde::Deserialize;
use std::collections::BTreeSet;
use std::path::Path;

const MAX_FILE_KIB: u64 = 256 << 10;

/// The bugs of an earlier `launch.json` or `bugs.json`.
pub struct Baseline(Vec<Bug>);

#[derive(Deserialize)]
struct Stored {
    bugs: Vec<Bug>,
    baseline: Option<StoredComparison>,
}

#[derive(Deserialize)]
struct StoredComparison {
    #[serde(default)]
    unconfirmed: Vec<triage::Unconfirmed>,
}

impl Baseline {
    pub fn read(file: &Path) -> Result<Self> {
        let text = files::read_text(file, MAX_FILE_KIB).map_err(|cause| anyhow!(cause));
        let stored = text.and_then(|text| Ok(serde_json::from_str::<Stored>(&text)?));
        let Stored { mut bugs, baseline } = stored.with_context(|| {
            format!("the baseline must be an earlier launch.json or bugs.json, not {file:?}")
        })?;
        bugs.extend(
            baseline
                .into_iter()
                .flat_map(|it| it.unconfirmed)
                .map(|it| it.bug),
        );
        Ok(Self(bugs))
    }

    pub fn compare(&self, found: &[FoundBug]) -> Comparison {
        let present = Vec::from_iter(found.iter().map(|it| it.bug.clone()));
        let predecessors = Bug::predecessors(&present, &self.0);
        let mut comparison = Comparison::default();
        for (bug, earlier) in present.iter().zip(&predecessors) {
            match earlier.is_empty() {
                true => comparison.new.push(Listed::of(bug)),
                false => comparison.known.push(Listed::of(bug)),
            }
        }
        let seen = BTreeSet::from_iter(predecessors.into_iter().flatten());
        let unseen = (self.0.iter().enumerate()).filter(|(at, _)| !seen.contains(at));
        comparison
            .not_seen
            .extend(unseen.map(|(_, bug)| Listed::of(bug)));
        comparison
    }
}
