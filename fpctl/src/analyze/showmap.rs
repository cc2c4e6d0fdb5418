//! The coverage of the seeds, from afl-showmap.

use super::evidence::Coverage;
use crate::build::without_model_key;
use crate::launch::Launch;
use crate::terminal::Interrupt;
use anyhow::{Context, Result, ensure};
use fuzzpilot_controller::process::Supervised;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

/// afl-fuzz's own for a seed. afl-showmap would wait for ever.
const TIMEOUT_MS: u32 = 1000;
const POLL: Duration = Duration::from_millis(10);
const GRACE: Duration = Duration::from_secs(2);
/// Starts of variables that would load a mutator, or tie afl-showmap to another campaign.
const WITHHELD: [&str; 4] = ["AFL_CUSTOM_", "AFL_PYTHON_", "AFL_CMIN_", "__AFL_"];

pub fn run(launch: &Launch, seeds: &Path, interrupt: &Interrupt) -> Result<Coverage> {
    let scratch = tempfile::tempdir()?;
    let [edges_file, log] = ["edges", "log"].map(|name| scratch.path().join(name));
    let mut environment = without_model_key(launch.environment.clone(), &launch.config);
    environment.retain(|name, _| {
        !WITHHELD
            .iter()
            .any(|start| name.to_string_lossy().starts_with(start))
    });
    let timeout_ms = launch.config.launch.timeout_ms.unwrap_or(TIMEOUT_MS);
    let program = launch.afl_fuzz.with_file_name("afl-showmap");

    let mut command = Command::new(&program);
    command
        .args(["-q", "-C", "-t", &timeout_ms.to_string(), "-i"])
        .arg(seeds);
    command.arg("-o").arg(&edges_file);
    command
        .arg("--")
        .arg(&launch.target)
        .args(&launch.target_args);
    command.env_clear().envs(environment);
    command
        .stdin(Stdio::null())
        .stdout(File::create(&log)?)
        .stderr(Stdio::null());
    let mut child = Supervised::spawn(&mut command)
        .with_context(|| format!("cannot start {program:?}, which comes with AFL++"))?;
    while child.try_wait()?.is_none() && !interrupt.has_come() {
        thread::sleep(POLL);
    }
    // The status is that of the last seed, which may well crash.
    child.end(GRACE)?;

    let mut reached = Vec::new();
    for line in fs::read_to_string(edges_file).unwrap_or_default().lines() {
        let (entry, _) = line.split_once(':').unwrap_or_default();
        let entry: usize = entry
            .parse()
            .with_context(|| format!("afl-showmap wrote {line:?} for an edge"))?;
        reached.resize(reached.len().max(entry + 1), 0);
        reached[entry] = 1;
    }
    let log = String::from_utf8_lossy(&fs::read(log)?).into_owned();
    let log = console::strip_ansi_codes(&log);
    ensure!(
        !reached.is_empty(),
        "afl-showmap failed ({}): try the target on a seed, and give a libFuzzer-style harness no @@",
        between(&log, "PROGRAM ABORT : ", '\n').unwrap_or("no coverage")
    );
    // Without the map's size, a few edges can fit several mappings to the code.
    let total_edges = between(&log, "(map size ", ',').and_then(|size| size.parse().ok());
    Ok(Coverage {
        reached,
        total_edges,
    })
}

fn between<'a>(log: &'a str, start: &str, end: char) -> Option<&'a str> {
    Some(log.rsplit_once(start)?.1.split_once(end)?.0)
}
