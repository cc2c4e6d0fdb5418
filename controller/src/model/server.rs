//! Asks a server within the campaign's budget, and tries again where that may help.

use super::completion::{self, Complaint};
use super::dialect::Dialect;
use super::transport::Transport;
use super::{ApiKey, ModelError, Question, Reply, STOP_POLL, Usage, estimate_tokens};
use crate::config::{Environment, ModelSettings};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

/// The wait before each retry, unless the server names one.
const BACKOFF: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(1)];
/// A question fails at once rather than wait longer.
const MAX_WAIT: Duration = Duration::from_secs(60);
/// No `Retry-After` keeps us away for longer.
const MAX_PAUSE: Duration = Duration::from_secs(3600);

pub(super) struct Server {
    transport: Arc<Transport>,
    settings: ModelSettings,
    /// The last one that the server accepted.
    dialect: Dialect,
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
        Ok(Self {
            transport: Arc::new(Transport::new(
                endpoint,
                key,
                settings.timeout,
                environment,
            )?),
            settings: settings.clone(),
            dialect: Dialect::new(settings),
            spent,
            paused_until: Instant::now(),
        })
    }

    pub fn address(&self) -> String {
        self.transport.address()
    }

    pub fn ask(&mut self, question: &Question, stop: &AtomicBool) -> (Reply, Usage) {
        let mut usage = Usage::default();
        let reply = self.negotiate(question, stop, &mut usage);
        self.spent += usage;
        (reply.unwrap_or_else(Reply::from), usage)
    }

    fn negotiate(
        &mut self,
        question: &Question,
        stop: &AtomicBool,
        usage: &mut Usage,
    ) -> Result<Reply, ModelError> {
        let mut dialect = self.dialect;
        let mut backoffs = BACKOFF.into_iter();
        let mut last_failure = None;
        loop {
            let request = dialect.request(question, &self.settings);
            let prompt_tokens = estimate_tokens(&request);
            // What the server did wrong says more than that we cannot try again.
            self.check_budget(*usage, prompt_tokens)
                .and_then(|()| self.check_pause())
                .map_err(|obstacle| last_failure.take().unwrap_or(obstacle))?;
            self.wait_out_pause(stop)?;

            usage.calls += 1;
            let (cause, retry_after) = match self.transport.post(request, stop) {
                Ok(response) if matches!(response.status, 200..300) => {
                    self.dialect = dialect;
                    let secrets = &self.transport.secrets;
                    let (reply, tokens) = completion::read(&response.body, prompt_tokens, secrets);
                    *usage += tokens;
                    return Ok(reply);
                }
                Ok(response) => {
                    let complaint = Complaint::new(&response, &self.transport.secrets);
                    let cause = complaint.cause(self.settings.name.is_some());
                    if let ModelError::Rejected(_) = cause {
                        dialect = dialect.adapted(&complaint).ok_or(cause.clone())?;
                        last_failure = Some(cause);
                        continue;
                    }
                    (cause, response.retry_after)
                }
                Err(cause @ ModelError::Connection { .. }) => (cause, None),
                Err(cause) => {
                    // The server may bill a reply that we did not wait for.
                    usage.prompt_tokens += prompt_tokens;
                    usage.completion_tokens += u64::from(self.settings.max_output_tokens);
                    return Err(cause);
                }
            };
            let may_pass = matches!(
                cause,
                ModelError::Connection { .. }
                    | ModelError::RateLimited(_)
                    | ModelError::ServerFailed(_)
            );
            if !may_pass {
                return Err(cause);
            }
            let backoff = backoffs.next();
            let pause = retry_after.or(backoff).unwrap_or_default();
            self.paused_until = Instant::now() + pause.min(MAX_PAUSE);
            if backoff.is_none() {
                return Err(cause);
            }
            last_failure = Some(cause);
        }
    }

    /// A call is made only if its longest reply fits the budget too.
    fn check_budget(&self, mut usage: Usage, prompt_tokens: u64) -> Result<(), ModelError> {
        let settings = &self.settings;
        usage += self.spent;
        usage += Usage {
            calls: 1,
            prompt_tokens,
            completion_tokens: settings.max_output_tokens.into(),
        };
        if usage.calls > settings.max_calls {
            return Err(ModelError::CallsSpent(settings.max_calls));
        }
        if usage.prompt_tokens.saturating_add(usage.completion_tokens) > settings.max_tokens {
            return Err(ModelError::TokensSpent(settings.max_tokens));
        }
        Ok(())
    }

    fn check_pause(&self) -> Result<(), ModelError> {
        match self.paused_until.saturating_duration_since(Instant::now()) {
            pause if pause > MAX_WAIT => Err(ModelError::Paused(pause.as_secs())),
            _ => Ok(()),
        }
    }

    fn wait_out_pause(&self, stop: &AtomicBool) -> Result<(), ModelError> {
        while !stop.load(Ordering::Relaxed) {
            if Instant::now() >= self.paused_until {
                return Ok(());
            }
            thread::sleep(STOP_POLL);
        }
        Err(ModelError::Stopped)
    }
}
