//! The builds that work beside the target: sanitizers' and cmplog's.

use super::{FuzzJob, TargetOptions, Version};
use crate::Context;
use crate::build::{self, Companion, Profile};
use anyhow::{Context as _, Result};
use fuzzpilot_base::environment::variable;
use fuzzpilot_campaign::afl::command::{BINARY_ONLY_FLAGS, Flag, find_target};
use fuzzpilot_campaign::target::SANITIZERS_VARIABLE;
use memchr::memmem;
use std::ffi::OsStr;
use std::path::{Path, PathBuf, absolute};
use std::{env, fs};

/// afl-fuzz's limit on `-w`.
const MAX_INLINE_SANITIZERS: usize = 4;
/// In a runtime that keeps a build given to `-w` out of the coverage map.
const INLINE_MARK: &str = "AFL_LLVM_ONLY_FSRV";
/// afl-fuzz starts all builds in one mode, so they must agree in these.
const MODE_MARKS: [&str; 2] = ["##SIG_AFL_PERSISTENT##", "##SIG_AFL_DEFER_FORKSRV##"];

impl FuzzJob {
    /// Takes the builds that the options name, and else those that `fpctl build` made.
    pub(super) fn add_companions(
        &mut self,
        options: &TargetOptions,
        context: &Context,
    ) -> Result<()> {
        let mut named = options.sanitizers.clone();
        if named.is_empty() && options.has_companions {
            let listed = variable(&self.environment, SANITIZERS_VARIABLE);
            named.extend(listed.iter().flat_map(env::split_paths));
        }
        if options.has_companions && !self.is_binary_only() {
            if named.is_empty() && !self.afl.has(b'w') {
                let profiles = [Profile::AsanUbsan, Profile::Msan].into_iter();
                named.extend(profiles.flat_map(|profile| self.companion(profile, context)));
            }
            if self.cmplog_binary.is_none() && !self.afl.has(b'c') {
                self.cmplog_binary = self.companion(Profile::Cmplog, context);
            }
        }
        named.extend(self.afl.values(b'w').map(PathBuf::from));
        for name in named {
            let path = self.locate(&name)?;
            if !self.sanitizers.contains(&path) {
                self.sanitizers.push(path);
            }
        }
        self.environment.remove(OsStr::new(SANITIZERS_VARIABLE));
        if !self.sanitizers.is_empty() {
            // The library saves these in the `Target`, where later commands find them.
            let list = env::join_paths(&self.sanitizers)
                .context("a sanitizer build has `:` in its path: move it")?;
            self.environment.insert(SANITIZERS_VARIABLE.into(), list);
        }
        if !self.sanitizers.is_empty() || self.cmplog_binary.is_some() || self.afl.has(b'c') {
            let environment = self.config.secrets().for_child(&self.environment);
            // The checks before the start explain an afl-fuzz that does not run.
            let version = Version::of(&self.afl.program, &environment, &context.cancel);
            self.version = version.unwrap_or_default();
        }
        self.inline_sanitizers = self.choose_inline_sanitizers();
        Ok(())
    }

    pub fn is_binary_only(&self) -> bool {
        self.tracing.is_some() || !self.afl.flags_among(BINARY_ONLY_FLAGS).is_empty()
    }

    /// A program's absolute path. A bare name is looked for in the working folder, then on `PATH`.
    pub(crate) fn locate(&self, name: &Path) -> Result<PathBuf> {
        let local = self.working_folder.join(name);
        let is_elsewhere = !local.exists() && name.components().count() == 1;
        let found = is_elsewhere.then(|| find_target(name, &self.environment));
        absolute(found.flatten().unwrap_or(local)).with_context(|| format!("{name:?} is no path"))
    }

    pub(crate) fn companion(&self, profile: Profile, context: &Context) -> Option<PathBuf> {
        let target = find_target(&self.afl.target, &self.environment)?;
        match build::companion(&target, profile)? {
            Companion::Current(path) => Some(path),
            Companion::Stale(path) => {
                context.warn(&format!(
                    "{path:?} is not used, as it was built from other code than the target: build \
                     both with one `fpctl build --overwrite`"
                ));
                None
            }
        }
    }

    /// With `-w`, afl-fuzz tries each new path under a sanitizer, and not only each new queue entry.
    fn choose_inline_sanitizers(&self) -> Vec<Flag> {
        let target = self.target();
        // A sanitizer cannot start under a memory limit, and would get the target's libraries.
        let is_possible = self.version.as_ref().is_some_and(Version::runs_sanitizers)
            && !self.afl.has(b'w')
            && !self.is_binary_only()
            && !self.has_variable("AFL_PRELOAD")
            && target.address_space_mb.is_none();
        if !is_possible {
            return Vec::new();
        }
        let has = |file: &[u8], mark: &str| memmem::find(file, mark.as_bytes()).is_some();
        let mode = |file: &[u8]| MODE_MARKS.map(|mark| has(file, mark));
        let wanted = mode(&fs::read(&target.path).unwrap_or_default());
        let fits = |path: &&PathBuf| {
            fs::read(path).is_ok_and(|file| has(&file, INLINE_MARK) && mode(&file) == wanted)
        };
        let chosen = self
            .sanitizers
            .iter()
            .filter(fits)
            .take(MAX_INLINE_SANITIZERS);
        chosen.map(|path| Flag::new(b'w', path)).collect()
    }
}
