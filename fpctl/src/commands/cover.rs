//! `fpctl cover`: source coverage of a corpus, and advice on what holds it back.

use crate::arguments::ProjectArguments;
use crate::output::{print_json, warn_if_cancelled};
use crate::terminal::Terminal;
use anyhow::{Context as _, Result};
use fuzzpilot_tools::cover;
use std::ffi::OsString;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

/// How much of each list the terminal gets.
const MAX_SHOWN_ITEMS: usize = 8;

/// The command line of `fpctl cover`.
#[derive(clap::Args)]
#[command(after_help = "\
A campaign whose target is from `fpctl build` needs no command: its `coverage` build is used.

Examples:
  fpctl cover out
  fpctl cover corpus -- fuzz-builds/coverage/parser @@")]
pub struct Arguments {
    /// A campaign's output folder, or a folder of inputs
    folder: PathBuf,
    /// Where the results go [default: CAMPAIGN/coverage, or INPUTS-coverage]
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// How many inputs run at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    project: ProjectArguments,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// A program built for coverage, and its arguments; @@ is the input's file
    #[arg(last = true)]
    command: Vec<OsString>,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let mut request = cover::Request {
            folder: self.folder,
            output: self.output,
            jobs: self.jobs.map(usize::from),
            command: self.command,
        };
        let mut terminal = Terminal::cancellable()?;
        self.project.apply(&mut terminal.context)?;
        request.complete(&mut terminal.context)?;
        let advice = terminal.run(cover::run, &request);
        let advice = advice.inspect_err(warn_if_cancelled)?.context(
    "no coverage build is known for these inputs: make one from the source with `fpctl build -p coverage`, and name its program after `--`",
)?;
        match self.json {
            true => print_json(&advice, out)?,
            false => write!(out, "{}", advice.to_text(MAX_SHOWN_ITEMS))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
