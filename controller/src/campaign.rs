//! What a campaign is, gathered once in `afl_custom_init` so that no other thread reads the
//! environment while AFL++ changes it.

use crate::model::{ApiKey, ModelError};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_campaign::afl::command::AflCommand;
use fuzzpilot_campaign::afl::folder::FOLDER_NAME;
use fuzzpilot_campaign::config::{Ablation, Config};
use fuzzpilot_campaign::record::privacy;
use fuzzpilot_campaign::target::Target;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// AFL++ sets this to the instance's folder before `init`; its other tools don't.
pub const INSTANCE_VARIABLE: &str = "__AFL_OUT_DIR";

/// The settings, the target and the folder of the campaign that the library is part of.
#[derive(Clone)]
pub struct Campaign {
    pub(crate) environment: Environment,
    pub(crate) argv: Vec<OsString>,
    /// Empty in a program other than afl-fuzz.
    pub target: Target,
    pub config: Config,
    pub(crate) config_warnings: Vec<String>,
    /// `None` in a program other than afl-fuzz, such as a benchmark: recipes work, with no record.
    pub(crate) instance: Option<PathBuf>,
    pub(crate) is_resumed: bool,
    /// The mutator that trials load.
    pub library: Option<PathBuf>,
    /// Sought once, for all copies of the campaign.
    pub(crate) source_tree: Arc<OnceLock<Option<PathBuf>>>,
}

impl Campaign {
    /// `None` inside afl-showmap, afl-tmin and their kin, which load mutators but never fuzz.
    pub fn discover(
        mut environment: Environment,
        argv: Vec<OsString>,
        library: Option<PathBuf>,
    ) -> Option<Self> {
        let instance = environment.get(OsStr::new(INSTANCE_VARIABLE));
        let instance = instance.map(PathBuf::from);
        let program = argv.first().and_then(|path| Path::new(path).file_name());
        let is_afl_tool = program.is_some_and(|name| name.as_encoded_bytes().starts_with(b"afl-"));
        if instance.is_none() && is_afl_tool {
            return None;
        }
        let (mut config, config_warnings) = Config::load(&environment);
        for name in config.unused_keys(&environment) {
            environment.remove(&name);
        }
        let command = instance.as_ref().map(|_| AflCommand {
            // Trials run this same afl-fuzz, however it was found.
            program: std::env::current_exe().unwrap_or_default(),
            ..AflCommand::parse(&argv)
        });
        let command = command.unwrap_or_default();
        let target = Target::of_afl(command, &environment, Path::new(""), &config);
        // A fresh start has deleted this file by now.
        let has_stats = |folder: &Path| folder.join("fuzzer_stats").exists();
        // A run that died before its first statistics leaves only the queue that is being taken up.
        let is_continued = |folder: &&Path| has_stats(folder) || folder.join("_resume").exists();
        let continued = instance.as_deref().filter(is_continued);
        config.model.is_private |= continued.is_some_and(privacy::of_instance);
        Some(Self {
            is_resumed: instance.as_deref().is_some_and(has_stats),
            argv,
            config_warnings,
            instance,
            library,
            ..Self::of_target(target, config, environment)
        })
    }

    /// A campaign as a command outside afl-fuzz sees it, in order to plan or to run trials.
    pub fn of_target(target: Target, config: Config, environment: Environment) -> Self {
        Self {
            environment,
            argv: Vec::new(),
            target,
            config,
            config_warnings: Vec::new(),
            instance: None,
            is_resumed: false,
            library: None,
            source_tree: Arc::default(),
        }
    }

    /// The same campaign for an engine that runs no stage of ours, so that only its record is kept.
    pub fn only_observed(&self) -> Self {
        let mut campaign = self.clone();
        campaign.config.ablation = Ablation::BaselineAfl;
        campaign.config.ablate();
        campaign
    }

    /// The target's file, if there is one.
    pub fn program(&self) -> Option<PathBuf> {
        Some(self.target.path.clone()).filter(|path| path.is_absolute() && path.is_file())
    }

    /// The target's file, if there is one and the config allows static analysis.
    pub fn program_to_analyse(&self) -> Option<PathBuf> {
        self.program().filter(|_| self.config.static_analysis)
    }

    /// The folders in which the target's libraries are looked for.
    pub fn library_path(&self) -> Vec<PathBuf> {
        self.target.library_path(&self.environment)
    }

    pub(crate) fn api_key(&self) -> Result<Option<ApiKey>, ModelError> {
        ApiKey::if_needed(&self.config, &self.environment)
    }

    pub fn is_in_afl_fuzz(&self) -> bool {
        self.instance.is_some()
    }

    pub(crate) fn folder(&self) -> Option<PathBuf> {
        Some(self.instance.as_ref()?.join(FOLDER_NAME))
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&OsStr> {
        Some(self.environment.get(OsStr::new(name))?)
    }

    /// Whether a test wants `part`, which is `hook` or `control`, to panic.
    #[cfg(debug_assertions)]
    pub(crate) fn asks_for_panic(&self, part: &str) -> bool {
        self.variable("FUZZPILOT_TEST_PANIC") == Some(part.as_ref())
    }

    /// Whether one of AFL++'s switches is on.
    pub(crate) fn has_switch(&self, name: &str) -> bool {
        self.variable(name)
            .is_some_and(|value| !value.is_empty() && value != "0")
    }
}
