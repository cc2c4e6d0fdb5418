//! The crashes, hangs and leaks that an instance has saved in all of its runs.
//!
//! On a resume AFL++ adds the date to their folders' names, and may count from zero again.

use crate::afl::folder;
use crate::afl::inputs::{self, Kind};
use fuzzpilot_base::files;
use std::path::{Path, PathBuf};

/// This ends the name of a crash that we have added to AFL++'s folder, since AFL++ dropped it.
pub const RESCUED: &str = ",op:rescued";

/// Where we keep the `crashes` or `leaks` that afl-fuzz does not save: crashing seeds, and inputs
/// that fail only under a sanitizer.
pub fn own_folder(instance: &Path, kind: &str) -> PathBuf {
    let home = instance.join(folder::FOLDER_NAME);
    home.join(inputs::SANITIZER_FAULTS_FOLDER).join(kind)
}

/// Where the crashes of a traced program go that the untouched program does not have.
pub fn unconfirmed_folder(instance: &Path) -> PathBuf {
    instance.join(folder::FOLDER_NAME).join("unconfirmed")
}

/// Corrects AFL++'s `count` if some `crashes` or `hangs` lie outside its current folder. Only then
/// are files listed, which is slow.
pub(crate) fn count_earlier_runs(instance: &Path, kind: &str, count: &mut u64) {
    let is_set_aside = |folder: &PathBuf| *folder != instance.join(kind);
    if folders(instance, kind).iter().any(is_set_aside) || unconfirmed_folder(instance).exists() {
        *count = count_saved(instance, kind);
    }
}

/// The `crashes` or `hangs` of all runs.
pub fn count_saved(instance: &Path, kind: &str) -> u64 {
    let count = |folder: &PathBuf| inputs::readable(folder, Kind::Saved).count() as u64;
    folders(instance, kind).iter().map(count).sum()
}

/// The crashes of all these instances, the earliest first.
pub fn crash_files(instances: &[PathBuf]) -> Vec<PathBuf> {
    files_of(instances, "crashes")
}

/// The inputs of all these instances that leak memory, the earliest first.
pub fn leak_files(instances: &[PathBuf]) -> Vec<PathBuf> {
    files_of(instances, "leaks")
}

fn files_of(instances: &[PathBuf], kind: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for folder in instances.iter().flat_map(|one| folders(one, kind)) {
        // This breaks ties, as in a copy of the campaign that has lost the files' times.
        let is_latest_run = folder.ends_with(kind);
        files.extend(inputs::readable(&folder, Kind::Saved).map(|file| {
            let saved = file.metadata().and_then(|file| file.modified()).ok();
            (saved, is_latest_run, file)
        }));
    }
    files.sort();
    files.into_iter().map(|(_, _, path)| path).collect()
}

/// The folders of `kind`, which is `crashes`, `hangs` or `leaks`, of all runs. Our own comes last.
pub fn folders(instance: &Path, kind: &str) -> Vec<PathBuf> {
    let is_of_kind = |path: &PathBuf| path.file_stem().is_some_and(|stem| stem == kind);
    // A user may keep the results of a triage beside them, as in `crashes.triage`.
    let is_afls = |path: &PathBuf| path.is_dir() && !folder::is_triage_folder(path);
    let mut folders: Vec<PathBuf> = files::children(instance)
        .filter(is_of_kind)
        .filter(is_afls)
        .collect();
    folders.sort();
    folders.extend(Some(own_folder(instance, kind)).filter(|own| own.is_dir()));
    folders
}
