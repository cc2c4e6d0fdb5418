//! Raises a campaign's alerts, shows them, and sends them unless another watcher does.

use super::bugs::{self, Triager};
use super::courier::Courier;
use super::deaths::{self, Deaths};
use super::ledger::{Ledger, Store};
use super::{Thresholds, Webhook};
use crate::terminal::{self, Interrupt};
use crate::triage::Bug;
use anyhow::Result;
use fuzzpilot_base::text::{clean, counted};
use fuzzpilot_campaign::overview::Overview;
use std::io;
use std::path::PathBuf;
use std::thread::Scope;
use std::time::Duration;

/// At the end, how long a message in flight may take, so that the next watcher need not repeat it.
const LAST_WAIT: Duration = Duration::from_millis(500);
const MAX_NOTICES: usize = 20;

pub struct Watcher<'scope> {
    campaign: PathBuf,
    webhook: Webhook,
    thresholds: Thresholds,
    store: Store,
    ledger: Ledger,
    /// `None` while another watcher sends.
    courier: Option<Courier>,
    is_unrecorded: bool,
    deaths: Deaths,
    triager: Triager<'scope>,
    /// The latest alerts and warnings, the oldest first.
    notices: Vec<String>,
}

impl<'scope> Watcher<'scope> {
    /// `campaign` is canonical.
    pub fn new(campaign: PathBuf, webhook: Webhook, thresholds: Thresholds) -> Result<Self> {
        let store = Store::of(&campaign);
        let mut watcher = Self {
            ledger: store.read()?,
            store,
            campaign,
            webhook,
            thresholds,
            courier: None,
            is_unrecorded: false,
            deaths: Deaths::default(),
            triager: Triager::new(),
            notices: Vec::new(),
        };
        watcher.try_to_take_over()?;
        if watcher.courier.is_none() {
            terminal::warn(
                "another watcher sends this campaign's alerts; this one takes over when it ends",
            );
        }
        Ok(watcher)
    }

    /// Looks for new alerts. `bugs` are those of the last triage, without noise.
    pub fn observe(
        &mut self,
        overview: &Overview,
        bugs: &[Bug],
        scope: &'scope Scope<'scope, '_>,
        interrupt: &'scope Interrupt,
    ) -> Result<()> {
        if self.store.is_erased() {
            (self.store, self.courier) = (Store::of(&self.campaign), None);
            self.deaths = Deaths::default();
        }
        if self.courier.is_none() {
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
            self.tell(format!("alert: {}", alert.text));
        }
        if self.courier.is_none() {
            return Ok(());
        }
        self.ledger.unsent.extend(alerts);
        if self.ledger.raised != before || self.is_unrecorded {
            self.record();
        }
        if let Some(error) = self.triager.tend(&self.campaign, scope, interrupt) {
            self.tell(format!(
                "no new bug is seen until triage can run, and `fpctl triage` says: {error:#}"
            ));
        }
        Ok(())
    }

    /// Moves the sending on, without waiting.
    pub fn deliver(&mut self) {
        self.collect_reply(Duration::ZERO);
        if let Some(courier) = &mut self.courier {
            courier.send_if_due(&self.ledger);
        }
    }

    /// For the screen: where alerts go, and the latest notices.
    pub fn panel(&self) -> (String, &[String]) {
        let service = self.webhook.service.words();
        let heading = match (&self.courier, self.ledger.unsent.len()) {
            (None, _) => "Alerts are sent by another watcher".to_owned(),
            (_, 0) => format!("Alerts go to {service}"),
            (_, unsent) => format!("Alerts go to {service} ({unsent} unsent)"),
        };
        (heading, &self.notices)
    }

    pub fn finish(mut self) {
        self.collect_reply(LAST_WAIT);
        let unsent = self.ledger.unsent.len() as u64;
        if self.courier.is_some() && unsent > 0 && !self.is_unrecorded {
            let alerts = counted(unsent, "alert is", "alerts are");
            terminal::warn(&format!("{alerts} unsent, and kept for the next watcher"));
        }
    }

    fn try_to_take_over(&mut self) -> Result<()> {
        match self.store.claim() {
            Ok(false) => return Ok(()),
            Ok(true) => {}
            // A repeated alert is better than none.
            Err(cause) => self.tell_unrecorded(&cause),
        }
        self.ledger = self.store.read()?;
        for alert in self.ledger.unsent.clone() {
            self.tell(format!("alert, still unsent: {}", alert.text));
        }
        let name = format!(
            "{}:{}",
            super::host(),
            clean(&self.campaign.to_string_lossy())
        );
        self.courier = Some(Courier::new(self.webhook.clone(), name, &self.ledger));
        Ok(())
    }

    fn collect_reply(&mut self, patience: Duration) {
        if let Some(courier) = &mut self.courier
            && let Some(reply) = courier.reply(patience)
        {
            let news = courier.settle(reply, &mut self.ledger);
            self.record();
            news.into_iter().for_each(|news| self.tell(news));
        }
    }

    fn record(&mut self) {
        match self.store.write(&self.ledger) {
            Ok(()) => self.is_unrecorded = false,
            Err(cause) => self.tell_unrecorded(&cause),
        }
    }

    fn tell_unrecorded(&mut self, cause: &io::Error) {
        if !std::mem::replace(&mut self.is_unrecorded, true) {
            self.tell(format!(
                "another watcher or a restart will repeat alerts, until {:?} is writable: {cause}",
                self.store.file
            ));
        }
    }

    fn tell(&mut self, notice: String) {
        terminal::warn(&notice);
        self.notices.push(notice);
        self.notices
            .drain(..self.notices.len().saturating_sub(MAX_NOTICES));
    }
}
