//! Why there is no usable reply.

use fuzzpilot_base::http::HttpError;
use std::path::PathBuf;
use std::time::Duration;

/// Any text from a server in here is short, on one line and free of secrets.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ModelError {
    #[error(
        "the model endpoint is unusable: {0}; set FUZZPILOT_MODEL_ENDPOINT or model.endpoint to a URL such as http://localhost:11434/v1"
    )]
    BadEndpoint(String),
    #[error("{variable} is unusable: {cause}; correct or unset it")]
    BadVariable { variable: String, cause: String },
    #[error("cannot replay {path:?}: {cause}")]
    BadRecording { path: PathBuf, cause: String },

    #[error(
        "the connection to the model at {address} failed: {cause}; check the endpoint and that its server is running"
    )]
    Connection { address: String, cause: String },
    #[error(
        "the model's reply timed out after {0:?}; raise model.timeout_ms or use a faster model"
    )]
    TimedOut(Duration),
    #[error(
        "the model's reply is larger than 1 MiB; check the endpoint, or lower model.max_output_tokens"
    )]
    TooLarge,
    #[error("the model server denied access ({0}); check FUZZPILOT_MODEL_API_KEY and the account")]
    Denied(String),
    #[error("the model server limits our requests ({0}); check the account's rate limit and quota")]
    RateLimited(String),
    #[error("the account has no credit left ({0}); top it up, and resume the campaign")]
    NoCredit(String),
    #[error("the model server asked for a pause; it is asked again in {0} s")]
    Paused(u64),
    #[error("the model server failed ({0}); see its log or status page")]
    ServerFailed(String),
    #[error(
        "the model server redirects ({0}), which is not followed; set the endpoint to the final URL"
    )]
    Redirected(String),
    #[error("the model server needs a model's name ({0}); set FUZZPILOT_MODEL")]
    NoModelName(String),
    #[error(
        "the model server knows no such model or path ({0}); check FUZZPILOT_MODEL and the endpoint"
    )]
    NotFound(String),
    #[error(
        "the request is too long for the model ({0}); lower model.max_prompt_tokens or model.max_output_tokens"
    )]
    TooLong(String),
    #[error("the model server rejected the request ({0}); check the model settings")]
    Rejected(String),
    #[error("the model server's answer is not a chat completion ({0}); check the endpoint")]
    NotCompletion(String),

    #[error("the model server's answer has no choices ({0}); see the server's log")]
    NoChoices(String),
    #[error("the model's reply has no content; if that persists, use another model")]
    NoContent,
    #[error("the model refused to answer ({0}); if that persists, use another model")]
    Refused(String),
    #[error(
        "the model server read only {0} tokens of the prompt; raise its context (OLLAMA_CONTEXT_LENGTH) or lower model.max_prompt_tokens"
    )]
    PromptCut(u64),
    #[error("the model's reply is truncated; raise model.max_output_tokens")]
    Truncated,
    #[error("the model's reply holds no valid JSON object ({0}); use a more capable model")]
    NotJson(String),

    #[error("the budget of {0} model calls is used up; raise model.max_calls")]
    CallsSpent(u64),
    #[error(
        "the budget of {0} model tokens does not cover another call; raise model.max_total_tokens"
    )]
    TokensSpent(u64),
    #[error("the recording has no further reply for the role {0}")]
    NotRecorded(String),
    #[error("the recording is used up")]
    RecordingSpent,
    #[error("the recorded call failed: {0}")]
    RecordedFailure(String),
    #[error("the campaign stopped before the model replied")]
    Stopped,
}

impl ModelError {
    /// A stable name for the cause, whatever its details.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::BadEndpoint(_) => "bad_endpoint",
            Self::BadVariable { .. } => "bad_variable",
            Self::BadRecording { .. } => "bad_recording",
            Self::Connection { .. } => "connection",
            Self::TimedOut(_) => "timed_out",
            Self::TooLarge => "too_large",
            Self::Denied(_) => "denied",
            Self::RateLimited(_) | Self::Paused(_) => "rate_limited",
            Self::NoCredit(_) => "no_credit",
            Self::PromptCut(_) => "prompt_cut",
            Self::ServerFailed(_) => "server_failed",
            Self::Redirected(_) => "redirected",
            Self::NoModelName(_) => "no_model_name",
            Self::NotFound(_) => "not_found",
            Self::TooLong(_) => "too_long",
            Self::Rejected(_) => "rejected",
            Self::NotCompletion(_) => "not_completion",
            Self::NoChoices(_) => "no_choices",
            Self::NoContent => "no_content",
            Self::Refused(_) => "refused",
            Self::Truncated => "truncated",
            Self::NotJson(_) => "not_json",
            Self::CallsSpent(_) => "calls_spent",
            Self::TokensSpent(_) => "tokens_spent",
            Self::NotRecorded(_) => "not_recorded",
            Self::RecordingSpent => "recording_spent",
            Self::RecordedFailure(_) => "recorded_failure",
            Self::Stopped => "stopped",
        }
    }

    /// Whether any other question would fail too, for now.
    pub fn is_outage(&self) -> bool {
        !matches!(
            self,
            Self::TooLong(_)
                | Self::NoChoices(_)
                | Self::NoContent
                | Self::Refused(_)
                | Self::PromptCut(_)
                | Self::Truncated
                | Self::NotJson(_)
                | Self::NotRecorded(_)
                | Self::RecordedFailure(_)
        )
    }

    /// Whether the budget, the account or the recording is used up, for good.
    pub fn is_spent(&self) -> bool {
        matches!(
            self,
            Self::CallsSpent(_) | Self::TokensSpent(_) | Self::NoCredit(_) | Self::RecordingSpent
        )
    }
}

impl From<HttpError> for ModelError {
    fn from(error: HttpError) -> Self {
        match error {
            HttpError::BadVariable { variable, cause } => Self::BadVariable { variable, cause },
            HttpError::Connection { address, cause } => Self::Connection { address, cause },
            HttpError::TimedOut(limit) => Self::TimedOut(limit),
            HttpError::TooLarge => Self::TooLarge,
            HttpError::Cancelled => Self::Stopped,
        }
    }
}
