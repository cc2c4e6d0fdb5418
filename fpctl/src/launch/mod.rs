//! From the user's options and config file to the command of one afl-fuzz instance.

mod environment;
mod flags;
mod fuzzer;
pub mod host;
mod options;
mod preflight;
mod probe;
mod shell;

pub use environment::is_secret;
pub use flags::Flag;
pub use fuzzer::Fuzzer;
pub use fuzzpilot_campaign::afl::command::find_target as find_program;
pub use options::TargetOptions;
pub use preflight::check_afl_fuzz;

use fuzzpilot_base::environment::Environment;
use fuzzpilot_campaign::config::{Ablation, Config};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

/// What all the instances that fuzz one target have in common. See [`TargetOptions::resolve`].
#[derive(Clone)]
pub struct Launch {
    pub config: Config,
    /// Ours with the config's `base_env`. It may hold the model's key.
    pub environment: Environment,
    pub afl_fuzz: PathBuf,
    pub target: PathBuf,
    /// With `@@` in place.
    pub target_args: Vec<OsString>,
    pub seeds: Option<PathBuf>,
    pub cmplog_binary: Option<PathBuf>,
    /// For every instance: the user's own, with `-x`, `-t` and `-m` from the config.
    pub flags: Vec<Flag>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Neither `-M` nor `-S`. afl-fuzz then calls the instance `default`.
    Alone,
    Main,
    Secondary,
}

#[derive(Clone, Debug)]
pub struct Instance {
    pub name: String,
    pub role: Role,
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
    /// These and the variables yield to the user's.
    pub flags: Vec<Flag>,
    pub variables: Vec<(&'static str, String)>,
}

impl Instance {
    /// Plain AFL++ in `<output>/default`, from the seeds and with no end.
    pub fn alone(output: impl Into<PathBuf>) -> Self {
        Self {
            name: "default".into(),
            role: Role::Alone,
            output: output.into(),
            is_resumed: false,
            seed: None,
            duration: None,
            ablation: None,
            library: None,
            has_cmplog: true,
            flags: Vec::new(),
            variables: Vec::new(),
        }
    }

    pub fn folder(&self) -> PathBuf {
        self.output.join(&self.name)
    }
}

impl Launch {
    /// The model's key is in it only if the instance loads our library and will ask a model.
    pub fn command(&self, instance: &Instance) -> Command {
        let mut command = Command::new(&self.afl_fuzz);
        for flag in self.flags_of(instance) {
            command.arg(format!("-{}", char::from(flag.letter)));
            command.args(flag.value);
        }
        command.arg("--").arg(&self.target).args(&self.target_args);
        environment::apply(&self.environment_of(instance), &mut command);
        command
    }

    fn flags_of(&self, instance: &Instance) -> Vec<Flag> {
        let input = match &self.seeds {
            Some(seeds) if !instance.is_resumed => Flag::new(b'i', seeds),
            _ => Flag::new(b'i', "-"),
        };
        let role = match instance.role {
            Role::Alone => None,
            Role::Main => Some(Flag::new(b'M', &instance.name)),
            Role::Secondary => Some(Flag::new(b'S', &instance.name)),
        };
        let seed = instance.seed.map(|seed| Flag::new(b's', seed.to_string()));
        let seconds = instance.duration.map(|time| time.as_secs_f64().ceil());
        let cmplog = self.cmplog_binary.as_ref().filter(|_| instance.has_cmplog);

        let mut flags = vec![input, Flag::new(b'o', &instance.output)];
        flags.extend(role);
        flags.extend(seconds.map(|seconds| Flag::new(b'V', seconds.to_string())));
        flags.extend(cmplog.map(|binary| Flag::new(b'c', binary)));
        let suggested = instance.flags.iter().cloned();
        flags.extend(suggested.filter(|flag| !self.has_flag(flag.letter)));
        // Only a main instance may read other fuzzers' queues.
        let suits = |flag: &&Flag| flag.letter != b'F' || instance.role != Role::Secondary;
        flags.extend(self.flags.iter().filter(suits).cloned());
        // Last, so that each repeat of a comparison has its own whatever the user gave.
        flags.extend(seed);
        flags
    }

    /// Whether the target gets its input as a file's name, and not on stdin.
    fn passes_file(&self) -> bool {
        let mut words = self.target_args.iter();
        words.any(|word| word.to_string_lossy().contains("@@"))
    }

    pub fn has_flag(&self, letter: u8) -> bool {
        self.flags.iter().any(|flag| flag.letter == letter)
    }
}
