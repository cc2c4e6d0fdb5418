//! The latest proposals of the model and of the rules, from `agent_decisions.jsonl`.

use fuzzpilot_base::files;
use fuzzpilot_campaign::afl::folder::FOLDER_NAME;
use fuzzpilot_campaign::overview::Overview;
use fuzzpilot_campaign::record::DECISIONS_FILE;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MAX_PROPOSALS: usize = 25;
/// A line holds a whole prompt.
const TAIL_BYTES: u64 = 1 << 20;

/// What one role answered.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Proposal {
    pub ts: f64,
    pub round: u32,
    pub agent: String,
    /// `model`, `replay` or `rules`.
    pub source: String,
    pub error: Option<String>,
    pub diagnosis: String,
    pub recipe: Value,
    pub latency_ms: u64,
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
}

/// The latest first.
pub fn latest(overview: &Overview) -> Vec<Proposal> {
    let mut proposals = Vec::<Proposal>::new();
    for instance in &overview.instances {
        let file = instance.folder.join(FOLDER_NAME).join(DECISIONS_FILE);
        let tail = files::read_tail(&file, TAIL_BYTES).unwrap_or_default();
        let lines = tail.rsplit(|&byte| byte == b'\n');
        proposals.extend(lines.flat_map(serde_json::from_slice).take(MAX_PROPOSALS));
        proposals.sort_by(|one, other| other.ts.total_cmp(&one.ts));
        proposals.truncate(MAX_PROPOSALS);
    }
    proposals
}
