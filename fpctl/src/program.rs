//! The program under test, and how an input reaches it outside afl-fuzz.

use crate::fault::{Detector, sanitizers_in};
use crate::launch::{find_program, is_secret};
use anyhow::{Context, Result, ensure};
use fuzzpilot_base::shell;
use fuzzpilot_campaign::afl::command::AflCommand;
use fuzzpilot_campaign::afl::setup::{ConfigFile, Setup};
use fuzzpilot_campaign::config::Config;
use memchr::memmem;
use rustix::fs::{Access, access};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf, absolute};
use std::time::Duration;

const PLACEHOLDER: &str = "@@";
/// Texts in AFL++'s and libFuzzer's drivers, which run one input only if an argument names it.
const DRIVER_MARKS: [&str; 2] = [
    "This binary is built for afl",
    "To run individual tests without fuzzing pass",
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Program {
    /// Absolute.
    pub path: PathBuf,
    /// `@@` stands for the input's file. Without it, or `input_file`, the input is standard input.
    pub args: Vec<String>,
    pub working_folder: PathBuf,
    /// What `AFL_PRELOAD`, `AFL_TARGET_ENV` and the config's `base_env` gave the target.
    pub variables: BTreeMap<String, String>,
    /// The variable that the campaign's config names for the model's key.
    pub key_variable: Option<String>,
    /// afl-fuzz's `-f`, if the target opens that file by itself. Runs then take turns.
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
}

impl Program {
    /// From the words after `--`.
    pub fn of_command(words: &[OsString]) -> Result<Self> {
        Self::default().with_command(words)
    }

    /// As afl-fuzz ran it. `words`, unless empty, replace the command.
    pub fn of_instance(instance: &Path, words: &[OsString]) -> Result<Self> {
        let setup = Setup::read(instance)?;
        let afl = AflCommand::parse(&setup.argv);
        let option = |letter: u8| {
            let given = afl.options.iter().rfind(|(found, _)| *found == letter);
            given.and_then(|(_, value)| value.as_ref()?.to_str())
        };
        let fixed = option(b'f').map(|file| setup.working_directory.join(file));
        let suffix = fixed.as_deref().and_then(Path::extension);
        let milliseconds = option(b't').and_then(|text| text.trim_end_matches('+').parse().ok());
        let file = ConfigFile::of(instance).map(|own| ("FUZZPILOT_CONFIG".into(), own.path.into()));
        let (config, _) = Config::load(&file.into_iter().collect());
        let mut variables = config.launch.base_env.clone();
        variables.retain(|name, _| {
            !(name.starts_with("AFL_")
                || name.starts_with("FUZZPILOT_")
                || is_secret(name, &config))
        });
        variables.extend(target_variables(&setup.variables));
        variables.retain(|name, _| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
        let program = Self {
            variables,
            key_variable: config.model.api_key_variable,
            extension: (option(b'e').or(suffix.and_then(|suffix| suffix.to_str())))
                .map(String::from),
            timeout: milliseconds.map(Duration::from_millis),
            address_space_mb: option(b'm').and_then(megabytes),
            input_file: fixed.clone(),
            is_from_afl: true,
            // afl-fuzz takes -1 for 255.
            crash_exit_code: value_of("AFL_CRASH_EXITCODE", &setup.variables)
                .and_then(|code| code.trim().parse::<i16>().ok())
                .map(|code| code as u8),
            ..Self::default()
        };
        if !words.is_empty() {
            return program.with_command(words);
        }
        let words: Vec<OsString> = afl.target.into_iter().chain(afl.target_args).collect();
        (program.with_command_in(&words, &setup.working_directory)).context(
            "cannot use the campaign's target; name it after `--`, or run this where the campaign began",
        )
    }

    fn with_command(self, words: &[OsString]) -> Result<Self> {
        self.with_command_in(words, &env::current_dir()?)
    }

    fn with_command_in(mut self, words: &[OsString], folder: &Path) -> Result<Self> {
        let (name, args) = words.split_first().context("no program is named")?;
        let text = |word: &OsString| word.to_str().map(String::from);
        let args = args.iter().map(text).collect::<Option<_>>();
        self.args = args.context("an argument of the target is not UTF-8")?;
        self.working_folder = folder.to_owned();
        let path = if name.as_bytes().contains(&b'/') {
            folder.join(name)
        } else {
            find_program(Path::new(name), &env::vars_os().collect()).with_context(|| {
                format!("the target {name:?} is not on PATH; a file here needs ./ before its name")
            })?
        };
        self.with_path(&path)
    }

    /// The same command with another build of the program.
    pub fn with_path(mut self, path: &Path) -> Result<Self> {
        self.path = absolute(path)?;
        let file = self.read()?;
        access(&self.path, Access::EXEC_OK)
            .with_context(|| format!("cannot run the target {:?}", self.path))?;
        let has_mark = |mark: &&str| memmem::find(&file, mark.as_bytes()).is_some();
        if !self.names_input() && DRIVER_MARKS.iter().any(has_mark) {
            // Beside options, these drivers take only inputs, or a count of rounds.
            self.args.retain(|word| word.contains('='));
            self.args.push(PLACEHOLDER.into());
        }
        if self.names_input() {
            self.input_file = None;
        }
        // The others reserve terabytes, and so cannot start under afl-fuzz's `-m`.
        let fits = |_: &u64| (sanitizers_in(&file).iter()).all(|&one| one == Detector::Ubsan);
        self.address_space_mb = self.address_space_mb.filter(fits);
        Ok(self)
    }

    /// Keeps clear of a running fuzzer's `-f` file, with a file of our own where it is an argument.
    pub fn beside(mut self, instances: &[PathBuf]) -> Result<Self> {
        let fixed = self.input_file.clone();
        let is_fixed = |word: &&mut String| Some(self.working_folder.join(word)) == fixed;
        for word in self.args.iter_mut().filter(is_fixed) {
            (*word, self.input_file) = (PLACEHOLDER.into(), None);
        }
        self.check_file_is_free(instances).map(|()| self)
    }

    pub fn check_file_is_free(&self, instances: &[PathBuf]) -> Result<()> {
        // afl-fuzz locks its folder.
        let is_running = |instance: &PathBuf| {
            let lock = File::open(instance).map(|folder| folder.try_lock_shared());
            matches!(lock, Ok(Err(TryLockError::WouldBlock)))
        };
        if let Some(file) = &self.input_file {
            ensure!(
                !instances.iter().any(is_running),
                "the campaign is running, and its target reads only {file:?}: stop it first"
            );
        }
        Ok(())
    }

    /// The program's file.
    pub fn read(&self) -> Result<Vec<u8>> {
        fs::read(&self.path).with_context(|| format!("cannot read the target {:?}", self.path))
    }

    pub fn has_asan(&self) -> bool {
        (self.read()).is_ok_and(|file| sanitizers_in(&file).contains(&Detector::Asan))
    }

    pub fn names_input(&self) -> bool {
        self.args.iter().any(|word| word.contains(PLACEHOLDER))
    }

    pub fn reads_stdin(&self) -> bool {
        !self.names_input() && self.input_file.is_none()
    }

    /// `stem`, with the extension that the target expects.
    pub fn input_name(&self, stem: &str) -> String {
        match &self.extension {
            Some(extension) => format!("{stem}.{}", extension.replace('/', "_")),
            None => stem.to_owned(),
        }
    }

    pub fn arguments(&self, input: &Path) -> Vec<OsString> {
        let fill = |word: &String| {
            let parts: Vec<&[u8]> = word.split(PLACEHOLDER).map(str::as_bytes).collect();
            OsString::from_vec(parts.join(input.as_os_str().as_bytes()))
        };
        self.args.iter().map(fill).collect()
    }

    /// The whole command. It begins with `prlimit` if the campaign limited the address space.
    pub fn words(&self, input: &Path) -> Vec<OsString> {
        let limit = |megabytes: u64| format!("--as={}", megabytes.saturating_mul(1 << 20));
        let prlimit = (self.address_space_mb).map(|mb| ["prlimit".into(), limit(mb).into()]);
        let words = prlimit.into_iter().flatten().chain([(&self.path).into()]);
        words.chain(self.arguments(input)).collect()
    }

    /// A line for a shell that runs the program on `input`, with `settings` in its environment.
    pub fn shell_line(&self, input: &Path, settings: &[(&str, String)]) -> String {
        let path = |path: &Path| shell::quote(&path);
        let mut words = vec![format!("cd {} &&", path(&self.working_folder))];
        if let Some(fixed) = &self.input_file {
            words.push(format!("cp {} {} &&", path(input), path(fixed)));
        }
        let own = (self.variables.iter()).map(|(name, value)| (name.as_str(), value));
        let all = own.chain(settings.iter().map(|(name, value)| (*name, value)));
        words.extend(all.map(|(name, value)| format!("{name}={}", shell::quote(&value))));
        words.extend(self.words(input).iter().map(|word| shell::quote(word)));
        words.extend(self.reads_stdin().then(|| format!("< {}", path(input))));
        words.join(" ")
    }
}

fn value_of<'a>(wanted: &str, variables: &'a [(OsString, OsString)]) -> Option<&'a str> {
    let found = variables.iter().find(|(name, _)| name == wanted);
    found.and_then(|(_, value)| value.to_str())
}

fn target_variables(afl_variables: &[(OsString, OsString)]) -> BTreeMap<String, String> {
    let value = |wanted: &str| value_of(wanted, afl_variables);
    let listed = value("AFL_TARGET_ENV").and_then(shlex::split);
    let pairs = listed.iter().flatten().filter_map(|s| s.split_once('='));
    pairs
        .chain(value("AFL_PRELOAD").map(|libraries| ("LD_PRELOAD", libraries)))
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}

/// `None` for `none` and 0.
fn megabytes(limit: &str) -> Option<u64> {
    let digits = limit.trim_end_matches(char::is_alphabetic);
    let number: u64 = digits.parse().ok()?;
    let megabytes = match &limit[digits.len()..] {
        "T" => number << 20,
        "G" => number << 10,
        "k" => number >> 10,
        _ => number,
    };
    (megabytes > 0).then_some(megabytes)
}
