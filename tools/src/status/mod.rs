//! A campaign's present state: once, or again and again with alerts.

mod bugs;

use crate::alerts::{self, Thresholds, Watcher, Webhook};
use crate::triage::Bug;
use crate::{Context, report};
use anyhow::{Result, ensure};
use bugs::KnownBugs;
use fuzzpilot_base::cancel::Cancelled;
use fuzzpilot_campaign::overview::{Instance, Overview};
use fuzzpilot_controller::statsd::Statsd;
use serde_json::{Value, json};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

const REFRESH: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(50);

/// Which campaign to look at.
pub struct Request {
    /// A campaign's output folder, or one instance's.
    pub folder: PathBuf,
    /// For the alerts of [`watch`].
    pub thresholds: Thresholds,
}

/// One look at a campaign.
pub struct Status {
    pub overview: Overview,
    /// Those of the last triage, without noise.
    pub bugs: Option<Vec<Bug>>,
    /// Where alerts go, and the latest notices with the oldest first.
    pub alerts: Option<(String, Vec<String>)>,
}

/// Also sends the figures to StatsD, if AFL++'s variables ask for that.
pub fn run(request: &Request, context: &Context) -> Result<Status> {
    let overview = report::read_overview(&request.folder)?;
    send_figures(statsd(context).as_ref(), &overview);
    Ok(Status {
        overview,
        bugs: KnownBugs::of(&request.folder).get(context),
        alerts: None,
    })
}

/// Hands `show` a fresh status every few seconds. Ends only with an error, such as cancellation.
///
/// If a webhook is named, this also triages new crashes and sends alerts.
pub fn watch(
    request: &Request,
    context: &Context,
    mut show: impl FnMut(&Status) -> Result<()>,
) -> Result<()> {
    let (statsd, webhook) = (statsd(context), Webhook::find(&context.environment)?);
    ensure!(
        webhook.is_some() || request.thresholds == Thresholds::default(),
        alerts::no_webhook()
    );
    // First, so that nothing is written in a folder that holds no campaign.
    let mut overview = await_campaign(&request.folder, &mut None, context)?;
    let campaign = request.folder.canonicalize()?;
    let mut known = KnownBugs::of(&campaign);
    let start = |webhook| Watcher::new(campaign, webhook, request.thresholds, context);
    let mut watcher = webhook.map(start).transpose()?;
    loop {
        let bugs = known.get(context);
        if let Some(watcher) = &mut watcher {
            watcher.observe(&overview, bugs.as_deref().unwrap_or_default())?;
        }
        send_figures(statsd.as_ref(), &overview);
        show(&Status {
            overview,
            bugs,
            alerts: watcher.as_ref().map(Watcher::panel),
        })?;
        deliver_for(REFRESH, &mut watcher, context)?;
        overview = await_campaign(&request.folder, &mut watcher, context)?;
    }
}

fn statsd(context: &Context) -> Option<Statsd> {
    let warn = |cause| context.warn(&format!("nothing goes to StatsD: {cause}"));
    let statsd = Statsd::from_environment(&context.environment);
    statsd.map_err(warn).ok()?
}

fn send_figures(statsd: Option<&Statsd>, overview: &Overview) {
    if let Some(statsd) = statsd {
        (overview.instances.iter())
            .for_each(|instance| statsd.send(&instance.name, &instance.summary));
    }
}

fn deliver_for(
    time: Duration,
    watcher: &mut Option<Watcher>,
    context: &Context,
) -> Result<(), Cancelled> {
    let until = context.cancel.within(time);
    while until.sleep(TICK).is_ok() {
        watcher.iter_mut().for_each(Watcher::deliver);
    }
    context.cancel.check()
}

/// Waits for an instance: a campaign that is just starting, or being overwritten, has none.
fn await_campaign(
    folder: &Path,
    watcher: &mut Option<Watcher>,
    context: &Context,
) -> Result<Overview> {
    let is_absent = |cause: &io::Error| cause.kind() == ErrorKind::NotFound;
    let mut has_warned = false;
    loop {
        match report::read_overview(folder) {
            Err(error) if error.downcast_ref().is_some_and(is_absent) => {}
            outcome => return outcome,
        }
        if !std::mem::replace(&mut has_warned, true) {
            context.warn(&format!(
                "waiting for an AFL++ instance to start in {folder:?}"
            ));
        }
        deliver_for(5 * TICK, watcher, context)?;
    }
}

impl Status {
    /// Every instance and recipe.
    pub fn to_json(&self) -> Value {
        let overview = &self.overview;
        let instance = |instance: &Instance| {
            let (summary, figures) = (&instance.summary, &instance.summary.telemetry);
            json!({
                "name": instance.name,
                "state": instance.state,
                "has_fuzzpilot": instance.has_fuzzpilot,
                "is_planner": summary.is_planner,
                "updated_ts": summary.ts,
                "elapsed_sec": figures.elapsed.as_secs_f64(),
                "edges": figures.edges_found,
                "total_edges": figures.total_edges,
                "execs": figures.execs_done,
                "execs_per_sec": figures.execs_per_sec,
                "corpus": figures.paths_total,
                "crashes": figures.unique_crashes,
                "hangs": figures.unique_hangs,
                "stability": instance.stats.as_ref().map(|stats| stats.stability),
                "plateau_sec": summary.plateau_sec,
                "outlook": summary.outlook,
                "effect": summary.effect,
            })
        };
        json!({
            "totals": overview.totals,
            "bugs": self.bugs.as_ref().map(Vec::len),
            "lead": overview.lead().name,
            "recipes": overview.recipes,
            "sources": overview.sources,
            "instances": overview.instances.iter().map(instance).collect::<Value>(),
        })
    }
}
