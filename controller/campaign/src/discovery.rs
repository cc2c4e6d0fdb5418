//! Estimates how fast a campaign still finds edges, and how many it has yet to find.
//!
//! Good-Turing puts the chance of something new at the share of trials that saw something only
//! once. A greybox fuzzer breaks that twice: a find becomes a seed, whose mutants repeat its edges
//! at once, and each new seed changes what is drawn. So repeats of an edge after its discovery are
//! not counted against it, and only the later half of the executions is taken as the sample.

use serde::{Deserialize, Serialize};

/// Kept points are at least this factor apart in executions, so a year's history has under 1,000.
const SPACING: f64 = 1.03;
const MIN_EXECS: u64 = 1000;
/// The range's constants are fitted to recorded campaigns; `docs/results.md` says how well it holds.
/// The low bound is this share of the smaller gain in the last two doublings of the executions.
const LOW_SHARE: f64 = 0.25;
/// The high bound begins at this multiple of the last doubling's gain.
const HIGH_FACTOR: f64 = 1.5;
/// One find can open a whole feature at any time. The high bound adds this share of all edges for
/// that, but no more than the last few doublings brought, and always a few edges.
const BURST_SHARE: f64 = 0.08;
const BURST_DOUBLINGS: u32 = 5;
const MIN_BURST_EDGES: f64 = 3.0;

/// What more fuzzing is likely to find.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outlook {
    pub edges_per_million_execs: f64,
    /// The new edges to expect from as many executions again.
    pub headroom: u32,
    /// The range in which that number usually falls. Older records have none.
    pub headroom_low: Option<u32>,
    pub headroom_high: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
struct Point {
    /// Since the first observation.
    execs: u64,
    edges: u32,
}

/// A thinned history of edges over executions, from which the [`Outlook`] is estimated.
#[derive(Clone, Debug, Default)]
pub struct Discovery {
    first_execs: Option<u64>,
    /// The last is always the latest observation.
    points: Vec<Point>,
}

impl Discovery {
    /// Takes the campaign's totals. Figures lower than earlier ones are stale, and change nothing.
    pub fn observe(&mut self, execs: u64, edges: u32) {
        let execs = execs.saturating_sub(*self.first_execs.get_or_insert(execs));
        let (execs, edges) = match self.points.last() {
            Some(last) => (execs.max(last.execs), edges.max(last.edges)),
            None => (execs, edges),
        };
        if let [.., before, last] = self.points[..]
            && last.execs as f64 <= before.execs as f64 * SPACING
        {
            self.points.pop();
        }
        self.points.push(Point { execs, edges });
    }

    /// `None` until there are enough executions to tell.
    pub fn outlook(&self) -> Option<Outlook> {
        let now = self.points.last().filter(|now| now.execs >= MIN_EXECS)?;
        let edges = f64::from(now.edges);
        let gain_in = |doublings: u32| edges - self.edges_at(now.execs >> doublings);
        let singletons = gain_in(1);
        let low = LOW_SHARE * singletons.min(gain_in(2) - singletons);
        let burst = (BURST_SHARE * edges).min(gain_in(BURST_DOUBLINGS)) + MIN_BURST_EDGES;
        Some(Outlook {
            // One is added, as no find in the sample doesn't make the chance zero.
            edges_per_million_execs: (singletons + 1.0) * 1e6 / (now.execs as f64 / 2.0),
            // Each new edge costs more than the last, so that a doubling brings about what the last did.
            headroom: singletons.round() as u32,
            headroom_low: Some(low as u32),
            headroom_high: Some((HIGH_FACTOR * singletons + burst).ceil() as u32),
        })
    }

    fn edges_at(&self, execs: u64) -> f64 {
        let after = self.points.partition_point(|point| point.execs <= execs);
        let (from, to) = (self.points[after - 1], self.points[after]);
        let way = (execs - from.execs) as f64 / (to.execs - from.execs) as f64;
        f64::from(from.edges) + way * f64::from(to.edges - from.edges)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fuzzpilot_engine::rng::Rng;

    /// The executions at which a simulated fuzzer finds each edge. Difficulty spans nine orders of
    /// magnitude, and each edge lies behind one of 40 easier ones, as when a find becomes a seed.
    fn discoveries(rng: &mut Rng) -> Vec<f64> {
        let mut found_at = vec![0.0];
        for edge in 1..4000 {
            let hardest = if edge < 40 { 5000 } else { 9000 };
            let mean_wait = 10f64.powf(rng.below(hardest) as f64 / 1000.0);
            let wait = -mean_wait * (rng.between(1, 1000) as f64 / 1000.0).ln();
            found_at.push(found_at[rng.below(edge.min(40))] + wait);
        }
        found_at
    }

    #[test]
    fn predicts_a_fuzzer_whose_finds_open_the_way_to_more() {
        let mut rng = Rng::new(1);
        let mut ratios = Vec::new();
        for _ in 0..21 {
            let found_at = discoveries(&mut rng);
            let edges =
                |execs: u64| found_at.iter().filter(|&&at| at <= execs as f64).count() as u32;
            let mut discovery = Discovery::default();
            (0..=100).for_each(|step| discovery.observe(step * 100_000, edges(step * 100_000)));
            let actual = f64::from(edges(20_000_000) - edges(10_000_000));
            let outlook = discovery.outlook().unwrap();
            let range = outlook.headroom_low..=outlook.headroom_high;
            assert!(range.contains(&Some(actual as u32)), "{actual}: {range:?}");
            ratios.push(f64::from(outlook.headroom) / actual);
        }
        assert!(
            ratios.iter().all(|ratio| (0.5..2.0).contains(ratio)),
            "{ratios:?}"
        );
    }

    #[test]
    fn a_saturated_target_has_no_headroom_and_a_small_history() {
        let mut discovery = Discovery::default();
        discovery.observe(500, 10);
        assert_eq!(discovery.outlook(), None);
        (1..=100_000).for_each(|step| discovery.observe(500 + step * 20, 300));
        discovery.observe(0, 0);
        let outlook = discovery.outlook().unwrap();
        assert_eq!(
            (outlook.headroom, outlook.edges_per_million_execs),
            (0, 1.0)
        );
        assert_eq!(
            outlook.headroom_low.zip(outlook.headroom_high),
            Some((0, 3))
        );
        assert!(discovery.points.len() < 1000);
    }
}
