//! `model_usage.json`: what an instance has taken from the model's budget, which all instances share.

use super::Usage;
use super::summary::Summary;
use crate::afl::folder::FOLDER_NAME;
use fuzzpilot_base::files;
use serde_json::json;
use std::path::Path;
use std::{fs, io};

pub(super) const FILE_NAME: &str = "model_usage.json";

/// What one instance has spent, in all of its runs.
pub fn of_instance(instance: &Path) -> Usage {
    let json = fs::read(instance.join(FOLDER_NAME).join(FILE_NAME)).unwrap_or_default();
    // The summary has the same figures, less those of a question that was never answered.
    let summarised = || Summary::read(instance).unwrap_or_default().model.usage;
    serde_json::from_slice(&json).unwrap_or_else(|_| summarised())
}

/// What `instance` and the instances beside it have spent together.
pub fn of_campaign(instance: &Path) -> Usage {
    let mut spent = Usage::default();
    files::children(&instance.join("..")).for_each(|other| spent += of_instance(&other));
    spent
}

/// Replaces the total of one instance.
pub fn save(instance: &Path, spent: Usage) -> io::Result<()> {
    let path = instance.join(FOLDER_NAME).join(FILE_NAME);
    files::replace(&path, json!(spent).to_string())
}
