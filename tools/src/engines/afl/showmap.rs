//! The edges that inputs reach, from afl-showmap.

use super::Tools;
use crate::Context;
use anyhow::{Result, anyhow, ensure};
use fuzzpilot_campaign::afl::inputs::{self, Kind};
use fuzzpilot_campaign::afl::stats::FuzzerStats;
use fuzzpilot_campaign::afl::{abort, bitmap};
use fuzzpilot_campaign::target::Target;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The inputs of one replay. This bounds the disk space for their maps.
const BATCH: usize = 500;
/// Ample for inputs that met afl-fuzz's own choice of limit, which is 1 s at most.
const MIN_TIMEOUT: Duration = Duration::from_secs(5);

/// The part of a target's coverage map that was reached.
#[derive(Default)]
pub struct Coverage {
    /// Non-zero for each map entry that was hit.
    pub reached: Vec<u8>,
    pub total_edges: Option<usize>,
}

impl Coverage {
    /// As the instance last wrote it.
    pub fn of_instance(instance: &Path) -> Self {
        let total_edges = FuzzerStats::read(instance).map(|stats| stats.total_edges as usize);
        Self {
            reached: bitmap::read(instance),
            total_edges,
        }
    }

    /// What the files in a folder of seeds reach together.
    pub fn of_seeds(target: &Target, seeds: &Path, context: &Context) -> Result<Self> {
        let (inputs, mut reached) = (inputs::list(seeds, Kind::Seeds)?, Vec::new());
        edges_of_each(target, &inputs, context, |_, edges| {
            for edge in edges {
                reached.resize(reached.len().max(edge + 1), 0);
                reached[edge] = 1;
            }
        })?;
        ensure!(
            !reached.is_empty(),
            "no seed reaches an edge: try the target on one"
        );
        // Without the map's size, a few edges can fit several mappings to the code. afl-showmap tells
        // it only along with all of the target's output, so it gets just one input.
        let (_, log) = replay(target, &inputs[..1], b"e", context)?;
        let (_, rest) = log.rsplit_once("(map size ").unwrap_or_default();
        Ok(Self {
            reached,
            total_edges: rest.split_once(',').and_then(|(size, _)| size.parse().ok()),
        })
    }
}

/// Hands `take` each input's place in `inputs`, and its edges.
pub fn edges_of_each(
    target: &Target,
    inputs: &[PathBuf],
    context: &Context,
    mut take: impl FnMut(usize, Vec<usize>),
) -> Result<()> {
    for (number, batch) in inputs.chunks(BATCH).enumerate() {
        let (tools, log) = replay(target, batch, b"eq", context)?;
        for (index, input) in batch.iter().enumerate() {
            let map = fs::read_to_string(tools.path(&format!("maps/{index}"))).map_err(|_| {
                let cause = abort::reason(&log).unwrap_or_else(|| format!("no map of {input:?}"));
                anyhow!("afl-showmap failed ({cause}): try the target on a seed, and give a libFuzzer-style harness no @@")
            })?;
            // Each line is `edge:count`.
            let edge = |line: &str| line.split_once(':')?.0.parse().ok();
            let edges = map.lines().filter_map(edge).collect();
            take(number * BATCH + index, edges);
        }
    }
    Ok(())
}

/// Writes one map for each input, named by its place, and returns what afl-showmap printed.
///
/// `-C` would merge the maps, but into memory that it never clears, and so report false edges.
fn replay<'a>(
    target: &'a Target,
    batch: &[PathBuf],
    switches: &[u8],
    context: &'a Context,
) -> Result<(Tools<'a>, String)> {
    let timeout = MIN_TIMEOUT.max(target.timeout.unwrap_or_default() * 2);
    let tools = Tools::new("afl-showmap", target, timeout, context)?;
    let inputs = tools.path("inputs");
    fs::create_dir(&inputs)?;
    // afl-showmap passes over links.
    for (index, input) in batch.iter().enumerate() {
        fs::copy(input, inputs.join(index.to_string()))?;
    }
    let mut command = tools.command("afl-showmap", switches, &inputs, &tools.path("maps"));
    // The exit code is of no use: it tells how the last input ended.
    let (_, log) = tools.run(&mut command, || ())?;
    Ok((tools, log))
}
