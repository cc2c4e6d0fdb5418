//! Turns the job that the options describe into one job for each engine, with all that it loads.

use super::afl::FuzzJob;
use super::binary::{self, Tracing};
use super::requirements::is_libfuzzer;
use crate::Context;
use crate::build::Profile;
use crate::cache::{self, CachedFile};
use crate::library::Library;
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::environment::variable;
use fuzzpilot_campaign::afl::command::{BINARY_ONLY_FLAGS, Flag};
use fuzzpilot_campaign::engine::{Engine, EngineChoice};
use fuzzpilot_campaign::target::{HELPER_PREFIX, PLACEHOLDER, with_helper};
use std::fs;

const TRACER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/tracer.so"));
const COUNTERS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/counters.so"));
/// Those of afl-fuzz's flags that every engine honours.
const COMMON_FLAGS: &[u8] = b"eGmstx";

impl FuzzJob {
    /// The job of the first engine, which holds those of the others. AFL++ comes first, because of
    /// its instances only the first takes in other engines' finds.
    pub(crate) fn equipped(self, library: &Library, context: &Context) -> Result<Self> {
        let mut choices = self.choices.clone();
        choices.sort_by_key(|choice| choice.engine != Engine::Afl);
        for (at, EngineChoice { engine, .. }) in choices.iter().enumerate() {
            ensure!(
                choices[..at].iter().all(|other| other.engine != *engine),
                "the engine {engine} is named twice: -j sets the number of instances"
            );
        }
        let is_foreign = |flag: &&Flag| !COMMON_FLAGS.contains(&flag.letter);
        if let Some(flag) = self.afl.flags.iter().find(is_foreign) {
            ensure!(
                choices[0].engine == Engine::Afl,
                "-{} is a flag of afl-fuzz alone: the other engines take only -e, -G, -m, -s, -t and -x",
                char::from(flag.letter)
            );
        }
        if self.tracing.is_some() && choices.iter().all(|it| it.engine == Engine::LibFuzzer) {
            context.warn("--binary-only has no effect, as libFuzzer is part of the harness");
        }
        let jobs = (choices.iter()).map(|choice| self.for_engine(choice, library, context));
        let mut jobs = jobs.collect::<Result<Vec<_>>>()?;
        let mut first = jobs.remove(0);
        first.other_engines = jobs;
        Ok(first)
    }

    /// This job and those of the other engines.
    pub fn by_engine(&self) -> impl Iterator<Item = &Self> + Clone {
        [self].into_iter().chain(&self.other_engines)
    }

    pub(crate) fn engines(&self) -> impl Iterator<Item = Engine> {
        self.by_engine().map(|job| job.afl.engine)
    }

    pub(crate) fn of_engine(&self, engine: Engine) -> &Self {
        let is_its = |job: &&Self| job.afl.engine == engine;
        self.by_engine().find(is_its).unwrap_or(self)
    }

    fn for_engine(
        &self,
        choice: &EngineChoice,
        library: &Library,
        context: &Context,
    ) -> Result<Self> {
        let (mut job, engine) = (self.clone(), choice.engine);
        let program = match &choice.program {
            Some(name) => Some(self.locate(name)?),
            None if engine == Engine::LibFuzzer => self.companion(Profile::Libfuzzer, context),
            None => None,
        };
        if engine == Engine::LibFuzzer {
            // Its arguments are libFuzzer's flags, which another build's arguments are not.
            (job.afl.target_args).retain(|word| program.is_none() && word != PLACEHOLDER);
        }
        job.afl.target = program.unwrap_or(job.afl.target);
        if engine != Engine::Afl {
            let fpctl = library.fpctl.clone();
            job.afl.program = fpctl.with_context(|| format!("only fpctl can run {engine}"))?;
            job.afl.engine = engine;
            job.afl.flags = job.afl.flags_among(COMMON_FLAGS);
            (job.cmplog_binary, job.tracing) = (None, None);
            job.inline_sanitizers.clear();
            job.give_tools_coverage(library)?;
        } else if let Some(tracing) = job.tracing {
            job.trace(tracing, library)?;
        }
        Ok(job)
    }

    /// Has afl-fuzz get the coverage and the comparisons of a program without instrumentation.
    fn trace(&mut self, wanted: Tracing, library: &Library) -> Result<()> {
        if !self.afl.flags_among(BINARY_ONLY_FLAGS).is_empty() {
            return Ok(());
        }
        let path = self.target().path;
        let tracing = wanted.choose(&self.afl.program, &self.environment)?;
        self.tracing = Some(tracing);
        if tracing == Tracing::Builtin {
            // The checks before the start explain a target that is missing.
            if path.is_file() {
                let program =
                    fs::read(&path).with_context(|| format!("cannot read the target {path:?}"))?;
                binary::check_traceable(&path, &program)?;
            }
            self.preload_tracer(library)?;
        } else {
            let letter = if tracing == Tracing::Qemu { b'Q' } else { b'O' };
            self.afl.flags.push(Flag::switch(letter));
            (self.environment.entry("AFL_INST_LIBS".into())).or_insert("1".into());
        }
        if self.cmplog_binary.is_none() && !self.afl.has(b'c') {
            self.cmplog_binary = Some(path);
        }
        Ok(())
    }

    /// `cmin`, `compare` and others count edges with AFL++'s tools, whichever engine has fuzzed.
    fn give_tools_coverage(&mut self, library: &Library) -> Result<()> {
        let path = self.target().path;
        let program = fs::read(&path).unwrap_or_default();
        if is_libfuzzer(&program) {
            self.preload("counters", COUNTERS.into())
        } else if !super::afl::is_instrumented(&program)
            && binary::check_traceable(&path, &program).is_ok()
        {
            self.preload_tracer(library)
        } else {
            Ok(())
        }
    }

    fn preload_tracer(&mut self, library: &Library) -> Result<()> {
        let path = library.unpack()?.as_os_str();
        self.preload(
            "tracer",
            cache::fill_in(TRACER, &[("FPCTL-LIBRARY-PATH", path)])?,
        )
    }

    fn preload(&mut self, name: &str, content: Vec<u8>) -> Result<()> {
        let name = format!("{HELPER_PREFIX}{name}.so");
        let file = CachedFile::new(&name, content, &self.environment)?;
        let path = file.unpack()?;
        let path = (path.to_str().filter(|text| !text.contains([' ', ':']))).with_context(|| {
            format!("{path:?} cannot be preloaded: set XDG_CACHE_HOME to a path without spaces and `:`")
        })?;
        // afl-fuzz replaces the second with the first.
        let users = ["AFL_PRELOAD", "LD_PRELOAD"].map(|name| variable(&self.environment, name));
        let users = users.into_iter().flatten().next().unwrap_or_default();
        let list = with_helper(Some(path), &users);
        self.environment.insert("AFL_PRELOAD".into(), list.into());
        (self.environment).insert("AFL_SKIP_BIN_CHECK".into(), "1".into());
        Ok(())
    }
}
