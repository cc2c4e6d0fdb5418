//! What a campaign is, gathered once in `afl_custom_init` so that no other thread reads the
//! environment while AFL++ changes it.

use crate::model::{ApiKey, ModelError};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::process::find_program;
use fuzzpilot_campaign::afl::command::AflCommand;
use fuzzpilot_campaign::afl::folder::FOLDER_NAME;
use fuzzpilot_campaign::afl::setup::Setup;
use fuzzpilot_campaign::config::Config;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

/// AFL++ sets this to the instance's folder before `init`; its other tools don't.
const INSTANCE_VARIABLE: &str = "__AFL_OUT_DIR";

pub struct Campaign {
    pub(crate) environment: Environment,
    pub(crate) argv: Vec<OsString>,
    pub(crate) command: AflCommand,
    pub config: Config,
    pub(crate) config_warnings: Vec<String>,
    /// `None` in a program other than afl-fuzz, such as a benchmark: recipes work, with no record.
    pub(crate) instance: Option<PathBuf>,
    pub(crate) is_resumed: bool,
    /// What trials run.
    pub afl_fuzz: Option<PathBuf>,
    pub library: Option<PathBuf>,
    /// Where the command line's paths start from, if that is not our own working directory.
    pub(crate) working_directory: Option<PathBuf>,
}

impl Campaign {
    /// `None` inside afl-showmap, afl-tmin and their kin, which load mutators but never fuzz.
    pub fn discover(
        environment: Environment,
        argv: Vec<OsString>,
        library: Option<PathBuf>,
    ) -> Option<Self> {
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
            afl_fuzz: std::env::current_exe().ok(),
            library,
            working_directory: None,
        })
    }

    /// A campaign that `argv`, an afl-fuzz command line, would run from here. It has no folder.
    pub fn of_command(argv: Vec<OsString>, config: Config, environment: Environment) -> Self {
        let program = argv.first().map_or(OsStr::new(""), OsString::as_os_str);
        Self {
            afl_fuzz: find_program(program, &environment),
            command: AflCommand::parse(&argv),
            environment,
            argv,
            config,
            config_warnings: Vec::new(),
            instance: None,
            is_resumed: false,
            library: None,
            working_directory: None,
        }
    }

    /// The campaign in an instance's folder, whether it runs or not, and with or without our library.
    pub fn of_instance(
        instance: &Path,
        config: Config,
        mut environment: Environment,
    ) -> io::Result<Self> {
        let Setup {
            mut argv,
            variables,
            working_directory,
            is_private,
            ..
        } = Setup::read(instance)?;
        for (name, value) in variables {
            environment.entry(name).or_insert(value);
        }
        if let Some(program) = argv
            .first_mut()
            .filter(|word| word.as_encoded_bytes().contains(&b'/'))
        {
            *program = working_directory.join(&*program).into();
        }
        let mut campaign = Self::of_command(argv, config, environment);
        let target = campaign.command.target.as_mut();
        if let Some(target) = target.filter(|word| word.as_encoded_bytes().contains(&b'/')) {
            *target = working_directory.join(&*target).into();
        }
        // What was private while fuzzing stays so, whatever today's settings.
        campaign.config.model.is_private |= is_private;
        campaign.instance = Some(instance.to_owned());
        campaign.working_directory = Some(working_directory);
        Ok(campaign)
    }

    pub(crate) fn api_key(&self) -> Result<Option<ApiKey>, ModelError> {
        let model = &self.config.model;
        match model.enabled && model.endpoint.is_some() {
            true => ApiKey::find(&self.config, &self.environment),
            false => Ok(None),
        }
    }

    pub fn is_in_afl_fuzz(&self) -> bool {
        self.instance.is_some()
    }

    pub(crate) fn folder(&self) -> Option<PathBuf> {
        self.instance
            .as_ref()
            .map(|instance| instance.join(FOLDER_NAME))
    }

    pub fn target(&self) -> Option<PathBuf> {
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
