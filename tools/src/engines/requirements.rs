//! What the engines other than AFL++ need of the machine and of the target.

use crate::cache::CachedFile;
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::process::{self, find_program};
use fuzzpilot_campaign::engine::Engine;
use fuzzpilot_campaign::target::Target;
use memchr::memmem;
use std::fs;
use std::path::PathBuf;

const RADAMSA_ADAPTER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/radamsa"));
/// With these flags libFuzzer does another job than fuzzing, or starts more processes.
const REFUSED_LIBFUZZER_FLAGS: [&str; 7] = [
    "-cleanse_crash=",
    "-fork=",
    "-jobs=",
    "-merge=",
    "-minimize_crash=",
    "-set_cover_merge=",
    "-workers=",
];

pub fn is_libfuzzer(program: &[u8]) -> bool {
    memmem::find(program, crate::exec::LIBFUZZER_MARK.as_bytes()).is_some()
}

/// The engine's program. `environment` must hold no secret.
pub fn find(engine: Engine, environment: &Environment) -> Result<PathBuf> {
    if let Some(program) = find_program(engine.name(), environment) {
        return Ok(program);
    }
    if engine == Engine::Radamsa {
        let adapter = CachedFile::new("radamsa", RADAMSA_ADAPTER, environment)?;
        // With no argument it only loads the library.
        let mut command = process::command(adapter.unpack()?, environment);
        if process::run(&mut command, &Cancel::default())?.0.success() {
            return Ok(adapter.path);
        }
    }
    let script = format!("`scripts/install-engines.sh {engine}` in FuzzPilot's source");
    match engine {
        Engine::Zzuf => bail!("zzuf is not on PATH: install it with `apt install zzuf`"),
        Engine::Radamsa => bail!(
            "radamsa is not on PATH, and there is no libradamsa.so: install it from \
             gitlab.com/akihe/radamsa, or with {script}"
        ),
        _ => bail!(
            "{engine} is not on PATH: install it from github.com/google/honggfuzz, or with {script}"
        ),
    }
}

pub fn check(target: &Target, environment: &Environment) -> Result<()> {
    if target.afl.engine != Engine::LibFuzzer {
        return find(target.afl.engine, environment).map(drop);
    }
    let path = &target.path;
    let program = fs::read(path).with_context(|| format!("cannot read the target {path:?}"))?;
    ensure!(
        is_libfuzzer(&program),
        "{path:?} has no libFuzzer in it: build the harness with `clang -fsanitize=fuzzer` (`apt \
         install clang libclang-rt-dev`) or `cargo fuzz build`, or name that build with \
         --engine libfuzzer=PROGRAM"
    );
    for word in &target.args {
        ensure!(
            word.starts_with('-'),
            "libFuzzer would take {word:?} for a corpus: name the seeds with -i, and give it only flags"
        );
        ensure!(
            !(REFUSED_LIBFUZZER_FLAGS.iter()).any(|flag| word.starts_with(flag)),
            "libFuzzer cannot have {word:?} here: fpctl restarts it after a crash, and -j runs several"
        );
    }
    Ok(())
}
