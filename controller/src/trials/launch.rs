//! The command of a child afl-fuzz: the campaign's own, less whatever would harm the campaign.

use super::{ARM_VARIABLE, TrialError};
use crate::campaign::Campaign;
use fuzzpilot_base::environment::Environment;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// Options that say how the target runs: its mode, limits and input. `-c` is among them because
/// AFL++ 4.40c takes that binary for the main target, and the maps must match.
const TARGET_OPTIONS: &[u8] = b"aAcCegGmOQtUWXY";
/// afl-fuzz takes four, and a trial may add one.
const MAX_DICTIONARIES: usize = 3;
/// Of AFL++'s variables only these pass, whole or as a prefix that ends in `_`.
const TARGET_VARIABLES: &[&str] = &[
    "AFL_CODE_",
    "AFL_COMPCOV_",
    "AFL_CRASH_EXITCODE",
    "AFL_DEFER_FORKSRV",
    "AFL_DRIVER_",
    "AFL_ENTRYPOINT",
    "AFL_FORKSRV_INIT_TMOUT",
    "AFL_FORK_SERVER_KILL_SIGNAL",
    "AFL_FRAMESHIFT_",
    "AFL_FRIDA_",
    "AFL_HANG_TMOUT",
    "AFL_IGNORE_",
    "AFL_INPUT_",
    "AFL_INST_",
    "AFL_KILL_SIGNAL",
    "AFL_LD_",
    "AFL_MAP_SIZE",
    "AFL_NO_FORKSRV",
    "AFL_NYX_",
    "AFL_PATH",
    "AFL_PERSISTENT",
    "AFL_PRELOAD",
    "AFL_QEMU_",
    "AFL_SKIP_",
    "AFL_TARGET_ENV",
    "AFL_USE_",
];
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

#[derive(Clone)]
pub struct Launcher {
    afl_fuzz: PathBuf,
    options: Vec<OsString>,
    target: Vec<OsString>,
    environment: Environment,
    working_directory: Option<PathBuf>,
}

impl Launcher {
    pub fn new(campaign: &Campaign) -> Result<Self, TrialError> {
        let command = &campaign.command;
        let values_of = |letter: u8| {
            let given = command.options.iter().filter(move |(l, _)| *l == letter);
            given.filter_map(|(_, value)| value.as_ref())
        };
        let mut options: Vec<OsString> = Vec::new();
        for (letter, value) in &command.options {
            if TARGET_OPTIONS.contains(letter) {
                options.push(format!("-{}", char::from(*letter)).into());
                options.extend(value.clone());
            }
        }
        for dictionary in values_of(b'x').take(MAX_DICTIONARIES) {
            options.extend(["-x".into(), dictionary.clone()]);
        }
        if values_of(b't').next().is_none() {
            // With a limit given, an entry that times out is skipped rather than fatal.
            options.extend(["-t".into(), "1000+".into()]);
        }
        if let Some(file) = values_of(b'f').next() {
            let has_placeholder = |argument: &OsString| argument.to_string_lossy().contains("@@");
            if !command.target_args.iter().any(has_placeholder) {
                return Err(TrialError::FixedInputFile);
            }
            let ending = Path::new(file).extension();
            if let Some(ending) = ending.filter(|_| values_of(b'e').next().is_none()) {
                options.extend(["-e".into(), ending.into()]);
            }
        }
        let program = command.target.clone();
        let mut target = vec![program.ok_or(TrialError::Unknown("the target"))?];
        target.extend(command.target_args.iter().cloned());

        let mut environment = (campaign.config).secrets().for_child(&campaign.environment);
        let is_preloaded = campaign.variable("AFL_PRELOAD").is_some();
        environment.retain(|name, _| is_passed_on(&name.to_string_lossy(), is_preloaded));
        environment.extend(SWITCHES.map(|name| (name.into(), "1".into())));
        let library = campaign.library.clone();
        let library = library.ok_or(TrialError::Unknown("libfuzzpilot.so"))?;
        environment.insert("AFL_CUSTOM_MUTATOR_LIBRARY".into(), library.into());
        Ok(Self {
            afl_fuzz: (campaign.afl_fuzz.clone()).ok_or(TrialError::Unknown("afl-fuzz"))?,
            options,
            target,
            environment,
            working_directory: campaign.working_directory.clone(),
        })
    }

    /// Fuzzes `inputs` into `arm`/out. `limit` ends a child that nobody else has.
    pub(super) fn command(
        &self,
        arm: &Path,
        inputs: &Path,
        limit: Duration,
        stage: Stage<'_>,
    ) -> Command {
        let mut command = Command::new(&self.afl_fuzz);
        command
            .env_clear()
            .envs(&self.environment)
            .env(ARM_VARIABLE, arm);
        command.arg("-i").arg(inputs).arg("-o").arg(arm.join("out"));
        command
            .arg("-V")
            .arg((limit.as_secs() + 1).to_string())
            .args(&self.options);
        match stage {
            Stage::Ours => command.env("AFL_CUSTOM_MUTATOR_ONLY", "1"),
            Stage::Havoc(Some(dictionary)) => command.arg("-x").arg(dictionary),
            Stage::Havoc(None) => &mut command,
        };
        if let Some(folder) = &self.working_directory {
            command.current_dir(folder);
        }
        command.arg("--").args(&self.target);
        command
    }
}

/// Who mutates in a trial.
pub(super) enum Stage<'a> {
    /// Our stage alone, so that the whole budget tests the recipes.
    Ours,
    /// AFL++ alone, with this dictionary.
    Havoc(Option<&'a Path>),
}

/// The target may need any of the user's own variables; AFL++'s and ours pass only by name.
fn is_passed_on(name: &str, is_preloaded: bool) -> bool {
    let is_listed =
        |listed: &&str| name == *listed || listed.ends_with('_') && name.starts_with(listed);
    if name.starts_with("AFL_") {
        return TARGET_VARIABLES.iter().any(is_listed);
    }
    // afl-fuzz derives it from `AFL_PRELOAD`, for the target alone.
    let is_derived = is_preloaded && name == "LD_PRELOAD";
    !(name.starts_with("__AFL") || name.starts_with("FUZZPILOT_") || is_derived)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::ffi::OsStr;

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
            launcher.options,
            ["-Q", "-m", "200", "-t", "1000+", "-e", "png"]
        );
        assert_eq!(launcher.target, ["./t", "--in=@@"]);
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
