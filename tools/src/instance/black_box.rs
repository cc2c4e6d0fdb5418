//! zzuf and radamsa: they make the mutants, and we run them and keep those that fail.

use super::folder::{Fault, digest, read_input};
use super::{Begin, Run};
use crate::engines::afl::{diagnosis, kept};
use crate::engines::requirements;
use crate::exec::{self, Ending, FRAME_MARK, Limits, Runner};
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::{files, process};
use fuzzpilot_campaign::engine::Engine;
use fuzzpilot_engine::MAX_INPUT;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Starting the mutator takes longer than a run, so each start makes this many mutants.
const BATCH: usize = 64;
const MAX_BATCH_BYTES: usize = 4 << 20;
const MAX_BATCH_TIME: Duration = Duration::from_secs(60);
/// zzuf picks the share of bits to flip from this range.
const ZZUF_RATIOS: &str = "0.0005:0.05";
/// radamsa also crosses the files that it is given.
const RADAMSA_PARENTS: usize = 4;
const MAX_EMPTY_BATCHES: u32 = 100;
/// With no coverage to tell crashes apart, this many are kept of those that share their top frames.
const MAX_ALIKE: u32 = 20;
const TOP_FRAMES: usize = 6;

pub fn fuzz(run: &mut Run, begin: Begin) -> Result<()> {
    let (engine, target) = (
        run.target().afl.engine,
        exec::standalone(run.target().clone())?,
    );
    let program = requirements::find(engine, &run.environment())?;
    let limits = Limits {
        time: run.time_limit(),
        ..Limits::of(&target)
    };
    let mut runner = Runner::new(&target, limits, &run.context)?;
    let (mut parents, slowest) = usable_seeds(run, &mut runner)?;
    run.folder.statistics.figures().time_limit = limits.time;
    begin(run)?;
    let (mut alike, mut empty_batches) = (HashMap::new(), 0);
    while !run.is_over() {
        for import in run.siblings.fetch(&run.folder) {
            if import.has_new_edges {
                parents.extend(run.folder.add_find(&import.input, &import.origin, false)?);
            }
        }
        let mutants = match engine {
            Engine::Zzuf => zzuf(&program, &parents, run)?,
            _ => radamsa(&program, &parents, &runner.scratch.path("mutants"), run)?,
        };
        empty_batches = if mutants.is_empty() {
            empty_batches + 1
        } else {
            0
        };
        ensure!(
            empty_batches < MAX_EMPTY_BATCHES,
            "{program:?} makes no mutants: try it on a seed"
        );
        for mutant in mutants {
            let mutant = &mutant[..mutant.len().min(run.max_len.unwrap_or(MAX_INPUT))];
            if let Some(fault) = judge(&mut runner, mutant, run)? {
                let count = alike
                    .entry(place_of(fault, &mut runner, mutant, run)?)
                    .or_insert(0);
                *count += 1;
                if *count <= MAX_ALIKE {
                    run.folder
                        .add_fault(fault, mutant, &format!("op:{engine}"))?;
                } else if fault == Fault::Hang {
                    runner.limits.time = run.short_time_limit(slowest);
                }
            }
        }
    }
    Ok(())
}

/// The entries of the queue that run to their end, and the slowest one's time. Those that crash are
/// kept as crashes.
fn usable_seeds(run: &mut Run, runner: &mut Runner) -> Result<(Vec<PathBuf>, Duration)> {
    let mut slowest = Duration::ZERO;
    let (mut usable, mut crashing, mut is_read) = (Vec::new(), Vec::new(), false);
    for path in run.folder.queue.clone() {
        let (input, began) = (read_input(&path)?, Instant::now());
        match judge(runner, &input, run)? {
            None => {
                slowest = slowest.max(began.elapsed());
                usable.push(path);
            }
            Some(Fault::Crash) => crashing.push((path, input)),
            Some(Fault::Hang) => {}
        }
        is_read |= runner.has_read_input;
        if let Some(cause) = diagnosis::cause_in(&runner.stderr).filter(|_| !is_read) {
            bail!("the target cannot run: {cause}");
        }
    }
    ensure!(!usable.is_empty(), diagnosis::ALL_SEEDS_FAIL);
    if !is_read {
        let fix = "check its arguments, and put @@ where the file's name goes";
        run.context
            .warn(&format!("the target did not read any seed: {fix}"));
    }
    for (path, input) in crashing {
        kept::keep_crashing_seed(&run.folder.path, &path, &input, &run.context)?;
    }
    Ok((usable, slowest))
}

fn judge(runner: &mut Runner, input: &[u8], run: &Run) -> Result<Option<Fault>> {
    run.cancel().check()?;
    run.folder.statistics.figures().execs += 1;
    let ending = runner.run(input, false, run.cancel())?;
    // A leak is no crash, and the seeds are checked for leaks beside the campaign.
    let is_reported = !runner.log.is_empty() && !runner.log.contains("LeakSanitizer: detected");
    Ok(match ending {
        Ending::Interrupted => None,
        Ending::TimedOut => Some(Fault::Hang),
        Ending::Exited(code) => {
            (is_reported || runner.target.is_crash_code(code)).then_some(Fault::Crash)
        }
        Ending::Signalled(_) | Ending::OutOfMemory => Some(Fault::Crash),
    })
}

/// A number that is equal for faults with the same top frames, and for all hangs.
fn place_of(fault: Fault, runner: &mut Runner, input: &[u8], run: &Run) -> Result<Option<u64>> {
    if fault == Fault::Hang {
        return Ok(None);
    }
    // A bare signal has no stack until the probe is loaded.
    if runner.log.is_empty() {
        runner.run(input, true, run.cancel())?;
    }
    let frames = runner.log.lines().filter(|line| line.ends_with(FRAME_MARK));
    let places = frames.filter_map(|line| Some(line.split_once('(')?.1));
    Ok(Some(digest(
        String::from_iter(places.take(TOP_FRAMES)).as_bytes(),
    )))
}

/// zzuf keeps an input's length, so one stream of many copies gives as many mutants.
fn zzuf(program: &Path, parents: &[PathBuf], run: &mut Run) -> Result<Vec<Vec<u8>>> {
    let parent = read_input(&parents[run.rng.below(parents.len())])?;
    let length = parent.len().max(1);
    let mut command = process::command(program, &run.environment());
    let seed = run.rng.below(i32::MAX as usize).to_string();
    command.args(["-s", &seed, "-r", ZZUF_RATIOS]);
    let copies = parent.repeat(BATCH.min(MAX_BATCH_BYTES / length));
    let output = process::output(&mut command, &copies, &run.cancel().within(MAX_BATCH_TIME))
        .with_context(|| format!("cannot run {program:?}"))?;
    let changed = output
        .stdout
        .chunks(length)
        .filter(|mutant| *mutant != parent);
    Ok(changed.map(<[u8]>::to_vec).collect())
}

fn radamsa(
    program: &Path,
    parents: &[PathBuf],
    folder: &Path,
    run: &mut Run,
) -> Result<Vec<Vec<u8>>> {
    fs::create_dir(folder).with_context(|| format!("cannot create {folder:?}"))?;
    let mut command = process::command(program, &run.environment());
    let seed = run.rng.below(i32::MAX as usize).to_string();
    command.args(["-s", &seed, "-n", &BATCH.to_string(), "-o"]);
    command.arg(folder.join("%n"));
    for _ in 0..RADAMSA_PARENTS {
        // radamsa would take a relative name that has a colon for a host and a port.
        command.arg(std::path::absolute(&parents[run.rng.below(parents.len())])?);
    }
    // It may run out of memory or time on one mutant, and those before that are still good.
    let _ = process::run(&mut command, &run.cancel().within(MAX_BATCH_TIME));
    let mutants = files::children(folder)
        .flat_map(|file| read_input(&file))
        .collect();
    fs::remove_dir_all(folder)?;
    Ok(mutants)
}
