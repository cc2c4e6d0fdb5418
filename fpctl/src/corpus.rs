//! The inputs of a campaign or of any other folder, each content once.

use anyhow::{Context, Result, ensure};
use fuzzpilot_campaign::afl::{folder, queue};
use sha2::{Digest, Sha256};
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

/// The queues of all instances of a campaign, or else the files in and below `folder`, without
/// hidden and empty ones. Of files with the same content, the first is listed.
pub fn distinct(folder: &Path) -> Result<Vec<PathBuf>> {
    without_copies(files(folder)?)
}

/// The same, with the copies.
pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    ensure!(
        folder.is_dir(),
        "{folder:?} is not a folder: give a campaign's output folder, or a folder of inputs"
    );
    if let Ok(instances) = folder::instances(folder) {
        let queues = instances.iter().map(|one| queue::list(&one.join("queue")));
        let entries = queues.flatten().filter(|entry| entry.len > 0);
        return Ok(entries.map(|entry| entry.path).collect());
    }
    let is_shown = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut files = Vec::new();
    let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(is_shown) {
        let path = entry.context("cannot list the inputs")?.into_path();
        // A link counts if it leads to a file.
        if (path.metadata()).is_ok_and(|file| file.is_file() && file.len() > 0) {
            files.push(path);
        }
    }
    Ok(files)
}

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
