//! From `fpctl build` to the bugs, and the inputs that afl-fuzz by itself would mishandle.

mod companions;
mod profiles;
mod replays;
mod starting;

use crate::support::*;
use serde_json::Value;
use std::path::{Path, PathBuf};

/// Ends after the seeds and a few mutations, however busy the machine is.
const BRIEFLY: &str = "-i seeds -o out --json --afl '-t 5000 -E 1'";

/// `quiet.c`, built once by this compiler.
fn quiet(compiler: &str) -> PathBuf {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/integration/sanitize/quiet.c");
    build_once(&format!("{compiler} -O0 -g {}", quoted(source)))
}

/// A workspace with `./fast` and `./asan`.
fn with_builds() -> Workspace {
    let workspace = Workspace::new();
    workspace.install(quiet("afl-clang-fast"), "fast");
    workspace.install(quiet("afl-clang-fast -fsanitize=address"), "asan");
    workspace
}

/// The contents of the files in one of a summary's lists.
fn contents(workspace: &Workspace, files: &Value) -> Vec<String> {
    let read = |file: &Value| workspace.read(file.as_str().unwrap());
    files.as_array().unwrap().iter().map(read).collect()
}

/// The summary of a run that must end with this code.
fn summary(code: i32, command: &mut std::process::Command) -> Value {
    serde_json::from_slice(&exit_with(code, command).stdout).unwrap()
}
