//! `fpctl trial`: tries recipes against each other in short campaigns.

use crate::arguments::{TargetArguments, parse_duration};
use crate::commands::library;
use crate::output::{self, print_json, print_line};
use crate::terminal::Terminal;
use anyhow::{Result, ensure};
use fuzzpilot_base::text::printable;
use fuzzpilot_campaign::record::{Outcome, TrialResult};
use fuzzpilot_tools::trial;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// The command line of `fpctl trial`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fpctl trial out a.json b.json --promote
  fpctl trial -i seeds recipes/ -- ./target @@")]
pub struct Arguments {
    /// An output folder, unless a target is given; then recipe files, or folders of them
    #[arg(required = true, value_name = "[OUT] RECIPE")]
    paths: Vec<PathBuf>,
    /// The fuzzing time of each trial, such as 30s [default: the config's, or 10s]
    #[arg(long, value_parser = parse_duration)]
    time: Option<Duration>,
    /// Trials to run at once [default: the config's, or 1]
    #[arg(short, long, value_parser = clap::value_parser!(u8).range(1..))]
    jobs: Option<u8>,
    /// Hand the winners, and all that the trials found, to the campaign
    #[arg(long)]
    promote: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: TargetArguments,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let terminal = Terminal::cancellable()?;
        let request = trial::Request {
            paths: self.paths,
            target: self.target.into(),
            time: self.time,
            jobs: self.jobs.map(usize::from),
            promote: self.promote,
            library: library::find(&terminal.context)?,
        };
        let results = terminal.run(trial::run, &request)?;
        match self.json {
            true => print_json(&results, out)?,
            false => print(&results, out)?,
        }
        ensure!(
            results
                .trials
                .iter()
                .any(|trial| trial.outcome != Outcome::Failed),
            "every trial failed"
        );
        Ok(ExitCode::SUCCESS)
    }
}

fn print(results: &trial::Results, out: &mut impl Write) -> io::Result<()> {
    let heading = [
        "recipe",
        "outcome",
        "new edges",
        "executions",
        "finds",
        "crashes",
        "hangs",
    ];
    let row = |trial: &TrialResult| {
        let figures = [
            trial.new_edges.into(),
            trial.execs,
            trial.finds.into(),
            trial.crashes.into(),
            trial.hangs.into(),
        ];
        let mut cells = vec![trial.recipe.clone(), trial.outcome.name().into()];
        cells.extend(figures.iter().map(u64::to_string));
        cells.extend(trial.error.as_deref().map(printable));
        cells
    };
    let rows = [heading.map(String::from).into()]
        .into_iter()
        .chain(results.trials.iter().map(row));
    writeln!(
        out,
        "{}",
        output::table(rows, |at| (2..heading.len()).contains(&at)).join("\n")
    )?;
    results
        .promoted
        .iter()
        .try_for_each(|file| print_line(&format!("promoted: {}", file.display()), out))
}
