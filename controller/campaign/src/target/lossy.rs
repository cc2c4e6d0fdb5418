//! Writes paths to JSON, which cannot hold a name that is not UTF-8.

use serde::Serializer;
use std::path::{Path, PathBuf};

pub fn path<S: Serializer>(path: &Path, json: S) -> Result<S::Ok, S::Error> {
    json.serialize_str(&path.to_string_lossy())
}

pub fn optional_path<S: Serializer>(path: &Option<PathBuf>, json: S) -> Result<S::Ok, S::Error> {
    match path {
        Some(path) => json.serialize_some(&path.to_string_lossy()),
        None => json.serialize_none(),
    }
}

pub fn paths<S: Serializer>(paths: &[PathBuf], json: S) -> Result<S::Ok, S::Error> {
    json.collect_seq(paths.iter().map(|path| path.to_string_lossy()))
}
