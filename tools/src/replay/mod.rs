//! Feeds saved statistics through plateau detection, the rules and the report.

mod snapshots;

use crate::{Context, report, settings};
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_analysis::mining;
use fuzzpilot_base::files;
use fuzzpilot_base::text::{counted, duration};
use fuzzpilot_campaign::afl::inputs::Kind;
use fuzzpilot_campaign::afl::queue;
use fuzzpilot_campaign::afl::stats::FuzzerStats;
use fuzzpilot_campaign::config::Config;
use fuzzpilot_campaign::overview::{History, Instance, Overview, Plateau, Sample, Trend};
use fuzzpilot_campaign::plateau::PlateauDetector;
use fuzzpilot_controller::planning::{Board, Proposal, outline, rules};
use fuzzpilot_controller::report::{Document, Table};
use std::fs;
use std::path::{Path, PathBuf};

const INSTANCE_NAME: &str = "replay";
const PROPOSALS: &str = "proposals";
/// By then the rules have been through their material many times.
const MAX_ROUNDS: usize = 100;
const CHART_POINTS: usize = 800;

/// Which statistics to replay.
pub struct Request {
    /// Copies of one instance's `fuzzer_stats`, or folders of them.
    pub sources: Vec<PathBuf>,
    /// A new or empty folder.
    pub output: PathBuf,
    pub config: Option<PathBuf>,
}

/// Returns the report's headline, and the paths of its files.
pub fn run(request: &Request, context: &Context) -> Result<(String, [PathBuf; 2])> {
    let (config, _) = settings::load(request.config.as_deref(), context)?;
    ensure!(
        files::is_empty(&request.output),
        "{} is not empty; choose a new folder with -o",
        request.output.display()
    );
    let mut snapshots = snapshots::read(&request.sources, context)?;
    let curve: Vec<Sample> = snapshots.iter().map(sample).collect();
    let detector = PlateauDetector::new(config.plateau_window, config.plateau_min_new_edges);
    let trend = Trend::of(&curve, detector);
    let proposals = plan(&config, &trend.plateaus, context);
    save(&proposals, &request.output.join(PROPOSALS))?;

    let mut instance = Instance::from_stats(INSTANCE_NAME, snapshots.pop());
    instance.set_state(instance.state);
    instance.set_trend(&trend);
    let overview = Overview::new(&request.output, vec![instance]);
    let history = History {
        curve: thinned(&curve),
        plateaus: trend.plateaus,
        ..History::default()
    };
    let mut document = Document::new(&overview, &history);
    document.headline = format!(
        "A dry run of {} over {}: {}, {}",
        counted(curve.len() as u64, "sample", "samples"),
        duration(overview.totals.elapsed_sec),
        counted(history.plateaus.len() as u64, "plateau", "plateaus"),
        counted(proposals.len() as u64, "proposal", "proposals")
    );
    document.tables.retain(|table| table.title != "Instances");
    if !proposals.is_empty() {
        document.tables.insert(0, table(&proposals));
    }
    let mut chart = report::chart(&overview, &history);
    chart.markers = proposals
        .iter()
        .map(|(at, proposal)| (*at, proposal.recipe.name.clone()))
        .collect();
    chart.markers_name = "recipe proposed".into();
    report::write(&document, &chart, &request.output).map(|files| (document.headline, files))
}

fn sample(stats: &FuzzerStats) -> Sample {
    Sample {
        elapsed_sec: stats.run_time.as_secs_f64(),
        execs: stats.execs_done,
        edges: stats.edges_found,
        corpus: stats.corpus_count,
        ts: stats.last_update as f64,
    }
}

/// Counts back from the last sample, so that it stays.
fn thinned(curve: &[Sample]) -> Vec<Sample> {
    let step = curve.len().div_ceil(CHART_POINTS);
    let kept = curve.iter().rev().step_by(step).rev();
    kept.filter(|sample| sample.edges > 0).copied().collect()
}

/// One round for each plateau. Returns each new proposal with the time of its round.
fn plan(config: &Config, plateaus: &[Plateau], context: &Context) -> Vec<(f64, Proposal)> {
    let mut board = board(config, context);
    let mut proposals = Vec::new();
    for plateau in plateaus.iter().take(MAX_ROUNDS) {
        board.round += 1;
        for proposal in rules::propose(&board, config.trials.candidates) {
            board.live_recipes.push(proposal.recipe.name.clone());
            proposals.push((plateau.noticed_sec, proposal));
        }
    }
    proposals
}

/// The statistics may come from another machine, so a missing target or seed is only a warning.
fn board(config: &Config, context: &Context) -> Board {
    let mut board = Board::default();
    if let Some(binary) = &config.run.binary
        && config.static_analysis
    {
        match mining::mine(binary, &[], &context.cancel) {
            Ok(knowledge) => board.add_knowledge(&knowledge, Vec::new()),
            Err(cause) => context.warn(&format!(
                "the rules do without {}: {cause}",
                binary.display()
            )),
        }
    }
    if let Some(folder) = &config.run.input_dir {
        board.add_samples(&queue::list(folder, Kind::Seeds));
        if board.samples.is_empty() {
            let folder = folder.display();
            context.warn(&format!("the rules do without seeds: {folder} has none"));
        }
    }
    board
}

fn save(proposals: &[(f64, Proposal)], folder: &Path) -> Result<()> {
    let shown = folder.display();
    let advice = || format!("cannot write to {shown}; choose another folder with -o");
    fs::create_dir_all(folder).with_context(advice)?;
    for (_, Proposal { recipe, .. }) in proposals {
        let path = folder.join(format!("{}.json", recipe.tag()));
        fs::write(path, serde_json::to_string(recipe)? + "\n").with_context(advice)?;
    }
    Ok(())
}

fn table(proposals: &[(f64, Proposal)]) -> Table {
    let row = |(at, Proposal { agent, recipe, .. }): &(f64, Proposal)| {
        let name = recipe.name.clone();
        [duration(*at), (*agent).into(), name, outline(recipe)]
    };
    let note =
        format!("What the rules would propose at each plateau. The recipes are in {PROPOSALS}/.");
    let columns = ["At", "Rule", "Recipe", "Holds"];
    Table::new("Proposals", &note, columns, proposals.iter().map(row), 100)
}
