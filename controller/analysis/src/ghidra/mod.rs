//! Decompiles frontier functions with Ghidra's headless analyzer.

mod headless;
mod result;
#[cfg(test)]
mod tests;

use crate::mining::FrontierFunction;
use crate::source;
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_campaign::config::GhidraSettings;
use headless::Headless;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

// Names inside the work folder. They are Ghidra's only paths, and plain words, because some
// releases of its launcher hand their arguments to `eval`.
const PROJECT: &str = "project";
const PROJECT_NAME: &str = "fuzzpilot";
const SCRIPTS: &str = "scripts";
const SCRIPT: &str = "FuzzPilotFrontier.java";
const TARGET: &str = "target";
const RESULT: &str = "result.json";
/// Says which binary the project holds. It is written once an import has succeeded.
const STAMP: &str = "analysed";

/// What Ghidra made of one function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decompiled {
    /// The start of the function as C, without declarations or AFL++'s counters.
    pub code: String,
    /// Values that it tests for equality, as they lie in memory.
    pub constants: Vec<Vec<u8>>,
}

/// Why Ghidra gave no result.
#[derive(Debug, thiserror::Error)]
pub enum GhidraError {
    #[error("Ghidra was not found: set static_analysis.ghidra_home or GHIDRA_INSTALL_DIR")]
    NoHome,
    #[error("{0:?} does not exist: set static_analysis.ghidra_home to Ghidra's top folder")]
    NoLauncher(PathBuf),
    #[error("cannot run Ghidra on {binary:?} in {folder:?}: {cause}")]
    Io {
        binary: PathBuf,
        folder: PathBuf,
        cause: io::Error,
    },
    #[error("Ghidra failed: {cause}; see {log:?}")]
    Failed { cause: String, log: PathBuf },
    #[error("Ghidra did not finish in {0:?}: raise static_analysis.timeout_sec")]
    TimedOut(Duration),
    #[error("Ghidra was stopped")]
    Stopped,
}

/// Decompiles the first 16 of `functions` that lie in `binary`, and gives them by name.
///
/// `work_folder` is Ghidra's alone, for one call at a time. It keeps the analysis for later calls.
pub fn decompile(
    settings: &GhidraSettings,
    binary: &Path,
    functions: &[FrontierFunction],
    work_folder: &Path,
    environment: &Environment,
    cancel: &Cancel,
) -> Result<BTreeMap<String, Decompiled>, GhidraError> {
    let launcher = launcher(settings, environment)?;
    let functions = source::in_executable(functions);
    if functions.is_empty() {
        return Ok(BTreeMap::new());
    }
    let ghidra = Headless {
        launcher: &launcher,
        binary,
        folder: work_folder,
        timeout: settings.timeout,
    };
    let io_error = |cause| ghidra.io_error(cause);
    let stamp = stamp(binary, &launcher).map_err(io_error)?;
    let is_analysed = fs::read_to_string(work_folder.join(STAMP)).is_ok_and(|old| old == stamp);
    prepare(work_folder, binary, is_analysed).map_err(io_error)?;

    let mut arguments = arguments(is_analysed, settings.timeout);
    arguments.extend(functions.iter().map(|(entry, _)| format!("{entry:x}")));
    let outcome = ghidra.run(&arguments, environment, cancel).and_then(|()| {
        // Ghidra exits with 0 even if the import or the script failed.
        result::read(&work_folder.join(RESULT), &functions).map_err(|cause| ghidra.failure(&cause))
    });
    remove(&work_folder.join(TARGET)).map_err(io_error)?;
    match outcome {
        Ok(_) => fs::write(work_folder.join(STAMP), stamp).map_err(io_error)?,
        // The project may be to blame.
        Err(GhidraError::Failed { .. }) => remove(&work_folder.join(STAMP)).map_err(io_error)?,
        Err(_) => {}
    }
    outcome
}

fn launcher(settings: &GhidraSettings, environment: &Environment) -> Result<PathBuf, GhidraError> {
    let installed = environment.get(OsStr::new("GHIDRA_INSTALL_DIR"));
    let home = (settings.home.as_deref())
        .or(installed.map(Path::new))
        .and_then(|home| path::absolute(home).ok())
        .ok_or(GhidraError::NoHome)?;
    let launcher = home.join("support/analyzeHeadless");
    match launcher.is_file() {
        true => Ok(launcher),
        false => Err(GhidraError::NoLauncher(launcher)),
    }
}

fn stamp(binary: &Path, launcher: &Path) -> io::Result<String> {
    let file = fs::metadata(binary)?;
    let (size, seconds, nanoseconds) = (file.size(), file.mtime(), file.mtime_nsec());
    Ok(format!("{size} {seconds}.{nanoseconds:09} {launcher:?}\n"))
}

fn prepare(folder: &Path, binary: &Path, is_analysed: bool) -> io::Result<()> {
    fs::create_dir_all(folder.join(SCRIPTS))?;
    let script = include_str!("FuzzPilotFrontier.java");
    fs::write(folder.join(SCRIPTS).join(SCRIPT), script)?;
    remove(&folder.join(RESULT))?;
    let project = folder.join(PROJECT);
    if is_analysed {
        // A Ghidra that was killed leaves its locks behind.
        remove(&project.join(format!("{PROJECT_NAME}.lock")))?;
        return remove(&project.join(format!("{PROJECT_NAME}.lock~")));
    }
    for stale in [STAMP, PROJECT, TARGET] {
        remove(&folder.join(stale))?;
    }
    fs::create_dir(project)?;
    fs::copy(binary, folder.join(TARGET)).map(drop)
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(entry) if entry.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// Analysis gets half of the time and decompiling a quarter, so that a large binary still gives
/// a result and a saved project. The script's addresses go last.
fn arguments(is_analysed: bool, timeout: Duration) -> Vec<String> {
    let share = |parts: u64| (timeout.as_secs() / parts).max(1);
    let input = match is_analysed {
        true => "-process -noanalysis -readOnly".to_owned(),
        false => format!("-import {TARGET} -analysisTimeoutPerFile {}", share(2)),
    };
    let seconds = share(4);
    let script = format!("-scriptPath {SCRIPTS} -postScript {SCRIPT} {RESULT} {seconds}");
    let line = format!("{PROJECT} {PROJECT_NAME} {input} -max-cpu 1 {script}");
    line.split(' ').map(str::to_owned).collect()
}
