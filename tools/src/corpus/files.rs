//! The inputs of a campaign or of any other folder, each content once.

use anyhow::{Context as _, Result, ensure};
use fuzzpilot_campaign::afl::inputs::{self, Kind};
use fuzzpilot_campaign::afl::{folder, queue};
use sha2::{Digest, Sha256};
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// The queues of all instances of a campaign, or else the files in and below `folder`.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    ensure!(
        folder.is_dir(),
        "{folder:?} is not a folder: give a campaign's output folder, or a folder of inputs"
    );
    let Ok(instances) = folder::instances(folder) else {
        return inputs::list(folder, Kind::Corpus).context("cannot list the inputs");
    };
    let entries = |instance: &PathBuf| queue::of_instance(instance, Kind::Corpus);
    Ok(instances.iter().flat_map(entries).map(|e| e.path).collect())
}

/// Of files with the same content, the first is kept.
pub fn without_copies(files: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    let mut seen = HashSet::new();
    let mut distinct = Vec::new();
    for path in files {
        let mut digest = Sha256::new();
        match File::open(&path).and_then(|mut file| io::copy(&mut file, &mut digest)) {
            Ok(_) => distinct.extend(seen.insert(digest.finalize()).then_some(path)),
            // A running afl-fuzz rewrites the entries that it trims.
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            Err(cause) => return Err(cause).with_context(|| format!("cannot read {path:?}")),
        }
    }
    Ok(distinct)
}

/// Such as `png`, if every file has it: a target may go by the name.
pub fn common_extension(files: &[PathBuf]) -> Option<String> {
    let first = files.first()?.extension()?.to_str()?;
    let is_plain = first.len() <= 8 && first.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let has_it = |file: &PathBuf| file.extension().is_some_and(|found| found == first);
    (is_plain && files.iter().all(has_it)).then(|| first.to_owned())
}
