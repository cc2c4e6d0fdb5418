//! What `fpctl cover` leaves for the planner: the functions that guard the most unreached code.

use fuzzpilot_base::files::read_head;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::recipe::limits;
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::Path;

/// In the campaign's folder.
pub const FOLDER_NAME: &str = "coverage";
pub const FILE_NAME: &str = "planner.json";
pub const VERSION: u32 = 1;
pub const MAX_BLOCKERS: usize = 24;
pub const MAX_WORDS: usize = 48;
const MAX_BYTES: u64 = 1 << 20;

/// The content of `planner.json`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Blockers {
    pub version: u32,
    /// The file name of the campaign's target.
    pub target: String,
    /// The largest first.
    pub blockers: Vec<Blocker>,
}

/// A function whose untaken branches keep the campaign from other code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Blocker {
    pub function: String,
    /// Its own and those of the unreached functions behind it.
    pub unreached_lines: u64,
    pub never_called: Vec<String>,
    /// Source text, such as `parse.c:40 never true: if (tag == 7)`.
    pub branches: Vec<String>,
    /// The literals in the conditions that hold that code back. They too come from the source.
    pub words: Vec<Blob>,
}

/// Empty if there is no file, or it is broken, about another target, or older than `target`.
pub fn read(instance: &Path, target: &Path) -> Vec<Blocker> {
    let read_in = |folder: &Path| {
        let path = folder.join(FOLDER_NAME).join(FILE_NAME);
        // Opening a pipe would block the round.
        let file = fs::metadata(&path).ok().filter(|file| file.is_file())?;
        if file.modified().ok()? < fs::metadata(target).ok()?.modified().ok()? {
            return None;
        }
        let bytes = read_head(&path, MAX_BYTES)?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let found: Blockers = serde_json::from_slice(json).ok()?;
        let is_ours = target.file_name()?.to_string_lossy() == found.target;
        (found.version == VERSION && is_ours).then_some(found.blockers)
    };
    let found = read_in(&instance.join("..")).or_else(|| read_in(instance));
    let mut blockers = found.unwrap_or_default();
    blockers.truncate(MAX_BLOCKERS);
    for Blocker { words, .. } in &mut blockers {
        words.retain(|word| (1..=limits::MAX_TOKEN_BYTES).contains(&word.len()));
        words.truncate(MAX_WORDS);
    }
    blockers
}
