//! `fpctl analyze`: what a campaign learns from a target and its seeds.

mod text;

use crate::output::print_json;
use crate::terminal::Terminal;
use anyhow::Result;
use fuzzpilot_tools::analyze;
use fuzzpilot_tools::engines::afl::TargetOptions;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// The command line of `fpctl analyze`.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  fpctl analyze -i seeds -- ./target @@
  fpctl analyze out
  fpctl analyze --json -- ./target")]
pub struct Arguments {
    /// A campaign's output folder, which gives the target, the seeds and the coverage
    #[arg(value_name = "OUT", conflicts_with = "input")]
    campaign: Option<PathBuf>,
    /// The folder of seeds, on which the target is run
    #[arg(short, long, value_name = "FOLDER")]
    input: Option<PathBuf>,
    /// A YAML config file; options override it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The target's source tree [default: that of its build, if it is found]
    #[arg(long, value_name = "FOLDER")]
    source: Option<PathBuf>,
    /// Print JSON, with every list in full
    #[arg(long)]
    json: bool,
    /// The target and its arguments; @@ stands for the input file, which is stdin without it
    #[arg(last = true, value_name = "TARGET")]
    command: Vec<String>,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let Self {
            campaign,
            input,
            config,
            source,
            command,
            json,
        } = self;
        let target = TargetOptions {
            input,
            config,
            source,
            command,
            ..Default::default()
        };
        let terminal = Terminal::cancellable()?;
        let analysis = terminal.run(analyze::run, &analyze::Request { campaign, target })?;
        terminal.context.cancel.check()?;
        match json {
            true => print_json(&analysis, out)?,
            false => text::print(&analysis, out)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
