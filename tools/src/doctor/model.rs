//! The check of the model's endpoint: one small question, which tells nothing of the target.

use crate::Context;
use anyhow::Result;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_campaign::config::Config;
use fuzzpilot_campaign::record::Usage;
use fuzzpilot_controller::model::{ApiKey, Gateway, Question};
use serde_json::json;

/// `None` if no model is configured.
pub fn check(
    config: &Config,
    environment: &Environment,
    context: &Context,
) -> Result<Option<String>> {
    let settings = &config.model;
    let key = ApiKey::if_needed(config, environment)?;
    let Some(mut gateway) = Gateway::new(settings, key, environment, Usage::default())? else {
        return Ok(None);
    };
    if gateway.is_replay() {
        return Ok(Some("replies come from a recording".into()));
    }
    let question = Question {
        agent: "doctor",
        system: "Reply with one JSON object.",
        user: r#"Reply with {"ready": true}."#,
        schema: &json!({
            "type": "object",
            "properties": {"ready": {"type": "boolean"}},
            "required": ["ready"],
            "additionalProperties": false,
        }),
    };
    let answer = gateway.ask(&question, &context.cancel);
    answer.object?;
    let millis = answer.latency.as_millis();
    Ok(Some(format!("replied with JSON in {millis} ms")))
}
