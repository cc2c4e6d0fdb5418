//! The command of a child afl-fuzz: the campaign's own, less whatever would harm the campaign.

use super::{ARM_VARIABLE, TrialError, shared_files};
use crate::campaign::Campaign;
use crate::mutator_list;
use fuzzpilot_base::environment::{Environment, variable};
use fuzzpilot_base::process::ScratchFolder;
use fuzzpilot_campaign::afl::command::{AflCommand, Flag, find_target, program_in};
use fuzzpilot_campaign::engine::Engine;
use fuzzpilot_campaign::target::Target;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, io};

/// Options that say how the target runs: its mode, limits, input and sanitizer builds. `-c` is among them because
/// AFL++ 4.40c takes that binary for the main target, and the maps must match.
const TARGET_FLAGS: &[u8] = b"aAcCgGmOQtUwWXY";
/// afl-fuzz takes four, and a trial may add one.
const MAX_DICTIONARIES: usize = 3;
/// A trial is short, so it skips the work that the campaign has done on the same inputs.
const SWITCHES: [&str; 7] = [
    "AFL_CMPLOG_ONLY_NEW",
    "AFL_DISABLE_TRIM",
    "AFL_FAST_CAL",
    "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES",
    "AFL_NO_AFFINITY",
    "AFL_NO_UI",
    "AFL_SKIP_CPUFREQ",
];

/// The settings of the user's other mutators, without which the target may reject every input.
const MUTATOR_VARIABLES: [&str; 3] = [
    "AFL_CUSTOM_MUTATOR_LATE_SEND",
    "AFL_POST_PROCESS_KEEP_ORIGINAL",
    "AFL_PYTHON_MODULE",
];

/// How to start the afl-fuzz of each arm of a trial.
#[derive(Clone)]
pub struct Launcher {
    afl: AflCommand,
    environment: Environment,
    target: Target,
    /// Where the arms' scratch folders are made.
    temp_folder: PathBuf,
}

impl Launcher {
    pub fn new(campaign: &Campaign) -> Result<Self, TrialError> {
        let (target, afl) = (&campaign.target, &campaign.target.afl);
        if afl.engine != Engine::Afl {
            return Err(TrialError::OtherEngine(afl.engine));
        }
        if target.input_file.is_some() && !target.names_input() {
            return Err(TrialError::FixedInputFile);
        }
        if let Some(instance) = &campaign.instance
            && let Some(file) = shared_files::find(target, instance)
        {
            return Err(TrialError::SharedFile(file));
        }
        let mut flags = afl.flags_among(TARGET_FLAGS);
        flags.extend(afl.flags_among(b"x").into_iter().take(MAX_DICTIONARIES));
        // With a limit given, an entry that times out is skipped rather than fatal.
        flags.extend((!afl.has(b't')).then(|| Flag::new(b't', "1000+")));
        flags.extend(target.extension.as_ref().map(|text| Flag::new(b'e', text)));

        let mut environment = target.fuzzer_environment(&campaign.environment);
        environment.extend(SWITCHES.map(|name| (name.into(), "1".into())));
        let library = campaign.library.clone();
        let library = library.ok_or(TrialError::Unknown("libfuzzpilot.so"))?;
        environment.insert(mutator_list::VARIABLE.into(), mutators(target, &library));
        for name in MUTATOR_VARIABLES.map(OsStr::new) {
            let value = target.afl_variables.get(name);
            environment.extend(value.map(|value| (name.to_owned(), value.clone())));
        }
        // The playbook carries all of the campaign's other settings for our stage.
        if !campaign.config.learners.follow_finds {
            environment.insert("FUZZPILOT_LEARN".into(), "-follow_finds".into());
        }
        let temp = variable(&campaign.environment, "TMPDIR").map(PathBuf::from);
        let temp = temp.and_then(|folder| folder.canonicalize().ok());
        let program =
            find_target(&afl.program, &environment).ok_or(TrialError::Unknown("afl-fuzz"))?;
        Ok(Self {
            afl: AflCommand {
                program,
                flags,
                target: program_in(&target.working_folder, &afl.target),
                ..afl.clone()
            },
            environment,
            // Each child has an input file of its own.
            target: Target {
                input_file: None,
                ..target.clone()
            },
            temp_folder: temp.unwrap_or_else(|| "/tmp".into()),
        })
    }

    /// Fuzzes `inputs` into `arm`/out. The child ends by itself after `limit`, in case we cannot end it.
    ///
    /// The child works in the scratch folder, so that two copies of a target never share a file.
    pub(super) fn command(
        &self,
        arm: &Path,
        inputs: &Path,
        limit: Duration,
        stage: Stage,
    ) -> io::Result<(Command, ScratchFolder)> {
        let scratch = ScratchFolder::new_in(&self.temp_folder)?;
        let working_folder = self
            .target
            .mirror_working_folder(&scratch.path().join("work"))?;
        let temp_folder = scratch.path().join("tmp");
        fs::create_dir(&temp_folder)?;
        scratch.check_room()?;

        let (mut afl, seconds) = (self.afl.clone(), (limit.as_secs() + 1).to_string());
        let own = [
            Flag::new(b'i', inputs),
            Flag::new(b'o', arm.join("out")),
            Flag::new(b'V', seconds),
        ];
        afl.flags.splice(..0, own);
        if let Stage::Havoc(Some(dictionary)) = &stage {
            afl.flags.push(Flag::new(b'x', dictionary));
        }
        let mut command = afl.to_command(&self.environment);
        command.env(ARM_VARIABLE, arm);
        command
            .current_dir(&working_folder)
            .env("PWD", &working_folder);
        command.env("TMPDIR", temp_folder).env(scratch.mark(), "1");
        command.envs(matches!(stage, Stage::Ours).then_some(("AFL_CUSTOM_MUTATOR_ONLY", "1")));
        Ok((command, scratch))
    }
}

/// The campaign's other mutators, and then ours, which is least hampered by them in last place.
fn mutators(target: &Target, library: &Path) -> OsString {
    let mut paths = mutator_list::paths(&target.afl_variables);
    paths.retain(|path| !mutator_list::is_ours(path, library));
    paths.push(library);
    let absolute = |path: &Path| program_in(&target.working_folder, path).into_os_string();
    Vec::from_iter(paths.into_iter().map(absolute)).join(OsStr::new(";"))
}

/// Who mutates in a trial.
pub(super) enum Stage {
    /// Our stage alone, so that the whole budget tests the recipes.
    Ours,
    /// AFL++ alone, with this dictionary.
    Havoc(Option<PathBuf>),
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launcher(line: &str, variables: &[&str]) -> Result<Launcher, TrialError> {
        let environment = variables.iter().map(|&name| (name.into(), "x".into()));
        let argv = line.split(' ').map(OsString::from).collect();
        let library = Some("/lib/libfuzzpilot.so".into());
        Launcher::new(&Campaign::discover(environment.collect(), argv, library).unwrap())
    }

    #[test]
    fn a_child_gets_the_targets_settings_and_none_of_the_campaigns() {
        let variables = [
            "__AFL_OUT_DIR",
            "__AFL_SHM_ID",
            "AFL_AUTORESUME",
            "AFL_TMPDIR",
            "AFL_PERSISTENT_RECORD",
            "AFL_PRELOAD",
            "LD_PRELOAD",
            "AFL_QEMU_INST_RANGES",
            "FUZZPILOT_MODEL_API_KEY",
            "DISCORD_WEBHOOK_URL",
            "TARGET_HOME",
        ];
        let line =
            "afl-fuzz -i in -o out -M main -b 1 -Qm 200 -f /t/in.png -I alert -V 9 -- ./t --in=@@";
        let launcher = launcher(line, &variables).unwrap();
        assert_eq!(
            launcher.afl.flags,
            AflCommand::parse("- -Q -m 200 -t 1000+ -e png".split(' ')).flags
        );
        assert_eq!(launcher.afl.target_args, ["--in=@@"]);
        let is_kept = |name: &&str| launcher.environment.contains_key(OsStr::new(name));
        let kept: Vec<&str> = variables.into_iter().filter(is_kept).collect();
        assert_eq!(kept, ["AFL_PRELOAD", "AFL_QEMU_INST_RANGES", "TARGET_HOME"]);
    }

    #[test]
    fn a_child_gets_the_other_mutators_the_sanitizer_builds_and_the_learners() {
        let environment = [
            ("__AFL_OUT_DIR", "out"),
            (mutator_list::VARIABLE, "/old/libfuzzpilot.so:/a.so,b.so"),
            ("AFL_PYTHON_MODULE", "fixer"),
            ("FUZZPILOT_LEARN", "-follow_finds"),
        ];
        let environment =
            Environment::from(environment.map(|(name, value)| (name.into(), value.into())));
        let argv = ["afl-fuzz", "-w", "./asan", "--", "./t"].map(OsString::from);
        let library = Some("/lib/libfuzzpilot.so".into());
        let campaign = Campaign::discover(environment, argv.into(), library).unwrap();
        let launcher = Launcher::new(&campaign).unwrap();
        let value = |name: &str| variable(&launcher.environment, name).unwrap();
        assert_eq!(
            value(mutator_list::VARIABLE),
            "/a.so;b.so;/lib/libfuzzpilot.so"
        );
        assert_eq!(value("AFL_PYTHON_MODULE"), "fixer");
        assert_eq!(value("FUZZPILOT_LEARN"), "-follow_finds");
        assert!(launcher.afl.has(b'w'));
    }

    #[test]
    fn a_fixed_input_file_rules_trials_out() {
        let refusal = launcher("afl-fuzz -f t.conf -- ./t", &["__AFL_OUT_DIR"]).err();
        assert!(matches!(refusal, Some(TrialError::FixedInputFile)));
    }
}
