//! AFL++: from the user's options and config file to running instances of afl-fuzz, and its tools.

mod companions;
pub(crate) mod diagnosis;
mod environment;
mod flags;
mod fuzzer;
pub(crate) mod host;
pub(crate) mod kept;
mod launcher;
mod options;
mod preflight;
mod probe;
mod seeds;
mod shell;
pub(crate) mod showmap;
mod stand_ins;
mod tools;
mod version;

pub use fuzzer::FUZZING_LINE;
pub(crate) use fuzzer::Fuzzer;
pub use options::TargetOptions;
pub(crate) use preflight::{check_afl_fuzz, is_instrumented};
pub(crate) use seeds::Seeds;
pub(crate) use tools::{Tools, find_tool, is_plain};
pub(crate) use version::Version;

use super::binary::Tracing;
use crate::Context;
use anyhow::Result;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_campaign::afl::command::{AflCommand, Flag};
use fuzzpilot_campaign::config::{Ablation, Config};
use fuzzpilot_campaign::engine::{Engine, EngineChoice};
use fuzzpilot_campaign::target::Target;
use std::path::{Path, PathBuf, absolute};
use std::process::Command;
use std::time::Duration;

const HASHED_NAMES: &str = "AFL_SHA1_FILENAMES";

/// What all the instances that fuzz one target have in common. See [`TargetOptions::resolve`].
#[derive(Clone)]
pub struct FuzzJob {
    pub config: Config,
    /// The caller's, with the config's `base_env`. It may hold the model's key.
    pub environment: Environment,
    /// Where afl-fuzz runs; empty for our own working folder.
    pub working_folder: PathBuf,
    /// With the flags for every instance: the user's own, and `-x`, `-t` and `-m` from the config.
    pub afl: AflCommand,
    pub seeds: Option<PathBuf>,
    pub cmplog_binary: Option<PathBuf>,
    /// The absolute paths of the sanitized builds that work beside the target.
    pub sanitizers: Vec<PathBuf>,
    /// `-w` for those of them that afl-fuzz can run by itself.
    pub(super) inline_sanitizers: Vec<Flag>,
    /// Asked for only if there are other builds than the target.
    version: Option<Version>,
    /// How the coverage is had, if the target has no instrumentation.
    pub(super) tracing: Option<Tracing>,
    /// The engines that the user chose, or AFL++ alone.
    pub(super) choices: Vec<EngineChoice>,
    /// The jobs of all but the first of them. See [`Self::equipped`].
    pub(super) other_engines: Vec<FuzzJob>,
}

/// How an instance shares its finds with the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Neither `-M` nor `-S`. afl-fuzz then calls the instance `default`.
    #[default]
    Alone,
    Main,
    Secondary,
}

/// The settings of one afl-fuzz process, or of one that stands in for it.
#[derive(Clone, Debug, Default)]
pub struct Instance {
    pub name: String,
    pub role: Role,
    /// One that the job lacks stands for the job's first.
    pub engine: Engine,
    /// afl-fuzz's `-o`, whose parent must exist.
    pub output: PathBuf,
    /// Goes on from the instance's queue, and not from the seeds.
    pub is_resumed: bool,
    /// For the random number generator.
    pub seed: Option<u64>,
    /// Rounded up to whole seconds.
    pub duration: Option<Duration>,
    /// `None` leaves the mode to the environment.
    pub ablation: Option<Ablation>,
    /// `None` runs plain AFL++.
    pub library: Option<PathBuf>,
    /// Whether to use the cmplog binary, if there is one.
    pub has_cmplog: bool,
    /// The user's own flags and variables override these two.
    pub flags: Vec<Flag>,
    pub variables: Vec<(&'static str, String)>,
}

impl Instance {
    /// Plain AFL++ in `<output>/default`, from the seeds and with no end.
    pub fn alone(output: impl Into<PathBuf>) -> Self {
        Self {
            name: "default".into(),
            output: output.into(),
            has_cmplog: true,
            ..Self::default()
        }
    }

    pub fn folder(&self) -> PathBuf {
        self.output.join(&self.name)
    }
}

impl FuzzJob {
    /// The target as these instances run it.
    pub fn target(&self) -> Target {
        let afl = self.command_line(&Instance::alone("out"));
        Target::of_afl(afl, &self.environment, &self.working_folder, &self.config)
    }

    /// For the steps that run this target, which may need any of the campaign's variables.
    pub fn context(&self, caller: &Context) -> Context {
        Context {
            environment: self.environment.clone(),
            ..caller.clone()
        }
    }

    /// The job for a trial start, which must not write among the user's files. `root` must not exist.
    pub(crate) fn in_scratch(&self, root: &Path) -> Result<Self> {
        Ok(Self {
            working_folder: self.target().mirror_working_folder(root)?,
            // Their stand-ins may be links, which afl-fuzz would pass over.
            seeds: self.seeds.as_ref().map(absolute).transpose()?,
            other_engines: Vec::new(),
            ..self.clone()
        })
    }

    /// Writes the files that the instance needs. Returns its command, and what to tell the user.
    fn prepare(&self, instance: &Instance) -> Result<(Command, Vec<String>)> {
        let mut line = self.command_line(instance);
        let mut notices = stand_ins::apply(self, &instance.folder(), &mut line)?;
        if self.drops_hashed_names(instance) {
            let reason = "as the instances could not share their finds";
            notices.push(format!("{HASHED_NAMES} is ignored, {reason}"));
        }
        let mut command = line.to_command(&self.environment_of(instance));
        command.current_dir(self.working_folder.join("."));
        // If AFL++ 4.04c gives up under `-c`, it kills the group of the process that this names. With
        // no name that is its own group, and its last words are lost. No process has this number.
        command.env("__AFL_TARGET_PID1", i32::MAX.to_string());
        Ok((command, notices))
    }

    /// afl-fuzz imports only files whose names hold a number.
    fn drops_hashed_names(&self, instance: &Instance) -> bool {
        instance.role != Role::Alone && self.has_variable(HASHED_NAMES)
    }

    fn command_line(&self, instance: &Instance) -> AflCommand {
        let input = match &self.seeds {
            Some(seeds) if !instance.is_resumed => Flag::new(b'i', seeds),
            _ => Flag::new(b'i', "-"),
        };
        let seed = instance.seed.map(|seed| Flag::new(b's', seed.to_string()));
        let seconds = instance.duration.map(|time| time.as_secs_f64().ceil());
        let cmplog = self.cmplog_binary.as_ref().filter(|_| instance.has_cmplog);

        let mut flags = vec![input, Flag::new(b'o', &instance.output)];
        match instance.role {
            Role::Alone => {}
            Role::Main => flags.push(Flag::new(b'M', &instance.name)),
            Role::Secondary => flags.push(Flag::new(b'S', &instance.name)),
        }
        flags.extend(seconds.map(|seconds| Flag::new(b'V', seconds.to_string())));
        flags.extend(cmplog.map(|binary| Flag::new(b'c', binary)));
        flags.extend(self.inline_sanitizers.iter().cloned());
        let suggested = instance.flags.iter().cloned();
        flags.extend(suggested.filter(|flag| !self.afl.has(flag.letter)));
        // Only a main instance may read other fuzzers' queues.
        let suits = |flag: &&Flag| flag.letter != b'F' || instance.role != Role::Secondary;
        flags.extend(self.afl.flags.iter().filter(suits).cloned());
        // The last `-s` wins, so each repeat of a comparison gets its own seed despite the user's.
        flags.extend(seed);
        AflCommand {
            flags,
            ..self.afl.clone()
        }
    }
}
