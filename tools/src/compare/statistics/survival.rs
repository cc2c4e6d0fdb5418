//! Statistics of the time to a bug.
//!
//! A sample has a time for each run, or `None` for a run that ended without the bug. All runs are
//! equally long, so they are censored only at the end, which makes the estimates simple.

use serde::Serialize;

/// The most runs with the bug, in both samples together, for which p is exact. Each doubles the work.
const MAX_EXACT_FINDS: usize = 20;
/// Sums of scores that are closer than this differ only by rounding.
const TOLERANCE: f64 = 1e-9;

/// The Kaplan-Meier curve from 0 to `limit`: each time, and the share of runs that then lack the bug.
pub fn kaplan_meier(sample: &[Option<f64>], limit: f64) -> Vec<(f64, f64)> {
    if sample.is_empty() {
        return Vec::new();
    }
    let (mut curve, mut left) = (vec![(0.0, 1.0)], sample.len());
    let share = |runs: usize| runs as f64 / sample.len() as f64;
    for tied in find_times(sample).chunk_by(f64::eq) {
        left -= tied.len();
        curve.push((tied[0], share(left)));
    }
    curve.push((limit, share(left)));
    curve
}

/// The restricted mean time, which is the area under the Kaplan-Meier curve.
pub fn restricted_mean(sample: &[Option<f64>], limit: f64) -> Option<f64> {
    let sum: f64 = sample.iter().map(|time| time.unwrap_or(limit)).sum();
    (!sample.is_empty()).then(|| sum / sample.len() as f64)
}

/// The result of a log-rank test of two samples.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct LogRank {
    /// The first sample's finds, less those expected if both were alike. Above 0, it is sooner.
    pub excess_finds: f64,
    /// Two-sided.
    pub p: f64,
    pub is_exact: bool,
}

/// `None` if either sample is empty, or neither has the bug.
pub fn log_rank(first: &[Option<f64>], second: &[Option<f64>]) -> Option<LogRank> {
    let (own, pooled) = (find_times(first), find_times(&[first, second].concat()));
    if first.is_empty() || second.is_empty() || pooled.is_empty() {
        return None;
    }
    let runs = first.len() + second.len();
    let (mut at_risk, mut own_at_risk) = (runs as f64, first.len() as f64);
    let (mut excess_finds, mut variance, mut hazard, mut scores) = (0.0, 0.0, 0.0, Vec::new());
    for tied in pooled.chunk_by(f64::eq) {
        let finds = tied.len() as f64;
        let own_finds = own.iter().filter(|&&time| time == tied[0]).count() as f64;
        let share = own_at_risk / at_risk;
        excess_finds += own_finds - finds * share;
        variance += finds * share * (1.0 - share) * (at_risk - finds) / (at_risk - 1.0).max(1.0);
        // A run scores its finds less the hazard that it went through. The scores of a sample add
        // up to its excess finds, whichever runs it has.
        hazard += finds / at_risk;
        scores.extend(tied.iter().map(|_| 1.0 - hazard));
        at_risk -= finds;
        own_at_risk -= own_finds;
    }
    let is_exact = pooled.len() <= MAX_EXACT_FINDS;
    let p = if is_exact {
        let tails = exact_tails(&scores, -hazard, runs, first.len(), excess_finds);
        2.0 * tails[0].min(tails[1])
    } else if variance > 0.0 {
        libm::erfc(excess_finds.abs() / (2.0 * variance).sqrt())
    } else {
        1.0
    };
    Some(LogRank {
        excess_finds,
        p: p.min(1.0),
        is_exact,
    })
}

/// The chances that the scores of `picks` random ones of the `runs` add up to at most `sum`, and to
/// at least `sum`. The runs beyond `scores` lack the bug, and all have the score `censored`.
fn exact_tails(scores: &[f64], censored: f64, runs: usize, picks: usize, sum: f64) -> [f64; 2] {
    let Some((score, rest)) = scores.split_first() else {
        let gap = censored * picks as f64 - sum;
        return [gap <= TOLERANCE, gap >= -TOLERANCE].map(f64::from);
    };
    let mut tails = [0.0; 2];
    let mut add = |ways: usize, picks: usize, sum: f64| {
        if ways > 0 {
            let [low, high] = exact_tails(rest, censored, runs - 1, picks, sum);
            let chance = ways as f64 / runs as f64;
            tails = [tails[0] + chance * low, tails[1] + chance * high];
        }
    };
    add(picks, picks.saturating_sub(1), sum - score);
    add(runs - picks, picks, sum);
    tails
}

/// Holm's correction, after which any false verdict among all the tests is as rare as one alone.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order = Vec::from_iter(0..p_values.len());
    order.sort_by(|&one, &other| p_values[one].total_cmp(&p_values[other]));
    let (mut corrected, mut highest) = (p_values.to_vec(), 0.0_f64);
    for (rank, &at) in order.iter().enumerate() {
        highest = highest.max(p_values[at] * (order.len() - rank) as f64);
        corrected[at] = highest.min(1.0);
    }
    corrected
}

fn find_times(sample: &[Option<f64>]) -> Vec<f64> {
    let mut times = Vec::from_iter(sample.iter().flatten().copied());
    times.sort_by(f64::total_cmp);
    times
}
