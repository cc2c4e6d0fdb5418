//! The form of a request, and how it changes for a server that refuses it.

use super::Question;
use super::complaint::Complaint;
use fuzzpilot_campaign::config::ModelSettings;
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
enum Format {
    JsonSchema,
    JsonObject,
    Text,
}

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    format: Format,
    /// OpenAI's reasoning models take only the new name; Ollama knows only the old one.
    uses_max_completion_tokens: bool,
    temperature: Option<f32>,
    pub output_tokens: u32,
}

#[derive(Serialize)]
struct Request<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a str>,
    messages: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_format: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f32>,
}

impl Dialect {
    pub fn new(settings: &ModelSettings) -> Self {
        Self {
            format: Format::JsonSchema,
            uses_max_completion_tokens: false,
            temperature: settings.temperature,
            output_tokens: settings.max_output_tokens,
        }
    }

    pub fn request(&self, question: &Question, settings: &ModelSettings) -> String {
        let Question { agent, schema, .. } = question;
        let mut system = question.system.to_owned();
        if self.format != Format::JsonSchema {
            // OpenAI and DeepSeek also refuse `json_object` unless the prompt says "JSON".
            system += &format!("\n\nReply with one JSON object that follows this schema: {schema}");
        }
        let response_format = match self.format {
            // A strict schema can have neither optional fields nor free maps.
            Format::JsonSchema => Some(json!({
                "type": "json_schema",
                "json_schema": {"name": agent, "strict": false, "schema": schema},
            })),
            Format::JsonObject => Some(json!({"type": "json_object"})),
            Format::Text => None,
        };
        let limit = self.output_tokens;
        let request = Request {
            model: settings.name.as_deref(),
            messages: json!([
                {"role": "system", "content": system},
                {"role": "user", "content": question.user},
            ]),
            response_format,
            max_tokens: (!self.uses_max_completion_tokens).then_some(limit),
            max_completion_tokens: self.uses_max_completion_tokens.then_some(limit),
            temperature: self.temperature,
        };
        serde_json::to_string(&request).expect("every key is a string")
    }

    /// The next dialect to try on a server that rejected this one. There are four changes at most.
    pub fn adapted(mut self, complaint: &Complaint) -> Option<Self> {
        if !self.uses_max_completion_tokens && complaint.mentions(&["max_completion_tokens"]) {
            self.uses_max_completion_tokens = true;
        } else if self.temperature.is_some() && complaint.mentions(&["temperature"]) {
            self.temperature = None;
        } else {
            // Gemini may say no more than "invalid argument", so the format is the default suspect.
            self.format = match self.format {
                Format::JsonSchema => Format::JsonObject,
                Format::JsonObject => Format::Text,
                Format::Text => return None,
            };
        }
        Some(self)
    }
}
