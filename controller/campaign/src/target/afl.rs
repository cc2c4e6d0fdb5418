//! A target as afl-fuzz runs it, and its file in an instance's folder.

use super::{SANITIZERS_VARIABLE, Target, environment};
use crate::afl::command::{AflCommand, find_target, program_in};
use crate::afl::folder::FOLDER_NAME;
use crate::afl::setup::Setup;
use crate::afl::stats::FuzzerStats;
use crate::config::Config;
use fuzzpilot_base::environment::{Environment, variable};
use fuzzpilot_base::files;
use fuzzpilot_base::secrets::is_secret_name;
use serde::{Deserialize, Serialize};
use std::ffi::OsStr;
use std::path::{Path, PathBuf, absolute};
use std::time::Duration;
use std::{env, fs, io};

const FILE_NAME: &str = "target.json";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Saved {
    version: u32,
    #[serde(flatten)]
    target: Target,
}

impl Target {
    /// What this afl-fuzz command would run, given in `folder` with this environment.
    pub fn of_afl(
        mut afl: AflCommand,
        environment: &Environment,
        folder: &Path,
        config: &Config,
    ) -> Self {
        let folder = absolute(folder.join(".")).unwrap_or_else(|_| folder.to_owned());
        afl.program = program_in(&folder, &afl.program);
        let name = program_in(&folder, &afl.target);
        let path = find_target(&name, environment).and_then(|path| absolute(path).ok());
        let input_file = afl.value(b'f').map(|file| folder.join(file));
        let suffix = (input_file.as_deref()).and_then(|file| file.extension()?.to_str());
        let timeout = afl.value(b't').map(|text| text.trim_end_matches('+'));
        let milliseconds = timeout.and_then(|text| text.parse().ok());
        let args = afl.target_args.iter();
        let exit_code =
            variable(environment, "AFL_CRASH_EXITCODE").and_then(|code| code.parse::<i16>().ok());
        let mut afl_variables = environment.clone();
        afl_variables.retain(|name, _| name.as_encoded_bytes().starts_with(b"AFL_"));
        let mut target = Self {
            path: path.unwrap_or(name),
            args: args.map(|word| word.to_string_lossy().into()).collect(),
            working_folder: folder.components().collect(),
            variables: environment::from_config(config),
            key_variable: config.model.api_key_variable.clone(),
            extension: afl.value(b'e').or(suffix).map(String::from),
            input_file,
            timeout: milliseconds.map(Duration::from_millis),
            address_space_mb: afl.value(b'm').and_then(megabytes),
            is_from_afl: true,
            // afl-fuzz takes -1 for 255.
            crash_exit_code: exit_code.map(|code| code as u8),
            follows_campaign: true,
            sanitizers: sanitizers(&afl, environment, &folder),
            post_processing: environment::for_post_processing(environment),
            afl,
            afl_variables,
            ..Self::default()
        };
        target.variables.extend(target.variables_from_afl());
        target.inherited = target.inherited_from(environment);
        // In FRIDA mode, afl-fuzz has put its own tracer there.
        if target.afl.has(b'O') {
            target.inherited.remove("LD_PRELOAD");
        }
        target
    }

    /// The target of an instance's last run. `environment` supplies `PATH`.
    ///
    /// For a run that saved none, as under plain AFL++, it is rebuilt from AFL++'s own record, and
    /// from those sanitizer options in `environment` that are written for afl-fuzz.
    pub fn of_instance(instance: &Path, environment: &Environment) -> io::Result<Self> {
        let mut setup = Setup::read(instance)?;
        // afl-fuzz refuses options that leave symbols on.
        let is_for_afl = |value: &OsStr| value.to_string_lossy().contains("symbolize=0");
        let path =
            (environment.iter()).filter(|(name, value)| *name == "PATH" || is_for_afl(value));
        let path = path.map(|(name, value)| (name.clone(), value.clone()));
        setup.variables.extend(path);
        let file = (setup.config_file).map(|file| ("FUZZPILOT_CONFIG".into(), file.into()));
        let (config, _) = Config::load(&file.into_iter().collect());
        let mut target = Self::of_afl(
            setup.command,
            &setup.variables,
            &setup.working_folder,
            &config,
        );

        let json = fs::read(instance.join(FOLDER_NAME).join(FILE_NAME)).unwrap_or_default();
        if let Ok(Saved { version: ..=VERSION, target: saved }) = serde_json::from_slice(&json)
            // Our folder outlives a fresh start of plain AFL++ on another target.
            && saved.path.file_name() == target.path.file_name()
            && saved.working_folder == Path::new(&*target.working_folder.to_string_lossy())
        {
            // A bare name may lead elsewhere, or nowhere, on today's `PATH`.
            if target.afl.target.components().count() == 1 && saved.path.is_file() {
                target.path = saved.path;
            }
            (target.variables, target.inherited) = (saved.variables, saved.inherited);
            target.variables.extend(target.variables_from_afl());
            target.key_variable = saved.key_variable;
            target.chosen_libraries = saved.chosen_libraries;
            target.unsaved_variables = saved.unsaved_variables;
            target.stack_bytes = saved.stack_bytes;
            if !saved.sanitizers.is_empty() {
                target.sanitizers = saved.sanitizers;
            }
            // AFL++ records the first mutator only, and this variable only if it knows it.
            if (target.afl_variables).contains_key(OsStr::new(environment::KEEP_ORIGINAL)) {
                target.post_processing.extend(saved.post_processing);
            }
        }
        target.has_own_options = target.replaced_afl_options(instance);
        target.queue = absolute(instance.join("queue")).ok();
        Ok(target)
    }

    /// Up to 4.04c each sanitizer's variable replaces only its own defaults, and later any replaces all.
    fn replaced_afl_options(&self, instance: &Path) -> bool {
        let version = FuzzerStats::read(instance).map(|stats| stats.afl_version);
        let is_old = version.is_some_and(|it| it.trim_start_matches('+') < "4.05");
        let mut names = self.inherited.keys().chain(self.variables.keys());
        names.any(|name| match name.as_str() {
            "ASAN_OPTIONS" | "MSAN_OPTIONS" => true,
            "LSAN_OPTIONS" | "UBSAN_OPTIONS" => !is_old,
            _ => false,
        })
    }

    pub fn save(&self, instance: &Path) -> io::Result<()> {
        let (mut target, from_afl) = (self.clone(), self.variables_from_afl());
        // Arguments may hold secrets too. AFL++'s own file has them, and its variables.
        target.args.clear();
        target
            .variables
            .retain(|name, _| !from_afl.contains_key(name) && !is_secret_name(name));
        let json = serde_json::to_string_pretty(&Saved {
            version: VERSION,
            target,
        })?;
        files::replace(&instance.join(FOLDER_NAME).join(FILE_NAME), json)
    }
}

fn sanitizers(afl: &AflCommand, environment: &Environment, folder: &Path) -> Vec<PathBuf> {
    let listed = environment.get(OsStr::new(SANITIZERS_VARIABLE));
    let listed = listed.into_iter().flat_map(env::split_paths);
    let mut paths = Vec::new();
    for name in afl.values(b'w').map(PathBuf::from).chain(listed) {
        let found = find_target(&program_in(folder, &name), environment);
        let path = PathBuf::from_iter(folder.join(found.as_ref().unwrap_or(&name)).components());
        if !name.as_os_str().is_empty() && !paths.contains(&path) {
            paths.push(path);
        }
    }
    paths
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
