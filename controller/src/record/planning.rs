//! The record of planning: decisions, trials and memory.

use super::database::{Write, integer};
use super::{Record, files, timestamp};
use crate::planning::{Decision, Memo};
use crate::trials::{Outcome, TrialResult};
use serde_json::{Value, json};

impl Record {
    pub(crate) fn decision(&mut self, decision: &Decision) {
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
    pub(crate) fn trial(&mut self, round: u32, elapsed_sec: f64, result: &TrialResult) {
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

    pub(crate) fn memo(&mut self, memo: &Memo) {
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
