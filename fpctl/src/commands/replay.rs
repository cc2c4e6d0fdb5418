//! `fpctl replay`: saved statistics through plateau detection, the rules and the report.

use crate::output::print_line;
use crate::terminal::Terminal;
use anyhow::Result;
use fuzzpilot_tools::replay;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// The command line of `fpctl replay`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fpctl replay saved/ -o dry-run
  fpctl replay saved/stats.* --config fuzzpilot.yaml -o dry-run
  FUZZPILOT_PLATEAU_WINDOW_SEC=300 fpctl replay saved/ -o dry-run")]
pub struct Arguments {
    /// Copies of one instance's fuzzer_stats, or folders of them, in any order
    #[arg(required = true, value_name = "FILE")]
    sources: Vec<PathBuf>,
    /// A new or empty folder, for the report and the proposed recipes
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Plateau settings, and a target and seeds for the rules to read
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let Self {
            sources,
            output,
            config,
        } = self;
        let (headline, files) = Terminal::plain().run(
            replay::run,
            &replay::Request {
                sources,
                output,
                config,
            },
        )?;
        writeln!(out, "{headline}")?;
        files
            .iter()
            .try_for_each(|file| print_line(&file.to_string_lossy(), out))?;
        Ok(ExitCode::SUCCESS)
    }
}
