//! The options that say what to fuzz, and how they combine with the config file.

use super::{FuzzJob, flags};
use crate::engines::binary::{Tracing, function};
use crate::{Context, project, settings};
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::environment::variable;
use fuzzpilot_campaign::afl::command::{AflCommand, Flag, program_in};
use fuzzpilot_campaign::config::Config;
use fuzzpilot_campaign::engine::{Engine, EngineChoice};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// What the user says about the target, over the config file. `run.json` keeps these.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TargetOptions {
    /// The folder of seeds.
    pub input: Option<PathBuf>,
    pub config: Option<PathBuf>,
    pub dictionaries: Vec<PathBuf>,
    pub cmplog: Option<PathBuf>,
    /// The target's source tree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<PathBuf>,
    /// Sanitized builds that work beside the target.
    pub sanitizers: Vec<PathBuf>,
    /// Whether to use the sanitizers' and cmplog's builds that `fpctl build` made beside the target,
    /// where none is named.
    pub has_companions: bool,
    /// The engines that share the campaign. None stands for those of the config, or AFL++.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub engines: Vec<EngineChoice>,
    /// Set if the target has no instrumentation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub binary_only: Option<Tracing>,
    /// The call to fuzz, if the target is a library.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// The target built with SymCC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub solver: Option<PathBuf>,
    /// More flags for afl-fuzz, each item as a shell would split it.
    pub afl: Vec<String>,
    /// The target and its arguments.
    pub command: Vec<String>,
    /// Set where the environment does not set them.
    pub variables: BTreeMap<String, String>,
}

impl TargetOptions {
    /// Whether the options name a target, or a config file that may name one.
    pub fn names_target(&self) -> bool {
        !self.command.is_empty() || self.config.is_some()
    }

    /// Reads the config file, and no other. Relative paths start from `folder`, which is empty for
    /// our own working folder.
    pub(crate) fn resolve(&self, folder: &Path, context: &Context) -> Result<FuzzJob> {
        let named = variable(&context.environment, settings::CONFIG_VARIABLE).map(PathBuf::from);
        let file = self.config.clone().or(named).map(|file| folder.join(file));
        let is_needed =
            self.command.is_empty() && !self.variables.contains_key(settings::CONFIG_VARIABLE);
        let file = file.or_else(|| project::file_in(folder).filter(|_| is_needed));
        let (config, mut environment) = settings::load(file.as_deref(), context)?;
        for (name, value) in &self.variables {
            let value = match name.as_str() {
                settings::CONFIG_VARIABLE => folder.join(value).into(),
                _ => value.into(),
            };
            environment.entry(name.into()).or_insert(value);
        }
        for (name, value) in &config.run.base_env {
            environment.insert(name.into(), value.into());
        }
        if let Some(tree) = &self.source {
            environment.insert(settings::SOURCE_VARIABLE.into(), folder.join(tree).into());
        }
        if let Some(program) = &self.solver {
            environment.insert(
                settings::SOLVER_VARIABLE.into(),
                folder.join(program).into(),
            );
        }
        // Loaded again, because the variables just added may include `FUZZPILOT_*` settings.
        let (config, _) = Config::load_strictly(&environment).map_err(anyhow::Error::msg)?;
        let file = &config.run;
        // afl-fuzz would look for a bare name only in `PATH`.
        let here =
            |name: PathBuf| match name.components().count() == 1 && folder.join(&name).is_file() {
                true => folder.join(".").join(name),
                false => program_in(folder, &name),
            };
        let (target, arguments) = match self.command.split_first() {
            Some((target, arguments)) => (Some(program_in(folder, target.as_ref())), arguments),
            None => (
                project::program(&config)?.map(Path::to_owned).map(here),
                &file.args[..],
            ),
        };
        let call = self.function.clone().or(file.function.clone());
        let afl_alone = EngineChoice {
            engine: Engine::Afl,
            program: None,
        };
        let choices = [self.engines.clone(), file.engines.clone()];
        let mut job = FuzzJob {
            tracing: match self.binary_only.or(file.is_binary_only.then_some(Tracing::Auto)) {
                // Only our tracer has the loop that the function's harness runs in.
                None | Some(Tracing::Auto) if call.is_some() => Some(Tracing::Builtin),
                chosen => chosen,
            },
            choices: choices.into_iter().find(|list| !list.is_empty()).unwrap_or(vec![afl_alone]),
            other_engines: Vec::new(),
            afl: AflCommand {
                engine: Engine::Afl,
                program: program_in(folder, file.afl_fuzz.as_deref().unwrap_or("afl-fuzz".as_ref())),
                target: target.context("no target is given: name it after `--`, or as target.binary in fuzzpilot.yaml or a --config file")?,
                target_args: arguments.iter().map(OsString::from).collect(),
                flags: self.flags(&config, folder)?,
            },
            seeds: (self.input.as_ref().or(file.input_dir.as_ref())).map(|seeds| folder.join(seeds)),
            cmplog_binary: self.cmplog.clone().or(file.cmplog_binary.clone()).map(here),
            working_folder: folder.to_owned(),
            config,
            environment,
            sanitizers: Vec::new(),
            inline_sanitizers: Vec::new(),
            version: None,
        };
        if let Some(call) = call {
            ensure!(
                job.afl.target_args.is_empty(),
                "with --function the target is a library, and takes no arguments"
            );
            let library = job.locate(&job.afl.target)?;
            job.afl.target = function::harness(&library, &call, &job.environment)?;
        }
        job.add_companions(self, context)?;
        Ok(job)
    }

    fn flags(&self, config: &Config, folder: &Path) -> Result<Vec<Flag>> {
        let mut flags = Vec::new();
        for text in &self.afl {
            flags.extend(flags::parse(text)?);
        }
        let limits = [(b't', config.run.timeout_ms), (b'm', config.run.memory_mb)];
        for (letter, limit) in limits {
            if let Some(limit @ 1..) = limit
                && flags.iter().all(|flag| flag.letter != letter)
            {
                flags.push(Flag::new(letter, limit.to_string()));
            }
        }
        for dictionary in self.dictionaries.iter().chain(&config.dictionary) {
            let flag = Flag::new(b'x', folder.join(dictionary));
            if !flags.contains(&flag) {
                flags.push(flag);
            }
        }
        Ok(flags)
    }
}
