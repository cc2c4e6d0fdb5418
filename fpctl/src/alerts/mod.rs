//! The alerts of `fpctl status --watch`: a new bug, a dead instance or run, a stall, a full disk.

mod bugs;
mod courier;
mod deaths;
mod ledger;
mod payload;
mod thresholds;
mod watcher;
mod webhook;

pub use thresholds::Thresholds;
pub use watcher::Watcher;
pub use webhook::Webhook;

use anyhow::{Result, anyhow};
use fuzzpilot_base::text::clean;
use ledger::{Alert, Kind};

/// Posts one message, with no second attempt.
pub fn send_test(webhook: &Webhook) -> Result<()> {
    let alert = Alert::new(Kind::Test, "", "This is a test: alerts will arrive here.");
    let reply = webhook.post(&host(), &[alert]);
    reply.accepted.map(drop).map_err(|cause| anyhow!(cause))
}

fn host() -> String {
    clean(&rustix::system::uname().nodename().to_string_lossy())
}
