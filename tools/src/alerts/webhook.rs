//! The webhook that the environment names. No message from here shows any part of its URL.

use super::ledger::Alert;
use super::payload::Service;
use anyhow::{Result, anyhow};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::http::{Response, Transport, parse_url};
use fuzzpilot_base::secrets::WEBHOOK_VARIABLES;
use serde_json::Value;
use std::ffi::OsStr;
use std::sync::Arc;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(15);
/// A broken header must not end the alerts for good.
pub const MAX_PAUSE: Duration = Duration::from_secs(3600);

/// Where alerts are posted, and the variable that named it.
#[derive(Clone)]
pub struct Webhook {
    pub variable: &'static str,
    pub service: Service,
    transport: Arc<Transport>,
}

/// What came of posting one message.
pub struct Reply {
    /// How many of the alerts the service accepted, or why it took none, with the fix.
    pub accepted: Result<usize, String>,
    /// Until the service takes another message.
    pub pause: Duration,
    /// The webhook is deleted or its token wrong. Discord bans those who keep posting to it.
    pub is_final: bool,
}

impl Webhook {
    /// `None` if no variable names one. Opens no socket.
    pub fn find(environment: &Environment) -> Result<Option<Self>> {
        let named = WEBHOOK_VARIABLES.into_iter().find_map(|variable| {
            let value = environment.get(OsStr::new(variable))?.to_string_lossy();
            let text =
                value.trim_matches(|letter: char| letter.is_whitespace() || letter == '\u{feff}');
            (!text.is_empty()).then(|| (variable, text.to_owned()))
        });
        let Some((variable, text)) = named else {
            return Ok(None);
        };
        let unusable = |cause: &str| {
            anyhow!("{variable} is unusable: {cause}; set it to the webhook's URL alone")
        };
        let mut url = parse_url(&text).map_err(|cause| unusable(&cause))?;
        if text.contains(char::is_whitespace) {
            return Err(unusable("it holds more than one word"));
        }
        let service = Service::of(url.path()).unwrap_or(match variable.starts_with("DISCORD") {
            true => Service::Discord,
            false => Service::Plain,
        });
        // Without this, Discord reports success even for a message that it does not save.
        if service.is_discord() && !url.query_pairs().any(|(name, _)| name == "wait") {
            url.query_pairs_mut().append_pair("wait", "true");
        }
        Ok(Some(Self {
            variable,
            service,
            transport: Arc::new(Transport::to_secret(url, TIMEOUT, environment)?),
        }))
    }

    /// Posts one message with the first of `alerts`, and waits for the answer.
    pub fn post(&self, campaign: &str, alerts: &[Alert]) -> Reply {
        let (body, count) = self.service.message(campaign, alerts);
        let outcome = (self.transport).post(body.to_string(), &Cancel::default());
        let asked = outcome.as_ref().ok().and_then(asked_pause);
        let is_final =
            (outcome.as_ref()).is_ok_and(|reply| matches!(reply.status, 401 | 404 | 410));
        let accepted = match outcome {
            Ok(response) if (200..300).contains(&response.status) => Ok(count),
            Ok(response) => Err(self.refusal(&response)),
            Err(failure) => Err(format!(
                "cannot reach the webhook: {failure}; check the network and {}",
                self.variable
            )),
        };
        Reply {
            accepted,
            is_final,
            pause: (asked.unwrap_or_default()).clamp(self.service.min_interval(), MAX_PAUSE),
        }
    }

    fn refusal(&self, response: &Response) -> String {
        let (status, variable) = (response.status, self.variable);
        let fix = match status {
            // Its body may hold the other URL, which is a secret too.
            300..400 => {
                return format!(
                    "the webhook redirects (HTTP {status}), which is not followed; set {variable} to the final URL"
                );
            }
            429 => "it limits the rate of messages".to_owned(),
            500.. => "see the service's log or status page".to_owned(),
            _ => format!("check {variable}, and that the webhook still exists"),
        };
        let words = self.transport.quote(&response.body);
        let answer = format!("HTTP {status} {words}");
        format!("the webhook answers {}; {fix}", answer.trim_end())
    }
}

/// The longest of `Retry-After` and Discord's two ways to ask for a pause.
fn asked_pause(response: &Response) -> Option<Duration> {
    let header =
        |name: &str| -> Option<f64> { response.headers.get(name)?.to_str().ok()?.parse().ok() };
    let until_reset =
        header("x-ratelimit-reset-after").filter(|_| header("x-ratelimit-remaining") == Some(0.0));
    let body: Value = serde_json::from_str(&response.body).unwrap_or_default();
    let seconds = until_reset.into_iter().chain(body["retry_after"].as_f64());
    let pauses = seconds.filter_map(|seconds| Duration::try_from_secs_f64(seconds).ok());
    pauses.chain(response.retry_after).max()
}
