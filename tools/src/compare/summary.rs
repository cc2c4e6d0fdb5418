//! Turns the finished runs into one row for each target and mode.

use super::plan::{Cell, Plan};
use super::runs::Outcome;
use super::statistics::{self, MannWhitney, SIGNIFICANCE};
use serde::Serialize;

/// The results of a comparison so far, as `results.json` has them.
#[derive(Serialize)]
pub struct Summary {
    pub plan: Plan,
    pub planned_runs: usize,
    pub finished_runs: usize,
    pub rows: Vec<Row>,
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
    pub runs: Vec<Outcome>,
}

/// How a mode's edges compare with those of the reference mode.
#[derive(Serialize)]
pub struct Contrast {
    /// Of the medians.
    pub ratio: f64,
    #[serde(flatten)]
    pub test: MannWhitney,
    pub verdict: Verdict,
}

/// What a test of a mode against the reference allows one to conclude.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    MoreEdges,
    FewerEdges,
    NoClearDifference,
    TooFewRuns,
}

impl Summary {
    pub fn new(plan: &Plan, finished: Vec<(Cell, Outcome)>) -> Self {
        let finished_runs = finished.len();
        let (targets, modes) = (plan.targets.len(), plan.modes.len());
        let mut groups: Vec<Vec<Vec<Outcome>>> = vec![vec![Vec::new(); modes]; targets];
        for (cell, outcome) in finished {
            groups[cell.target][cell.mode].push(outcome);
        }
        let mut rows = Vec::new();
        for (target, arms) in plan.targets.iter().zip(groups) {
            let reference = edge_counts(&arms[0]);
            for (index, runs) in arms.into_iter().enumerate() {
                let edges = edge_counts(&runs);
                rows.push(Row {
                    target: target.name.clone(),
                    mode: plan.modes[index].clone(),
                    median_edges: statistics::median(&edges),
                    interval: statistics::median_interval(&edges),
                    against_reference: Contrast::new(&edges, &reference).filter(|_| index > 0),
                    runs,
                });
            }
        }
        Self {
            plan: plan.clone(),
            planned_runs: plan.cells().len(),
            finished_runs,
            rows,
        }
    }
}

impl Contrast {
    fn new(edges: &[u32], reference: &[u32]) -> Option<Self> {
        let test = statistics::mann_whitney(edges, reference)?;
        let verdict = if !statistics::can_tell(edges.len(), reference.len()) {
            Verdict::TooFewRuns
        } else if test.p > SIGNIFICANCE {
            Verdict::NoClearDifference
        } else if test.a12 > 0.5 {
            Verdict::MoreEdges
        } else {
            Verdict::FewerEdges
        };
        Some(Self {
            ratio: statistics::median(edges)? / statistics::median(reference)?,
            test,
            verdict,
        })
    }
}

fn edge_counts(runs: &[Outcome]) -> Vec<u32> {
    runs.iter().map(|run| run.edges).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_needs_enough_runs_and_a_small_p() {
        let verdict = |edges: &[u32], reference: &[u32]| {
            Contrast::new(edges, reference).map(|contrast| contrast.verdict)
        };
        let (low, high) = ([1, 2, 3, 4], [91, 92, 93, 94]);
        assert_eq!(verdict(&high, &low), Some(Verdict::MoreEdges));
        assert_eq!(verdict(&low, &high), Some(Verdict::FewerEdges));
        assert_eq!(verdict(&high[..3], &low), Some(Verdict::TooFewRuns));
        let overlapping = [3, 92, 93, 94];
        assert_eq!(
            verdict(&overlapping, &low),
            Some(Verdict::NoClearDifference)
        );
        assert_eq!(verdict(&high, &[]), None);
    }
}
