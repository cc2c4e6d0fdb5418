//! Lists folders and searches files.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

/// The sorted names in a folder, which must exist.
#[track_caller]
pub fn file_names(folder: &Path) -> Vec<String> {
    expect_at(folder, try_file_names(folder))
}

/// For polling: the sorted names in a folder, or none while it is missing.
#[track_caller]
pub fn file_names_or_empty(folder: &Path) -> Vec<String> {
    expect_at(folder, empty_if_missing(try_file_names(folder)))
}

/// The content of every file below a folder, which must hold at least one.
#[track_caller]
pub fn files_under(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let (mut files, mut folders) = (BTreeMap::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for name in file_names(&folder) {
            let path = folder.join(name);
            if path.is_dir() {
                folders.push(path);
            } else {
                let content = expect_at(&path, fs::read(&path));
                files.insert(path, content);
            }
        }
    }
    assert!(!files.is_empty(), "{} holds no file", folder.display());
    files
}

/// Whether `part` occurs in `bytes`.
pub fn contains(bytes: &[u8], part: impl AsRef<[u8]>) -> bool {
    memchr::memmem::find(bytes, part.as_ref()).is_some()
}

fn try_file_names(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.sort();
    Ok(names)
}

pub(crate) fn empty_if_missing<T: Default>(outcome: io::Result<T>) -> io::Result<T> {
    match outcome {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(T::default()),
        outcome => outcome,
    }
}

/// Like `unwrap`, but the panic names the path.
#[track_caller]
pub(crate) fn expect_at<T>(path: &Path, outcome: io::Result<T>) -> T {
    match outcome {
        Ok(value) => value,
        Err(cause) => panic!("{}: {cause}", path.display()),
    }
}
