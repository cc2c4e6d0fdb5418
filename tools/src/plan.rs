//! One round of planning, with no trials and no change to the campaign.

use crate::Context;
use crate::engines::afl::TargetOptions;
use crate::subject::Subject;
use anyhow::{Context as _, Result};
use fuzzpilot_analysis::mining;
use fuzzpilot_base::files;
use fuzzpilot_campaign::record::summary::Summary;
use fuzzpilot_campaign::record::{Decision, memory, spending};
use fuzzpilot_controller::planning::{Agents, Board};
use serde_json::json;
use std::fs;
use std::path::PathBuf;

/// What to plan for.
pub struct Request {
    /// An output folder, unless `target` names a target.
    pub campaign: Option<PathBuf>,
    pub target: TargetOptions,
    /// A folder that gets each proposal as a recipe.
    pub save: Option<PathBuf>,
}

/// Returns what each role was asked, and what came of it.
pub fn run(request: &Request, context: &Context) -> Result<Vec<Decision>> {
    let subject = Subject::open(request.campaign.as_deref(), &request.target, context)?;
    let spent = subject.instance.as_deref().map(spending::of_campaign);
    let mut agents = Agents::new(&subject.campaign, spent.unwrap_or_default())?;
    if !agents.has_model() {
        context.warn(
            "only the rules plan, as no model is set or allowed: see FUZZPILOT_MODEL_ENDPOINT",
        );
    }
    let mut board = gather(&subject, agents.has_model(), context)?;
    let count = subject.campaign.config.trials.candidates;
    let mut decisions = Vec::<Decision>::new();
    context.progress("planning", 0, count);
    let proposals = agents.plan(&mut board, count, &context.cancel, &mut |decision| {
        decisions.push(decision);
        let proposed = decisions.iter().flat_map(|one| &one.recipe).count();
        context.progress("planning", proposed, count);
    });
    context.cancel.check()?;
    if let Some(folder) = &request.save {
        fs::create_dir_all(folder).with_context(|| format!("cannot create {folder:?}"))?;
        for recipe in proposals.iter().map(|proposal| &proposal.recipe) {
            let file = folder.join(format!("{}.json", recipe.name));
            files::replace(&file, format!("{:#}\n", json!(recipe)))?;
        }
    }
    Ok(decisions)
}

fn gather(subject: &Subject, has_model: bool, context: &Context) -> Result<Board> {
    let cancel = &context.cancel;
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
    if let Some(Ok(memos)) = instance.map(memory::read) {
        board.memory.extend(memos);
    }
    let mine = |target: PathBuf| mining::mine(&target, &campaign.library_path(), cancel);
    match campaign.program_to_analyse().map(mine) {
        Some(Ok(knowledge)) => {
            let coverage = subject.coverage(context)?;
            let frontier = knowledge.frontier(&coverage.reached, coverage.total_edges);
            board.add_knowledge(&knowledge, frontier);
        }
        Some(Err(cause)) => context.warn(&format!("the target is not mined: {cause}")),
        None => {}
    }
    if has_model {
        board.add_source(campaign, &subject.entries, cancel);
    }
    // A campaign may be using its own Ghidra project.
    if let Err(cause) = board.add_decompiled(campaign, tempfile::tempdir()?.path(), cancel) {
        context.warn(&format!("planning goes on without Ghidra: {cause}"));
    }
    Ok(board)
}
