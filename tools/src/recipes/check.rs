//! Loads recipes as a campaign would.

use super::files::{expand_folders, load};
use crate::Context;
use anyhow::Result;
use serde::Serialize;
use std::path::PathBuf;

/// Whether one file loads.
#[derive(Serialize)]
pub struct Verdict {
    pub file: String,
    pub error: Option<String>,
    pub warning: Option<String>,
}

/// Takes recipes, or folders of them.
pub fn run(paths: &[PathBuf], _: &Context) -> Result<Vec<Verdict>> {
    let judge = |file: &PathBuf| {
        let loaded = load(file);
        Verdict {
            file: file.display().to_string(),
            warning: (loaded.as_ref().ok()).and_then(|(recipe, _)| recipe.warning()),
            error: loaded.err().map(|error| error.to_string()),
        }
    };
    Ok(expand_folders(paths)?.iter().map(judge).collect())
}
