//! Counts a run's edges by replaying its queue, so that every mode is measured by the same tool.

use crate::Context;
use crate::engines::afl::{FuzzJob, Instance, showmap};
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_campaign::afl::inputs::{self, Kind};
use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

/// The parts into which a run's time is cut, for the plot.
pub const STEPS: usize = 20;

/// The edges of the seeds, then those reached by the end of each step.
pub fn curve(
    job: &FuzzJob,
    run: &Instance,
    time: Duration,
    context: &Context,
) -> Result<[u32; STEPS + 1]> {
    let queue = run.folder().join("queue");
    let mut inputs =
        inputs::list(&queue, Kind::Corpus).with_context(|| format!("cannot read {queue:?}"))?;
    let step = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default();
        step_of(&name.to_string_lossy(), time)
    };
    inputs.sort_by_cached_key(step);
    let (mut edges, mut curve) = (HashSet::new(), [0; STEPS + 1]);
    let add = |index: usize, reached| {
        edges.extend(reached);
        curve[step(&inputs[index])..].fill(edges.len() as u32);
    };
    showmap::edges_of_each(&job.target(), &inputs, &job.context(context), add)?;
    ensure!(
        !edges.is_empty(),
        "no input in {queue:?} reaches an edge: try them with afl-showmap"
    );
    Ok(curve)
}

/// When afl-fuzz saved a file, from the start of its run. A hashed name does not tell.
pub fn time_in_name(name: &str) -> Option<Duration> {
    let millis = |field: &str| field.strip_prefix("time:")?.parse::<u64>().ok();
    name.split(',').find_map(millis).map(Duration::from_millis)
}

/// The step in which an entry was found, by its name, or else the last step.
fn step_of(name: &str, time: Duration) -> usize {
    time_in_name(name).map_or(STEPS, |found_at| {
        let step = (found_at.as_millis() * STEPS as u128).div_ceil(time.as_millis());
        step.min(STEPS as u128) as usize
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_counts_from_the_end_of_its_step() {
        let step = |name| step_of(name, Duration::from_secs(20));
        assert_eq!(step("id:000000,time:0,execs:0,orig:a,time:9000"), 0);
        assert_eq!(step("id:000001,src:000000,time:1,execs:9,op:havoc"), 1);
        assert_eq!(step("id:000002,src:000000,time:2000,execs:9,op:havoc"), 2);
        assert_eq!(
            step("id:000003,src:000000,time:20400,execs:9,op:havoc"),
            STEPS
        );
        assert_eq!(step("da39a3ee5e6b4b0d3255bfef95601890afd80709"), STEPS);
    }
}
