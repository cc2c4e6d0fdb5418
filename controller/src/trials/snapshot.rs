//! Chooses the queue entries that trials start from: few enough to load fast, with the most coverage.

use fuzzpilot_campaign::afl::queue::Entry;
use std::cmp::Reverse;
use std::collections::HashMap;

const MAX_ENTRIES: usize = 384;
const MIN_ENTRIES: usize = 16;
/// A child runs each entry about four times before it fuzzes, which should take 10 s at most.
const ENTRIES_PER_EXEC_PER_SEC: f64 = 2.5;
const MAX_BYTES: u64 = 8 << 20;

/// Seeds and the finds with a new edge hold all of the queue's edges. If they are too many, those
/// that were the last to reach the most edges come first; `edges_held` gives that count by id.
/// Entries in `wanted` come before all. A slow target, by its `execs_per_sec`, gets fewer.
pub fn choose(
    mut entries: Vec<Entry>,
    edges_held: &HashMap<u32, u32>,
    wanted: &[u32],
    execs_per_sec: Option<f64>,
) -> Vec<Entry> {
    let affordable = execs_per_sec.map(|speed| (speed * ENTRIES_PER_EXEC_PER_SEC) as usize);
    let most = affordable.map_or(MAX_ENTRIES, |most| most.clamp(MIN_ENTRIES, MAX_ENTRIES));
    let is_wanted = |entry: &Entry| entry.id.is_some_and(|id| wanted.contains(&id));
    entries.retain(|entry| entry.may_hold_edges() || is_wanted(entry));
    entries.sort_by_key(|entry| {
        let held = entry.id.and_then(|id| edges_held.get(&id)).copied();
        Reverse((is_wanted(entry), held, entry.id))
    });
    let mut room = MAX_BYTES;
    let fits = |entry: &Entry| {
        room.checked_sub(entry.len)
            .map(|left| room = left)
            .is_some()
    };
    entries.into_iter().filter(fits).take(most).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::coverage::Coverage;
    use fuzzpilot_engine::rng::Rng;
    use std::collections::BTreeSet;

    #[test]
    fn a_capped_snapshot_keeps_the_edges_of_a_much_larger_queue() {
        let (mut rng, coverage) = (Rng::new(1), Coverage::default());
        coverage.set_map_len(2001);
        let mut traces = vec![vec![0]];
        // Most finds go one step past the latest, as a fuzzer's do.
        for id in 1..=2000 {
            let parent = if rng.one_in(8) { rng.below(id) } else { id - 1 };
            traces.push([traces[parent].as_slice(), &[id]].concat());
            let mut map = vec![0; 2001];
            traces[id].iter().for_each(|&edge| map[edge] = 1);
            coverage.hold(&map, id as u32);
        }
        let entry = |id: u32| Entry {
            path: format!("id:{id},+cov").into(),
            id: Some(id),
            len: if id == 7 { MAX_BYTES + 1 } else { 10 },
            is_seed: false,
            has_new_edges: true,
        };
        let choose_at = |speed: f64| {
            choose(
                (1..=2000).map(entry).collect(),
                &coverage.edges_held(),
                &[3],
                Some(speed),
            )
        };
        assert_eq!(choose_at(20.0).len(), 50);
        let chosen = choose_at(5000.0);
        assert_eq!((chosen.len(), chosen[0].id), (MAX_ENTRIES, Some(3)));
        let trace_of = |entry: &Entry| &traces[entry.id.unwrap() as usize];
        let kept: BTreeSet<_> = chosen.iter().flat_map(trace_of).collect();
        assert_eq!(kept.len(), 2001);
    }
}
