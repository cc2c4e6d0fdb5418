//! Gets the ledger's unsent alerts to the webhook: one message at a time, paced, and never blocking.

use super::ledger::Ledger;
use super::webhook::{MAX_PAUSE, Reply, Webhook};
use fuzzpilot_campaign::overview::now;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

const FIRST_BACK_OFF: Duration = Duration::from_secs(2);
const MAX_BACK_OFF: Duration = Duration::from_secs(300);

/// Posts unsent alerts in the background, and backs off while the service fails.
pub struct Sender {
    webhook: Webhook,
    campaign: String,
    in_flight: Option<Receiver<Reply>>,
    /// Since the last success.
    failures: u32,
    next_attempt: Instant,
    pub has_given_up: bool,
}

impl Sender {
    /// Keeps to a pause that an earlier watcher was asked for.
    pub fn new(webhook: Webhook, campaign: String, ledger: &Ledger) -> Self {
        let pause = Duration::try_from_secs_f64(ledger.paused_until - now()).unwrap_or_default();
        Self {
            webhook,
            campaign,
            in_flight: None,
            failures: 0,
            has_given_up: false,
            next_attempt: Instant::now() + pause.min(MAX_PAUSE),
        }
    }

    pub fn send_if_due(&mut self, ledger: &Ledger) {
        let is_free = self.in_flight.is_none() && Instant::now() >= self.next_attempt;
        if !is_free || self.has_given_up || ledger.unsent.is_empty() {
            return;
        }
        let (sender, receiver) = mpsc::channel();
        let (webhook, campaign) = (self.webhook.clone(), self.campaign.clone());
        let alerts = ledger.unsent.clone();
        // Never joined, so that a slow service cannot hold up Ctrl-C.
        thread::spawn(move || sender.send(webhook.post(&campaign, &alerts)));
        self.in_flight = Some(receiver);
    }

    /// The answer to the message in flight, if it comes within `timeout`.
    pub fn reply(&mut self, timeout: Duration) -> Option<Reply> {
        let reply = self.in_flight.as_ref()?.recv_timeout(timeout).ok()?;
        self.in_flight = None;
        Some(reply)
    }

    /// Enters a reply in the ledger. Returns what to tell the user when an outage begins or ends.
    pub fn settle(&mut self, reply: Reply, ledger: &mut Ledger) -> Option<String> {
        ledger.paused_until = now() + reply.pause.as_secs_f64();
        let had_failed = self.failures > 0;
        match reply.accepted {
            Ok(count) => {
                ledger.unsent.drain(..count);
                (self.failures, self.next_attempt) = (0, Instant::now() + reply.pause);
                had_failed.then(|| "the webhook takes alerts again".to_owned())
            }
            Err(cause) if reply.is_final => {
                self.has_given_up = true;
                Some(format!(
                    "alerts are no longer sent, but kept for the next watcher: {cause}"
                ))
            }
            Err(cause) => {
                self.next_attempt = Instant::now() + back_off(self.failures).max(reply.pause);
                self.failures += 1;
                (!had_failed).then(|| format!("alerts are kept and tried again: {cause}"))
            }
        }
    }
}

fn back_off(earlier_failures: u32) -> Duration {
    (FIRST_BACK_OFF.saturating_mul(2u32.saturating_pow(earlier_failures))).min(MAX_BACK_OFF)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_back_off_doubles_up_to_its_limit() {
        let seconds = [0, 1, 7, 8, u32::MAX].map(|failures| back_off(failures).as_secs());
        assert_eq!(seconds, [2, 4, 256, 300, 300]);
    }
}
