//! `summary.json`: an instance's present state, for readers that must not open its database.

use crate::afl::folder::FOLDER_NAME;
use crate::credit::Credit;
use crate::discovery::Outlook;
use crate::effect::Effect;
use crate::record::{Telemetry, Usage, YieldRow};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;

pub const FILE_NAME: &str = "summary.json";

/// The content of `summary.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    /// Unix seconds.
    pub ts: f64,
    pub is_finished: bool,
    /// Whether this instance plans for the campaign.
    pub is_planner: bool,
    /// Rounds of planning begun.
    pub rounds: u32,
    pub telemetry: Telemetry,
    /// How long the present plateau has lasted.
    pub plateau_sec: Option<f64>,
    pub outlook: Option<Outlook>,
    /// Of this run.
    pub effect: Option<Effect>,
    pub live_recipes: Vec<String>,
    /// The source of each recipe that is live or has a yield.
    pub credits: BTreeMap<String, Credit>,
    /// The campaign's totals, earlier runs included.
    pub yields: Vec<YieldRow>,
    pub model: ModelUse,
    pub frontier: Vec<FrontierRow>,
}

/// What the model has cost, and how often its reply was usable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelUse {
    #[serde(flatten)]
    pub usage: Usage,
    pub valid_replies: u64,
    pub failures: u64,
}

/// A partly reached function, as reports show it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FrontierRow {
    pub function: String,
    pub reached_edges: u32,
    pub unreached_edges: u32,
    pub unreached_callees: Vec<String>,
    /// With bytes outside printable ASCII escaped.
    pub words: Vec<String>,
}

impl Summary {
    /// `None` for an instance that FuzzPilot has not run in.
    pub fn read(instance: &Path) -> Option<Self> {
        let path = instance.join(FOLDER_NAME).join(FILE_NAME);
        serde_json::from_slice(&std::fs::read(path).ok()?).ok()
    }
}
