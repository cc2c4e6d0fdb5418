//! Later commands run the target as its campaign did, say when they could not, and do no harm.

mod could_not_run;
mod harmless;
mod like_the_campaign;

use crate::support::*;
use serde_json::Value;

const HEADERS: &str = "#define _GNU_SOURCE\n#include <assert.h>\n#include <stdio.h>\n\
    #include <stdlib.h>\n#include <string.h>\n#include <unistd.h>\n";
const AFL_CC: &str = "afl-clang-fast";
const AFL_ASAN_CC: &str = "env AFL_USE_ASAN=1 afl-clang-fast";
/// Aborts on an input that begins with `X`.
const ABORTS: &str = "int main(void) { if (getchar() == 'X') abort(); }";

/// `compiler` may be followed by flags and libraries.
fn compile(workspace: &Workspace, compiler: &str, source: &str, program: &str) {
    workspace.write("source.c", format!("{HEADERS}{source}"));
    workspace.compile(&format!("{compiler} -g -O0 -w source.c"), program);
}

fn with_program(compiler: &str, source: &str) -> Workspace {
    let workspace = Workspace::new();
    compile(&workspace, compiler, source, "t");
    workspace
}

/// The shortest campaign on `./t`, which is then given one crash.
fn campaign(workspace: &Workspace, variables: &[(&str, &str)], crash: &str) {
    let mut run = workspace.fpctl("run -i seeds -o out --afl '-E 1 -t 1000+' -- ./t");
    succeed(run.envs(variables.iter().copied()));
    workspace.write("out/default/crashes/id:000000", crash);
}

fn triage(workspace: &Workspace, arguments: &str) -> Value {
    succeed_with_json(&mut workspace.fpctl(&format!("triage --json -n 1 {arguments}")))
}

/// The kind of each bug, sorted.
fn kinds(findings: &Value) -> Vec<&str> {
    let bugs = findings["bugs"].as_array().unwrap().iter();
    let mut kinds: Vec<&str> = bugs.map(|bug| bug["kind"].as_str().unwrap()).collect();
    kinds.sort_unstable();
    kinds
}

/// The exit code of the first bug's command, in a shell that has none of the campaign's variables.
fn reproduce(workspace: &Workspace, findings: &Value) -> String {
    let line = format!(
        "{}; echo $?",
        findings["bugs"][0]["command"].as_str().unwrap()
    );
    succeed(workspace.command("sh").args(["-c", &line]))
        .trim()
        .into()
}

/// `./t` uses `installed/libp.so`, which is sound, unless it is led to `built/libp.so`.
fn with_two_libraries() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("built/.keep", "");
    workspace.write("installed/.keep", "");
    let parser =
        "volatile int v; void parse(int c) { if (c == 'b') v = 1; if (c == 'X') abort(); }";
    compile(
        &workspace,
        "afl-clang-fast -shared -fPIC",
        parser,
        "built/libp.so",
    );
    compile(
        &workspace,
        "clang -shared -fPIC",
        "void parse(int c) {}",
        "installed/libp.so",
    );
    let linker = "afl-clang-fast -Linstalled -lp -Wl,--enable-new-dtags,-rpath,$ORIGIN/installed";
    compile(
        &workspace,
        linker,
        "int main(void) { parse(getchar()); }",
        "t",
    );
    workspace
}
