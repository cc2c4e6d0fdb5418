//! A campaign's output folder, and the instances in it.

use super::{leftovers, queue, setup, stats};
use crate::built::LAUNCH_MARKER;
use fuzzpilot_base::files;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// In an instance's folder; it holds all that FuzzPilot writes there.
pub const FOLDER_NAME: &str = "fuzzpilot";
/// In the instance's `fuzzpilot` folder, with `crashes` and `hangs` inside. Never pruned.
pub const FAULTS_FOLDER: &str = "trial_faults";

/// Marks a folder as one with the results of a triage, and is locked while they are written.
pub const TRIAGE_MARK: &str = ".fpctl-triage";

/// The instances of an output folder, by name, or the folder itself if it is an instance's.
pub fn instances(out: &Path) -> io::Result<Vec<PathBuf>> {
    if is_instance(out) {
        return Ok(vec![out.to_owned()]);
    }
    let refusal = |kind: ErrorKind, cause: &str| {
        let fix = "give the folder that afl-fuzz or fpctl run had as -o";
        io::Error::new(kind, format!("{}: {cause}; {fix}", out.display()))
    };
    let entries = fs::read_dir(out).map_err(|cause| refusal(cause.kind(), &cause.to_string()))?;
    let mut folders: Vec<PathBuf> = entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|folder| !files::is_hidden(folder) && is_instance(folder))
        .collect();
    if folders.is_empty() && out.join(LAUNCH_MARKER).exists() {
        let campaigns = out.join("campaigns");
        let cause = format!("{out:?} holds a launch: name one of the folders in {campaigns:?}");
        return Err(io::Error::new(ErrorKind::NotFound, cause));
    } else if folders.is_empty() {
        let cause = "no AFL++ instance has started here";
        return Err(refusal(ErrorKind::NotFound, cause));
    }
    folders.sort();
    Ok(folders)
}

/// AFL++ makes the queue first, `fuzzer_setup` before it runs the seeds, and `fuzzer_stats` after.
pub fn is_instance(folder: &Path) -> bool {
    let marks = [
        stats::FILE_NAME,
        setup::FILE_NAME,
        "queue/.state",
        queue::RESUME_FOLDER,
    ];
    marks.iter().any(|name| folder.join(name).exists())
}

pub fn is_triage_folder(folder: &Path) -> bool {
    folder.join(TRIAGE_MARK).is_file()
}

/// Whether a running afl-fuzz, or `fpctl run`, holds the folder's lock.
pub fn is_in_use(folder: &Path) -> bool {
    leftovers::is_locked(folder) && leftovers::with_lock(folder).is_empty()
}
