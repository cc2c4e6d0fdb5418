//! What it takes to repeat a run.

use super::{files, repeat_command};
use crate::afl::folder::FOLDER_NAME;
use crate::config::{Config, Learners};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::git;
use sha2::{Digest, Sha256};
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The command, versions and hashes of one run, as `run_metadata.json` holds them.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct RunMetadata {
    pub fuzzpilot_version: &'static str,
    pub afl_version: Option<String>,
    pub project: Option<String>,
    pub target_name: Option<String>,
    /// A shell command to run in `working_directory`, without secrets.
    pub command_line: String,
    pub working_directory: Option<String>,
    pub target_path: Option<String>,
    pub target_sha256: Option<String>,
    pub config_path: Option<String>,
    pub config_sha256: Option<String>,
    /// The source tree that the user named.
    pub source: Option<String>,
    pub ablation: &'static str,
    pub learners: Learners,
    /// Whether inputs and source stay out of prompts.
    pub private: bool,
    pub git_commit: Option<String>,
    pub git_dirty: Option<bool>,
    pub os: &'static str,
    pub kernel: Option<String>,
    pub architecture: &'static str,
}

impl RunMetadata {
    /// Reads the whole target, and may wait a second for git.
    pub fn gather(
        argv: &[OsString],
        environment: &Environment,
        target: Option<&Path>,
        config: &Config,
    ) -> RunMetadata {
        let working_directory = std::env::current_dir().ok();
        let (git_commit, git_dirty) = working_directory
            .as_deref()
            .map(|folder| git::state(folder, environment, Duration::from_secs(1)))
            .unwrap_or_default();
        let text = |path: &Path| path.display().to_string();
        let kernel = std::fs::read_to_string("/proc/sys/kernel/osrelease").ok();
        RunMetadata {
            fuzzpilot_version: env!("CARGO_PKG_VERSION"),
            afl_version: None,
            project: config.project.clone(),
            target_name: config.target_name.clone(),
            command_line: repeat_command::build(argv, environment, config.secrets()),
            working_directory: working_directory.as_deref().map(text),
            target_path: target.map(text),
            target_sha256: target.and_then(sha256),
            config_path: config.path.as_deref().map(text),
            config_sha256: config.path.as_deref().and_then(sha256),
            source: config.source.as_deref().map(text),
            ablation: config.ablation.name(),
            learners: config.learners,
            private: config.model.is_private,
            git_commit,
            git_dirty,
            os: std::env::consts::OS,
            kernel: kernel.map(|release| release.trim().to_owned()),
            architecture: std::env::consts::ARCH,
        }
    }
}

/// The source tree that the last run of `instance` was given.
pub fn recorded_source(instance: &Path) -> Option<PathBuf> {
    let metadata = files::read_metadata(&instance.join(FOLDER_NAME));
    let start = Path::new(metadata["working_directory"].as_str().unwrap_or_default());
    Some(start.join(metadata["source"].as_str()?))
}

fn sha256(path: &Path) -> Option<String> {
    // A pipe or a device might never end.
    let mut file = path.is_file().then(|| File::open(path))?.ok()?;
    let mut hasher = Sha256::new();
    std::io::copy(&mut file, &mut hasher).ok()?;
    Some(hex::encode(hasher.finalize()))
}
