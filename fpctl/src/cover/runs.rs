//! Runs the inputs. Each worker's runs add up in one raw profile for each module.

use crate::fault::{Ending, Executor, Limits};
use crate::pool;
use crate::program::Program;
use crate::terminal::{Interrupt, progress_bar};
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::UNIX_EPOCH;
use walkdir::WalkDir;

#[derive(Default, Serialize)]
pub struct Runs {
    pub covered: u64,
    /// Also those that ran out of memory, or left by `_exit`.
    pub crashed: Vec<String>,
    pub hung: Vec<String>,
}

/// Returns the raw profiles too, which lie below `scratch`.
pub fn run(
    program: &Program,
    inputs: &[PathBuf],
    jobs: usize,
    scratch: &Path,
    interrupt: &Interrupt,
) -> Result<(Runs, Vec<PathBuf>)> {
    let start = || {
        let pool = tempfile::tempdir_in(scratch)?.keep();
        let mut executor = Executor::new(program, Limits::of(program))?;
        executor.set_variable("LLVM_PROFILE_FILE", pool.join("%m.profraw"));
        Ok((executor, pool))
    };
    let runs = Mutex::new(Runs::default());
    let bar = progress_bar(inputs.len() as u64).with_message("measuring coverage");
    let work = |(executor, pool): &mut (Executor, PathBuf), path: &PathBuf| {
        let input = match fs::read(path) {
            // A running afl-fuzz rewrites the entries that it trims.
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(()),
            read => read.with_context(|| format!("cannot read {path:?}"))?,
        };
        let ending = executor.run(&input, interrupt.flag())?;
        let has_profile = was_written(pool)?;
        let mut runs = pool::lock(&runs);
        match ending {
            Ending::Exited(_) if has_profile => runs.covered += 1,
            Ending::TimedOut => runs.hung.push(path.display().to_string()),
            _ => runs.crashed.push(path.display().to_string()),
        }
        bar.inc(1);
        Ok(())
    };
    let outcome = pool::each(inputs, jobs, interrupt, start, work);
    bar.finish_and_clear();
    outcome?;
    ensure!(!interrupt.has_come(), "interrupted");

    let mut runs = runs.into_inner().expect("no worker panics");
    runs.crashed.sort();
    runs.hung.sort();
    ensure!(
        runs.covered > 0,
        "no run wrote a profile ({} crashed or left by _exit, {} hung); see what this does: {}",
        runs.crashed.len(),
        runs.hung.len(),
        program.shell_line(&std::path::absolute(&inputs[0])?, &[])
    );
    let files = WalkDir::new(scratch).min_depth(2).into_iter();
    let raw = files.map(|file| file.map(|file| file.into_path()));
    Ok((runs, raw.collect::<Result<_, _>>()?))
}

/// Since the last call. An exit code would not tell: libFuzzer and sanitizers exit on a crash.
fn was_written(pool: &Path) -> io::Result<bool> {
    let mut is_written = false;
    for entry in fs::read_dir(pool)? {
        let file = File::open(entry?.path())?;
        is_written |= file.metadata()?.modified()? != UNIX_EPOCH;
        file.set_modified(UNIX_EPOCH)?;
    }
    Ok(is_written)
}
