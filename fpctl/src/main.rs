//! `fpctl`: FuzzPilot's command line.

mod arguments;
mod commands;
mod output;
mod terminal;

use crate::output::warn;
use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, Parser};
use commands::Command;
use fuzzpilot_base::cancel::Cancelled;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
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

/// A stray word is most likely the value of a flag that needs `=`, or else a program.
fn tip_for(word: &str) -> Option<String> {
    let words = Vec::from_iter(std::env::args_os());
    let fpctl = Arguments::command();
    let command = fpctl.find_subcommand(words.get(1)?)?;
    let is_typed = |flag: &String| words.windows(2).any(|pair| pair == [flag, word]);
    let joined = (command.get_arguments())
        .filter(|flag| flag.is_require_equals_set())
        .filter(|flag| (flag.get_possible_values().iter()).any(|it| it.matches(word, true)))
        .filter_map(|flag| Some(format!("--{}", flag.get_long()?)))
        .find(is_typed);
    match joined {
        Some(flag) => Some(format!("write {flag}={word}")),
        None => (command.get_arguments().any(clap::Arg::is_last_set))
            .then(|| "put `--` before the program and its arguments".into()),
    }
}

fn with_tip(mut error: clap::Error) -> clap::Error {
    let is_unknown = error.kind() == clap::error::ErrorKind::UnknownArgument;
    let word = error.get(ContextKind::InvalidArg).map(ToString::to_string);
    let stray = word.filter(|word| is_unknown && !word.starts_with('-'));
    if let Some(tip) = stray.and_then(|word| tip_for(&word)) {
        error.insert(
            ContextKind::Suggested,
            ContextValue::StyledStrs(vec![tip.into()]),
        );
    }
    error
}

fn main() -> ExitCode {
    let arguments = Arguments::try_parse().unwrap_or_else(|error| with_tip(error).exit());
    // Several commands replay crashes by the thousand, and a core file of each would fill the disk.
    let _ = setrlimit(
        Resource::Core,
        Rlimit {
            current: Some(0),
            ..getrlimit(Resource::Core)
        },
    );
    let is_closed_pipe = |cause: &io::Error| cause.kind() == ErrorKind::BrokenPipe;
    match arguments.command.run(&mut io::stdout().lock()) {
        Ok(code) => code,
        Err(error) if error.is::<Cancelled>() => output::INTERRUPTED.into(),
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            warn(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}
