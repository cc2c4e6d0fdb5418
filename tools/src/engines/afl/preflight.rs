//! Checks that need no fuzzer. Each error gives the cause and the fix.

use super::{FuzzJob, Seeds};
use crate::engines::binary::Tracing;
use crate::engines::requirements;
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_campaign::afl::command::find_target;
use fuzzpilot_campaign::engine::Engine;
use fuzzpilot_engine::dictionary;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The mark by which afl-fuzz knows an instrumented program.
const INSTRUMENTATION_MARK: &[u8] = b"__AFL_SHM_ID";

impl FuzzJob {
    /// Everything that a campaign from the seeds needs.
    pub fn check(&self) -> Result<()> {
        self.check_without_seeds()?;
        self.check_seeds().map(drop)
    }

    pub fn check_without_seeds(&self) -> Result<()> {
        if self.afl.engine == Engine::Afl {
            check_afl_fuzz(&self.afl.program, &self.environment)?;
        }
        self.check_target()?;
        self.check_solver()?;
        self.check_source()?;
        self.check_dictionaries()
    }

    /// Checks the source tree that the user named, if the campaign is to learn from it.
    pub fn check_source(&self) -> Result<()> {
        let named = self.config.source.as_ref();
        if let Some(tree) = named.filter(|_| self.config.learners.source)
            && let Err(cause) = fs::read_dir(self.working_folder.join(tree))
        {
            bail!(
                "cannot read the source tree {tree:?} ({cause}): name its folder with --source, \
                 or do without it with FUZZPILOT_LEARN=-source"
            );
        }
        Ok(())
    }

    pub fn check_solver(&self) -> Result<()> {
        let Some(name) = &self.config.solver else {
            return Ok(());
        };
        self.check_program("solver build", &self.locate(name)?, None)?;
        let learns = |job: &Self| matches!(job.afl.engine, Engine::Afl | Engine::LibFuzzer);
        ensure!(
            self.by_engine().any(learns),
            "a solver works only beside the engines afl and libfuzzer: add one, or leave it out"
        );
        Ok(())
    }

    /// Checks that each engine is there, and has a program that suits it.
    pub fn check_target(&self) -> Result<()> {
        self.by_engine().try_for_each(Self::check_own_target)
    }

    fn check_own_target(&self) -> Result<()> {
        if self.afl.engine != Engine::Afl {
            self.check_program("target", &self.afl.target, None)?;
            let environment = self.config.secrets().for_child(&self.environment);
            return requirements::check(&self.target(), &environment);
        } else if self.tracing == Some(Tracing::Builtin) {
            return self.check_program("target", &self.afl.target, None);
        } else if self.is_binary_only() {
            return Ok(());
        }
        self.check_program("target", &self.afl.target, Some("afl"))?;
        // `0` stands for the target itself.
        match &self.cmplog_binary {
            Some(binary) if binary.as_os_str() != "0" => {
                self.check_program("cmplog binary", binary, Some("cmplog"))
            }
            _ => Ok(()),
        }
    }

    /// With a `profile` of `fpctl build`, the program must be instrumented for AFL++.
    fn check_program(&self, what: &str, name: &Path, profile: Option<&str>) -> Result<()> {
        let Some(path) = find_target(name, &self.environment) else {
            if name.is_file() {
                let local = Path::new(".").join(name);
                bail!("the {what} {name:?} is not on PATH: write {local:?} for the one here");
            }
            bail!("there is no {what} {name:?}: build it, or correct its path");
        };
        let unreadable = || format!("cannot read the {what} {path:?}");
        let mode = path.metadata().with_context(unreadable)?.mode();
        ensure!(
            mode & 0o111 != 0,
            "the {what} {path:?} is not executable: run `chmod +x` on it"
        );
        let Some(profile) = profile.filter(|_| !self.has_variable("AFL_SKIP_BIN_CHECK")) else {
            return Ok(());
        };
        let content = fs::read(&path).with_context(unreadable)?;
        ensure!(
            !content.starts_with(b"#!"),
            "the {what} {path:?} is a script: name the instrumented program that it starts"
        );
        let otherwise = match profile {
            "afl" if requirements::is_libfuzzer(&content) => ", or fuzz it with --engine libfuzzer",
            "afl" => ", or fuzz it with --binary-only",
            _ => "",
        };
        ensure!(
            is_instrumented(&content),
            "the {what} {path:?} is not instrumented: build it with afl-clang-fast, as \
             `fpctl build`'s {profile} profile does{otherwise}"
        );
        Ok(())
    }

    /// The number of seeds. Like afl-fuzz, it looks in subfolders and passes over empty files.
    pub fn check_seeds(&self) -> Result<usize> {
        let folder = self.seeds.as_ref().context(
            "no seeds are given: name their folder with -i, or as target.input_dir in the config",
        )?;
        if let Err(cause) = fs::read_dir(folder) {
            bail!("cannot read the seeds in {folder:?} ({cause}): name a folder of valid inputs");
        }
        let count = Seeds::list(folder).files.len();
        ensure!(
            count > 0,
            "there are no seeds in {folder:?}: put a small valid input there (empty files do \
             not count)"
        );
        Ok(count)
    }

    pub fn check_dictionaries(&self) -> Result<()> {
        for path in self.afl.values(b'x') {
            if let Err(cause) = dictionary::load(&self.working_folder.join(path)) {
                bail!("the dictionary {path:?} is unusable ({cause}): correct it or leave it out");
            }
        }
        Ok(())
    }

    /// Refuses settings that would make instances on one machine spoil each other's work.
    pub fn check_side_by_side(&self) -> Result<()> {
        ensure!(
            !self.afl.has(b'f'),
            "with -f all instances would share one input file: use @@"
        );
        ensure!(
            !self.afl.has(b'b'),
            "with -b all instances would share one core: leave it out"
        );
        ensure!(
            !self.has_variable("AFL_TMPDIR"),
            "with AFL_TMPDIR all instances would share one input file: unset it"
        );
        Ok(())
    }
}

pub fn is_instrumented(program: &[u8]) -> bool {
    memchr::memmem::find(program, INSTRUMENTATION_MARK).is_some()
}

pub fn check_afl_fuzz(name: &Path, environment: &Environment) -> Result<PathBuf> {
    let fix = "install AFL++ (`apt install afl++`), or give its path as afl.afl_fuzz in the config";
    find_target(name, environment).with_context(|| format!("cannot find {name:?}: {fix}"))
}
