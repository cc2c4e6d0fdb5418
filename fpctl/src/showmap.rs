//! Replays inputs through afl-showmap, with neither a mutator nor the model's key.

use crate::launch::{Instance, Launch, find_program};
use crate::terminal::Interrupt;
use anyhow::{Context, Result, anyhow, ensure};
use fuzzpilot_base::process::Supervised;
use fuzzpilot_campaign::afl::abort;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

/// The inputs of one replay. This bounds the disk space for their maps.
const BATCH: usize = 500;
/// The memory limit and the binary-only modes, which afl-showmap spells as afl-fuzz does.
const SHARED_FLAGS: &[u8] = b"mAOQUWXY";
/// Ample for inputs that met afl-fuzz's own choice of limit, which is 1 s at most.
const MIN_TIMEOUT_MS: u32 = 5000;
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// The one that belongs to this afl-fuzz.
pub fn afl_showmap(launch: &Launch) -> Result<PathBuf> {
    let name = launch.afl_fuzz.with_file_name("afl-showmap");
    find_program(&name, &launch.environment).with_context(|| {
        format!("cannot find {name:?}, which counts the edges: install all of AFL++")
    })
}

pub struct Coverage {
    /// Non-zero for each map entry that was hit.
    pub reached: Vec<u8>,
    pub total_edges: Option<usize>,
}

/// Hands `take` each input's place in `inputs`, and its edges.
pub fn edges_of_each(
    launch: &Launch,
    inputs: &[&Path],
    interrupt: &Interrupt,
    mut take: impl FnMut(usize, Vec<usize>),
) -> Result<()> {
    for (number, batch) in inputs.chunks(BATCH).enumerate() {
        let (maps, log) = replay_batch(launch, batch, &["-q"], interrupt)?;
        for (index, input) in batch.iter().enumerate() {
            let map = fs::read_to_string(maps.path().join(index.to_string())).map_err(|_| {
                let cause = abort::reason(&log).unwrap_or_else(|| format!("no map of {input:?}"));
                anyhow!("afl-showmap failed ({cause}): try the target on a seed, and give a libFuzzer-style harness no @@")
            })?;
            // Each line is `edge:count`.
            let edges = map
                .lines()
                .filter_map(|line| line.split_once(':')?.0.parse().ok());
            take(number * BATCH + index, edges.collect());
        }
    }
    Ok(())
}

/// What the files in a folder of seeds reach together.
pub fn coverage_of(launch: &Launch, seeds: &Path, interrupt: &Interrupt) -> Result<Coverage> {
    let seeds = crate::seeds::list(seeds);
    let inputs: Vec<&Path> = seeds.iter().map(|seed| seed.path.as_path()).collect();
    let mut reached = Vec::new();
    edges_of_each(launch, &inputs, interrupt, |_, edges| {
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
    let (_, log) = replay_batch(launch, &inputs[..1], &[], interrupt)?;
    let size = log
        .rsplit_once("(map size ")
        .and_then(|(_, rest)| rest.split_once(','));
    Ok(Coverage {
        reached,
        total_edges: size.and_then(|(size, _)| size.parse().ok()),
    })
}

/// The folder of maps, each named by its input's place, and what afl-showmap printed.
fn replay_batch(
    launch: &Launch,
    batch: &[&Path],
    options: &[&str],
    interrupt: &Interrupt,
) -> Result<(tempfile::TempDir, String)> {
    let (inputs, maps) = (tempfile::tempdir()?, tempfile::tempdir()?);
    // afl-showmap passes over links.
    for (index, input) in batch.iter().enumerate() {
        fs::copy(input, inputs.path().join(index.to_string()))?;
    }
    let log = maps.path().join("log");
    replay(
        command(launch, inputs.path(), maps.path(), options)?,
        &log,
        interrupt,
    )?;
    let printed = String::from_utf8_lossy(&fs::read(log)?).into_owned();
    Ok((maps, printed))
}

/// The exit code is of no use: it tells how the last input ended.
fn replay(mut command: Command, log: &Path, interrupt: &Interrupt) -> Result<()> {
    let output = File::create(log)?;
    command
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output);
    let mut process = Supervised::spawn(&mut command).context("cannot start afl-showmap")?;
    while process.try_wait()?.is_none() && !interrupt.has_come() {
        thread::sleep(POLL_INTERVAL);
    }
    ensure!(!interrupt.has_come(), "interrupted");
    Ok(())
}

/// It writes one map for each input. `-C` would merge them, but into memory that it never clears,
/// and so may report edges that do not exist.
fn command(launch: &Launch, inputs: &Path, maps: &Path, options: &[&str]) -> Result<Command> {
    let mut command = Command::new(afl_showmap(launch)?);
    // Plain AFL++'s environment, which lacks the model's key.
    for (name, value) in launch.command(&Instance::alone("")).get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
        .env_remove("AFL_CUSTOM_MUTATOR_LIBRARY")
        .env_remove("AFL_PYTHON_MODULE");

    let mut timeout = MIN_TIMEOUT_MS;
    for flag in &launch.flags {
        if SHARED_FLAGS.contains(&flag.letter) {
            command
                .arg(format!("-{}", char::from(flag.letter)))
                .args(&flag.value);
        } else if let (b't', Some(value)) = (flag.letter, &flag.value) {
            let millis = value.to_string_lossy().trim_end_matches('+').parse::<u32>();
            timeout = timeout.max(millis.unwrap_or(0).saturating_mul(2));
        }
    }
    command
        .args(options)
        .args(["-e", "-t", &timeout.to_string()]);
    command.arg("-i").arg(inputs).arg("-o").arg(maps);
    command
        .arg("--")
        .arg(&launch.target)
        .args(&launch.target_args);
    Ok(command)
}
