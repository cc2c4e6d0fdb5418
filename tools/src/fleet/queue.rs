//! Puts an instance's queue into the one state from which afl-fuzz resumes without loss.
//!
//! If `_resume` exists, afl-fuzz takes it for the whole queue and deletes `queue`. It leaves
//! `_resume` behind when it is killed early, and whenever the queue holds a name of another form
//! than its own. Each step here keeps every input in one of the two folders.

use super::folder::remove;
use anyhow::{Result, ensure};
use fuzzpilot_base::files;
use fuzzpilot_campaign::afl::queue::{EntryName, FOLDER_NAME, RESUME_FOLDER, SNAPSHOT};
use sha2::{Digest, Sha256};
use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// AFL++'s notes on the entries, which it can work out again.
const STATE_FOLDER: &str = ".state";
const SHA1_DIGITS: usize = 40;
/// This and the next leave room for what AFL++ adds to a name.
const MAX_NAME_BYTES: usize = 210;
const MAX_ORIGIN_CHARS: usize = 40;

pub fn mend(instance: &Path) -> Result<()> {
    let (queue, resume) = (instance.join(FOLDER_NAME), instance.join(RESUME_FOLDER));
    if resume.exists() {
        let (linked, unlinked) = (entries(&queue)?, entries(&resume)?);
        // The fuller folder is the whole one, and keeps its names.
        if linked.len() > unlinked.len() {
            merge(unlinked, &queue, instance)?;
            remove(&resume)?;
        } else {
            merge(linked, &resume, instance)?;
            remove(&queue)?;
            fs::rename(&resume, &queue)?;
        }
    }
    let mut strangers = entries(&queue)?;
    strangers.retain(|path| !has_afls_name(path));
    adopt(strangers, &queue, instance)?;
    entries(&queue)?.iter().try_for_each(|path| shorten(path))
}

/// With `-e`, newer afl-fuzz adds the extension again at each resume, until a name no longer fits.
fn shorten(entry: &Path) -> Result<()> {
    let name = entry.file_name().unwrap_or_default().as_bytes();
    if name.len() > MAX_NAME_BYTES {
        let shorter = entry.with_file_name(OsStr::from_bytes(&name[..MAX_NAME_BYTES]));
        if !shorter.exists() {
            fs::rename(entry, shorter)?;
        }
    }
    Ok(())
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    if folder.exists() {
        // An unreadable folder must not pass for an empty one, which would be removed.
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let path = entry.path();
            if entry.file_name() != STATE_FOLDER {
                ensure!(
                    entry.file_type()?.is_file(),
                    "afl-fuzz takes only plain files in a queue: move {path:?} away"
                );
                paths.push(path);
            }
        }
    }
    paths.sort();
    Ok(paths)
}

/// Goes by content, because a resume may rename the entries.
fn merge(paths: Vec<PathBuf>, whole: &Path, instance: &Path) -> Result<()> {
    let digest = |path: &PathBuf| fs::read(path).map(Sha256::digest);
    let known: Result<HashSet<_>, _> = entries(whole)?.iter().map(digest).collect();
    let (mut known, mut missing) = (known?, Vec::new());
    for path in paths {
        if known.insert(digest(&path)?) {
            missing.push(path);
        }
    }
    adopt(missing, whole, instance)
}

/// Moves files to the end of a queue.
fn adopt(paths: Vec<PathBuf>, queue: &Path, instance: &Path) -> Result<()> {
    if !paths.is_empty() {
        remove(&instance.join(SNAPSHOT))?;
    }
    let ids = files::children(queue).filter_map(|path| Some(EntryName::parse(&path)?.id));
    let next = ids.max().map_or(0, |last| u64::from(last) + 1);
    for (path, id) in paths.iter().zip(next..) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let origin: String = name.chars().take(MAX_ORIGIN_CHARS).collect();
        fs::rename(
            path,
            queue.join(format!("id:{id:06},time:0,execs:0,orig:{origin}")),
        )?;
    }
    Ok(())
}

fn has_afls_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let digits = name
        .iter()
        .take_while(|byte| b"0123456789abcdef".contains(byte));
    name.starts_with(b"id:") || name.starts_with(b"id_") || digits.count() == SHA1_DIGITS
}
