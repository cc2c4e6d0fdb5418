//! A campaign's output folder, and the instances in it.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// In an instance's folder; it holds all that FuzzPilot writes there.
pub const FOLDER_NAME: &str = "fuzzpilot";
/// In the instance's `fuzzpilot` folder, with `crashes` and `hangs` inside. Never pruned.
pub const FAULTS_FOLDER: &str = "trial_faults";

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
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .map(|entry| entry.path())
        .filter(|folder| is_instance(folder))
        .collect();
    if folders.is_empty() {
        return Err(refusal(
            ErrorKind::NotFound,
            "no AFL++ instance has started here",
        ));
    }
    folders.sort();
    Ok(folders)
}

/// AFL++ writes `fuzzer_setup` before it runs the seeds, and `fuzzer_stats` after.
fn is_instance(folder: &Path) -> bool {
    let marks = [crate::afl::stats::FILE_NAME, "fuzzer_setup"];
    marks.iter().any(|name| folder.join(name).is_file())
}
