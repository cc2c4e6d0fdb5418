//! The arguments that several commands share.

pub use fuzzpilot_tools::settings::parse_duration;

use anyhow::{Context as _, Result};
use clap::ValueHint;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use fuzzpilot_campaign::engine::EngineChoice;
use fuzzpilot_tools::build::Profile;
use fuzzpilot_tools::engines::afl::TargetOptions;
use fuzzpilot_tools::engines::binary::Tracing;
use fuzzpilot_tools::{Context, project, slurm};
use std::env;
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// The flags that say what to fuzz, which several commands share.
#[derive(clap::Args)]
pub struct TargetArguments {
    /// The folder of seeds
    #[arg(short, long, value_name = "FOLDER")]
    input: Option<PathBuf>,
    /// A YAML config file; options override it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// An AFL++ dictionary; may be repeated
    #[arg(short = 'x', long = "dictionary", value_name = "FILE")]
    dictionaries: Vec<PathBuf>,
    /// The target built with AFL_LLVM_CMPLOG=1
    #[arg(short, long, value_name = "PROGRAM")]
    cmplog: Option<PathBuf>,
    /// The target's source tree, which is only read [default: that of its build, if it is found]
    #[arg(long, value_name = "FOLDER")]
    source: Option<PathBuf>,
    /// More flags for afl-fuzz, such as --afl '-t 500 -G 4096'; may be repeated
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    afl: Vec<String>,
    /// The target and its arguments; @@ stands for the input file, which is stdin without it
    #[arg(last = true, value_name = "TARGET", value_hint = ValueHint::FilePath)]
    command: Vec<String>,
}

impl From<TargetArguments> for TargetOptions {
    fn from(arguments: TargetArguments) -> Self {
        let TargetArguments {
            input,
            config,
            dictionaries,
            cmplog,
            source,
            afl,
            command,
        } = arguments;
        Self {
            input,
            config,
            dictionaries,
            cmplog,
            source,
            afl,
            command,
            ..Self::default()
        }
    }
}

/// The flags that say what runs the target.
#[derive(clap::Args)]
pub struct EngineArguments {
    /// afl, libfuzzer, honggfuzz, zzuf or radamsa, and its own build if it needs one; may be repeated [default: afl]
    #[arg(long = "engine", value_name = "NAME[=PROGRAM]", value_delimiter = ',')]
    engines: Vec<EngineChoice>,
    /// The target has no instrumentation [default: AFL++'s QEMU or FRIDA mode if installed, or else builtin]
    #[arg(long, value_name = "TRACER", num_args = 0..=1, require_equals = true, default_missing_value = "auto", value_parser = tracers(), ignore_case = true)]
    binary_only: Option<Tracing>,
    /// The target is a shared library: fuzz this function, as in parse or 'parse(data, size, 0)'
    #[arg(long, value_name = "CALL")]
    function: Option<String>,
    /// The target built with SymCC, which gets the inputs nearest the frontier at each plateau
    #[arg(long, value_name = "PROGRAM")]
    solver: Option<PathBuf>,
}

fn tracers() -> impl TypedValueParser<Value = Tracing> {
    let names = PossibleValuesParser::new(["auto", "builtin", "qemu", "frida"]);
    names.try_map(|name| serde_json::from_value(name.to_lowercase().into()))
}

impl EngineArguments {
    pub fn add_to(self, options: TargetOptions) -> TargetOptions {
        TargetOptions {
            engines: self.engines,
            binary_only: self.binary_only,
            function: self.function,
            solver: self.solver,
            ..options
        }
    }
}

/// The flags that say what to fuzz in a campaign, which has other builds beside the target.
#[derive(clap::Args)]
pub struct CampaignArguments {
    #[command(flatten)]
    target: TargetArguments,
    #[command(flatten)]
    engines: EngineArguments,
    /// A sanitized build to work beside the target; may be repeated [default: those of `fpctl build`]
    #[arg(long = "sanitizer", value_name = "PROGRAM")]
    sanitizers: Vec<PathBuf>,
    /// Do not look for the sanitizer and cmplog builds that `fpctl build` made beside the target
    #[arg(long)]
    no_companions: bool,
}

impl From<CampaignArguments> for TargetOptions {
    fn from(arguments: CampaignArguments) -> Self {
        Self {
            sanitizers: arguments.sanitizers,
            has_companions: !arguments.no_companions,
            ..arguments.engines.add_to(arguments.target.into())
        }
    }
}

/// The flags that choose a project file, and one of its harnesses.
#[derive(clap::Args)]
pub struct ProjectArguments {
    /// The project file [default, where one is needed: fuzzpilot.yaml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Which of the project file's harnesses is the target
    #[arg(long, value_name = "NAME", conflicts_with = "command")]
    harness: Option<String>,
}

impl ProjectArguments {
    pub fn apply(self, context: &mut Context) -> Result<()> {
        let Self { config, harness } = self;
        project::Choice { config, harness }.apply(context)
    }
}

/// The names of the build profiles, in any letter case.
pub fn profiles() -> impl TypedValueParser<Value = Profile> {
    let values =
        Profile::ALL.map(|profile| PossibleValue::new(profile.name()).help(profile.purpose()));
    PossibleValuesParser::new(values).try_map(|name| {
        let is_named = |profile: &Profile| profile.name().eq_ignore_ascii_case(&name);
        let profile = Profile::ALL.into_iter().find(is_named);
        profile.ok_or("no such profile")
    })
}

/// The flags that send a command to Slurm.
#[derive(clap::Args)]
pub struct SlurmArguments {
    /// Submit the work to Slurm as a job array; the nodes must share this file system
    #[arg(long)]
    slurm: bool,
    /// An option for sbatch, such as --sbatch=--partition=long; may be repeated
    #[arg(
        long,
        value_name = "OPTION",
        requires = "slurm",
        allow_hyphen_values = true
    )]
    sbatch: Vec<OsString>,
}

impl SlurmArguments {
    /// Each task runs fpctl with `arguments`. Inside a task this is `None`, so they may hold `--slurm`.
    pub fn options(
        self,
        arguments: Vec<OsString>,
        context: &Context,
    ) -> Result<Option<slurm::Options>> {
        if !self.slurm || slurm::task_index(&context.environment).is_some() {
            return Ok(None);
        }
        let fpctl = env::current_exe().context("cannot find fpctl's own path")?;
        Ok(Some(slurm::Options {
            sbatch: self.sbatch,
            command: [vec![fpctl.into()], arguments].concat(),
        }))
    }
}

/// Tells of a job, and returns sbatch's exit code.
pub fn announce(job: &slurm::Submission, out: &mut impl Write) -> Result<ExitCode> {
    let slurm::Submission {
        id,
        tasks,
        log_folder,
        status,
    } = job;
    writeln!(
        out,
        "Submitted Slurm job {id}, an array of {tasks}. Its logs are in {log_folder:?}; `scancel {id}` ends it."
    )?;
    Ok(status
        .code()
        .map_or(ExitCode::FAILURE, |code| (code as u8).into()))
}
