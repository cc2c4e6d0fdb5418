//! The seeds in a folder, as afl-fuzz sees them.

use fuzzpilot_campaign::afl::queue::Entry;
use std::path::Path;
use walkdir::{DirEntry, WalkDir};

/// It looks in subfolders, and passes over links and empty files.
pub fn list(folder: &Path) -> Vec<Entry> {
    let seed = |entry: DirEntry| {
        let file = entry.metadata().ok();
        Some(Entry {
            len: file.filter(|file| file.is_file() && file.len() > 0)?.len(),
            path: entry.into_path(),
            id: None,
            is_seed: true,
            has_new_edges: false,
        })
    };
    let files = WalkDir::new(folder).sort_by_file_name().into_iter();
    files.flatten().filter_map(seed).collect()
}
