//! What a campaign is, gathered once in `afl_custom_init` so that no other thread reads the
//! environment while AFL++ changes it.

use crate::command_line::AflCommand;
use crate::config::{Config, Environment};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// AFL++ sets this to the instance's folder before `init`; its other tools don't.
const INSTANCE_VARIABLE: &str = "__AFL_OUT_DIR";
const FOLDER_NAME: &str = "fuzzpilot";

pub struct Campaign {
    pub(crate) environment: Environment,
    pub(crate) argv: Vec<OsString>,
    pub(crate) command: AflCommand,
    pub(crate) config: Config,
    pub(crate) config_warnings: Vec<String>,
    /// `None` in a program other than afl-fuzz, such as a benchmark: recipes work, with no record.
    pub(crate) instance: Option<PathBuf>,
    pub(crate) is_resumed: bool,
}

impl Campaign {
    /// `None` inside afl-showmap, afl-tmin and their kin, which load mutators but never fuzz.
    pub fn discover(environment: Environment, argv: Vec<OsString>) -> Option<Self> {
        let instance = environment
            .get(OsStr::new(INSTANCE_VARIABLE))
            .map(PathBuf::from);
        let program = argv
            .first()
            .and_then(|program| Path::new(program).file_name());
        if instance.is_none()
            && program.is_some_and(|name| name.as_encoded_bytes().starts_with(b"afl-"))
        {
            return None;
        }
        let (config, config_warnings) = Config::load(&environment);
        Some(Self {
            command: instance
                .as_ref()
                .map(|_| AflCommand::parse(&argv))
                .unwrap_or_default(),
            // A fresh start has deleted this file by now.
            is_resumed: instance
                .as_ref()
                .is_some_and(|folder| folder.join("fuzzer_stats").exists()),
            environment,
            argv,
            config,
            config_warnings,
            instance,
        })
    }

    pub fn is_in_afl_fuzz(&self) -> bool {
        self.instance.is_some()
    }

    pub(crate) fn folder(&self) -> Option<PathBuf> {
        self.instance
            .as_ref()
            .map(|instance| instance.join(FOLDER_NAME))
    }

    pub(crate) fn target(&self) -> Option<PathBuf> {
        self.command.target_path(&self.environment)
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&OsStr> {
        self.environment
            .get(OsStr::new(name))
            .map(OsString::as_os_str)
    }

    /// Whether one of AFL++'s switches is on.
    pub(crate) fn has_switch(&self, name: &str) -> bool {
        self.variable(name)
            .is_some_and(|value| !value.is_empty() && value != "0")
    }
}
