//! `fpctl triage`: from crashing inputs to ranked bugs.

pub mod summary;

use crate::arguments::parse_duration;
use crate::output::{CRASHES_FOUND, INTERRUPTED, print_json};
use crate::terminal::Terminal;
use anyhow::Result;
use clap::value_parser;
use fuzzpilot_tools::triage::{self, DEFAULT_RUNS, Rank, Request};
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// The command line of `fpctl triage`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fpctl triage out
  fpctl triage out -- fuzz-builds/asan-ubsan/target @@
  fpctl triage crashes --json -- ./target @@ | jq '.bugs[].title'")]
pub struct Arguments {
    /// A campaign's output folder, or any folder of inputs
    folder: PathBuf,
    /// Where the findings go [default: FOLDER/triage for a campaign, else FOLDER-triage]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// How often to run each input
    #[arg(short = 'n', long, value_name = "N", default_value_t = DEFAULT_RUNS,
          value_parser = value_parser!(u32).range(1..=1000))]
    runs: u32,
    /// How many inputs to run at once [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
    /// A run that takes longer is a hang [default: the last given, else 3s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// A run that holds more is out of memory [default: the last given, else 2048]
    #[arg(long, value_name = "MB", value_parser = value_parser!(u64).range(1..))]
    memory: Option<u64>,
    /// Replay every input, not only the new ones
    #[arg(long)]
    again: bool,
    /// Exit with code 3 if there is a bug that is not noise
    #[arg(long)]
    fail_on_bug: bool,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// The target, with @@ for the input's file [default: the last given, else the campaign's]
    #[arg(last = true, value_name = "TARGET")]
    command: Vec<OsString>,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let request = Request {
            command: self.command,
            output: self.output,
            runs: Some(self.runs),
            jobs: self.jobs.map(usize::from),
            timeout: self.timeout,
            memory_mb: self.memory,
            again: self.again,
            folder: self.folder,
        };
        let terminal = Terminal::new(true).catch_signals(|| false)?;
        let findings = terminal.run(triage::run, &request)?;
        let printed = if self.json {
            print_json(&findings, out)
        } else {
            summary::print(&findings, out)
        };
        // A closed pipe must not hide a bug from the caller.
        if terminal.context.is_cancelled() {
            Ok(INTERRUPTED.into())
        } else if self.fail_on_bug && findings.bugs.iter().any(|bug| bug.rank > Rank::Noise) {
            Ok(CRASHES_FOUND.into())
        } else {
            Ok(printed.map(|()| ExitCode::SUCCESS)?)
        }
    }
}
