//! What all the steps of one launch work with.

use crate::folder::Folder;
use crate::sandbox::Sandbox;
use fuzzpilot_tools::Context;

/// The output folder, the sandbox and the caller of a launch.
pub struct Site {
    pub folder: Folder,
    pub sandbox: Sandbox,
    pub context: Context,
    /// How many cores to use.
    pub jobs: usize,
}
