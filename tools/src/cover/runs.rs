//! Runs the inputs. Each worker's runs add up in one raw profile for each module.

use crate::Context;
use crate::corpus::Processed;
use crate::exec::{self, Ending, Limits, Runner};
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_campaign::target::Target;
use parking_lot::Mutex;
use serde::Serialize;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;
use walkdir::{DirEntry, WalkDir};

/// How the runs of the inputs ended. Only a run that exits normally adds to the coverage.
#[derive(Default, Serialize)]
pub struct Runs {
    pub covered: u64,
    /// Also those that ran out of memory, or left by `_exit`.
    pub crashed: Vec<String>,
    pub hung: Vec<String>,
}

/// Returns the raw profiles too, which lie below `scratch`.
pub fn run(
    target: &Target,
    inputs: &[PathBuf],
    jobs: usize,
    scratch: &Path,
    context: &Context,
) -> Result<(Runs, Vec<PathBuf>)> {
    let start = || {
        let pool = tempfile::tempdir_in(scratch)?.keep();
        let mut target = target.clone();
        let pattern = pool.join("%m.profraw").to_string_lossy().into_owned();
        target.variables.insert("LLVM_PROFILE_FILE".into(), pattern);
        Ok((Runner::new(&target, Limits::of(&target), context)?, pool))
    };
    let processed = Processed::of(target, inputs, context)?;
    let runs = Mutex::new(Runs::default());

    let work = |(runner, pool): &mut (Runner, PathBuf), path: &PathBuf| {
        let input = match fs::read(processed.path_of(path)) {
            // A running afl-fuzz rewrites the entries that it trims.
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(()),
            read => read.with_context(|| format!("cannot read {path:?}"))?,
        };
        let ending = runner.run(&input, true, &context.cancel)?;
        let has_profile = was_written(pool)?;
        let mut runs = runs.lock();
        match ending {
            Ending::Exited(_) if has_profile => runs.covered += 1,
            Ending::TimedOut => runs.hung.push(path.display().to_string()),
            _ => runs.crashed.push(path.display().to_string()),
        }

        Ok(())
    };
    let work_on_batch = |worker: &mut (Runner, PathBuf), batch: &&[PathBuf]| {
        let files = Vec::from_iter(batch.iter().map(PathBuf::as_path));
        let is_clean = worker.0.run_together(&files, &context.cancel)?;
        if was_written(&worker.1)? && is_clean {
            runs.lock().covered += batch.len() as u64;
            return Ok(());
        }
        let mut pending = batch.iter().take_while(|_| !context.is_cancelled());
        pending.try_for_each(|path| work(worker, path))
    };
    let batches = exec::batches(inputs);
    exec::each(
        "measuring coverage",
        &batches,
        jobs,
        context,
        start,
        work_on_batch,
    )?;
    context.cancel.check()?;

    let mut runs = runs.into_inner();
    runs.crashed.sort();
    runs.hung.sort();
    ensure!(
        runs.covered > 0,
        "no run wrote a profile ({} crashed or left by _exit, {} hung); see what this does: {}",
        runs.crashed.len(),
        runs.hung.len(),
        target.shell_line(&std::path::absolute(&inputs[0])?, &BTreeMap::new())
    );
    let files = WalkDir::new(scratch).min_depth(2).into_iter();
    let raw = files.map(|file| file.map(DirEntry::into_path));
    Ok((runs, raw.collect::<Result<_, _>>()?))
}

/// Whether a profile in `pool` was written since the last call. An exit code would not tell,
/// because libFuzzer and sanitizers also exit on a crash.
fn was_written(pool: &Path) -> io::Result<bool> {
    let mut is_written = false;
    for entry in fs::read_dir(pool)? {
        let file = File::open(entry?.path())?;
        is_written |= file.metadata()?.modified()? != UNIX_EPOCH;
        file.set_modified(UNIX_EPOCH)?;
    }
    Ok(is_written)
}
