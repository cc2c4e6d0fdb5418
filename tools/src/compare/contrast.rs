//! What a test of a mode against the reference mode allows one to conclude.

use super::crashes::Finds;
use super::statistics::{self, MannWhitney, SIGNIFICANCE};
use serde::Serialize;

/// How a mode's edges or bugs compare with those of the reference mode.
#[derive(Serialize)]
pub struct Contrast {
    /// Of the medians. `None` if the reference's is 0.
    pub ratio: Option<f64>,
    #[serde(flatten)]
    pub test: MannWhitney,
    pub verdict: Verdict,
}

/// The conclusion from one test.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    MoreEdges,
    FewerEdges,
    MoreBugs,
    FewerBugs,
    Sooner,
    Later,
    NoClearDifference,
    TooFewRuns,
    /// It depends on what the crashes of unknown cause are.
    Unknown,
}

impl Verdict {
    /// `leaning` is the verdict if the difference is clear.
    pub fn new(leaning: Self, p: f64, can_tell: bool) -> Self {
        match can_tell {
            false => Self::TooFewRuns,
            true if p > SIGNIFICANCE => Self::NoClearDifference,
            true => leaning,
        }
    }
}

impl Contrast {
    pub fn of_edges(edges: &[u32], reference: &[u32]) -> Option<Self> {
        Self::new(edges, reference, [Verdict::MoreEdges, Verdict::FewerEdges])
    }

    /// The verdict must also hold if each unknown crash of either side is one more bug.
    pub fn of_bugs(runs: &[Finds], reference: &[Finds]) -> Option<Self> {
        let at_most = |runs: &[Finds]| {
            Vec::from_iter(
                runs.iter()
                    .map(|it| (it.bugs.len() + it.unknown.len()) as u32),
            )
        };
        let test = |bugs: &[u32], reference: &[u32]| {
            Self::new(bugs, reference, [Verdict::MoreBugs, Verdict::FewerBugs])
        };
        let (bugs, reference_bugs) = (bug_counts(runs), bug_counts(reference));
        let mut contrast = test(&bugs, &reference_bugs)?;
        let best = test(&at_most(runs), &reference_bugs)?;
        let worst = test(&bugs, &at_most(reference))?;
        if [best.verdict, worst.verdict] != [contrast.verdict; 2] {
            contrast.verdict = Verdict::Unknown;
        }
        Some(contrast)
    }

    fn new(counts: &[u32], reference: &[u32], [more, fewer]: [Verdict; 2]) -> Option<Self> {
        let test = statistics::mann_whitney(counts, reference)?;
        let ratio = statistics::median(counts)? / statistics::median(reference)?;
        let leaning = if test.a12 > 0.5 { more } else { fewer };
        let can_tell = statistics::can_tell(counts.len(), reference.len(), 1);
        Some(Self {
            ratio: ratio.is_finite().then_some(ratio),
            test,
            verdict: Verdict::new(leaning, test.p, can_tell),
        })
    }
}

pub fn bug_counts(runs: &[Finds]) -> Vec<u32> {
    runs.iter().map(|run| run.bugs.len() as u32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_needs_enough_runs_and_a_small_p() {
        let verdict = |edges: &[u32], reference: &[u32]| {
            Contrast::of_edges(edges, reference).map(|contrast| contrast.verdict)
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

    #[test]
    fn a_verdict_on_bugs_stands_only_if_unknown_crashes_cannot_change_it() {
        let runs = |(bugs, unknown): (u32, usize)| {
            let finds = Finds {
                bugs: (0..bugs).map(|id| (id.to_string(), 1.0)).collect(),
                unknown: vec![0.0; unknown],
            };
            vec![finds; 4]
        };
        let contrast = |own, reference| Contrast::of_bugs(&runs(own), &runs(reference)).unwrap();
        assert_eq!(contrast((3, 9), (1, 1)).verdict, Verdict::MoreBugs);
        assert_eq!(contrast((1, 1), (3, 9)).verdict, Verdict::FewerBugs);
        assert_eq!(contrast((3, 0), (1, 2)).verdict, Verdict::Unknown);
        assert_eq!(contrast((0, 1), (0, 0)).verdict, Verdict::Unknown);
        assert_eq!(contrast((3, 0), (0, 0)).ratio, None);
    }
}
