//! Reads a server's answer: a chat completion, or a complaint.

use super::{ModelError, Reply, estimate_tokens};
use fuzzpilot_base::http::Response;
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
    if let Err(cause) = &mut reply.object {
        let refusal = refusal.filter(|why| !why.is_empty());
        match (refusal, choice["finish_reason"].as_str()) {
            (Some(why), _) | (_, Some(why @ "content_filter")) => {
                *cause = ModelError::Refused(secrets.quote(why));
            }
            (_, Some("length")) => *cause = ModelError::Truncated,
            _ => {}
        }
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

/// The message in an error body, or else the whole body.
fn error_message(body: &str) -> String {
    // In turn: OpenAI and most others, Gemini, Ollama's own API, older vLLM, FastAPI.
    let places = [
        "/error/message",
        "/0/error/message",
        "/error",
        "/message",
        "/detail",
    ];
    let document: Value = serde_json::from_str(body).unwrap_or_default();
    let message = places
        .iter()
        .find_map(|place| document.pointer(place)?.as_str());
    message.unwrap_or(body).to_owned()
}

/// An answer whose status is not a success.
pub(super) struct Complaint {
    status: u16,
    /// In lower case, and with any secret still in it.
    message: String,
    quote: String,
}

impl Complaint {
    pub fn new(response: &Response, secrets: &Redactor) -> Self {
        let status = response.status;
        let message = match &response.location {
            Some(target) if matches!(status, 300..400) => fuzzpilot_base::http::address(target),
            _ => error_message(&response.body),
        };
        let quote = format!("HTTP {status}: {}", secrets.quote(&message));
        Self {
            status,
            message: message.to_lowercase(),
            quote: quote.trim_end_matches([':', ' ']).to_owned(),
        }
    }

    /// Whether the message has any of these as a whole word.
    pub fn mentions(&self, words: &[&str]) -> bool {
        self.message
            .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .any(|word| words.contains(&word))
    }

    /// [`ModelError::Rejected`] means that another dialect may help.
    pub fn cause(&self, has_model_name: bool) -> ModelError {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| self.message.contains(phrase));
        let blames_format = self.mentions(&[
            "response_format",
            "json_schema",
            "schema",
            "format",
            "grammar",
        ]);
        let cause = match self.status {
            300..400 => ModelError::Redirected,
            401..=403 | 407 => ModelError::Denied,
            429 => ModelError::RateLimited,
            // Ollama and older llama.cpp report a schema that they cannot use as their own failure.
            400 | 422 | 500 | 501 if blames_format => ModelError::Rejected,
            408 | 500.. => ModelError::ServerFailed,
            // Gemini's answer to a wrong key.
            400 if says(&["api key"]) => ModelError::Denied,
            413 => ModelError::TooLong,
            _ if says(&["context length", "context size", "too long", "too large"]) => {
                ModelError::TooLong
            }
            _ if !has_model_name && self.mentions(&["model"]) => ModelError::NoModelName,
            404 | 405 => ModelError::NotFound,
            _ => ModelError::Rejected,
        };
        cause(self.quote.clone())
    }
}
