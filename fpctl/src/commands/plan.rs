//! `fpctl plan`: one round of planning, with no trials and no change to the campaign.

use crate::arguments::TargetArguments;
use crate::output::print_json;
use crate::terminal::Terminal;
use anyhow::{Result, bail};
use fuzzpilot_base::text::printable;
use fuzzpilot_campaign::record::{Decision, Source};
use fuzzpilot_controller::planning::outline;
use fuzzpilot_tools::plan;
use serde_json::json;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// The command line of `fpctl plan`.
#[derive(clap::Args)]
#[command(
    after_help = "It fails if a model is configured and none of its replies is usable.

Examples:
  fpctl plan out --save proposals && fpctl trial out proposals
  FUZZPILOT_MODEL_ENDPOINT=http://127.0.0.1:11434/v1 FUZZPILOT_MODEL=NAME fpctl plan -i seeds -- ./target @@"
)]
pub struct Arguments {
    /// An output folder, unless a target is given
    out: Option<PathBuf>,
    /// Write each proposal to this folder, as a recipe
    #[arg(long, value_name = "FOLDER")]
    save: Option<PathBuf>,
    /// Print JSON, with each prompt and reply
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: TargetArguments,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let request = plan::Request {
            campaign: self.out,
            target: self.target.into(),
            save: self.save,
        };
        let decisions = Terminal::cancellable()?.run(plan::run, &request)?;
        match self.json {
            true => print_json(&json!({"decisions": decisions}), out)?,
            false => decisions
                .iter()
                .try_for_each(|decision| print(decision, out))?,
        }
        let asked = || {
            decisions
                .iter()
                .filter(|decision| decision.source != Source::Rules)
        };
        match asked().find_map(|decision| decision.error.as_ref()) {
            Some(cause) if !asked().any(|decision| decision.schema_valid) => {
                bail!("the model gave no usable reply: {cause}")
            }
            _ => Ok(ExitCode::SUCCESS),
        }
    }
}

fn print(decision: &Decision, out: &mut impl Write) -> Result<()> {
    let source = match decision.source {
        Source::Rules => "rule".to_owned(),
        Source::Replay => "replayed".to_owned(),
        Source::Model => format!("model, {} ms", decision.latency_ms),
    };
    writeln!(out, "{} ({source})", decision.agent)?;
    let recipe = decision
        .recipe
        .as_ref()
        .map(|recipe| format!("{}: {}", recipe.name, outline(recipe)));
    for (label, text) in [
        ("failed", decision.error.as_deref()),
        ("diagnosis", Some(decision.diagnosis.as_str())),
        ("repeats", decision.repeats.as_deref()),
        ("memory", Some(decision.memory.as_str())),
        (
            if decision.fallback_used {
                "a rule proposes"
            } else {
                "proposes"
            },
            recipe.as_deref(),
        ),
    ] {
        if let Some(text) = text.filter(|text| !text.is_empty()) {
            writeln!(out, "  {label}: {}", printable(text))?;
        }
    }
    Ok(())
}
