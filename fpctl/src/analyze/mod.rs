//! `fpctl analyze`: what a campaign learns from a target and its seeds.

mod analysis;
mod evidence;
mod text;

use crate::launch::TargetOptions;
use crate::terminal::Interrupt;
use crate::{exit, settings};
use analysis::Analysis;
use anyhow::Result;
use evidence::Evidence;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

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
    /// Print JSON, with every list in full
    #[arg(long)]
    json: bool,
    /// The target and its arguments; @@ stands for the input file, which is stdin without it
    #[arg(last = true, value_name = "TARGET")]
    command: Vec<String>,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let interrupt = Interrupt::catch()?;
        let analysis = self
            .gather(&interrupt)
            .and_then(|evidence| Analysis::of(evidence, interrupt.flag()));
        if interrupt.has_come() {
            return Ok(exit::INTERRUPTED.into());
        }
        if self.json {
            writeln!(out, "{}", serde_json::to_string_pretty(&analysis?)?)?;
        } else {
            text::print(&analysis?, out)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn gather(&self, interrupt: &Interrupt) -> Result<Evidence> {
        if let Some(campaign) = &self.campaign {
            let (config, environment) = settings::load(self.config.as_deref())?;
            let target = self.command.first().map(PathBuf::from);
            return Evidence::of_campaign(campaign, target, &config, environment);
        }
        let options = TargetOptions {
            input: self.input.clone(),
            config: self.config.clone(),
            command: self.command.clone(),
            ..TargetOptions::default()
        };
        Evidence::of_target(options.resolve()?, interrupt)
    }
}
