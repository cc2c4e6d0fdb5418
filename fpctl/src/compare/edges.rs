//! Counts a run's edges by replaying its queue, so that every mode is measured by the same tool.

use crate::launch::{Instance, Launch};
use crate::showmap;
use crate::terminal::Interrupt;
use anyhow::{Context, Result, ensure};
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The parts into which a run's time is cut, for the plot.
pub const STEPS: usize = 20;

/// The edges of the seeds, then those reached by the end of each step.
pub fn curve(
    launch: &Launch,
    run: &Instance,
    time: Duration,
    interrupt: &Interrupt,
) -> Result<[u32; STEPS + 1]> {
    let queue = run.folder().join("queue");
    let mut entries: Vec<(usize, PathBuf)> = Vec::new();
    for entry in fs::read_dir(&queue).with_context(|| format!("cannot read {queue:?}"))? {
        let entry = entry?;
        let file = entry.metadata()?;
        if file.is_file() && file.len() > 0 {
            entries.push((
                step_of(&entry.file_name().to_string_lossy(), time),
                entry.path(),
            ));
        }
    }
    entries.sort();

    let inputs: Vec<&Path> = entries.iter().map(|(_, path)| path.as_path()).collect();
    let (mut edges, mut curve) = (HashSet::new(), [0; STEPS + 1]);
    showmap::edges_of_each(launch, &inputs, interrupt, |index, reached| {
        edges.extend(reached);
        curve[entries[index].0..].fill(edges.len() as u32);
    })?;
    ensure!(
        !edges.is_empty(),
        "no input in {queue:?} reaches an edge: try them with afl-showmap"
    );
    Ok(curve)
}

/// By the milliseconds in the entry's name. Without them, an entry counts at the very end.
fn step_of(name: &str, time: Duration) -> usize {
    let found_at = name
        .split(',')
        .find_map(|part| part.strip_prefix("time:")?.parse::<u64>().ok());
    found_at.map_or(STEPS, |millis| {
        let step = (u128::from(millis) * STEPS as u128).div_ceil(time.as_millis());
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
