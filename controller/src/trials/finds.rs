//! What a child leaves in its output folder: finds to import, and crashes and hangs to keep.

use fuzzpilot_base::files::read_head;
use fuzzpilot_campaign::afl::inputs::Kind;
use fuzzpilot_campaign::afl::queue::{self, Entry};
use fuzzpilot_engine::MAX_INPUT;
use sha2::{Digest, Sha256};
use std::path::Path;
use std::{fs, io};

const FAULT_KINDS: [&str; 2] = ["crashes", "hangs"];

/// The files that a child has added to `queue`, `crashes` or `hangs`.
pub(super) fn list(instance: &Path, kind: &str) -> Vec<Entry> {
    let mut entries = queue::list(&instance.join(kind), Kind::Saved);
    entries.retain(|entry| entry.id.is_some() && !entry.is_seed);
    entries
}

/// Everything a child found, in the order to replay it. Hangs are slow, so they come last.
pub(crate) fn inputs_of(instance: &Path) -> Vec<Vec<u8>> {
    let entries = ["crashes", "queue", "hangs"].map(|kind| list(instance, kind));
    read_each(entries.iter().flatten())
}

/// The content of each entry that can still be read.
pub(crate) fn read_each<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Vec<Vec<u8>> {
    let read = |entry: &Entry| read_head(&entry.path, MAX_INPUT as u64);
    entries.into_iter().filter_map(read).collect()
}

/// Moves a child's crashes and hangs to `faults`, under names made from their content. Unlike a
/// copy, that works on a full disk.
pub(super) fn keep_faults(instance: &Path, faults: &Path) -> io::Result<()> {
    for kind in FAULT_KINDS {
        for entry in list(instance, kind) {
            let input = fs::read(&entry.path)?;
            fs::create_dir_all(faults.join(kind))?;
            let name = hex::encode(&Sha256::digest(&input)[..10]);
            fs::rename(&entry.path, faults.join(kind).join(name))?;
        }
    }
    Ok(())
}
