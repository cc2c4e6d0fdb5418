//! `fpctl status`: a campaign's present state.

mod screen;

use crate::terminal::{self, Interrupt};
use crate::{exit, report};
use anyhow::Result;
use fuzzpilot_controller::report::{Instance, Overview};
use fuzzpilot_controller::statsd::Statsd;
use screen::Screen;
use serde_json::{Value, json};
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

const REFRESH: Duration = Duration::from_secs(2);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  fpctl status out
  fpctl status --watch out
  fpctl status --json out | jq .totals.edges
  AFL_STATSD=1 AFL_STATSD_PORT=9125 fpctl status --watch out")]
pub struct Arguments {
    /// A campaign's output folder, or one instance's
    folder: PathBuf,
    /// Refresh every 2 seconds until Ctrl-C
    #[arg(short, long)]
    watch: bool,
    /// Print every instance and recipe, as one line of JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let statsd =
            Statsd::from_environment(&std::env::vars_os().collect()).unwrap_or_else(|cause| {
                terminal::warn(&format!("nothing goes to StatsD: {cause}"));
                None
            });
        if !self.watch {
            self.show(statsd.as_ref(), out)?;
            return Ok(ExitCode::SUCCESS);
        }
        let interrupt = Interrupt::catch()?;
        while !interrupt.has_come() {
            self.show(statsd.as_ref(), out)?;
            let shown = Instant::now();
            while shown.elapsed() < REFRESH && !interrupt.has_come() {
                thread::sleep(Duration::from_millis(50));
            }
        }
        Ok(exit::INTERRUPTED.into())
    }

    fn show(&self, statsd: Option<&Statsd>, out: &mut impl Write) -> Result<()> {
        let overview = report::read_overview(&self.folder)?;
        if let Some(statsd) = statsd {
            for instance in &overview.instances {
                statsd.send(&instance.name, &instance.summary);
            }
        }
        if self.json {
            writeln!(out, "{}", to_json(&overview))?;
        } else {
            let before = match (self.watch, io::stdout().is_terminal()) {
                (true, true) => CLEAR_SCREEN,
                (true, false) => "\n",
                (false, _) => "",
            };
            write!(out, "{before}{}", Screen::of_stdout().draw(&overview))?;
        }
        Ok(out.flush()?)
    }
}

fn to_json(overview: &Overview) -> String {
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
        "lead": overview.lead().name,
        "recipes": overview.recipes,
        "instances": overview.instances.iter().map(instance).collect::<Value>(),
    });
    terminal::printable_json(&document.to_string())
}
