//! The checks that concern any campaign on this machine.

use super::{Findings, Status};
use crate::engines::afl::{Version, check_afl_fuzz, host};
use crate::{Context, exec};
use anyhow::{Context as _, Result, ensure};
use bytesize::ByteSize;
use fuzzpilot_base::process::{self, Output, find_program};
use fuzzpilot_base::text::without_colours;
use fuzzpilot_campaign::config::Config;
use rustix::fs::{Access, access, statvfs};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

/// The oldest release that FuzzPilot is tested with.
const MIN_AFL_VERSION: (u32, u32) = (4, 4);
const COMPILERS: [&str; 3] = ["afl-clang-fast", "afl-clang-lto", "afl-gcc-fast"];
const MIN_FREE_SPACE: ByteSize = ByteSize::mib(100);
const RECOMMENDED_FREE_SPACE: ByteSize = ByteSize::gib(2);

/// Returns the library, if both it and afl-fuzz are there.
pub fn check(
    config: &Config,
    library: Result<PathBuf>,
    output: &Path,
    findings: &mut Findings,
    context: &Context,
) -> Option<PathBuf> {
    let context = &mut context.clone();
    context.environment = config.secrets().for_child(&context.environment);
    let has_afl = findings.require("afl-fuzz", afl_fuzz(config, context));
    let path = library.as_ref().ok().cloned();
    findings.require("library", library.map(|path| path.display().to_string()));
    // A target may have been built elsewhere.
    match compiler(context) {
        Ok(message) => findings.add("compiler", Status::Ok, message),
        Err(error) => findings.add("compiler", Status::Warning, format!("{error:#}")),
    }
    let core_pattern = host::core_pattern_problem();
    findings.advise("core_pattern", core_pattern, "crashes are seen at once");
    let cores = format!("room for -j {}", exec::usable_cores());
    findings.advise("cpu", host::governor_problem(), &cores);
    let shortage = |free| format!("only {free} are free: make room, or choose another -o");
    let (status, message) = match free_bytes(output) {
        Ok(free) if free < MIN_FREE_SPACE => (Status::Failed, shortage(free)),
        Ok(free) if free < RECOMMENDED_FREE_SPACE => (Status::Warning, shortage(free)),
        Ok(free) => (Status::Ok, format!("{free} free")),
        Err(error) => (Status::Failed, format!("{error:#}")),
    };
    findings.add("disk", status, message);
    path.filter(|_| has_afl)
}

fn afl_fuzz(config: &Config, context: &Context) -> Result<String> {
    let name = config.run.afl_fuzz.as_deref();
    let path = check_afl_fuzz(name.unwrap_or("afl-fuzz".as_ref()), &context.environment)?;
    let version = Version::of(&path, &context.environment, &context.cancel)
        .with_context(|| format!("reinstall {path:?}, which does not run"))?;
    let Version { number, name } =
        version.with_context(|| format!("{path:?} is not AFL++: install that"))?;
    ensure!(
        number >= MIN_AFL_VERSION,
        "AFL++ {name} is too old: install 4.04c or later"
    );
    Ok(format!("AFL++ {name}, {}", path.display()))
}

/// Builds a program, as a wrapper can be installed without the compiler that it wraps.
fn compiler(context: &Context) -> Result<String> {
    const FIX: &str = "run `apt install afl++ clang libclang-rt-dev` to build targets here";
    let find = |name| find_program(name, &context.environment);
    let found = COMPILERS.into_iter().find_map(find);
    let path = found.with_context(|| format!("none of AFL++'s compilers is on PATH: {FIX}"))?;
    let folder = tempfile::tempdir()?;
    let (source, program) = (folder.path().join("empty.c"), folder.path().join("empty"));
    fs::write(&source, "int main(void) { return 0; }\n")?;
    let arguments = [source.as_ref(), "-o".as_ref(), program.as_ref()];
    let output = run(&path, &arguments, context)?;
    let errors = without_colours(&output.stderr);
    let has_words = |line: &&str| line.contains(char::is_alphabetic);
    let cause = errors.lines().find(has_words).unwrap_or_default().trim();
    ensure!(
        output.status.success(),
        "{path:?} cannot build a program ({cause}): {FIX}"
    );
    Ok(path.display().to_string())
}

fn run(program: &Path, arguments: &[&OsStr], context: &Context) -> Result<Output> {
    let mut command = process::command(program, &context.environment);
    let output = process::output(command.args(arguments), b"", &context.cancel);
    output.with_context(|| format!("reinstall {program:?}, which does not run"))
}

fn free_bytes(output: &Path) -> Result<ByteSize> {
    let output = std::path::absolute(output)?;
    let existing = output.ancestors().find(|folder| folder.exists());
    let folder = existing.unwrap_or(&output);
    ensure!(
        folder.is_dir() && access(folder, Access::WRITE_OK).is_ok(),
        "{folder:?} is no writable folder: choose another -o"
    );
    let disk = statvfs(folder)?;
    Ok(ByteSize(disk.f_bavail.saturating_mul(disk.f_frsize)))
}
