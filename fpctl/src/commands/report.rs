//! `fpctl report`: a campaign as `report.md` and as one self-contained page.

use crate::output::print_line;
use crate::terminal::Terminal;
use anyhow::Result;
use fuzzpilot_tools::report;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// The command line of `fpctl report`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fpctl report out
  fpctl report out/main -o /tmp/main-report")]
pub struct Arguments {
    /// A campaign's output folder, or one instance's
    folder: PathBuf,
    /// Write report.md and report.html here, not into FOLDER
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let Self { folder, output } = self;
        let files = Terminal::plain().run(report::run, &report::Request { folder, output })?;
        for file in files {
            print_line(&file.to_string_lossy(), out)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
