//! The settings that belong to one part of FuzzPilot each.

use crate::engine::EngineChoice;
use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

/// How to start afl-fuzz. Only fpctl acts on these: the library finds it already running.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunSettings {
    pub binary: Option<PathBuf>,
    pub args: Vec<String>,
    pub input_dir: Option<PathBuf>,
    pub cmplog_binary: Option<PathBuf>,
    /// None stands for AFL++.
    pub engines: Vec<EngineChoice>,
    pub is_binary_only: bool,
    /// The call to fuzz, if `binary` is a library.
    pub function: Option<String>,
    pub timeout_ms: Option<u32>,
    /// `None` is no limit.
    pub memory_mb: Option<u32>,
    pub afl_fuzz: Option<PathBuf>,
    pub base_env: BTreeMap<String, String>,
    /// `None` runs until it is stopped.
    pub budget: Option<Duration>,
    /// A line for a shell that builds the project with `$CC` and `$CXX`.
    pub build_command: Option<String>,
    /// A project with several programs to fuzz has them here, by their names.
    pub harnesses: BTreeMap<String, HarnessSettings>,
}

impl RunSettings {
    pub fn harness_names(&self) -> String {
        Vec::from_iter(self.harnesses.keys().map(String::as_str)).join(", ")
    }
}

/// What replaces the keys of `target` when a harness is chosen.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HarnessSettings {
    pub binary: PathBuf,
    pub input_dir: Option<PathBuf>,
    pub dictionary: Option<PathBuf>,
}

/// Which language model is asked, and the limits on its use.
#[derive(Clone, PartialEq)]
pub struct ModelSettings {
    /// Whether a model may be used. It also takes an `endpoint` or a `replay`.
    pub enabled: bool,
    /// May hold a password or a key, so it must not be shown as it is.
    pub endpoint: Option<String>,
    pub name: Option<String>,
    /// The variable that `api_key_env` names.
    pub api_key_variable: Option<String>,
    pub max_output_tokens: u32,
    pub max_prompt_tokens: u32,
    /// For one request.
    pub timeout: Duration,
    pub temperature: Option<f32>,
    /// For the whole campaign, like `max_tokens`.
    pub max_calls: u64,
    pub max_tokens: u64,
    /// Keeps inputs and source out of prompts.
    pub is_private: bool,
    /// A recording that answers in the server's place.
    pub replay: Option<PathBuf>,
}

impl Default for ModelSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            endpoint: None,
            name: None,
            api_key_variable: None,
            max_output_tokens: 4096,
            max_prompt_tokens: 8000,
            timeout: Duration::from_secs(120),
            temperature: None,
            max_calls: 200,
            max_tokens: 2_000_000,
            is_private: false,
            replay: None,
        }
    }
}

impl fmt::Debug for ModelSettings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("ModelSettings")
            .field("enabled", &self.enabled)
            .field("endpoint", &self.endpoint.as_ref().map(|_| "REDACTED"))
            .field("name", &self.name)
            .field("api_key_variable", &self.api_key_variable)
            .field("max_output_tokens", &self.max_output_tokens)
            .field("max_prompt_tokens", &self.max_prompt_tokens)
            .field("timeout", &self.timeout)
            .field("temperature", &self.temperature)
            .field("max_calls", &self.max_calls)
            .field("max_tokens", &self.max_tokens)
            .field("is_private", &self.is_private)
            .field("replay", &self.replay)
            .finish()
    }
}

/// How proposed recipes are tried in short campaigns before they go live.
#[derive(Clone, Debug, PartialEq)]
pub struct TrialSettings {
    /// Without trials, proposals go live at once.
    pub enabled: bool,
    /// For each trial. `None` adapts, and caps the trials' share of the CPU.
    pub budget: Option<Duration>,
    pub candidates: usize,
    pub parallel: usize,
}

impl Default for TrialSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            budget: None,
            candidates: 4,
            parallel: 1,
        }
    }
}

/// Where Ghidra is, and how long it may run.
#[derive(Clone, Debug, PartialEq)]
pub struct GhidraSettings {
    /// `None` leaves it to `GHIDRA_INSTALL_DIR`.
    pub home: Option<PathBuf>,
    pub timeout: Duration,
}

impl Default for GhidraSettings {
    fn default() -> Self {
        Self {
            home: None,
            timeout: Duration::from_secs(300),
        }
    }
}
