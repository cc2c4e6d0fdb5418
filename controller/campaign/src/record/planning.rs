//! The record of planning: decisions, trials and memory.

use super::database::{Write, integer};
use super::memory::Memo;
use super::{Record, Usage, files, timestamp};
use fuzzpilot_engine::recipe::Recipe;
use serde::Serialize;
use serde_json::{Value, json};
use std::path::PathBuf;

/// Who answered for a role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Model,
    Replay,
    Rules,
}

/// What one role was asked, and what came of it.
#[derive(Clone, Debug, Serialize)]
pub struct Decision {
    pub round: u32,
    pub agent: &'static str,
    pub source: Source,
    pub schema_valid: bool,
    pub fallback_used: bool,
    pub latency_ms: u64,
    pub error: Option<String>,
    /// The same for errors that need telling only once.
    #[serde(skip)]
    pub error_kind: Option<&'static str>,
    pub recipe: Option<Recipe>,
    /// In place of `recipe`: the live or proposed one that does the same.
    pub repeats: Option<String>,
    pub diagnosis: String,
    pub memory: String,
    #[serde(flatten)]
    pub usage: Usage,
    pub system_prompt: Option<String>,
    pub prompt: Option<String>,
    pub reply: Option<String>,
}

impl Decision {
    /// Whether a rule made the recipe, if there is one.
    pub fn is_by_rule(&self) -> bool {
        self.source == Source::Rules || self.fallback_used
    }
}

/// How a recipe's trial ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Won,
    Lost,
    /// Ended at half time, with nothing new.
    Dropped,
    Failed,
    Control,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Won => "won",
            Self::Lost => "lost",
            Self::Dropped => "dropped",
            Self::Failed => "failed",
            Self::Control => "control",
        }
    }
}

/// How one arm did.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TrialResult {
    pub recipe: String,
    pub outcome: Outcome,
    /// Edges that neither the campaign nor the control reached; for the control, the campaign alone.
    pub new_edges: u32,
    pub execs: u64,
    /// From the child's start to its end.
    pub seconds: f64,
    pub finds: u32,
    pub crashes: u32,
    pub hangs: u32,
    pub error: Option<String>,
    /// Its place among the candidates; `None` for the control.
    #[serde(skip)]
    pub candidate: Option<usize>,
    #[serde(skip)]
    pub start_up_sec: f64,
    #[serde(skip)]
    pub instance: PathBuf,
}

impl Record {
    pub fn decision(&mut self, decision: &Decision) {
        let (ts, line) = self.export(files::DECISIONS, json!(decision));
        self.database.queue(statement!(
            "INSERT INTO agent_decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            self.campaign_id.clone(),
            ts,
            decision.agent,
            decision.schema_valid,
            decision.fallback_used,
            integer(decision.latency_ms),
            decision.round,
            line["source"].as_str().map(str::to_owned),
            decision.error.clone(),
            decision.recipe.as_ref().map(|recipe| recipe.name.clone()),
            integer(decision.usage.calls),
            integer(decision.usage.prompt_tokens),
            integer(decision.usage.completion_tokens),
            decision.prompt.clone(),
            decision.reply.clone()
        ));
        self.flush();
    }

    /// Also logs a `trial` event.
    pub fn trial(&mut self, round: u32, elapsed_sec: f64, result: &TrialResult) {
        self.database.queue(statement!(
            "INSERT INTO micro_results VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            self.campaign_id.clone(),
            timestamp(),
            result.recipe.clone(),
            integer(result.execs),
            result.new_edges,
            result.outcome == Outcome::Won,
            round,
            result.outcome.name(),
            result.seconds,
            result.finds,
            result.crashes,
            result.hangs,
            result.error.clone()
        ));
        let mut detail = json!(result);
        detail["round"] = json!(round);
        detail["elapsed_sec"] = json!(elapsed_sec);
        self.event("trial", detail);
    }

    pub fn memo(&mut self, memo: &Memo) {
        let (ts, line) = self.export(files::MEMORY, json!(memo));
        self.database.queue(statement!(
            "INSERT INTO agent_memory VALUES (?, ?, ?, ?, ?, ?)",
            self.campaign_id.clone(),
            ts,
            memo.target.clone(),
            line["kind"].as_str().map(str::to_owned),
            memo.recipe.clone(),
            memo.text.clone()
        ));
        self.flush();
    }

    /// Appends `line` to a log, with the time and the campaign, and returns the time and the line.
    fn export(&mut self, file: &str, mut line: Value) -> (f64, Value) {
        let ts = timestamp();
        line["ts"] = json!(ts);
        line["campaign_id"] = json!(self.campaign_id);
        self.append(file, "", &line.to_string());
        (ts, line)
    }
}
