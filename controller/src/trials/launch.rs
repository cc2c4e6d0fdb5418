//! The command of a child afl-fuzz: the campaign's own, less whatever would harm the campaign.

use super::{ARM_VARIABLE, TrialError};
use crate::campaign::Campaign;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_campaign::afl::command::{AflCommand, Flag, find_target};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// Options that say how the target runs: its mode, limits and input. `-c` is among them because
/// AFL++ 4.40c takes that binary for the main target, and the maps must match.
const TARGET_FLAGS: &[u8] = b"aAcCgGmOQtUWXY";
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

/// How to start the afl-fuzz of each arm of a trial.
#[derive(Clone)]
pub struct Launcher {
    afl: AflCommand,
    environment: Environment,
    working_folder: PathBuf,
}

impl Launcher {
    pub fn new(campaign: &Campaign) -> Result<Self, TrialError> {
        let (target, afl) = (&campaign.target, &campaign.target.afl);
        if target.input_file.is_some() && !target.names_input() {
            return Err(TrialError::FixedInputFile);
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
        environment.insert("AFL_CUSTOM_MUTATOR_LIBRARY".into(), library.into());
        let program =
            find_target(&afl.program, &environment).ok_or(TrialError::Unknown("afl-fuzz"))?;
        Ok(Self {
            afl: AflCommand {
                program,
                flags,
                ..afl.clone()
            },
            environment,
            working_folder: target.working_folder.clone(),
        })
    }

    /// Fuzzes `inputs` into `arm`/out. The child ends by itself after `limit`, in case we cannot end it.
    pub(super) fn command(
        &self,
        arm: &Path,
        inputs: &Path,
        limit: Duration,
        stage: Stage,
    ) -> Command {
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
        command.current_dir(&self.working_folder);
        command.envs(matches!(stage, Stage::Ours).then_some(("AFL_CUSTOM_MUTATOR_ONLY", "1")));
        command
    }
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
    use std::ffi::OsStr;
    use std::ffi::OsString;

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
    fn a_fixed_input_file_rules_trials_out() {
        let refusal = launcher("afl-fuzz -f t.conf -- ./t", &["__AFL_OUT_DIR"]).err();
        assert!(matches!(refusal, Some(TrialError::FixedInputFile)));
    }
}
