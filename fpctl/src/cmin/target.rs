//! How AFL++'s tools are to run the target: as the campaign did, or as the user says.

use super::stage::is_plain;
use crate::launch::{Launch, find_program};
use crate::program::Program;
use crate::{secrets, settings, subject};
use anyhow::{Context, Result, bail, ensure};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_campaign::afl::command::AflCommand;
use fuzzpilot_campaign::afl::folder;
use fuzzpilot_campaign::afl::setup::Setup;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf, absolute};
use std::time::Duration;
use std::{env, iter};

/// What afl-fuzz allows without `-t`.
const AFL_TIMEOUT: Duration = Duration::from_secs(1);
/// afl-showmap refuses less.
const MIN_TIMEOUT: Duration = Duration::from_millis(20);
/// The binary-only modes that every afl-cmin has, and the others. Its `-A` means something else.
const MODES: &[u8] = b"OQU";
const MISSING_MODES: &[u8] = b"AWXY";
/// The starts of variables that would load a mutator, change the tools' results or flood their
/// log, or make them end the processes of a campaign that started us.
const UNWANTED_VARIABLES: [&str; 7] = [
    "AFL_CUSTOM_",
    "AFL_PYTHON_MODULE",
    "AFL_CMIN_",
    "AFL_SHA1_FILENAMES",
    "AFL_DEBUG",
    "AFL_PRINT_FILENAMES",
    "__AFL_",
];

pub struct Target {
    pub(super) program: Program,
    /// Unlike the program's own, these give a libFuzzer-style harness no file.
    pub(super) args: Vec<OsString>,
    /// The limits and the mode, which both tools spell alike.
    pub(super) flags: Vec<String>,
    pub(super) environment: Environment,
    pub(super) afl_cmin: PathBuf,
}

impl Target {
    /// `words`, unless empty, replace a campaign's command.
    pub fn of(folder: &Path, words: &[OsString], timeout: Option<Duration>) -> Result<Self> {
        let instances = folder::instances(folder).unwrap_or_default();
        let (config, mut environment) = match instances.first() {
            Some(instance) => subject::settings_for(instance, None)?,
            None => settings::load(None)?,
        };
        let mut afl_fuzz = config.launch.afl_fuzz.clone().unwrap_or_default();
        let mut command = AflCommand::default();
        let program = if let Some(instance) = instances.first() {
            let setup = Setup::read(instance)?;
            command = AflCommand::parse(&setup.argv);
            afl_fuzz = setup.argv.first().map(PathBuf::from).unwrap_or_default();
            if afl_fuzz.components().count() > 1 {
                afl_fuzz = setup.working_directory.join(afl_fuzz);
            }
            for (name, value) in setup.variables {
                environment.entry(name).or_insert(value);
            }
            Program::of_instance(instance, words)?
        } else {
            ensure!(
                !words.is_empty(),
                "{folder:?} is not a campaign, so name the target: -- ./target @@"
            );
            Program::of_command(words)?
        };
        program.check_file_is_free(&instances)?;

        let base = config.launch.base_env.iter();
        environment.extend(base.map(|(name, value)| (name.into(), value.into())));
        let afl_cmin = find_afl_cmin(&afl_fuzz, &environment)?;
        let environment = secrets::withheld_from(environment, &config);
        let args = words.get(1..).map_or(command.target_args, <[_]>::to_vec);
        let letters: Vec<u8> = command.options.iter().map(|&(letter, _)| letter).collect();
        check_command(&letters, &args, program.input_file.as_deref())?;
        Ok(Self {
            flags: flags(&program, &letters, timeout),
            environment: for_tools(environment, &program, &afl_cmin)?,
            program,
            args,
            afl_cmin,
        })
    }
}

/// Whether the queue of a campaign that is yet to start can be minimised.
pub fn check_launch(launch: &Launch) -> Result<()> {
    find_afl_cmin(&launch.afl_fuzz, &launch.environment)?;
    let letters: Vec<u8> = launch.flags.iter().map(|flag| flag.letter).collect();
    let file = launch.flags.iter().find(|flag| flag.letter == b'f');
    let file = file.and_then(|flag| flag.value.as_deref()).map(Path::new);
    check_command(&letters, &launch.target_args, file)
}

fn check_command(letters: &[u8], args: &[OsString], input_file: Option<&Path>) -> Result<()> {
    if let Some(&mode) = letters.iter().find(|letter| MISSING_MODES.contains(letter)) {
        bail!("afl-cmin lacks afl-fuzz's -{} mode", char::from(mode));
    }
    // The awk version puts each argument between such quotes, and hands the line to a shell.
    if let Some(word) = (args.iter()).find(|word| word.as_encoded_bytes().contains(&b'\'')) {
        bail!(
            "afl-cmin cannot pass on the single quote in {word:?}: write the argument without it"
        );
    }
    if let Some(name) = input_file.and_then(Path::file_name) {
        ensure!(
            is_plain(name.as_ref()),
            "afl-cmin cannot write to {name:?}: give -f a name of letters, digits and dots"
        );
    }
    Ok(())
}

/// The one beside `afl_fuzz`, or else the one on `PATH`.
fn find_afl_cmin(afl_fuzz: &Path, environment: &Environment) -> Result<PathBuf> {
    let names = [afl_fuzz.with_file_name("afl-cmin"), "afl-cmin".into()];
    let found = (names
        .iter()
        .filter_map(|name| find_program(name, environment)))
    .find(|path| path.with_file_name("afl-showmap").is_file());
    Ok(absolute(found.context(
        "cannot find afl-cmin with its afl-showmap: install all of AFL++ (`apt install afl++`)",
    )?)?)
}

fn flags(program: &Program, letters: &[u8], timeout: Option<Duration>) -> Vec<String> {
    // Twice, so that an entry which was just within the limit is not lost to a busy machine.
    let timeout = timeout.unwrap_or(program.timeout.unwrap_or(AFL_TIMEOUT) * 2);
    let millis = timeout.max(MIN_TIMEOUT).as_millis().min(i32::MAX as u128);
    let memory = (program.address_space_mb).map_or("none".into(), |limit| limit.to_string());
    let mut flags = vec!["-t".into(), millis.to_string(), "-m".into(), memory];
    let modes = MODES.iter().filter(|mode| letters.contains(mode));
    flags.extend(modes.map(|&mode| format!("-{}", char::from(mode))));
    flags
}

fn for_tools(
    mut environment: Environment,
    program: &Program,
    afl_cmin: &Path,
) -> Result<Environment> {
    // Only afl-fuzz reads `AFL_TARGET_ENV`.
    for (name, value) in &program.variables {
        let name = if name == "LD_PRELOAD" {
            "AFL_PRELOAD"
        } else {
            name
        };
        environment.insert(name.into(), value.into());
    }
    environment.retain(|name, _| {
        let name = name.to_string_lossy();
        !UNWANTED_VARIABLES
            .iter()
            .any(|start| name.starts_with(start))
    });
    // The Python version takes the first afl-showmap on `PATH`.
    let path = environment.remove(OsStr::new("PATH")).unwrap_or_default();
    let folders = iter::once(afl_cmin.with_file_name("")).chain(env::split_paths(&path));
    environment.insert("PATH".into(), env::join_paths(folders)?);
    // Our temporary folder is private.
    environment.insert("AFL_ALLOW_TMP".into(), "1".into());
    Ok(environment)
}
