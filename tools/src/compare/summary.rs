//! Turns the finished runs into one row for each target and mode, and a list of the bugs.

use super::benchmark::Benchmark;
use super::bugs::{self, Bug};
use super::contrast::{Contrast, bug_counts};
use super::crashes::{Crashes, Finds};
use super::plan::{Cell, Plan};
use super::runs::Outcome;
use super::statistics;
use serde::Serialize;

/// The results of a comparison so far, as `results.json` has them.
#[derive(Serialize)]
pub struct Summary {
    pub plan: Plan,
    pub planned_runs: usize,
    pub finished_runs: usize,
    pub rows: Vec<Row>,
    pub bugs: Vec<Bug>,
}

/// The finished runs of one mode on one target.
#[derive(Serialize)]
pub struct Row {
    pub target: String,
    pub mode: String,
    pub median_edges: Option<f64>,
    pub interval: Option<[u32; 2]>,
    /// `None` for the reference mode itself, and while either side has no run.
    pub against_reference: Option<Contrast>,
    pub bugs: BugCounts,
    pub runs: Vec<Outcome>,
    #[serde(skip)]
    pub finds: Vec<Finds>,
}

/// The distinct bugs of a row's runs. Where there are unknown crashes, these are lower bounds.
#[derive(Serialize)]
pub struct BugCounts {
    pub median: Option<f64>,
    pub interval: Option<[u32; 2]>,
    pub against_reference: Option<Contrast>,
    /// In the order of the row's runs, like the next.
    pub per_run: Vec<u32>,
    pub unknown_crashes: Vec<usize>,
}

impl Summary {
    pub fn new(plan: &Plan, finished: &[(Cell, Outcome)], crashes: &Crashes) -> Self {
        let (mut rows, mut bugs) = (Vec::new(), Vec::new());
        for (index, target) in plan.targets.iter().enumerate() {
            let mut arms: Vec<Vec<Outcome>> = vec![Vec::new(); plan.modes.len()];
            let mut finds: Vec<Vec<Finds>> = vec![Vec::new(); plan.modes.len()];
            for (cell, outcome) in finished.iter().filter(|(cell, _)| cell.target == index) {
                arms[cell.mode].push(outcome.clone());
                finds[cell.mode].push(crashes.finds[cell].clone());
            }
            let reference = edge_counts(&arms[0]);
            for (mode, runs) in arms.into_iter().enumerate() {
                let edges = edge_counts(&runs);
                rows.push(Row {
                    target: target.name.clone(),
                    mode: plan.modes[mode].clone(),
                    median_edges: statistics::median(&edges),
                    interval: statistics::median_interval(&edges),
                    against_reference: Contrast::of_edges(&edges, &reference).filter(|_| mode > 0),
                    bugs: BugCounts::new(&finds[mode], (mode > 0).then_some(&finds[0])),
                    runs,
                    finds: finds[mode].clone(),
                });
            }
            if let Some(entries) = crashes.bugs.get(&index) {
                bugs.extend(bugs::describe(target, &plan.modes, entries, &finds));
            }
        }
        Self {
            plan: plan.clone(),
            planned_runs: plan.cells().len(),
            finished_runs: finished.len(),
            rows,
            bugs,
        }
    }

    /// Each target, with the rows of all its modes.
    pub fn by_target(&self) -> impl Iterator<Item = (&Benchmark, &[Row])> {
        let rows = self.rows.chunks(self.plan.modes.len());
        self.plan.targets.iter().zip(rows)
    }

    pub fn bugs_of<'a>(&'a self, target: &'a Benchmark) -> impl Iterator<Item = &'a Bug> {
        self.bugs.iter().filter(|bug| bug.target == target.name)
    }
}

impl Row {
    pub fn has_crashes(&self) -> bool {
        self.unknown_crashes() > 0 || self.bugs.per_run.iter().any(|&bugs| bugs > 0)
    }

    pub fn unknown_crashes(&self) -> usize {
        self.bugs.unknown_crashes.iter().sum()
    }
}

impl BugCounts {
    fn new(runs: &[Finds], reference: Option<&[Finds]>) -> Self {
        let per_run = bug_counts(runs);
        Self {
            median: statistics::median(&per_run),
            interval: statistics::median_interval(&per_run),
            against_reference: reference.and_then(|reference| Contrast::of_bugs(runs, reference)),
            per_run,
            unknown_crashes: runs.iter().map(|run| run.unknown.len()).collect(),
        }
    }
}

fn edge_counts(runs: &[Outcome]) -> Vec<u32> {
    runs.iter().map(|run| run.edges).collect()
}
