//! Finds the files to triage, and tells equal ones by their content.

use super::findings::Skipped;
use crate::Context;
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_campaign::afl::faults;
use fuzzpilot_campaign::afl::folder::{self, FAULTS_FOLDER, FOLDER_NAME};
use fuzzpilot_campaign::afl::inputs::{self, Kind};
use sha2::{Digest, Sha256};
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

const MAX_INPUT_MIB: u64 = 16;
const MAX_FILES: usize = 1_000_000;

/// One distinct content among the files to triage.
pub struct Input {
    pub hash: String,
    pub bytes: u64,
    /// The files with this content.
    pub paths: Vec<PathBuf>,
}

/// The folders with an instance's `crashes`, `leaks` or `hangs`, and with those of its trials.
pub fn folders(instance: &Path, kind: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let trials = instance.join(FOLDER_NAME).join(FAULTS_FOLDER).join(kind);
    (faults::folders(instance, kind).into_iter()).chain(trials.is_dir().then_some(trials))
}

/// Of a campaign, the crashes, leaks and hangs. Of another folder, all files at any depth.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let roots = match folder::instances(folder) {
        Ok(instances) => (["crashes", "leaks", "hangs"].into_iter())
            .flat_map(|kind| instances.iter().flat_map(move |one| folders(one, kind)))
            .collect(),
        Err(_) => vec![folder.to_owned()],
    };
    let mut files = Vec::new();
    for root in roots {
        let start = files.len();
        for file in inputs::walk(&root, Kind::Saved) {
            files.push(file.context("cannot list the inputs")?);
            ensure!(
                files.len() <= MAX_FILES,
                "{folder:?} has over {MAX_FILES} files: triage a part at a time"
            );
        }
        files[start..].sort();
    }
    Ok(files)
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let file = fs::metadata(path)?;
    ensure!(file.is_file(), "not a regular file");
    let fits = file.len() <= MAX_INPUT_MIB << 20;
    ensure!(fits, "larger than {MAX_INPUT_MIB} MiB");
    Ok(fs::read(path)?)
}

pub fn hash(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}

/// Merges files of equal content, keeping their order, and sets apart those that cannot be read.
pub fn distinct(files: Vec<PathBuf>, context: &Context) -> Result<(Vec<Input>, Vec<Skipped>)> {
    let (mut inputs, mut skipped, mut places) = (Vec::new(), Vec::new(), HashMap::new());
    for path in files {
        context.cancel.check()?;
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
    Ok((inputs, skipped))
}
