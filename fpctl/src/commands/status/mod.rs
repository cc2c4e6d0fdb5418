//! `fpctl status`: a campaign's present state.

mod screen;

use crate::arguments::parse_duration;
use crate::terminal::Terminal;
use anyhow::Result;
use fuzzpilot_base::text::printable_json;
use fuzzpilot_tools::alerts::{self, Thresholds};
use fuzzpilot_tools::status::{self, Status};
use screen::Screen;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

/// The command line of `fpctl status`.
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
    /// Alert when a plateau has lasted this long [default: 2h]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, requires = "watch")]
    stall_after: Option<Duration>,
    /// Alert when the disk has less free [default: 1024, or a tenth of a small disk]
    #[arg(long, value_name = "MB", requires = "watch")]
    min_free: Option<u64>,
    /// Post a test message to the webhook, and exit
    #[arg(long, conflicts_with_all = ["watch", "json", "stall_after", "min_free"])]
    test_alert: bool,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let Some(folder) = self.folder.clone().filter(|_| !self.test_alert) else {
            let service = alerts::send_test(&Terminal::plain().context)?;
            writeln!(out, "Sent a test alert to {service}.")?;
            return Ok(ExitCode::SUCCESS);
        };
        let thresholds = Thresholds {
            stall_after: self.stall_after,
            min_free: self.min_free,
        };
        let request = status::Request { folder, thresholds };
        if self.watch {
            let watch = |request: &_, context: &_| {
                status::watch(request, context, |status| self.show(status, out))
            };
            Terminal::cancellable()?.run(watch, &request)?;
        } else {
            self.show(&Terminal::plain().run(status::run, &request)?, out)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn show(&self, status: &Status, out: &mut impl Write) -> Result<()> {
        if self.json {
            writeln!(out, "{}", printable_json(&status.to_json().to_string()))?;
        } else {
            let is_cleared = self.watch && io::stdout().is_terminal();
            let before = match (is_cleared, self.watch) {
                (true, _) => CLEAR_SCREEN,
                (false, true) => "\n",
                (false, false) => "",
            };
            // Unless the screen is cleared, the alerts stay visible on stderr and need no panel.
            let alerts = status.alerts.as_ref().filter(|_| is_cleared);
            let text = Screen::of_stdout().draw(&status.overview, status.bugs.as_deref(), alerts);
            write!(out, "{before}{text}")?;
        }
        Ok(out.flush()?)
    }
}
