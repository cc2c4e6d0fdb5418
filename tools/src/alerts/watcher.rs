//! Raises a campaign's alerts, shows them, and sends them unless another watcher does.

use super::bugs::{self, Triager};
use super::deaths::{self, Deaths};
use super::ledger::{Ledger, Store};
use super::sender::Sender;
use super::{Thresholds, Webhook};
use crate::Context;
use crate::triage::Bug;
use anyhow::Result;
use fuzzpilot_base::text::{clean, counted};
use fuzzpilot_campaign::overview::Overview;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

/// At the end, how long a message in flight may take, so that the next watcher need not repeat it.
const LAST_WAIT: Duration = Duration::from_millis(500);
const MAX_NOTICES: usize = 20;

/// The alerts of one campaign, from noticing each to its delivery.
pub struct Watcher {
    context: Context,
    campaign: PathBuf,
    webhook: Webhook,
    thresholds: Thresholds,
    store: Store,
    ledger: Ledger,
    /// `None` while another watcher sends.
    sender: Option<Sender>,
    is_unrecorded: bool,
    deaths: Deaths,
    triager: Triager,
    /// The latest alerts and warnings, the oldest first.
    notices: Vec<String>,
}

impl Watcher {
    /// `campaign` is canonical.
    pub fn new(
        campaign: PathBuf,
        webhook: Webhook,
        thresholds: Thresholds,
        context: &Context,
    ) -> Result<Self> {
        let store = Store::of(&campaign);
        let mut watcher = Self {
            ledger: store.read()?,
            store,
            campaign,
            webhook,
            thresholds,
            sender: None,
            is_unrecorded: false,
            deaths: Deaths::default(),
            triager: Triager::new(context),
            context: context.clone(),
            notices: Vec::new(),
        };
        watcher.try_to_take_over()?;
        if watcher.sender.is_none() {
            context.warn(
                "another watcher sends this campaign's alerts; this one takes over when it ends",
            );
        }
        Ok(watcher)
    }

    /// Looks for new alerts. `bugs` are those of the last triage, without noise.
    pub fn observe(&mut self, overview: &Overview, bugs: &[Bug]) -> Result<()> {
        if self.store.is_erased() {
            (self.store, self.sender) = (Store::of(&self.campaign), None);
            self.deaths = Deaths::default();
        }
        if self.sender.is_none() {
            self.try_to_take_over()?;
        }
        let before = self.ledger.raised.clone();
        let raised = &mut self.ledger.raised;
        let mut alerts = self.deaths.check(overview, raised);
        alerts.extend(deaths::check_runs(&self.campaign, raised));
        alerts.extend(self.thresholds.check_disk(&self.campaign, raised));
        alerts.extend(self.thresholds.check_stall(&overview.totals, raised));
        alerts.extend(bugs::check(bugs, &self.campaign, raised));
        for alert in &alerts {
            self.notify(format!("alert: {}", alert.text));
        }
        if self.sender.is_none() {
            return Ok(());
        }
        self.ledger.unsent.extend(alerts);
        if self.ledger.raised != before || self.is_unrecorded {
            self.record();
        }
        if let Some(error) = self.triager.poll(&self.campaign) {
            self.notify(format!(
                "no new bug is seen until triage can run, and `fpctl triage` says: {error:#}"
            ));
        }
        Ok(())
    }

    /// Moves the sending on, without waiting.
    pub fn deliver(&mut self) {
        self.collect_reply(Duration::ZERO);
        if let Some(sender) = &mut self.sender {
            sender.send_if_due(&self.ledger);
        }
    }

    /// For the screen: where alerts go, and the latest notices.
    pub fn panel(&self) -> (String, Vec<String>) {
        let service = self.webhook.service.words();
        let heading = match (&self.sender, self.ledger.unsent.len()) {
            (None, _) => "Alerts are sent by another watcher".to_owned(),
            (Some(sender), unsent) if sender.has_given_up => {
                format!("The webhook is gone ({unsent} unsent)")
            }
            (_, 0) => format!("Alerts go to {service}"),
            (_, unsent) => format!("Alerts go to {service} ({unsent} unsent)"),
        };
        (heading, self.notices.clone())
    }

    fn try_to_take_over(&mut self) -> Result<()> {
        match self.store.claim() {
            Ok(false) => return Ok(()),
            Ok(true) => {}
            // A repeated alert is better than none.
            Err(cause) => self.warn_of_unsaved_ledger(&cause),
        }
        self.ledger = self.store.read()?;
        for alert in self.ledger.unsent.clone() {
            self.notify(format!("alert, still unsent: {}", alert.text));
        }
        let folder = clean(&self.campaign.to_string_lossy());
        let name = format!("{}:{folder}", super::host());
        self.sender = Some(Sender::new(self.webhook.clone(), name, &self.ledger));
        Ok(())
    }

    fn collect_reply(&mut self, timeout: Duration) {
        if let Some(sender) = &mut self.sender
            && let Some(reply) = sender.reply(timeout)
        {
            let news = sender.settle(reply, &mut self.ledger);
            self.record();
            news.into_iter().for_each(|news| self.notify(news));
        }
    }

    fn record(&mut self) {
        match self.store.write(&self.ledger) {
            Ok(()) => self.is_unrecorded = false,
            Err(cause) => self.warn_of_unsaved_ledger(&cause),
        }
    }

    fn warn_of_unsaved_ledger(&mut self, cause: &io::Error) {
        if !std::mem::replace(&mut self.is_unrecorded, true) {
            self.notify(format!(
                "another watcher or a restart will repeat alerts, until {:?} is writable: {cause}",
                self.store.file
            ));
        }
    }

    fn notify(&mut self, notice: String) {
        self.context.warn(&notice);
        self.notices.push(notice);
        let excess = self.notices.len().saturating_sub(MAX_NOTICES);
        self.notices.drain(..excess);
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.collect_reply(LAST_WAIT);
        let unsent = self.ledger.unsent.len() as u64;
        if self.sender.is_some() && unsent > 0 && !self.is_unrecorded {
            let alerts = counted(unsent, "alert is", "alerts are");
            self.context
                .warn(&format!("{alerts} unsent, and kept for the next watcher"));
        }
    }
}
