//! The alerts of `fpctl status --watch`: a new bug, a dead instance or run, a stall, a full disk.

mod bugs;
mod deaths;
mod ledger;
mod payload;
mod sender;
mod thresholds;
mod watcher;
mod webhook;

pub use thresholds::Thresholds;
pub(crate) use watcher::Watcher;
pub(crate) use webhook::Webhook;

use crate::Context;
use anyhow::{Context as _, Result};
use fuzzpilot_base::secrets::WEBHOOK_VARIABLES;
use fuzzpilot_base::text::clean;
use ledger::{Alert, Kind};

/// Posts one message, with no second attempt, and returns the name of the service that took it.
pub fn send_test(context: &Context) -> Result<&'static str> {
    let webhook = Webhook::find(&context.environment)?.with_context(no_webhook)?;
    let alert = Alert::new(Kind::Test, "", "This is a test: alerts will arrive here.");
    let reply = webhook.post(&host(), &[alert]);
    reply.accepted.map_err(anyhow::Error::msg)?;
    Ok(webhook.service.words())
}

pub(crate) fn no_webhook() -> String {
    let variable = WEBHOOK_VARIABLES[0];
    format!("alerts need a webhook: set {variable} to its URL")
}

fn host() -> String {
    clean(&rustix::system::uname().nodename().to_string_lossy())
}
