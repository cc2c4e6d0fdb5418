//! `learned_recipes/`: the learners' latest recipes, which `fpctl recipe export` reads.

use super::Record;
use crate::afl::folder::FOLDER_NAME;
use fuzzpilot_engine::recipe::{Recipe, recipe_files};
use std::path::{Path, PathBuf};

pub(super) const FOLDER: &str = "learned_recipes";

impl Record {
    /// Replaces the saved recipe with this tag, or removes it if `recipe` is `None`.
    pub fn save_learned(&mut self, tag: &str, recipe: Option<&Recipe>) {
        let name = format!("{FOLDER}/{tag}.json");
        match recipe.and_then(|recipe| serde_json::to_string(recipe).ok()) {
            Some(json) => self.reporter.check(self.files.replace_large(&name, &json)),
            None => self.files.remove(&name),
        }
    }
}

/// The files of the recipes that `instance` has learned, by name.
pub fn files(instance: &Path) -> Vec<PathBuf> {
    recipe_files(&instance.join(FOLDER_NAME).join(FOLDER)).unwrap_or_default()
}
