//! The plan in words.

use super::plan::{Cell, Plan};
use super::runs::Comparison;
use super::statistics::MIN_RUNS;
use fuzzpilot_base::text::{counted, duration};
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

pub(super) fn too_few_runs() -> String {
    format!(
        "There are too few runs to tell: a difference can show from {MIN_RUNS} repeats on, and 10 or more are usual."
    )
}
