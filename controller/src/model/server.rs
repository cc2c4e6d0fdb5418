//! Asks a server within the campaign's budget, and tries again where that may help.

use super::complaint::Complaint;
use super::completion;
use super::dialect::Dialect;
use super::{ApiKey, ModelError, Question, Reply, estimate_tokens};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::http::Transport;
use fuzzpilot_campaign::config::{Config, ModelSettings};
use fuzzpilot_campaign::record::Usage;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The wait before each retry, unless the server names one.
const BACKOFF: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(1)];
/// A question fails at once rather than wait longer.
const MAX_WAIT: Duration = Duration::from_secs(60);
/// No `Retry-After` keeps us away for longer.
const MAX_PAUSE: Duration = Duration::from_secs(3600);
/// A reasoning model may spend the default limit on output before it begins its answer.
const MAX_GROWN_OUTPUT_TOKENS: u32 = 32_768;
const OUTPUT_GROWTH: u32 = 4;

pub(super) struct Server {
    transport: Arc<Transport>,
    settings: ModelSettings,
    /// The last one that the server accepted.
    dialect: Dialect,
    /// How far the limit on output may grow. A limit that the user chose does not.
    output_ceiling: u32,
    pub max_prompt_tokens: Option<u32>,
    spent: Usage,
    paused_until: Instant,
}

impl Server {
    pub fn new(
        endpoint: &str,
        settings: &ModelSettings,
        key: Option<ApiKey>,
        environment: &Environment,
        spent: Usage,
    ) -> Result<Self, ModelError> {
        let url = super::endpoint::completions_url(endpoint)?;
        let key = key.as_ref().map(ApiKey::expose);
        Ok(Self {
            transport: Arc::new(Transport::new(url, key, settings.timeout, environment)?),
            settings: settings.clone(),
            dialect: Dialect::new(settings),
            output_ceiling: match settings.max_output_tokens {
                usual if usual == Config::default().model.max_output_tokens => {
                    MAX_GROWN_OUTPUT_TOKENS
                }
                chosen => chosen,
            },
            max_prompt_tokens: None,
            spent,
            paused_until: Instant::now(),
        })
    }

    pub fn address(&self) -> String {
        self.transport.address()
    }

    pub fn ask(&mut self, question: &Question, cancel: &Cancel) -> (Reply, Usage) {
        let mut usage = Usage::default();
        let mut reply = (self.negotiate(question, self.dialect, cancel, &mut usage))
            .unwrap_or_else(Reply::from);
        while reply.object == Err(ModelError::Truncated)
            && self.dialect.output_tokens < self.output_ceiling
        {
            let mut roomier = self.dialect;
            roomier.output_tokens =
                (roomier.output_tokens * OUTPUT_GROWTH).min(self.output_ceiling);
            match self.negotiate(question, roomier, cancel, &mut usage) {
                Ok(next) => reply = next,
                Err(
                    ModelError::TooLong(_) | ModelError::Rejected(_) | ModelError::TokensSpent(_),
                ) => {
                    self.output_ceiling = self.dialect.output_tokens;
                }
                Err(cause) => reply = cause.into(),
            }
        }
        self.spent += usage;
        (reply, usage)
    }

    /// Reads a success. A reply to a part of the prompt is worthless, as the instructions come first.
    fn read(&mut self, body: &str, question: &Question, estimate: u64) -> (Reply, Usage) {
        let (reply, usage) = completion::read(body, estimate, &self.transport.secrets);
        let (bytes, read) = (
            question.system.len() + question.user.len(),
            usage.prompt_tokens,
        );
        if !completion::is_cut(bytes as u64, read) {
            return (reply, usage);
        }
        // The reply needs room in the same context.
        self.max_prompt_tokens = Some(self.settings.max_prompt_tokens.min((read * 2 / 3) as u32));
        (ModelError::PromptCut(read).into(), usage)
    }

    fn negotiate(
        &mut self,
        question: &Question,
        mut dialect: Dialect,
        cancel: &Cancel,
        usage: &mut Usage,
    ) -> Result<Reply, ModelError> {
        let mut backoffs = BACKOFF.into_iter();
        let mut last_failure = None;
        loop {
            let request = dialect.request(question, &self.settings);
            let prompt_tokens = estimate_tokens(&request);
            let pause = self.paused_until.saturating_duration_since(Instant::now());
            // If a retry is ruled out, the failure that called for it is the more useful error.
            self.check_limits(*usage, prompt_tokens, dialect.output_tokens, pause)
                .map_err(|obstacle| last_failure.take().unwrap_or(obstacle))?;
            cancel.sleep(pause).map_err(|_| ModelError::Stopped)?;

            usage.calls += 1;
            let response = self.transport.post(request, cancel);
            let (cause, retry_after) = match response.map_err(ModelError::from) {
                Ok(response) => {
                    let Some(complaint) = Complaint::of(&response, &self.transport.secrets) else {
                        self.dialect = dialect;
                        let (reply, tokens) = self.read(&response.body, question, prompt_tokens);
                        *usage += tokens;
                        return Ok(reply);
                    };
                    let cause = complaint.cause(self.settings.name.is_some());
                    match cause {
                        ModelError::Rejected(_) => {
                            dialect = dialect.adapted(&complaint).ok_or(cause.clone())?;
                            last_failure = Some(cause);
                            continue;
                        }
                        ModelError::RateLimited(_) | ModelError::ServerFailed(_) => {
                            (cause, response.retry_after)
                        }
                        _ => return Err(cause),
                    }
                }
                Err(cause @ ModelError::Connection { .. }) => (cause, None),
                Err(cause) => {
                    // The server may bill a reply that we did not wait for.
                    usage.prompt_tokens += prompt_tokens;
                    usage.completion_tokens += u64::from(dialect.output_tokens);
                    return Err(cause);
                }
            };
            let backoff = backoffs.next();
            let pause = retry_after.or(backoff).unwrap_or_default();
            self.paused_until = Instant::now() + pause.min(MAX_PAUSE);
            if backoff.is_none() {
                return Err(cause);
            }
            last_failure = Some(cause);
        }
    }

    /// A call is made only if its longest reply fits the budget too, and the pause before it is short.
    fn check_limits(
        &self,
        mut usage: Usage,
        prompt_tokens: u64,
        output_tokens: u32,
        pause: Duration,
    ) -> Result<(), ModelError> {
        let settings = &self.settings;
        usage += self.spent;
        usage += Usage {
            calls: 1,
            prompt_tokens,
            completion_tokens: output_tokens.into(),
        };
        if usage.calls > settings.max_calls {
            return Err(ModelError::CallsSpent(settings.max_calls));
        }
        if usage.prompt_tokens.saturating_add(usage.completion_tokens) > settings.max_tokens {
            return Err(ModelError::TokensSpent(settings.max_tokens));
        }
        if pause > MAX_WAIT {
            return Err(ModelError::Paused(pause.as_secs()));
        }
        Ok(())
    }
}
