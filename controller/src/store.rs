//! Watches the user's recipe folder.
//!
//! It polls, because change notifications miss other hosts' writes on a shared file system.

use crate::heap;
use crate::live::Live;
use fuzzpilot_engine::hash::fnv1a;
use fuzzpilot_engine::playbook::{CompiledRecipe, MAX_WORDS, PlaybookFull};
use fuzzpilot_engine::recipe::{Recipe, RecipeError, recipe_files};
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Leaves room in the playbook for the built-in recipes.
const MAX_FILES: usize = 480;
/// After this long, the remaining files wait for the next poll, so that other tasks get their turn.
const MAX_POLL_TIME: Duration = Duration::from_millis(500);
/// An error may quote the file.
const MAX_ERROR_CHARS: usize = 600;

#[derive(Default)]
struct Seen {
    version: u64,
    /// Reported only if the file is still the same at the next poll: it may be half-written.
    error: Option<String>,
    /// The tag of the file's live recipe, and its compiled size in words.
    held: Option<(String, usize)>,
    /// The size of a recipe for which there was no room. It is read again once there is.
    waiting_words: Option<usize>,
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
        self.forget_expired(live);
        let began = Instant::now();
        for path in paths {
            if began.elapsed() > MAX_POLL_TIME || live.shared.cancel.is_cancelled() {
                return;
            }
            let Some(version) = version_of(&path) else {
                continue;
            };
            let mut seen = self.files.remove(&path).unwrap_or_default();
            let has_room = seen.waiting_words.is_some_and(|words| words <= self.room());
            if seen.version != version || has_room {
                let file = path.to_string_lossy();
                (seen.version, seen.waiting_words) = (version, None);
                seen.error = self.load(&path, &mut seen, live).err().map(|cause| {
                    let message = format!("recipe {file} refused: {cause}");
                    message.chars().take(MAX_ERROR_CHARS).collect()
                });
                heap::release_freed_memory();
            } else if let Some(error) = seen.error.take() {
                live.say(&error);
            }
            self.files.insert(path, seen);
        }
    }

    /// Makes a file's recipe live, if it fits beside those of the other files.
    fn load(&self, path: &Path, seen: &mut Seen, live: &mut Live) -> Result<(), RecipeError> {
        let (recipe, file) = (Recipe::load(path)?, path.to_string_lossy());
        let words = CompiledRecipe::new(&recipe)?.words().len();
        if words <= self.room() {
            live.set_users(&file, seen.version, &recipe)?;
            seen.held = Some((recipe.tag(), words));
        } else {
            live.remove_users(&file);
            live.say(&format!("recipe {file} is not live: {PlaybookFull}"));
            (seen.held, seen.waiting_words) = (None, Some(words));
        }
        Ok(())
    }

    /// The words that a playbook has left beside the store's live recipes.
    fn room(&self) -> usize {
        let held = self.files.values().filter_map(|seen| seen.held.as_ref());
        MAX_WORDS.saturating_sub(held.map(|(_, words)| words).sum())
    }

    /// A recipe whose time is up has left its room to others.
    fn forget_expired(&mut self, live: &Live) {
        let tags = live.recipe_tags();
        for seen in self.files.values_mut() {
            seen.held.take_if(|(tag, _)| !tags.contains(tag));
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
