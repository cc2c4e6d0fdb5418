//! `fpctl doctor`: checks the machine and a campaign's set-up, and gives each problem's fix.

use crate::arguments::CampaignArguments;
use crate::commands::library;
use crate::output::{failure_if, print_json};
use crate::terminal::Terminal;
use anyhow::Result;
use console::style;
use fuzzpilot_base::text::printable;
use fuzzpilot_tools::doctor::{self, Status};
use serde_json::json;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// The command line of `fpctl doctor`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fpctl doctor
  fpctl doctor -i seeds -- ./target @@
  fpctl doctor --config fuzzpilot.yaml --json")]
pub struct Arguments {
    /// The campaign's folder; without it, the disk of the current folder is checked
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    #[command(flatten)]
    target: CampaignArguments,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let terminal = Terminal::cancellable()?;
        let request = doctor::Request {
            output: self.output,
            target: self.target.into(),
            library: library::find(&terminal.context).map_err(|error| format!("{error:#}")),
        };
        let findings = terminal.run(doctor::run, &request)?;
        let is_ok = findings.iter().all(|one| one.status != Status::Failed);
        if self.json {
            print_json(&json!({"ok": is_ok, "checks": findings}), out)?;
            return Ok(failure_if(!is_ok));
        }
        for finding in findings {
            let status = match finding.status {
                Status::Ok => style("ok").green(),
                Status::Warning => style("warning").yellow(),
                Status::Failed => style("FAILED").red(),
            };
            let message = printable(&finding.message);
            writeln!(out, "{status:<8} {:<13} {message}", finding.check)?;
        }
        Ok(failure_if(!is_ok))
    }
}
