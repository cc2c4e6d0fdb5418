//! The figures that the record stores.

use serde::{Deserialize, Serialize};
use std::ops::AddAssign;
use std::time::Duration;

/// One reading of an instance's figures: AFL++'s, and those of FuzzPilot's stage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Telemetry {
    pub elapsed: Duration,
    pub execs_done: u64,
    pub execs_per_sec: f64,
    pub paths_total: u32,
    pub edges_found: u32,
    pub total_edges: u32,
    /// Percent.
    pub bitmap_cvg: f64,
    pub unique_crashes: u64,
    pub unique_hangs: u64,
    pub our_execs: u64,
    pub our_finds: u64,
    /// Our stage's share of the fuzzer's work, from 0 to 1.
    pub stage_share: f64,
}

/// What one operator of one recipe achieved.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct YieldRow {
    pub recipe: String,
    pub operator: String,
    pub execs: u64,
    pub finds: u64,
    /// The finds that reached a new edge.
    pub edge_finds: u64,
    /// Crashes and hangs.
    pub faults: u64,
}

/// Yields summed by recipe and operator.
#[derive(Clone, Default)]
pub(super) struct Yields(std::collections::BTreeMap<(String, String), YieldRow>);

impl Yields {
    pub(super) fn add(&mut self, row: &YieldRow) {
        self.0
            .entry((row.recipe.clone(), row.operator.clone()))
            .and_modify(|sum| {
                sum.execs = sum.execs.saturating_add(row.execs);
                sum.finds = sum.finds.saturating_add(row.finds);
                sum.edge_finds = sum.edge_finds.saturating_add(row.edge_finds);
                sum.faults = sum.faults.saturating_add(row.faults);
            })
            .or_insert_with(|| row.clone());
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = &YieldRow> {
        self.0.values()
    }
}

/// What questions to the model have cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Requests, retries included.
    pub calls: u64,
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.prompt_tokens = self.prompt_tokens.saturating_add(other.prompt_tokens);
        self.completion_tokens = self
            .completion_tokens
            .saturating_add(other.completion_tokens);
    }
}
