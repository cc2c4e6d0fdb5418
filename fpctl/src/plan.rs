//! `fpctl plan`: one round of planning, with no trials and no change to the campaign.

use crate::exit;
use crate::launch::TargetOptions;
use crate::showmap::Coverage;
use crate::subject::Subject;
use crate::terminal::{self, Interrupt};
use anyhow::{Context, Result, bail};
use fuzzpilot_analysis::mining;
use fuzzpilot_base::text::printable;
use fuzzpilot_campaign::record::summary::Summary;
use fuzzpilot_campaign::record::{Decision, Source, Usage, memory};
use fuzzpilot_controller::planning::{Agents, Board, outline};
use serde_json::json;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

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
    target: TargetOptions,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let subject = Subject::open(self.out.as_deref(), &self.target)?;
        let mut agents = Agents::new(&subject.campaign, Usage::default())?;
        if !agents.has_model() {
            terminal::warn(
                "only the rules plan, as no model is set or allowed: see FUZZPILOT_MODEL_ENDPOINT",
            );
        }
        let interrupt = Interrupt::catch()?;
        let mut board = gather(&subject, agents.has_model(), &interrupt)?;
        let count = subject.campaign.config.trials.candidates;
        let bar = terminal::progress_bar(count as u64).with_message("planning");
        bar.enable_steady_tick(std::time::Duration::from_secs(1));
        let mut decisions = Vec::new();
        let proposals = agents.plan(&mut board, count, interrupt.flag(), &mut |decision| {
            bar.inc(u64::from(decision.recipe.is_some()));
            decisions.push(decision);
        });
        bar.finish_and_clear();
        if interrupt.has_come() {
            return Ok(exit::INTERRUPTED.into());
        }
        if let Some(folder) = &self.save {
            fs::create_dir_all(folder).with_context(|| format!("cannot create {folder:?}"))?;
            for recipe in proposals.iter().map(|proposal| &proposal.recipe) {
                let file = folder.join(format!("{}.json", recipe.name));
                fs::write(&file, format!("{:#}\n", json!(recipe)))
                    .with_context(|| format!("cannot write {file:?}"))?;
            }
        }
        if self.json {
            writeln!(out, "{:#}", json!({"decisions": decisions}))?;
        } else {
            decisions
                .iter()
                .try_for_each(|decision| print(decision, out))?;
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

fn gather(subject: &Subject, has_model: bool, interrupt: &Interrupt) -> Result<Board> {
    let cancel = interrupt.flag();
    let (campaign, instance) = (&subject.campaign, subject.instance.as_deref());
    let mut board = Board::about(campaign);
    board.reason = "asked for by the user".to_owned();
    board.add_samples(&subject.entries);
    if let Some(instance) = instance {
        board.add_blockers(campaign, instance);
    }
    if let Some(summary) = instance.and_then(Summary::read) {
        (board.round, board.outlook) = (summary.rounds, summary.outlook);
        (board.live_recipes, board.yields) = (summary.live_recipes, summary.yields);
        board.telemetry = Some(summary.telemetry);
    }
    if let Some(path) = &campaign.config.memory {
        board.memory = memory::read(path).with_context(|| format!("memory {path:?}"))?;
    }
    board.memory.extend(
        instance
            .and_then(|folder| memory::read(folder).ok())
            .unwrap_or_default(),
    );
    let Some(target) = campaign
        .target()
        .filter(|_| campaign.config.static_analysis)
    else {
        return Ok(board);
    };
    let library_path = env::var_os("LD_LIBRARY_PATH");
    let library_path: Vec<PathBuf> = library_path.iter().flat_map(env::split_paths).collect();
    match mining::mine(&target, &library_path, cancel) {
        Ok(knowledge) => {
            let Coverage {
                reached,
                total_edges,
            } = subject.coverage(interrupt)?;
            board.add_knowledge(&knowledge, knowledge.frontier(&reached, total_edges));
        }
        Err(cause) => terminal::warn(&format!("the target is not mined: {cause}")),
    }
    board.add_source(campaign, has_model, cancel);
    // A campaign may be using its own Ghidra project.
    if let Err(cause) = board.add_decompiled(campaign, tempfile::tempdir()?.path(), cancel) {
        terminal::warn(&format!("planning goes on without Ghidra: {cause}"));
    }
    Ok(board)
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
