//! `fpctl status`: a campaign's present state.

mod bugs;
mod screen;

use crate::alerts::{self, Thresholds, Watcher, Webhook};
use crate::terminal::{self, Interrupt};
use crate::triage::Bug;
use crate::{exit, report};
use anyhow::{Context, Result, ensure};
use bugs::KnownBugs;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::secrets::WEBHOOK_VARIABLES;
use fuzzpilot_base::text::printable_json;
use fuzzpilot_campaign::overview::{Instance, Overview};
use fuzzpilot_controller::statsd::Statsd;
use screen::Screen;
use serde_json::{Value, json};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

const REFRESH: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(50);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

#[derive(clap::Args)]
#[command(after_help = "\
If FUZZPILOT_WEBHOOK_URL or DISCORD_WEBHOOK_URL is set, --watch triages new crashes and posts alerts
to it: a new bug, a dead instance or run, a lasting stall, a filling disk.

Examples:
  fpctl status out
  fpctl status --watch out
  fpctl status --json out | jq .totals.edges
  AFL_STATSD=1 AFL_STATSD_PORT=9125 fpctl status --watch out
  fpctl status --test-alert
  fpctl status --watch --stall-after 6h out")]
pub struct Arguments {
    /// A campaign's output folder, or one instance's
    #[arg(required_unless_present = "test_alert")]
    folder: Option<PathBuf>,
    /// Refresh every 2 seconds until Ctrl-C, and send alerts if a webhook is named
    #[arg(short, long)]
    watch: bool,
    /// Print every instance and recipe, as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    thresholds: Thresholds,
    /// Post a test message to the webhook, and exit
    #[arg(long, conflicts_with_all = ["watch", "json", "stall_after", "min_free"])]
    test_alert: bool,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let environment: Environment = std::env::vars_os().collect();
        let Some(folder) = self.folder.as_deref().filter(|_| !self.test_alert) else {
            let webhook = Webhook::find(&environment)?.with_context(no_webhook)?;
            alerts::send_test(&webhook)?;
            writeln!(out, "Sent a test alert to {}.", webhook.service.words())?;
            return Ok(ExitCode::SUCCESS);
        };
        let statsd = Statsd::from_environment(&environment).unwrap_or_else(|cause| {
            terminal::warn(&format!("nothing goes to StatsD: {cause}"));
            None
        });
        let statsd = statsd.as_ref();
        if !self.watch {
            let overview = report::read_overview(folder)?;
            self.show(&overview, KnownBugs::of(folder).get(), None, statsd, out)?;
            return Ok(ExitCode::SUCCESS);
        }
        let webhook = Webhook::find(&environment)?;
        ensure!(
            webhook.is_some() || self.thresholds == Thresholds::default(),
            no_webhook()
        );
        self.watch(folder, webhook, statsd, out)?;
        Ok(exit::INTERRUPTED.into())
    }

    fn watch(
        &self,
        folder: &Path,
        webhook: Option<Webhook>,
        statsd: Option<&Statsd>,
        out: &mut impl Write,
    ) -> Result<()> {
        let interrupt = Interrupt::catch()?;
        // First, so that nothing is written in a folder that holds no campaign.
        let Some(mut overview) = await_campaign(folder, &interrupt, || ())? else {
            return Ok(());
        };
        let campaign = folder.canonicalize()?;
        let mut known = KnownBugs::of(&campaign);
        thread::scope(|scope| {
            let start = |webhook| Watcher::new(campaign, webhook, self.thresholds);
            let mut watcher = webhook.map(start).transpose()?;
            let mut refresh = || loop {
                let bugs = known.get();
                if let Some(watcher) = &mut watcher {
                    watcher.observe(&overview, bugs.unwrap_or_default(), scope, &interrupt)?;
                }
                self.show(&overview, bugs, watcher.as_ref(), statsd, out)?;
                let shown = Instant::now();
                while shown.elapsed() < REFRESH {
                    if interrupt.has_come() {
                        return Ok(());
                    }
                    watcher.iter_mut().for_each(Watcher::deliver);
                    thread::sleep(TICK);
                }
                let deliver = || watcher.iter_mut().for_each(Watcher::deliver);
                match await_campaign(folder, &interrupt, deliver)? {
                    Some(fresh) => overview = fresh,
                    None => return Ok(()),
                }
            };
            let outcome = refresh();
            // After an error, too, the triage must end its targets before we do.
            interrupt.flag().cancel();
            watcher.into_iter().for_each(Watcher::finish);
            outcome
        })
    }

    fn show(
        &self,
        overview: &Overview,
        bugs: Option<&[Bug]>,
        watcher: Option<&Watcher>,
        statsd: Option<&Statsd>,
        out: &mut impl Write,
    ) -> Result<()> {
        if let Some(statsd) = statsd {
            for instance in &overview.instances {
                statsd.send(&instance.name, &instance.summary);
            }
        }
        if self.json {
            writeln!(out, "{}", to_json(overview, bugs))?;
        } else {
            let is_cleared = self.watch && io::stdout().is_terminal();
            let before = match (is_cleared, self.watch) {
                (true, _) => CLEAR_SCREEN,
                (false, true) => "\n",
                (false, false) => "",
            };
            // Elsewhere, the lines on stderr stay where they are.
            let panel = watcher.filter(|_| is_cleared).map(Watcher::panel);
            write!(
                out,
                "{before}{}",
                Screen::of_stdout().draw(overview, bugs, panel)
            )?;
        }
        Ok(out.flush()?)
    }
}

/// A campaign that is just starting, or being overwritten, has no instance. `None` after an interrupt.
fn await_campaign(
    folder: &Path,
    interrupt: &Interrupt,
    mut meanwhile: impl FnMut(),
) -> Result<Option<Overview>> {
    let is_absent = |cause: &io::Error| cause.kind() == ErrorKind::NotFound;
    let mut notice = Some(format!(
        "waiting for an AFL++ instance to start in {folder:?}"
    ));
    while !interrupt.has_come() {
        match report::read_overview(folder) {
            Err(error) if error.downcast_ref().is_some_and(is_absent) => {}
            outcome => return outcome.map(Some),
        }
        notice
            .take()
            .iter()
            .for_each(|notice| terminal::warn(notice));
        meanwhile();
        thread::sleep(5 * TICK);
    }
    Ok(None)
}

fn no_webhook() -> String {
    format!(
        "alerts need a webhook: set {} to its URL",
        WEBHOOK_VARIABLES[0]
    )
}

fn to_json(overview: &Overview, bugs: Option<&[Bug]>) -> String {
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
        })
    };
    let document = json!({
        "totals": overview.totals,
        "bugs": bugs.map(<[Bug]>::len),
        "lead": overview.lead().name,
        "recipes": overview.recipes,
        "instances": overview.instances.iter().map(instance).collect::<Value>(),
    });
    printable_json(&document.to_string())
}
