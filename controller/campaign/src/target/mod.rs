//! The program under test, with all that decides how an input runs.

mod afl;
mod coverage_helper;
mod environment;
pub mod lossy;
mod mirror;
mod surroundings;
#[cfg(test)]
mod tests;

pub use coverage_helper::{HELPER_PREFIX, with_helper};
pub use surroundings::Libraries;

use crate::afl::command::AflCommand;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::{process, shell};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// In an argument, this stands for the input's file.
pub const PLACEHOLDER: &str = "@@";
/// Lists, joined by `:`, the sanitizer builds that work beside the fuzzed one without `-w`.
pub const SANITIZERS_VARIABLE: &str = "FUZZPILOT_SANITIZERS";

/// The one description of a target. A campaign saves it, and every later command runs it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Target {
    /// Absolute, unless the program was not found.
    #[serde(serialize_with = "lossy::path")]
    pub path: PathBuf,
    /// With neither `@@` nor `input_file`, the input is standard input.
    pub args: Vec<String>,
    #[serde(serialize_with = "lossy::path")]
    pub working_folder: PathBuf,
    /// What `AFL_PRELOAD`, `AFL_TARGET_ENV` and the config's `base_env` gave the target.
    pub variables: BTreeMap<String, String>,
    /// Those of the campaign's variables that the loader, the sanitizers or the program read.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub inherited: BTreeMap<String, String>,
    /// The variable that the campaign's config names for the model's key.
    pub key_variable: Option<String>,
    /// afl-fuzz's `-f`, if the target opens that file by itself. Runs then take turns.
    #[serde(serialize_with = "lossy::optional_path")]
    pub input_file: Option<PathBuf>,
    /// What the name of the input's file must end in, from `-e` or `-f`.
    pub extension: Option<String>,
    /// afl-fuzz's `-t`.
    pub timeout: Option<Duration>,
    /// afl-fuzz's `-m`.
    pub address_space_mb: Option<u64>,
    /// AFL++ lets a sanitizer's `malloc` return null, so its crashes may depend on that.
    pub is_from_afl: bool,
    /// `AFL_CRASH_EXITCODE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crash_exit_code: Option<u8>,
    /// The program is the campaign's, not one that the user named. The campaign's variables then
    /// win over a later caller's own.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub follows_campaign: bool,
    /// Builds of the same program that run beside it, from `-w` and [`SANITIZERS_VARIABLE`].
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "lossy::paths")]
    pub sanitizers: Vec<PathBuf>,
    /// The libraries that the campaign loaded through `LD_LIBRARY_PATH`.
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "lossy::paths")]
    pub chosen_libraries: Vec<PathBuf>,
    /// The names of variables that the program may read, and whose values may be secret.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unsaved_variables: Vec<String>,
    /// The variables that load the user's own mutators, if the campaign saved its inputs as they
    /// were before post-processing.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub post_processing: BTreeMap<String, String>,
    /// The campaign's `ulimit -s`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack_bytes: Option<u64>,
    /// The user's own sanitizer options took the place of afl-fuzz's defaults.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_own_options: bool,
    /// A folder of inputs that the target is known to finish. They show how long it takes to start.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(serialize_with = "lossy::optional_path")]
    pub queue: Option<PathBuf>,
    /// afl-fuzz's command, which names the binary-only mode and the companion builds. This and the
    /// next may hold secrets, so they are read from AFL++'s own file and never written to ours.
    #[serde(skip)]
    pub afl: AflCommand,
    /// The `AFL_*` variables, which name the post-processor and the time allowed for start-up.
    #[serde(skip)]
    pub afl_variables: Environment,
}

impl Target {
    pub fn names_input(&self) -> bool {
        self.args.iter().any(|word| word.contains(PLACEHOLDER))
    }

    pub fn reads_stdin(&self) -> bool {
        !self.names_input() && self.input_file.is_none()
    }

    /// Whether the campaign counts an exit with this code as a crash.
    pub fn is_crash_code(&self, code: i32) -> bool {
        self.crash_exit_code.map(i32::from) == Some(code)
    }

    /// The same target with another build of its program.
    pub fn with_build(&self, path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            sanitizers: Vec::new(),
            ..self.clone()
        }
    }

    /// `stem`, with the extension that the target expects.
    pub fn input_name(&self, stem: &str) -> String {
        match &self.extension {
            Some(extension) => format!("{stem}.{}", extension.replace('/', "_")),
            None => stem.to_owned(),
        }
    }

    fn arguments(&self, input: &Path) -> Vec<OsString> {
        let fill = |word: &String| {
            let parts: Vec<&[u8]> = word.split(PLACEHOLDER).map(str::as_bytes).collect();
            OsString::from_vec(parts.join(input.as_os_str().as_bytes()))
        };
        self.args.iter().map(fill).collect()
    }

    /// The options of `prlimit` for those of the campaign's limits that we do not have.
    fn limit_options(&self) -> Vec<String> {
        let (ours, most) = process::stack_limit();
        let stack = self.stack_bytes.map(|bytes| bytes.min(most));
        let stack = stack.filter(|&it| it != ours).map(|bytes| match bytes {
            u64::MAX => "--stack=unlimited:".into(),
            _ => format!("--stack={bytes}:"),
        });
        let space = |megabytes: u64| format!("--as={}", megabytes.saturating_mul(1 << 20));
        (self.address_space_mb.map(space).into_iter().chain(stack)).collect()
    }

    /// The whole command. It begins with `prlimit` if the campaign had other limits than we have.
    pub fn words(&self, input: &Path) -> Vec<OsString> {
        let options = self.limit_options();
        let prlimit = (!options.is_empty()).then(|| "prlimit".to_owned());
        let words = prlimit.into_iter().chain(options).map(OsString::from);
        let words = words.chain([(&self.path).into()]);
        words.chain(self.arguments(input)).collect()
    }

    /// A line for a shell that runs the program on an input, with `settings` in its environment.
    pub fn shell_line(&self, input_path: &Path, settings: &BTreeMap<String, String>) -> String {
        let input = shell::quote(input_path);
        let mut words = vec![format!("cd {} &&", shell::quote(&self.working_folder))];
        if let Some(fixed) = &self.input_file {
            words.push(format!("cp {input} {} &&", shell::quote(fixed)));
        }
        let variables = self.variables.iter().chain(settings);
        words.extend(variables.map(|(name, value)| format!("{name}={}", shell::quote(value))));
        words.extend(self.words(input_path).iter().map(shell::quote));
        words.extend(self.reads_stdin().then(|| format!("< {input}")));
        words.join(" ")
    }
}
