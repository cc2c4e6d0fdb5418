//! Rank statistics, which assume nothing about how counts and times are distributed.

pub mod survival;

use serde::Serialize;

pub const SIGNIFICANCE: f64 = 0.05;
/// With fewer runs on each side, no outcome can reach `SIGNIFICANCE`.
pub const MIN_RUNS: usize = 4;
/// The most runs, in both samples together, for which p is exact.
const MAX_EXACT_RUNS: usize = 60;

pub fn median(sample: &[u32]) -> Option<f64> {
    let sorted = sorted(sample);
    let upper = *sorted.get(sorted.len() / 2)?;
    let lower = sorted[(sorted.len() - 1) / 2];
    Some(f64::midpoint(lower.into(), upper.into()))
}

/// Two of the values, which enclose the true median with 95 % confidence or more.
/// `None` below six values, where even the extremes do not.
pub fn median_interval(sample: &[u32]) -> Option<[u32; 2]> {
    let size = sample.len();
    // The chance that no more than `outside` values fall below the true median.
    let mut chance = 0.0;
    let allowed = (0..size).take_while(|&outside| {
        chance += binomial(size, outside) / (size as f64).exp2();
        chance <= SIGNIFICANCE / 2.0
    });
    let outside = allowed.last()?;
    let sorted = sorted(sample);
    Some([sorted[outside], sorted[size - 1 - outside]])
}

/// The result of a Mann-Whitney U test of two samples.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct MannWhitney {
    /// The pairs in which the first sample is ahead; a tie counts as half.
    pub u: f64,
    /// Two-sided.
    pub p: f64,
    pub is_exact: bool,
    /// Vargha and Delaney's effect size: `u` as a share of all pairs.
    pub a12: f64,
}

/// `None` if either sample is empty.
pub fn mann_whitney(first: &[u32], second: &[u32]) -> Option<MannWhitney> {
    let pairs = (first.len() * second.len()) as f64;
    if pairs == 0.0 {
        return None;
    }
    let pooled = sorted(&[first, second].concat());
    // Tied values share their mean rank, which is whole once doubled.
    let doubled_rank = |&value: &u32| {
        let below = pooled.partition_point(|&other| other < value);
        below + 1 + pooled.partition_point(|&other| other <= value)
    };
    let rank_sum: usize = first.iter().map(doubled_rank).sum();
    let u = (rank_sum - first.len() * (first.len() + 1)) as f64 / 2.0;
    let is_exact = pooled.len() <= MAX_EXACT_RUNS;
    let tail = if is_exact {
        let ranks: Vec<usize> = pooled.iter().map(doubled_rank).collect();
        exact_tail(&ranks, first.len(), rank_sum)
    } else {
        normal_tail(&pooled, pairs, u)
    };
    Some(MannWhitney {
        u,
        p: (2.0 * tail).min(1.0),
        is_exact,
        a12: u / pairs,
    })
}

/// Whether samples of these sizes would differ significantly if they did not overlap, once p is
/// corrected for this number of tests.
pub fn can_tell(first_size: usize, second_size: usize, tests: usize) -> bool {
    2.0 * tests as f64 / binomial(first_size + second_size, first_size) <= SIGNIFICANCE
}

/// The smaller tail at `observed`, over every way to pick `size` of the ranks.
fn exact_tail(ranks: &[usize], size: usize, observed: usize) -> f64 {
    // ways[picked][sum]
    let mut ways = vec![vec![0.0; ranks.iter().sum::<usize>() + 1]; size + 1];
    ways[0][0] = 1.0;
    for &rank in ranks {
        for picked in (1..=size).rev() {
            let (fewer, these) = ways.split_at_mut(picked);
            for (count, more) in these[0][rank..].iter_mut().zip(&fewer[picked - 1]) {
                *count += more;
            }
        }
    }
    let at_most: f64 = ways[size][..=observed].iter().sum();
    let at_least: f64 = ways[size][observed..].iter().sum();
    at_most.min(at_least) / binomial(ranks.len(), size)
}

/// The normal approximation, corrected for ties and for continuity.
fn normal_tail(pooled: &[u32], pairs: f64, u: f64) -> f64 {
    let runs = pooled.len() as f64;
    let group_sizes = pooled.chunk_by(u32::eq).map(|group| group.len() as f64);
    let ties: f64 = group_sizes.map(|size| size.powi(3) - size).sum();
    let variance = pairs / 12.0 * (runs + 1.0 - ties / (runs * (runs - 1.0)));
    let distance = (u - pairs / 2.0).abs() - 0.5;
    libm::erfc(distance / (2.0 * variance).sqrt()) / 2.0
}

fn binomial(of: usize, picked: usize) -> f64 {
    (0..picked).fold(1.0, |ways, step| {
        ways * (of - step) as f64 / (step + 1) as f64
    })
}

fn sorted(sample: &[u32]) -> Vec<u32> {
    let mut values = sample.to_vec();
    values.sort_unstable();
    values
}

#[cfg(test)]
mod tests;
