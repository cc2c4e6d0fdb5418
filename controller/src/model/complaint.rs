//! Reads a server's answer that reports a failure, whatever its status.

use super::ModelError;
use fuzzpilot_base::http::{Response, address};
use fuzzpilot_base::secrets::Redactor;
use serde_json::Value;

/// For a failure inside a success that names no status: a gateway's provider has failed.
const BAD_GATEWAY: u16 = 502;

/// The message in an error body, or else the whole body.
pub(super) fn error_message(body: &str) -> String {
    // In turn: OpenAI and most others, Gemini, OpenRouter, Ollama's own API, older vLLM, FastAPI.
    let places = [
        "/error/message",
        "/0/error/message",
        "/choices/0/error/message",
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

/// A server's report of a failure.
pub(super) struct Complaint {
    status: u16,
    /// The error's `code` and `type`, such as `insufficient_quota`.
    codes: Vec<String>,
    /// In lower case, and with any secret still in it.
    message: String,
    quote: String,
}

impl Complaint {
    /// `None` for a real success. A gateway that has begun its answer can only fail with a 200.
    pub fn of(response: &Response, secrets: &Redactor) -> Option<Self> {
        let document: Value = serde_json::from_str(&response.body).unwrap_or_default();
        let choice = &document["choices"][0];
        let error = [&document["error"], &choice["error"]]
            .into_iter()
            .find(|error| {
                error.as_object().is_some_and(|fields| !fields.is_empty())
                    || error.as_str().is_some_and(|text| !text.is_empty())
            });
        let mut status = response.status;
        if matches!(status, 200..300) {
            if error.is_none() && choice["finish_reason"] != "error" {
                return None;
            }
            let named =
                error.and_then(|error| error["code"].to_string().trim_matches('"').parse().ok());
            status = named
                .filter(|code| matches!(code, 400..600))
                .unwrap_or(BAD_GATEWAY);
        }
        let message = match &response.location {
            Some(target) if matches!(status, 300..400) => address(target),
            _ => error_message(&response.body),
        };
        let quote = format!("HTTP {}: {}", response.status, secrets.quote(&message));
        let error = error.unwrap_or(&Value::Null);
        let codes = ["code", "type"]
            .iter()
            .filter_map(|key| error[key].as_str());
        // OpenRouter's moderation has no code, but gives its reasons.
        let moderation = error["metadata"]["reasons"]
            .is_array()
            .then_some("content_filter");
        Some(Self {
            status,
            codes: codes.chain(moderation).map(String::from).collect(),
            message: message.to_lowercase(),
            quote: quote.trim_end_matches([':', ' ']).to_owned(),
        })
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
        let is_coded = |codes: &[&str]| self.codes.iter().any(|code| codes.contains(&&**code));
        let blames_format = self.mentions(&[
            "response_format",
            "json_schema",
            "schema",
            "format",
            "grammar",
        ]);
        let cause = match self.status {
            300..400 => ModelError::Redirected,
            // OpenAI sends this as a 429, though no wait cures it.
            _ if is_coded(&["insufficient_quota"]) => ModelError::NoCredit,
            // A filter objects to this prompt alone, and neither to its form nor to the key.
            _ if is_coded(&["content_filter", "content_policy_violation"]) => ModelError::Refused,
            400 | 403 if self.mentions(&["moderation", "flagged"]) => ModelError::Refused,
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
