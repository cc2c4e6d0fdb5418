//! The options that say what to fuzz, and how they combine with the config file.

use super::{Flag, Launch, flags};
use crate::settings;
use anyhow::{Context, Result, anyhow};
use clap::ValueHint;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_campaign::config::Config;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(clap::Args, Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TargetOptions {
    /// The folder of seeds
    #[arg(short, long, value_name = "FOLDER")]
    pub input: Option<PathBuf>,
    /// A YAML config file; options override it
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// An AFL++ dictionary; may be repeated
    #[arg(short = 'x', long = "dictionary", value_name = "FILE")]
    pub dictionaries: Vec<PathBuf>,
    /// The target built with AFL_LLVM_CMPLOG=1
    #[arg(short, long, value_name = "PROGRAM")]
    pub cmplog: Option<PathBuf>,
    /// More flags for afl-fuzz, such as --afl '-t 500 -G 4096'; may be repeated
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    pub afl: Vec<String>,
    /// The target and its arguments; @@ stands for the input file, which is stdin without it
    #[arg(last = true, value_name = "TARGET", value_hint = ValueHint::FilePath)]
    pub command: Vec<String>,
    /// Set where the environment does not set them.
    #[arg(skip)]
    pub variables: BTreeMap<String, String>,
}

impl TargetOptions {
    /// Reads the config file and prints its warnings. [`Launch::check`] looks at the other files.
    pub fn resolve(&self) -> Result<Launch> {
        let (config, environment) = settings::load(self.config.as_deref())?;
        self.resolve_with(&config, environment)
    }

    /// For a caller that has loaded `config` from `environment`, and has shown its warnings.
    pub fn resolve_with(&self, config: &Config, mut environment: Environment) -> Result<Launch> {
        for (name, value) in &self.variables {
            environment.entry(name.into()).or_insert(value.into());
        }
        let base = config.launch.base_env.iter();
        environment.extend(base.map(|(name, value)| (name.into(), value.into())));
        // Again, as the library will see it: the variables just added may be ours.
        let (config, _) = Config::load_strictly(&environment).map_err(|cause| anyhow!(cause))?;

        let file = &config.launch;
        let (target, arguments) = match self.command.split_first() {
            Some((target, arguments)) => (Some(target.into()), arguments),
            None => (file.binary.clone().map(in_working_folder), &file.args[..]),
        };
        Ok(Launch {
            afl_fuzz: file.afl_fuzz.clone().unwrap_or("afl-fuzz".into()),
            target: target.context(
                "no target is given: name it after `--`, or as target.binary in a --config file",
            )?,
            target_args: arguments.iter().map(OsString::from).collect(),
            seeds: self.input.clone().or(file.input_dir.clone()),
            cmplog_binary: (self.cmplog.clone().or(file.cmplog_binary.clone()))
                .map(in_working_folder),
            flags: self.flags(&config)?,
            config,
            environment,
        })
    }

    fn flags(&self, config: &Config) -> Result<Vec<Flag>> {
        let mut flags = Vec::new();
        for text in &self.afl {
            flags.extend(flags::parse(text)?);
        }
        let limits = [
            (b't', config.launch.timeout_ms),
            (b'm', config.launch.memory_mb),
        ];
        for (letter, limit) in limits {
            if let Some(limit @ 1..) = limit
                && flags.iter().all(|flag| flag.letter != letter)
            {
                flags.push(Flag::new(letter, limit.to_string()));
            }
        }
        for dictionary in self.dictionaries.iter().chain(&config.dictionary) {
            let flag = Flag::new(b'x', dictionary);
            if !flags.contains(&flag) {
                flags.push(flag);
            }
        }
        Ok(flags)
    }
}

/// afl-fuzz would look for a bare name only in `PATH`.
fn in_working_folder(program: PathBuf) -> PathBuf {
    if program.components().count() == 1 && program.is_file() {
        PathBuf::from(".").join(program)
    } else {
        program
    }
}
