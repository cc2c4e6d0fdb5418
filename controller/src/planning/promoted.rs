//! `promoted_recipes/`: where winners are kept, and how they reach a campaign's other instances.

use super::proposal;
use fuzzpilot_base::files;
use fuzzpilot_campaign::afl::folder::FOLDER_NAME;
use fuzzpilot_engine::recipe::{Recipe, recipe_files};
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

const FOLDER: &str = "promoted_recipes";
const MIN_DELAY: Duration = Duration::from_secs(1);
/// Every instance reads every other's folder, which a shared file system must bear.
const DELAY_PER_INSTANCE: Duration = Duration::from_millis(200);

/// Hands a recipe of the user's to the campaign of `instance`, under a name made from its content.
pub fn hand_over(instance: &Path, recipe: &Recipe) -> io::Result<PathBuf> {
    let suffix = format!("-{}", proposal::digest(recipe));
    let mut renamed = recipe.clone();
    proposal::name_by_content(&mut renamed, recipe.name.trim_end_matches(&suffix));
    save(instance, &renamed)
}

/// The files of the recipes that `instance` has promoted, by name.
pub fn files(instance: &Path) -> Vec<PathBuf> {
    recipe_files(&instance.join(FOLDER_NAME).join(FOLDER)).unwrap_or_default()
}

/// Writes the file in one step, since others are watching.
pub(super) fn save(instance: &Path, recipe: &Recipe) -> io::Result<PathBuf> {
    let folder = instance.join(FOLDER_NAME).join(FOLDER);
    fs::create_dir_all(&folder)?;
    let file = folder.join(format!("{}.json", recipe.tag()));
    // Indented, a recipe near the limit of a file's size could pass it.
    files::replace(&file, serde_json::to_string(recipe)? + "\n").map(|()| file)
}

/// Finds the files that any instance of the campaign has promoted.
pub(super) struct Watcher {
    sync_folder: PathBuf,
    /// A name stands for its content, so it is taken only once, wherever it is.
    seen: HashSet<OsString>,
    next_look: Instant,
}

impl Watcher {
    pub fn new(sync_folder: PathBuf) -> Self {
        Self {
            sync_folder,
            seen: HashSet::new(),
            next_look: Instant::now(),
        }
    }

    pub fn pass_over(&mut self, file: &Path) {
        self.seen.extend(file.file_name().map(OsString::from));
    }

    /// Oldest first.
    pub fn new_files(&mut self) -> Vec<PathBuf> {
        if Instant::now() < self.next_look {
            return Vec::new();
        }
        let folders: Vec<PathBuf> = files::children(&self.sync_folder).collect();
        self.next_look = Instant::now() + MIN_DELAY.max(DELAY_PER_INSTANCE * folders.len() as u32);
        let mut files = Vec::from_iter(folders.iter().flat_map(|instance| files(instance)));
        files.retain(|file| {
            file.file_name()
                .is_some_and(|name| self.seen.insert(name.to_owned()))
        });
        files.sort_by_cached_key(|file| file.metadata().and_then(|facts| facts.modified()).ok());
        files
    }
}
