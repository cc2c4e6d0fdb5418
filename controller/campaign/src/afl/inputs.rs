//! The one way to list the inputs in a folder.

use super::folder::{is_instance, is_triage_folder};
use fuzzpilot_base::files::is_hidden;
use std::path::{Path, PathBuf};
use std::{fs, io};
use walkdir::{DirEntry, WalkDir};

/// In an instance's `fuzzpilot` folder: the queue entries that failed in a sanitizer's build.
pub const SANITIZER_FAULTS_FOLDER: &str = "sanitizer_faults";

/// What the files of a folder are for, which decides those that count.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Files with content, and links to them, even if they are hidden.
    Seeds,
    /// Files with content, and links to them.
    Corpus,
    /// All that a fuzzer saved. An empty input may crash a target too.
    Saved,
}

/// The inputs in and below `folder`, one at a time and in no order.
pub fn walk(folder: &Path, kind: Kind) -> impl Iterator<Item = io::Result<PathBuf>> + use<> {
    let is_wanted = move |entry: &DirEntry| match (entry.path(), kind) {
        _ if entry.depth() == 0 => true,
        (path, _) if entry.file_type().is_dir() => !is_hidden(path) && !is_triage_folder(path),
        (_, Kind::Seeds) => true,
        (path, Kind::Corpus) => !is_hidden(path),
        (path, Kind::Saved) => {
            !is_hidden(path) && !path.ends_with("README.txt") && !is_note_on_crash(path)
        }
    };
    let is_input = move |entry: &DirEntry| {
        let has_content =
            || fs::metadata(entry.path()).is_ok_and(|it| it.is_file() && it.len() > 0);
        match kind {
            _ if entry.file_type().is_dir() => false,
            Kind::Seeds | Kind::Corpus => has_content(),
            Kind::Saved => !(entry.path_is_symlink() && entry.path().is_dir()),
        }
    };
    let entries = WalkDir::new(folder).into_iter().filter_entry(is_wanted);
    let inputs = entries.filter(move |entry| entry.as_ref().map_or(true, is_input));
    inputs.map(|entry| Ok(entry?.into_path()))
}

/// Beside a crash, AFL++ 5 may write its trace and its core file, and Nyx its log. With `-e txt` a
/// crash has such a name too, but then no file has the name without the extension.
fn is_note_on_crash(path: &Path) -> bool {
    const SHA1_DIGITS: usize = 40;
    let stem = path.file_stem().unwrap_or_default().as_encoded_bytes();
    let name = stem.split(|&byte| byte == b'.').next().unwrap_or_default();
    let is_hash = name.len() == SHA1_DIGITS && name.iter().all(u8::is_ascii_hexdigit);
    let extension = path.extension().and_then(|it| it.to_str());
    matches!(extension, Some("txt" | "core" | "log"))
        && (name.starts_with(b"id:") || is_hash)
        && path.with_extension("").is_file()
}

/// Refuses an output that lies among an instance's inputs, where it would be taken for a find,
/// and where afl-fuzz would delete it or refuse to start.
pub fn check_outside_finds(output: &Path) -> io::Result<()> {
    let output = std::path::absolute(output)?;
    let existing = output.ancestors().find_map(|it| it.canonicalize().ok());
    let is_finds = |folder: &&Path| {
        let is_named = ["queue", "crashes", "hangs"].map(|name| folder.ends_with(name));
        is_named.contains(&true) && folder.parent().is_some_and(is_instance)
    };
    match existing.unwrap_or_default().ancestors().find(is_finds) {
        None => Ok(()),
        Some(folder) => Err(io::Error::other(format!(
            "{folder:?} is for afl-fuzz's finds: give -o a folder outside it"
        ))),
    }
}

/// The same without what cannot be read, as in a folder that a running fuzzer is changing.
pub fn readable(folder: &Path, kind: Kind) -> impl Iterator<Item = PathBuf> + use<> {
    walk(folder, kind).flatten()
}

/// The inputs in the order of their paths.
pub fn list(folder: &Path, kind: Kind) -> io::Result<Vec<PathBuf>> {
    let mut paths: Vec<PathBuf> = walk(folder, kind).collect::<io::Result<_>>()?;
    paths.sort();
    Ok(paths)
}
