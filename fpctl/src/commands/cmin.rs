//! `fpctl cmin`: a smaller corpus with the same coverage.

use crate::arguments::parse_duration;
use crate::output::{print_json, print_line, warn_if_cancelled};
use crate::terminal::Terminal;
use anyhow::Result;
use fuzzpilot_tools::corpus;
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// The command line of `fpctl cmin`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fpctl cmin out -o corpus
  fpctl cmin downloads -o seeds -- ./target @@")]
pub struct Arguments {
    /// A campaign's output folder, or any folder of inputs
    folder: PathBuf,
    /// The folder for the result; it must be new or empty
    #[arg(short, long, value_name = "NEW")]
    output: PathBuf,
    /// An input that takes longer is a hang [default: twice the campaign's -t, or 2s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    /// The instrumented target and its arguments, with @@ for the input file [default: the campaign's]
    #[arg(last = true, value_name = "TARGET", value_hint = clap::ValueHint::FilePath)]
    command: Vec<OsString>,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let request = corpus::Request {
            folder: self.folder,
            output: self.output,
            timeout: self.timeout,
            command: self.command,
        };
        let summary = Terminal::cancellable()?.run(corpus::run, &request);
        let summary = summary.inspect_err(warn_if_cancelled)?;
        match self.json {
            true => print_json(&summary, out)?,
            false => print_line(&summary.line(), out)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
