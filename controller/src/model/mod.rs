//! The gateway to a language model: an OpenAI-compatible server, or a recording of one.
//!
//! It turns a question into a JSON object or a cause. What the object means is the planner's
//! business. [`Gateway::ask`] blocks, so it belongs on a worker thread.

mod complaint;
mod completion;
mod dialect;
mod endpoint;
mod error;
mod extract;
mod key;
mod replay;
mod server;
#[cfg(test)]
mod tests;

pub use error::ModelError;
pub use key::ApiKey;

use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_campaign::config::ModelSettings;
use fuzzpilot_campaign::record::Usage;
use replay::Recording;
use serde_json::{Map, Value};
use server::Server;
use std::fmt;
use std::time::{Duration, Instant};

/// The prompts for one call, and the JSON schema that the reply should follow.
#[derive(Clone, Copy, Debug)]
pub struct Question<'a> {
    /// Also names the schema, so: letters, digits, `_` and `-`.
    pub agent: &'a str,
    pub system: &'a str,
    pub user: &'a str,
    pub schema: &'a Value,
}

/// The model's reply to a [`Question`], or why there is none, with its cost.
#[derive(Debug)]
pub struct Answer {
    pub latency: Duration,
    /// What this question cost.
    pub usage: Usage,
    /// What the model wrote, without secrets. Replaying it gives the same object.
    pub text: Option<String>,
    /// Untrusted, and not checked against the schema.
    pub object: Result<Map<String, Value>, ModelError>,
}

/// What a source made of a question.
struct Reply {
    text: Option<String>,
    object: Result<Map<String, Value>, ModelError>,
}

impl From<ModelError> for Reply {
    fn from(cause: ModelError) -> Self {
        Self {
            text: None,
            object: Err(cause),
        }
    }
}

impl From<String> for Reply {
    fn from(text: String) -> Self {
        Self {
            object: extract::object(&text),
            text: Some(text),
        }
    }
}

/// The way to one model, or to a recording that stands in for it.
pub struct Gateway(Source);

enum Source {
    Server(Box<Server>),
    Recording(Recording),
}

impl Gateway {
    /// `None` if no model is to be asked. `spent` is what earlier runs of the campaign took from
    /// the budget. Opens no socket and starts no thread.
    pub fn new(
        settings: &ModelSettings,
        key: Option<ApiKey>,
        environment: &Environment,
        spent: Usage,
    ) -> Result<Option<Self>, ModelError> {
        let source = match (&settings.replay, &settings.endpoint) {
            _ if !settings.enabled => return Ok(None),
            (None, None) => return Ok(None),
            (Some(path), _) => Source::Recording(Recording::read(path)?),
            (None, Some(url)) => {
                let server = Server::new(url, settings, key, environment, spent)?;
                Source::Server(Box::new(server))
            }
        };
        Ok(Some(Self(source)))
    }

    pub fn is_replay(&self) -> bool {
        matches!(self.0, Source::Recording(_))
    }

    /// The size of prompt that the server reads whole, once it has cut one.
    pub fn max_prompt_tokens(&self) -> Option<u32> {
        match &self.0 {
            Source::Server(server) => server.max_prompt_tokens,
            Source::Recording(_) => None,
        }
    }

    /// Returns promptly once `cancel` is set, even while a reply hangs.
    pub fn ask(&mut self, question: &Question, cancel: &Cancel) -> Answer {
        let start = Instant::now();
        let (reply, usage) = match &mut self.0 {
            Source::Server(server) => server.ask(question, cancel),
            Source::Recording(recording) => (recording.next(question.agent), Usage::default()),
        };
        Answer {
            latency: start.elapsed(),
            usage,
            text: reply.text,
            object: reply.object,
        }
    }
}

impl fmt::Debug for Gateway {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Source::Server(server) => write!(formatter, "Gateway({})", server.address()),
            Source::Recording(_) => formatter.write_str("Gateway(replay)"),
        }
    }
}

/// Errs on the high side for prose; JSON and code come to about three bytes a token.
fn estimate_tokens(text: &str) -> u64 {
    text.len().div_ceil(3) as u64
}
