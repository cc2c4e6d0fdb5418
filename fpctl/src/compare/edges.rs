//! Counts a run's edges by replaying its queue, so that every mode is measured by the same tool.

use crate::launch::{Instance, Launch, find_program};
use crate::terminal::Interrupt;
use anyhow::{Context, Result, ensure};
use fuzzpilot_controller::process::Supervised;
use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

/// The parts into which a run's time is cut, for the plot.
pub const STEPS: usize = 20;
/// The inputs of one replay. This bounds the disk space for their maps.
const BATCH: usize = 500;
/// The memory limit and the binary-only modes, which afl-showmap spells as afl-fuzz does.
const SHARED_FLAGS: &[u8] = b"mAOQUWXY";
/// Ample for inputs that met afl-fuzz's own choice of limit, which is 1 s at most.
const LEAST_TIMEOUT_MS: u32 = 5000;
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// The one that belongs to this afl-fuzz.
pub fn afl_showmap(launch: &Launch) -> Result<PathBuf> {
    let name = launch.afl_fuzz.with_file_name("afl-showmap");
    find_program(&name, &launch.environment).with_context(|| {
        format!("cannot find {name:?}, which counts the edges: install all of AFL++")
    })
}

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

    let log = run.output.join("afl-showmap.log");
    let (mut edges, mut curve) = (HashSet::new(), [0; STEPS + 1]);
    for batch in entries.chunks(BATCH) {
        let (inputs, maps) = (tempfile::tempdir()?, tempfile::tempdir()?);
        // afl-showmap passes over links.
        for (index, (_, entry)) in batch.iter().enumerate() {
            fs::copy(entry, inputs.path().join(index.to_string()))?;
        }
        replay(
            command(launch, inputs.path(), maps.path())?,
            &log,
            interrupt,
        )?;
        for (index, (step, entry)) in batch.iter().enumerate() {
            let map = fs::read_to_string(maps.path().join(index.to_string())).ok();
            let map =
                map.with_context(|| format!("afl-showmap did not replay {entry:?}: see {log:?}"))?;
            // Each line is `edge:count`.
            edges.extend(
                map.lines()
                    .filter_map(|line| line.split_once(':')?.0.parse::<u32>().ok()),
            );
            curve[*step..].fill(edges.len() as u32);
        }
    }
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
fn command(launch: &Launch, inputs: &Path, maps: &Path) -> Result<Command> {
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

    let mut timeout = LEAST_TIMEOUT_MS;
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
    command.args(["-q", "-e", "-t", &timeout.to_string()]);
    command.arg("-i").arg(inputs).arg("-o").arg(maps);
    command
        .arg("--")
        .arg(&launch.target)
        .args(&launch.target_args);
    Ok(command)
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
