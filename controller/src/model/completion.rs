//! Reads a server's answer: the chat completion in a success.

use super::complaint::error_message;
use super::{ModelError, Reply, estimate_tokens};
use fuzzpilot_base::secrets::Redactor;
use fuzzpilot_campaign::record::Usage;
use serde_json::Value;

/// Above any model's context, so a larger count is the server's mistake.
const MAX_BELIEVED_TOKENS: u64 = 1 << 24;

/// Reads the body of a success. `prompt_estimate` stands in where the server gives no count.
pub(super) fn read(body: &str, prompt_estimate: u64, secrets: &Redactor) -> (Reply, Usage) {
    let Ok(completion @ Value::Object(_)) = serde_json::from_str(body) else {
        let what = match body.trim_start().chars().next() {
            None => "it is empty".into(),
            Some('<') => format!("it is HTML: {}", secrets.quote(body)),
            Some(_) => format!("it is not a whole JSON object: {}", secrets.quote(body)),
        };
        return (ModelError::NotCompletion(what).into(), Usage::default());
    };
    let reply = match &completion["choices"][0] {
        Value::Null => ModelError::NoChoices(secrets.quote(&error_message(body))).into(),
        choice => read_choice(choice, secrets),
    };
    let count = |name: &str| {
        let count = completion["usage"][name].as_u64();
        count.filter(|count| (1..=MAX_BELIEVED_TOKENS).contains(count))
    };
    let prompt_tokens = count("prompt_tokens").unwrap_or(prompt_estimate);
    let written = count("completion_tokens")
        .unwrap_or_else(|| estimate_tokens(reply.text.as_deref().unwrap_or_default()));
    // Some servers count reasoning in the total alone.
    let rest_of_total = count("total_tokens").map_or(0, |all| all.saturating_sub(prompt_tokens));
    let usage = Usage {
        calls: 0,
        prompt_tokens,
        completion_tokens: written.max(rest_of_total),
    };
    (reply, usage)
}

/// Whether a server that counted `tokens` can have read only a part of a prompt of `bytes`.
///
/// Ollama drops what exceeds its context and says nothing. Its count is then that of the whole
/// context or of half of it, give or take a few tokens. Our prompts have 3 to 4 bytes a token.
pub(super) fn is_cut(bytes: u64, tokens: u64) -> bool {
    let is_round = tokens > 500 && (tokens + 8) % 512 <= 16;
    is_round && bytes > 4 * tokens || tokens > 1024 && bytes > 6 * tokens
}

fn read_choice(choice: &Value, secrets: &Redactor) -> Reply {
    let message = &choice["message"];
    let (text, refusal): (String, _) = match &message["content"] {
        Value::Array(parts) => {
            let texts = parts.iter().filter(|part| part["type"] == "text");
            (
                texts.filter_map(|part| part["text"].as_str()).collect(),
                parts.iter().find_map(|part| part["refusal"].as_str()),
            )
        }
        content => (content.as_str().unwrap_or_default().into(), None),
    };
    let mut reply = match text.trim() {
        "" => ModelError::NoContent.into(),
        _ => without_secrets(&text, secrets),
    };
    let refusal = refusal.or(message["refusal"].as_str());
    let refusal = refusal.filter(|why| !why.is_empty() && reply.object.is_err());
    match (refusal, choice["finish_reason"].as_str()) {
        // What a filter lets through may look whole, and is not.
        (Some(why), _) | (_, Some(why @ "content_filter")) => {
            reply = ModelError::Refused(secrets.quote(why)).into();
        }
        (_, Some("length")) if reply.object.is_err() => reply.object = Err(ModelError::Truncated),
        _ => {}
    }
    reply
}

fn without_secrets(text: &str, secrets: &Redactor) -> Reply {
    let reply = Reply::from(secrets.hide(text));
    // A secret spelled with JSON escapes shows only once the object is decoded.
    if let Ok(object) = &reply.object {
        let decoded = Value::from(object.clone()).to_string();
        let hidden = secrets.hide(&decoded);
        if hidden != decoded {
            return hidden.into();
        }
    }
    reply
}
