//! What all the steps of one launch work with.

use crate::folder::Folder;
use crate::sandbox::Sandbox;
use fuzzpilot_tools::Context;
use std::path::PathBuf;

/// The output folder, the sandbox and the caller of a launch.
pub struct Site {
    pub folder: Folder,
    /// The user's files.
    pub tree: PathBuf,
    pub sandbox: Sandbox,
    pub context: Context,
    /// How many cores to use.
    pub jobs: usize,
}
