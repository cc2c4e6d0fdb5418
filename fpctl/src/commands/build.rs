//! `fpctl build`: runs the user's build command under each profile.

use crate::arguments::profiles;
use crate::output::{failure_if, print_json, warn};
use crate::terminal::Terminal;
use anyhow::Result;
use fuzzpilot_base::text::printable;
use fuzzpilot_tools::build::{self, Profile};
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

const MAX_NAMED: usize = 3;

/// The command line of `fpctl build`.
#[derive(clap::Args)]
#[command(after_help = "\
The command runs in a copy of the current folder. It must compile with $CC or $CXX, and may link a
libFuzzer-style harness with $LIB_FUZZING_ENGINE.

Examples:
  fpctl build -p afl,cmplog -- make -j4
  fpctl build -- sh -c '$CC harness.c parser.c $LIB_FUZZING_ENGINE -o fuzzer'")]
pub struct Arguments {
    /// The profiles to build [default: all that suit the program, but for asan, msan and lto]
    #[arg(short, long, value_parser = profiles(), value_delimiter = ',', ignore_case = true)]
    profile: Vec<Profile>,
    /// Gets a folder and a log for each profile
    #[arg(short, long, value_name = "FOLDER", default_value = "fuzz-builds")]
    output: PathBuf,
    /// Replace earlier builds of these profiles
    #[arg(long)]
    overwrite: bool,
    /// The project file, whose api_key_env is kept from the build [default with no command: fuzzpilot.yaml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Your build command and its arguments [default: the project file's]
    #[arg(last = true)]
    command: Vec<OsString>,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let request = build::Request {
            profiles: self.profile,
            output: self.output,
            overwrite: self.overwrite,
            config: self.config,
            command: self.command,
        };
        let outcomes = Terminal::cancellable()?.run(build::run, &request)?;
        match self.json {
            true => print_json(&outcomes, out)?,
            false => outcomes.iter().try_for_each(|one| print(one, out))?,
        }
        let has_failed = outcomes.iter().any(|outcome| outcome.error.is_some());
        Ok(failure_if(has_failed))
    }
}

fn print(outcome: &build::Outcome, out: &mut impl Write) -> Result<()> {
    let profile = outcome.profile;
    for program in &outcome.programs {
        writeln!(out, "{profile:<11} {}", printable(program))?;
    }
    if let Some(reason) = &outcome.skipped {
        warn(&format!("{profile}: skipped, as {reason}"));
    }
    if let Some(error) = &outcome.error {
        warn(&format!("{profile}: {error}"));
    }
    let plain = &outcome.not_instrumented;
    if !plain.is_empty() {
        let named = plain[..plain.len().min(MAX_NAMED)].join(", ");
        let others = match plain.len().saturating_sub(MAX_NAMED) {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        warn(&format!("{profile}: not instrumented: {named}{others}"));
    }
    Ok(())
}
