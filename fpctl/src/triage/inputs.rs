//! Finds the files to triage, and tells equal ones by their content.

use super::findings::Skipped;
use super::store::is_triage_folder;
use crate::terminal::Interrupt;
use anyhow::{Result, anyhow, ensure};
use fuzzpilot_campaign::afl::folder::{self, FAULTS_FOLDER, FOLDER_NAME};
use sha2::{Digest, Sha256};
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

const MAX_INPUT_MIB: u64 = 16;
const MAX_FILES: usize = 1_000_000;

pub struct Input {
    pub hash: String,
    pub bytes: u64,
    /// The files with this content.
    pub paths: Vec<PathBuf>,
}

/// Of a campaign, the crashes and then the hangs. Of another folder, all files at any depth.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let roots = match folder::instances(folder) {
        Ok(instances) => ["crashes", "hangs"]
            .into_iter()
            .flat_map(|kind| instances.iter().flat_map(move |one| saved_in(one, kind)))
            .collect(),
        Err(_) => vec![folder.to_owned()],
    };
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name();
        let is_foreign = name == "README.txt" || name.as_encoded_bytes().starts_with(b".");
        let is_ours = entry.file_type().is_dir() && is_triage_folder(entry.path());
        entry.depth() == 0 || !(is_foreign || is_ours)
    };
    let mut files = Vec::new();
    for root in roots {
        let entries = WalkDir::new(&root).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(is_wanted) {
            let entry = entry.map_err(|cause| anyhow!("cannot list the inputs: {cause}"))?;
            let kind = entry.file_type();
            if !(kind.is_dir() || kind.is_symlink() && entry.path().is_dir()) {
                files.push(entry.into_path());
            }
            ensure!(
                files.len() <= MAX_FILES,
                "{folder:?} has over {MAX_FILES} files: triage a part at a time"
            );
        }
    }
    Ok(files)
}

fn saved_in(instance: &Path, kind: &str) -> Vec<PathBuf> {
    let mut folders = fuzzpilot_campaign::afl::faults::folders(instance, kind);
    // Not the folders that a user put beside them, such as `crashes.triage`.
    folders.retain(|folder| !is_triage_folder(folder));
    folders.sort();
    let trials = instance.join(FOLDER_NAME).join(FAULTS_FOLDER).join(kind);
    folders.extend(trials.is_dir().then_some(trials));
    folders
}

/// Such as `png`, if every file has it: a target may go by the name.
pub fn common_extension(files: &[PathBuf]) -> Option<String> {
    let first = files.first()?.extension()?.to_str()?;
    let is_plain = first.len() <= 8 && first.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let has_it = |file: &PathBuf| file.extension().is_some_and(|found| found == first);
    (is_plain && files.iter().all(has_it)).then(|| first.to_owned())
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let file = fs::metadata(path)?;
    ensure!(file.is_file(), "not a regular file");
    ensure!(
        file.len() <= MAX_INPUT_MIB << 20,
        "larger than {MAX_INPUT_MIB} MiB"
    );
    Ok(fs::read(path)?)
}

pub fn hash(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}

/// In the order of `files`. `None` after an interrupt.
pub fn distinct(files: Vec<PathBuf>, interrupt: &Interrupt) -> Option<(Vec<Input>, Vec<Skipped>)> {
    let (mut inputs, mut skipped, mut places) = (Vec::new(), Vec::new(), HashMap::new());
    for path in files {
        if interrupt.has_come() {
            return None;
        }
        match read(&path) {
            Ok(bytes) => {
                let place = *places.entry(hash(&bytes)).or_insert_with_key(|hash| {
                    inputs.push(Input {
                        hash: hash.clone(),
                        bytes: bytes.len() as u64,
                        paths: Vec::with_capacity(1),
                    });
                    inputs.len() - 1
                });
                inputs[place].paths.push(path);
            }
            Err(cause) => skipped.push(Skipped {
                path: path.to_string_lossy().into_owned(),
                reason: cause.to_string(),
            }),
        }
    }
    Some((inputs, skipped))
}
