//! `fpctl triage`: from crashing inputs to ranked bugs.

mod comparison;
pub mod summary;

use crate::arguments::{ProjectArguments, parse_duration};
use crate::output::{CRASHES_FOUND, INTERRUPTED, print_json};
use crate::terminal::Terminal;
use anyhow::{Result, bail};
use clap::value_parser;
use fuzzpilot_tools::triage::{self, DEFAULT_RUNS, Findings, Rank, Request};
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
  fpctl triage out --baseline known-bugs.json --fail-on-new
  fpctl triage out --program './convert @@ /dev/null'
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
    /// Leave out a campaign's hangs, which take long to examine
    #[arg(long)]
    no_hangs: bool,
    /// Exit with code 3 if there is a bug that is not noise
    #[arg(long)]
    fail_on_bug: bool,
    /// An earlier bugs.json, by which bugs are listed as new, known or fixed
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Exit with code 3 if there is a bug that is neither noise nor in the baseline
    #[arg(long, requires = "baseline", conflicts_with = "fail_on_bug")]
    fail_on_new: bool,
    /// The project's real program, as in './convert @@'; bugs that crash it too come first
    #[arg(long, value_name = "COMMAND", value_parser = parse_command)]
    program: Option<Words>,
    #[command(flatten)]
    project: ProjectArguments,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// The target, with @@ for the input's file [default: the last given, else the campaign's or the project file's]
    #[arg(last = true, value_name = "TARGET")]
    command: Vec<OsString>,
}

/// Under its own name, clap would take a `Vec` for a repeated option.
type Words = Vec<OsString>;

fn parse_command(line: &str) -> Result<Words, &'static str> {
    let words = shlex::split(line).filter(|words| !words.is_empty());
    let words = words.ok_or("expected a program and its arguments, quoted as for a shell")?;
    Ok(words.into_iter().map(OsString::from).collect())
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let mut request = Request {
            command: self.command,
            output: self.output,
            runs: Some(self.runs),
            jobs: self.jobs.map(usize::from),
            timeout: self.timeout,
            memory_mb: self.memory,
            again: self.again,
            skips_hangs: self.no_hangs,
            baseline: self.baseline,
            program: self.program.unwrap_or_default(),
            folder: self.folder,
        };
        let mut terminal = Terminal::new(true).catch_signals(|| false)?;
        self.project.apply(&mut terminal.context)?;
        request.complete(&mut terminal.context)?;
        let findings = terminal.run(triage::run, &request)?;
        let printed = if self.json {
            print_json(&findings, out)
        } else {
            summary::print(&findings, out).and_then(|()| comparison::print(&findings, out))
        };
        // A closed pipe must not hide a bug from the caller.
        if terminal.context.is_cancelled() {
            Ok(INTERRUPTED.into())
        } else if self.fail_on_bug && findings.bugs.iter().any(|bug| bug.rank > Rank::Noise)
            || self.fail_on_new
                && (findings.review.baseline.iter()).any(|bugs| !bugs.new.is_empty())
        {
            Ok(CRASHES_FOUND.into())
        } else {
            if self.fail_on_bug || self.fail_on_new {
                check_all_ran(&findings)?;
            }
            Ok(printed.map(|()| ExitCode::SUCCESS)?)
        }
    }
}

/// A gate must not pass for inputs that nobody has seen run.
fn check_all_ran(findings: &Findings) -> Result<()> {
    match (findings.skipped.first(), findings.pending_inputs) {
        (None, 0) => Ok(()),
        (Some(file), _) => bail!(
            "cannot rule out a bug, as {} was not run: {}",
            file.path,
            file.reason
        ),
        (None, left) => {
            bail!("cannot rule out a bug, as {left} of the inputs were not run: triage again")
        }
    }
}
