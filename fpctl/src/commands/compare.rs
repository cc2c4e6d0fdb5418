//! `fpctl compare`: which engine or ablation mode reaches more edges and finds more bugs, by repeated runs.

use crate::arguments::{
    EngineArguments, SlurmArguments, TargetArguments, announce, parse_duration,
};
use crate::commands::library;
use crate::output::{self, INTERRUPTED, failure_if, print_json, warn};
use crate::terminal::Terminal;
use anyhow::Result;
use clap::value_parser;
use fuzzpilot_campaign::config::Ablation;
use fuzzpilot_tools::compare::{self, Outcome, PlannedRun, Summary};
use serde_json::json;
use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

/// The page has all of them.
const MAX_SHOWN_BUGS: usize = 20;

/// The command line of `fpctl compare`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fpctl compare -i seeds -o results --time 30m -j 4 -- ./target @@
  fpctl compare targets/*/fuzzpilot.yaml -o results --modes baseline-afl,rule-only,full-agent
  fpctl compare -i seeds -o results --engine afl,libfuzzer=./harness,radamsa -- ./target
  fpctl compare targets/*/fuzzpilot.yaml -o results --time 24h --slurm --sbatch=--time=25:00:00

Run the same command again to go on after an interruption, or to gather Slurm's results.")]
pub struct Arguments {
    /// Config files, one for each target
    #[arg(value_name = "CONFIG", conflicts_with_all = ["config", "command"])]
    configs: Vec<PathBuf>,
    /// The folder for the runs and the results
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,
    /// Ablation modes; the others are tested against the first
    #[arg(long, value_delimiter = ',', default_value = "baseline-afl,full-agent")]
    modes: Vec<Ablation>,
    /// Runs of each mode on each target
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(1..=1000))]
    repeats: u32,
    /// The length of a run, such as 90s or 24h [default: afl.main_budget_sec, or 10m]
    #[arg(long, value_parser = parse_time)]
    time: Option<Duration>,
    /// afl-fuzz's random seed in the first repeat; each further repeat adds 1
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u32,
    /// Runs at a time, each on one core
    #[arg(
        short,
        long,
        value_name = "N",
        default_value = "1",
        conflicts_with = "slurm"
    )]
    jobs: NonZeroUsize,
    /// Print the plan and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    slurm: SlurmArguments,
    #[command(flatten)]
    engines: EngineArguments,
    #[command(flatten)]
    target: TargetArguments,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let terminal = Terminal::cancellable()?;
        // Slurm's tasks run this same command, and a dry run shows the one that they would run.
        let mut arguments: Vec<OsString> = env::args_os().skip(1).collect();
        let is_dry_run = |word: &OsString| self.dry_run && word == "--dry-run";
        if let Some(at) = arguments.iter().position(is_dry_run) {
            arguments.remove(at);
        }
        let request = compare::Request {
            configs: self.configs,
            target: self.engines.add_to(self.target.into()),
            output: self.output,
            modes: self.modes,
            repeats: self.repeats,
            time: self.time,
            seed: self.seed,
            jobs: self.jobs.get(),
            library: library::find(&terminal.context)?,
            slurm: self.slurm.options(arguments, &terminal.context)?,
            is_dry_run: self.dry_run,
        };
        // Messages about Slurm go to standard error if standard output is JSON.
        let mut news = Vec::new();
        let mut code = ExitCode::SUCCESS;
        match terminal.run(compare::run, &request)? {
            Outcome::Planned {
                plan,
                runs,
                sbatch_line,
            } => {
                match self.json {
                    true => print_json(&json!({"plan": plan, "runs": runs}), out)?,
                    false => print_plan(&runs, compare::plan_notes(&plan, &runs), out)?,
                }
                if let Some(line) = sbatch_line {
                    writeln!(news, "{line}")?;
                }
            }
            Outcome::Ran {
                summary,
                has_failed,
                submission,
            } => {
                code = submission
                    .map_or(Ok(failure_if(has_failed)), |job| announce(&job, &mut news))?;
                match summary {
                    Some(summary) if self.json => print_json(&summary, out)?,
                    Some(summary) if summary.finished_runs > 0 => {
                        print_results(&summary, &request.output, out)?
                    }
                    _ => {}
                }
            }
        }
        match self.json {
            true => io::stderr().write_all(&news)?,
            false => out.write_all(&news)?,
        }
        if terminal.context.is_cancelled() {
            warn("interrupted: the same command keeps the finished runs and does the others");
            return Ok(INTERRUPTED.into());
        }
        Ok(code)
    }
}

fn print_plan(runs: &[PlannedRun], notes: Vec<String>, out: &mut impl Write) -> io::Result<()> {
    for run in runs {
        match run.is_finished {
            true => writeln!(out, "# {}: finished", run.label)?,
            false => writeln!(out, "# {}\n{}", run.label, run.command)?,
        }
    }
    notes.iter().try_for_each(|note| writeln!(out, "# {note}"))
}

fn print_results(summary: &Summary, folder: &Path, out: &mut impl Write) -> io::Result<()> {
    for table in compare::tables(summary, MAX_SHOWN_BUGS) {
        let heading = table.columns.iter().map(|column| column.name.into());
        let rows = [heading.collect()].into_iter().chain(table.rows);
        let lines = output::table(rows, |at| table.columns[at].is_number);
        writeln!(out, "{}\n", lines.join("\n"))?;
        writeln!(out, "{}\n", table.note.replace(". ", ".\n"))?;
    }
    let page = compare::results_file(folder).unwrap_or_default();
    writeln!(out, "The tables and the plots are in {page:?}.")
}

fn parse_time(text: &str) -> Result<Duration, &'static str> {
    let is_allowed = |time: &Duration| (1..=compare::MAX_SECONDS).contains(&time.as_secs());
    let time = parse_duration(text).ok().filter(is_allowed);
    time.ok_or("expected a time from a second to a year, such as 90s, 30m or 24h")
}

#[test]
fn a_time_is_seconds_or_has_units_and_is_within_limits() {
    for text in ["0", "10ms", "2y", "soon", "-1"] {
        assert!(parse_time(text).is_err(), "{text}");
    }
    assert_eq!(parse_time("90"), parse_time("1m 30s"));
}
