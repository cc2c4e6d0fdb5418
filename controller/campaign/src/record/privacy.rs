//! Whether a campaign's inputs and source must stay out of prompts.
//!
//! Instances share their queues and their target, so one private instance makes all of them so.

use super::files::read_metadata;
use crate::afl::folder::FOLDER_NAME;
use fuzzpilot_base::files::children;
use std::fs::{self, File};
use std::io;
use std::path::Path;

/// It is made before the first input runs, and is empty so that a full disk has room for it.
const MARK: &str = "private";

/// Notes whether the run of `instance` that is starting is private.
pub fn mark(instance: &Path, is_private: bool) -> io::Result<()> {
    let path = instance.join(FOLDER_NAME).join(MARK);
    match is_private {
        true => File::create(path).map(drop),
        false if path.exists() => fs::remove_file(path),
        false => Ok(()),
    }
}

/// Whether the last run of one instance was private.
pub fn of_instance(instance: &Path) -> bool {
    let folder = instance.join(FOLDER_NAME);
    folder.join(MARK).exists() || read_metadata(&folder)["private"] == true
}

/// Whether `instance` or any instance beside it is private.
pub fn of_campaign(instance: &Path) -> bool {
    children(&instance.join("..")).any(|other| of_instance(&other))
}
