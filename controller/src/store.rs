//! Watches the user's recipe folder.
//!
//! It polls, because change notifications miss other hosts' writes on a shared file system.

use crate::live::Live;
use fuzzpilot_engine::hash::fnv1a;
use fuzzpilot_engine::recipe::{Recipe, recipe_files};
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Leaves room in the playbook for the built-in recipes.
const MAX_FILES: usize = 480;

struct Seen {
    version: u64,
    /// Reported only if the file is still the same at the next poll: it may be half-written.
    error: Option<String>,
}

pub(crate) struct Store {
    folder: PathBuf,
    files: BTreeMap<PathBuf, Seen>,
}

impl Store {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            files: BTreeMap::new(),
        }
    }

    pub fn poll(&mut self, live: &mut Live) {
        let folder = self.folder.display();
        let mut paths = match recipe_files(&self.folder) {
            Ok(paths) => paths,
            Err(cause) => {
                live.say(&format!(
                    "recipe store {folder}: {cause}; still watching it"
                ));
                if cause.kind() != ErrorKind::NotFound {
                    return;
                }
                Vec::new()
            }
        };
        if paths.len() > MAX_FILES {
            live.say(&format!("recipe store {folder}: past the limit of {MAX_FILES} files; the last by name are ignored"));
            paths.truncate(MAX_FILES);
        }
        self.files.retain(|path, _| {
            let is_present = paths.binary_search(path).is_ok();
            if !is_present {
                live.remove_users(&path.to_string_lossy());
            }
            is_present
        });
        for path in paths {
            let Some(version) = version_of(&path) else {
                continue;
            };
            if let Some(seen) = self.files.get_mut(&path)
                && seen.version == version
            {
                if let Some(error) = seen.error.take() {
                    live.say(&error);
                }
                continue;
            }
            let file = path.to_string_lossy();
            let loaded =
                Recipe::load(&path).and_then(|recipe| live.set_users(&file, version, &recipe));
            let error = loaded
                .err()
                .map(|cause| format!("recipe {file} refused: {cause}"));
            self.files.insert(path, Seen { version, error });
        }
    }
}

/// Changes whenever the file is written, replaced or touched.
fn version_of(path: &Path) -> Option<u64> {
    let file = path.metadata().ok()?;
    let facts = [
        file.ino(),
        file.len(),
        file.ctime() as u64,
        file.ctime_nsec() as u64,
    ];
    Some(fnv1a(facts.map(u64::to_le_bytes).as_flattened()))
}
