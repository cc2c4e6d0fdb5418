//! `fpctl`: FuzzPilot's command line.

mod alerts;
mod analyze;
mod build;
mod chart;
mod cmin;
mod commits;
mod compare;
mod completions;
mod corpus;
mod cover;
mod csv;
mod doctor;
mod exit;
mod fault;
mod init;
mod launch;
mod library;
mod lock;
mod plan;
mod pool;
mod program;
mod recipe;
mod replay;
mod report;
mod run;
mod secrets;
mod seeds;
mod settings;
mod showmap;
mod slurm;
mod status;
mod subject;
mod terminal;
mod triage;
mod trial;
mod writeup;

use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, Parser, Subcommand};
use std::io::{self, ErrorKind};
use std::process::ExitCode;

/// Tools for people who fuzz with FuzzPilot. The mutator itself needs none of them.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 success, 1 failure, 2 wrong usage, 3 crashes found (if asked), 130 interrupted."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Fuzz a target, on one core or many
    Run(run::Arguments),
    /// Write a commented starter config
    Init(init::Arguments),
    /// Run your build command with each kind of instrumentation, and keep the results apart
    Build(build::Arguments),
    /// Show what is learned from a target and its seeds: format, words, layout and frontier
    Analyze(analyze::Arguments),
    /// Show a campaign's present state on one screen
    Status(status::Arguments),
    /// Write a campaign's report, as Markdown and as one HTML page
    Report(report::Arguments),
    /// Turn crashes into ranked, minimised bugs, each with a report
    Triage(triage::Arguments),
    /// Show which commits have each bug, and find those that brought it in and fixed it
    Commits(commits::Arguments),
    /// Measure source coverage of a corpus, with advice on what holds it back
    Cover(cover::Arguments),
    /// Write a smaller corpus with the same coverage to a new folder
    Cmin(cmin::Arguments),
    /// Feed saved fuzzer_stats files through plateau detection, the rules and the report
    Replay(replay::Arguments),
    /// Do one round of planning and print the proposals; also tests a model's endpoint
    Plan(plan::Arguments),
    /// Try recipes against each other in short campaigns
    Trial(trial::Arguments),
    /// Compare ablation modes by repeated runs, with statistics and plots
    Compare(compare::Arguments),
    /// Check, list, show and sample recipes and packs
    #[command(subcommand)]
    Recipe(recipe::Command),
    /// Check the machine and a campaign's set-up, and give each problem's fix
    Doctor(doctor::Arguments),
    /// Print the path of libfuzzpilot.so, for use with afl-fuzz itself
    Lib(library::Arguments),
    /// Print a script that completes fpctl's commands in a shell
    Completions(completions::Arguments),
}

/// A stray word is most likely a program, if the command takes one after `--`.
fn with_separator_tip(mut error: clap::Error) -> clap::Error {
    let is_stray_word = error.kind() == clap::error::ErrorKind::UnknownArgument
        && (error.get(ContextKind::InvalidArg))
            .is_some_and(|word| !word.to_string().starts_with('-'));
    let (fpctl, name) = (Arguments::command(), std::env::args_os().nth(1));
    let command = name.and_then(|name| fpctl.find_subcommand(name));
    if is_stray_word
        && command.is_some_and(|command| command.get_arguments().any(clap::Arg::is_last_set))
    {
        let tip = "put `--` before the program and its arguments";
        error.insert(
            ContextKind::Suggested,
            ContextValue::StyledStrs(vec![tip.into()]),
        );
    }
    error
}

fn main() -> ExitCode {
    let arguments = Arguments::try_parse().unwrap_or_else(|error| with_separator_tip(error).exit());
    let outcome = match arguments.command {
        Command::Init(command) => command.run(&mut io::stdout().lock()),
        Command::Build(command) => command.run(&mut io::stdout().lock()),
        Command::Analyze(command) => command.run(&mut io::stdout().lock()),
        Command::Status(command) => command.run(&mut io::stdout().lock()),
        Command::Report(command) => command.run(&mut io::stdout().lock()),
        Command::Cmin(command) => command.run(&mut io::stdout().lock()),
        Command::Commits(command) => command.run(&mut io::stdout().lock()),
        Command::Triage(command) => command.run(&mut io::stdout().lock()),
        Command::Cover(command) => command.run(&mut io::stdout().lock()),
        Command::Replay(command) => command.run(&mut io::stdout().lock()),
        Command::Plan(command) => command.run(&mut io::stdout().lock()),
        Command::Trial(command) => command.run(&mut io::stdout().lock()),
        Command::Run(command) => command.run(&mut io::stdout().lock()),
        Command::Compare(command) => command.run(&mut io::stdout().lock()),
        Command::Doctor(command) => command.run(&mut io::stdout().lock()),
        Command::Lib(command) => command.run(&mut io::stdout().lock()),
        Command::Completions(command) => command.run(&mut io::stdout().lock()),
        Command::Recipe(command) => command.run(&mut io::stdout().lock()),
    };
    match outcome {
        Ok(code) => code,
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            terminal::warn(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}
