//! `fpctl`: FuzzPilot's command line.

mod recipe;

use clap::{Parser, Subcommand};
use std::io::{self, ErrorKind};
use std::process::ExitCode;

/// Tools for people who fuzz with FuzzPilot. The mutator itself needs none of them.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 success, 1 failure, 2 wrong usage."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Check, list, show and sample recipes and packs
    #[command(subcommand)]
    Recipe(recipe::Command),
}

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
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
            eprintln!("fpctl: {}", printable(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

/// Recipes and file names must not send escape sequences to the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
