//! Reads AFL++'s queue, whose files may be rewritten or gone at any moment.

use crate::afl::inputs::{self, Kind};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub const FOLDER_NAME: &str = "queue";
/// A resuming afl-fuzz gives the queue this name, links its entries into a new queue, and then
/// empties it. If it fails or is killed meanwhile, either folder may be the only whole one.
pub const RESUME_FOLDER: &str = "_resume";
/// AFL++ 4.30c and later skip the dry run with this file. It fits only the queue it was made of.
pub const SNAPSHOT: &str = "fastresume.bin";
/// Learning looks only at the start of a longer entry.
pub const MAX_ENTRY_BYTES: u64 = 4 << 10;

pub(crate) fn has_seed_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().contains("orig:")
}

/// A file in a queue, among the crashes or hangs, or in a folder of seeds.
#[derive(Clone, Debug)]
pub struct Entry {
    pub path: PathBuf,
    pub id: Option<u32>,
    pub len: u64,
    /// It was there when the run began.
    pub is_seed: bool,
    pub has_new_edges: bool,
}

impl Entry {
    /// False only if its name says that it brought nothing but new hit counts.
    pub fn may_hold_edges(&self) -> bool {
        self.is_seed || self.has_new_edges || self.id.is_none()
    }
}

/// An instance's whole queue, also after an unfinished resume, which may leave an entry twice.
pub fn of_instance(instance: &Path, kind: Kind) -> Vec<Entry> {
    // Entries move from the first to the second, so a resume that is under way hides none.
    let folders = [RESUME_FOLDER, FOLDER_NAME].map(|name| list(&instance.join(name), kind));
    let mut entries = folders.concat();
    let mut names = BTreeSet::new();
    entries.reverse();
    entries.retain(|entry| names.insert((entry.path.file_name().map(PathBuf::from), entry.len)));
    entries.sort_by(|a, b| (a.id, &a.path).cmp(&(b.id, &b.path)));
    entries
}

/// The files of a folder, in the order of their numbers.
pub fn list(folder: &Path, kind: Kind) -> Vec<Entry> {
    let describe = |path: PathBuf| {
        let len = path.metadata().ok().filter(|file| file.is_file())?.len();
        let name = EntryName::parse(&path);
        Some(Entry {
            id: name.as_ref().map(|name| name.id),
            is_seed: kind == Kind::Seeds || has_seed_name(&path),
            has_new_edges: name.is_some_and(|name| name.has_new_edges),
            path,
            len,
        })
    };
    let mut entries: Vec<Entry> = inputs::readable(folder, kind)
        .filter_map(describe)
        .collect();
    entries.sort_by(|a, b| (a.id, &a.path).cmp(&(b.id, &b.path)));
    entries
}

/// What AFL++ wrote into the name of a queue entry.
#[derive(Debug, PartialEq)]
pub struct EntryName {
    pub id: u32,
    pub is_ours: bool,
    /// It was made from another entry, and so is no seed.
    pub has_parent: bool,
    pub has_new_edges: bool,
}

impl EntryName {
    /// `None` for names that say nothing, as under `AFL_SHA1_FILENAMES`.
    pub fn parse(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy();
        // A seed's own name follows `orig:`, and may be that of an earlier find.
        let mut fields = name
            .strip_prefix("id:")?
            .split(',')
            .take_while(|field| !field.starts_with("orig:"));
        Some(Self {
            id: fields.next()?.parse().ok()?,
            is_ours: fields.clone().any(|field| field.starts_with("fp:")),
            has_parent: fields.clone().any(|field| field.starts_with("src:")),
            has_new_edges: fields.any(|field| field.starts_with("+cov")),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_finds_own_fields_count() {
        let parse = |name: &str| {
            EntryName::parse(Path::new(name))
                .map(|name| (name.id, name.is_ours, name.has_new_edges))
        };
        assert_eq!(
            parse("q/id:000012,src:000001,time:5,execs:9,fp:sql:rename,+cov.txt"),
            Some((12, true, true))
        );
        assert_eq!(
            parse("q/id:000003,time:0,execs:0,orig:id:000012,fp:sql:rename,+cov"),
            Some((3, false, false))
        );
        assert_eq!(parse("q/da39a3ee5e6b4b0d3255bfef95601890afd80709"), None);
    }
}
