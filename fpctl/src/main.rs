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
