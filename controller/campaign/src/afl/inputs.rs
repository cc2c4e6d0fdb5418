//! The one way to list the inputs in a folder.

use super::folder::is_triage_folder;
use fuzzpilot_base::files::is_hidden;
use std::path::{Path, PathBuf};
use std::{fs, io};
use walkdir::{DirEntry, WalkDir};

/// What the files of a folder are for, which decides those that count.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// As afl-fuzz reads them: it passes over links and empty files.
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
        (path, Kind::Saved) => !is_hidden(path) && !path.ends_with("README.txt"),
    };
    let is_input = move |entry: &DirEntry| {
        let has_content =
            || fs::metadata(entry.path()).is_ok_and(|it| it.is_file() && it.len() > 0);
        match kind {
            _ if entry.file_type().is_dir() => false,
            Kind::Seeds => !entry.path_is_symlink() && has_content(),
            Kind::Corpus => has_content(),
            Kind::Saved => !(entry.path_is_symlink() && entry.path().is_dir()),
        }
    };
    let entries = WalkDir::new(folder).into_iter().filter_entry(is_wanted);
    let inputs = entries.filter(move |entry| entry.as_ref().map_or(true, is_input));
    inputs.map(|entry| Ok(entry?.into_path()))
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
