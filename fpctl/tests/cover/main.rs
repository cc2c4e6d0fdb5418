//! `fpctl cover`, on real builds by clang and LLVM's real tools.

#[path = "../../../tests/campaigns/support/model_server.rs"]
mod model_server;
#[path = "../support/mod.rs"]
mod support;

mod advice;
mod faults;
mod planning;

use serde_json::Value;
use std::fs;
use support::*;

const FOR_COVERAGE: &str = "clang -g -fprofile-instr-generate -fcoverage-mapping";

/// Holds `project/`'s files, and `./fuzzer` compiled with `flags`.
fn with_project(flags: &str) -> Workspace {
    let workspace = Workspace::new();
    let project = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cover/project");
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
    let line = format!("{FOR_COVERAGE} program.c -o program");
    succeed(workspace.command("sh").args(["-c", &line]));
    workspace
}

fn json_of(workspace: &Workspace, line: &str) -> Value {
    serde_json::from_str(&succeed(&mut workspace.fpctl(line))).unwrap()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("no list: {list}"))
}
