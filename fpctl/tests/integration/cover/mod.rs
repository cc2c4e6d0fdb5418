//! `fpctl cover`, on real builds by clang and LLVM's real tools.

mod advice;
mod faults;
mod planning;

use crate::support::*;
use serde_json::Value;
use std::fs;

const FOR_COVERAGE: &str = "clang -g -fprofile-instr-generate -fcoverage-mapping";

/// Holds `project/`'s files, and `./fuzzer` compiled with `flags`.
fn with_project(flags: &str) -> Workspace {
    let workspace = Workspace::new();
    let project = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/integration/cover/project"
    );
    for file in fs::read_dir(project).unwrap().map(Result::unwrap) {
        let name = file.file_name().into_string().unwrap();
        workspace.write(&name, fs::read(file.path()).unwrap());
    }
    let mut build = workspace.command("sh");
    build.arg("build.sh").args(flags.split_whitespace());
    succeed(build.envs([
        ("CC", FOR_COVERAGE),
        ("LIB_FUZZING_ENGINE", "-fsanitize=fuzzer"),
    ]));
    workspace
}

/// Holds `./program`, compiled from `source`.
fn with_program(source: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("program.c", source);
    workspace.compile(&format!("{FOR_COVERAGE} program.c"), "program");
    workspace
}

fn json_of(workspace: &Workspace, line: &str) -> Value {
    succeed_with_json(&mut workspace.fpctl(line))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("no list: {list}"))
}
