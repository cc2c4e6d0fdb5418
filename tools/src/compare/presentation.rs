//! The plan and the results in words.

use super::plan::{Cell, Plan};
use super::runs::Comparison;
use super::statistics::{MIN_RUNS, SIGNIFICANCE};
use super::summary::{Contrast, Row, Summary, Verdict};
use fuzzpilot_base::text::{UNKNOWN, count, counted, duration};
use fuzzpilot_controller::report::Table;
use serde::Serialize;

/// One run of a dry run's list.
#[derive(Serialize)]
pub struct PlannedRun {
    pub target: String,
    pub mode: String,
    pub repeat: u32,
    pub seed: u64,
    pub is_finished: bool,
    pub command: String,
    #[serde(skip)]
    pub label: String,
    #[serde(skip)]
    seconds: u64,
}

pub(super) fn planned_runs(comparison: &Comparison) -> Vec<PlannedRun> {
    let (plan, jobs) = (comparison.plan, comparison.jobs);
    let environment = &comparison.context.environment;
    let describe = |cell: Cell| PlannedRun {
        target: plan.targets[cell.target].name.clone(),
        mode: plan.modes[cell.mode].clone(),
        repeat: cell.repeat + 1,
        seed: plan.seed_of(cell),
        is_finished: comparison.folder.outcome(cell).is_some(),
        command: jobs[cell.target].shell_line(&comparison.instance(cell), environment),
        label: plan.label_of(cell),
        seconds: plan.targets[cell.target].seconds,
    };
    plan.cells().into_iter().map(describe).collect()
}

/// What is left to do, and whether that can show a difference.
pub fn plan_notes(plan: &Plan, runs: &[PlannedRun]) -> Vec<String> {
    let left = runs.iter().filter(|run| !run.is_finished);
    let runs = counted(left.clone().count() as u64, "run", "runs");
    let time = duration(left.map(|run| run.seconds).sum::<u64>() as f64);
    let mut notes = vec![format!("{runs} to do, {time} on one core.")];
    notes.extend((plan.modes.len() > 1 && (plan.repeats as usize) < MIN_RUNS).then(too_few_runs));
    notes
}

pub fn table(summary: &Summary) -> Table {
    let columns = [
        "Target",
        "Mode",
        "#Runs",
        "#Median edges",
        "#95% interval",
        "#Ratio",
        "#U",
        "#p",
        "#A12",
        "Verdict",
    ];
    let (rows, note) = (summary.rows.iter().map(cells), notes(summary).join(" "));
    Table::new("Edges", &note, columns, rows, usize::MAX)
}

fn cells(row: &Row) -> [String; 10] {
    let known = |text: Option<String>| text.unwrap_or(UNKNOWN.into());
    let contrast = |show: fn(&Contrast) -> String| known(row.against_reference.as_ref().map(show));
    let with_half =
        |median: f64| count(median as u64) + if median.fract() > 0.0 { ".5" } else { "" };
    let range = |[low, high]: [u32; 2]| format!("{} to {}", count(low), count(high));
    [
        row.target.clone(),
        row.mode.clone(),
        row.runs.len().to_string(),
        known(row.median_edges.map(with_half)),
        known(row.interval.map(range)),
        contrast(|contrast| format!("{:.2}", contrast.ratio)),
        contrast(|contrast| contrast.test.u.to_string()),
        contrast(|contrast| match contrast.test.p {
            ..0.001 => format!("{:.1e}", contrast.test.p),
            p => format!("{p:.3}"),
        }),
        contrast(|contrast| format!("{:.2}", contrast.test.a12)),
        contrast(|contrast| words(contrast.verdict).into()),
    ]
}

fn words(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::MoreEdges => "more edges",
        Verdict::FewerEdges => "fewer edges",
        Verdict::NoClearDifference => "no clear difference",
        Verdict::TooFewRuns => "too few runs to tell",
    }
}

pub fn notes(summary: &Summary) -> Vec<String> {
    let mut notes = Vec::new();
    let (finished, planned) = (summary.finished_runs, summary.planned_runs);
    if finished < planned {
        notes.push(format!("Only {finished} of {planned} runs have finished."));
    }
    let contrasts = summary.rows.iter().flat_map(|row| &row.against_reference);
    let verdicts: Vec<Verdict> = contrasts.map(|contrast| contrast.verdict).collect();
    if !verdicts.is_empty() {
        notes.push(format!(
            "Each mode is tested against {} by Mann-Whitney U; a clear difference has p of {SIGNIFICANCE} or less.",
            summary.plan.modes[0]
        ));
    }
    if let tests @ 2.. = verdicts.len() {
        notes.push(format!("No p is corrected for there being {tests} tests."));
    }
    if verdicts.contains(&Verdict::TooFewRuns) {
        notes.push(too_few_runs());
    }
    if summary.rows.iter().any(|row| row.interval.is_none()) {
        notes.push("An interval takes 6 runs.".into());
    }
    notes
}

fn too_few_runs() -> String {
    format!(
        "There are too few runs to tell: a difference can show from {MIN_RUNS} repeats on, and 10 or more are usual."
    )
}
