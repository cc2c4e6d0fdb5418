//! Builds C programs against the API, and fuzzes the locked target.

use fuzzpilot_test_support::{Workspace, beside_test, build_once, quoted};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const LOCKED_TARGET: &str = "tests/integration/c_api/locked_target.c";

/// A file of the repository.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Builds `sources` with the C API, and with warnings as errors.
pub fn build(compiler: &str, sources: &[&str]) -> PathBuf {
    let sources: Vec<String> = sources.iter().map(|path| quoted(source(path))).collect();
    build_once(&format!(
        "{compiler} -Wall -Wextra -Wpedantic -Werror -I {} {} {}",
        quoted(source("include")),
        sources.join(" "),
        quoted(beside_test("libfuzzpilot_c.so"))
    ))
}

/// A campaign on the locked target, which ends at its first crash.
pub fn afl_fuzz(workspace: &Workspace, mutator: &Path, options: &str) -> Command {
    let target = build_once(&format!("afl-clang-fast {}", quoted(source(LOCKED_TARGET))));
    let mut command = workspace.plain_afl_fuzz(&format!("-i seeds -s 1 {options} --"));
    command
        .arg(target)
        .env("AFL_BENCH_UNTIL_CRASH", "1")
        .env("AFL_CUSTOM_MUTATOR_LIBRARY", mutator);
    command
}
