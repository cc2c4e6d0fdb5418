//! The crashes and hangs that an instance has saved in all of its runs.
//!
//! On a resume AFL++ adds the date to their folders' names, and may count from zero again.

use crate::record::Telemetry;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

/// Leaves a count as it is, and lists no files, unless a resume has set some aside.
pub fn count_earlier_runs(instance: &Path, figures: &mut Telemetry) {
    for (kind, figure) in [
        ("crashes", &mut figures.unique_crashes),
        ("hangs", &mut figures.unique_hangs),
    ] {
        let folders = folders(instance, kind);
        if folders.iter().any(|folder| !folder.ends_with(kind)) {
            *figure = folders.iter().flat_map(|folder| inputs(folder)).count() as u64;
        }
    }
}

/// The `crashes` or `hangs` of all runs.
pub fn count_saved(instance: &Path, kind: &str) -> u64 {
    let folders = folders(instance, kind);
    folders.iter().flat_map(|folder| inputs(folder)).count() as u64
}

/// Those of all these instances, the earliest first.
pub fn crash_files(instances: &[PathBuf]) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for folder in instances.iter().flat_map(|one| folders(one, "crashes")) {
        // It decides if a copy of the campaign has lost the times.
        let is_latest_run = folder.ends_with("crashes");
        files.extend(inputs(&folder).map(|file| {
            let saved = file.metadata().and_then(|file| file.modified()).ok();
            (saved, is_latest_run, file.path())
        }));
    }
    files.sort();
    files.into_iter().map(|(_, _, path)| path).collect()
}

/// What AFL++ saved in one of its folders.
pub fn inputs(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    entries(folder).filter(|entry| {
        let name = entry.file_name();
        name != "README.txt" && !name.as_encoded_bytes().starts_with(b".")
    })
}

pub fn folders(instance: &Path, kind: &str) -> Vec<PathBuf> {
    entries(instance)
        .filter(|entry| entry.file_name().to_string_lossy().split('.').next() == Some(kind))
        .map(|entry| entry.path())
        .filter(|path| path.is_dir())
        .collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}
