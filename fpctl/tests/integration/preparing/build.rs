//! `fpctl build`.

use crate::support::*;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use walkdir::WalkDir;

const PARSER: &str = r#"
#include <string.h>
int parse(const char *input, unsigned long size) {
  volatile int large = 2147483647;
  if (size == 1 && input[0] == 'A') return input[-1];
  if (size == 1 && input[0] == 'U') return large + 1;
  return size == 4 && memcmp(input, "good", 4) == 0;
}"#;
const HARNESS: &str = "
int parse(const char *input, unsigned long size);
int LLVMFuzzerTestOneInput(const char *input, unsigned long size) { parse(input, size); return 0; }";
/// Like many, it overrides the environment's flags.
const MAKEFILE: &str =
    "CFLAGS = -O1\nfuzzer: harness.o parser.o\n\t$(CC) $^ $(LIB_FUZZING_ENGINE) -o $@\n";
const COMPILE_MAIN: &str = "$CC main.c -o main";

fn project() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("parser.c", PARSER);
    workspace.write("harness.c", HARNESS);
    workspace.write("Makefile", MAKEFILE);
    workspace.write(
        "main.c",
        "int main(int argc, char **argv) { return argc > 9; }",
    );
    workspace
}

fn snapshot(workspace: &Workspace) -> BTreeMap<PathBuf, (Vec<u8>, SystemTime)> {
    let entries = WalkDir::new(workspace.path(".")).into_iter();
    let entries = entries
        .filter_entry(|entry| entry.file_name() != "my builds")
        .flatten();
    let state = |path: &Path| {
        (
            fs::read(path).unwrap(),
            path.metadata().unwrap().modified().unwrap(),
        )
    };
    let files = entries.filter(|entry| entry.file_type().is_file());
    files
        .map(|entry| (entry.path().into(), state(entry.path())))
        .collect()
}

#[test]
fn each_profile_does_its_job_although_the_tree_holds_fresh_plain_objects() {
    let workspace = project();
    succeed(workspace.command("make").args(["harness.o", "parser.o"]));
    let before = snapshot(&workspace);
    let mut build = workspace.fpctl("build -o 'my builds' -- make");
    let output = exit_with(
        0,
        build.env("AFL_USE_ASAN", "1").env("AFL_LLVM_CMPLOG", "1"),
    );
    let profiles = ["afl", "asan-ubsan", "cmplog", "libfuzzer", "coverage"];
    let lines = profiles.map(|profile| format!("{profile:<11} my builds/{profile}/fuzzer\n"));
    assert_eq!(
        (text(&output.stdout), text(&output.stderr)),
        (lines.concat(), "".into())
    );
    assert!(snapshot(&workspace) == before);

    let needs = |profile: &str, symbol: &str| {
        let object = format!("my builds/{profile}/parser.o");
        succeed(workspace.command("nm").args(["-u", &object])).contains(symbol)
    };
    assert_eq!(
        profiles.map(|profile| needs(profile, "__afl_area_ptr")),
        [true, true, true, false, false]
    );
    assert_eq!(
        profiles.map(|profile| needs(profile, "__asan_")),
        [false, true, false, true, false]
    );
    assert_eq!(
        profiles.map(|profile| needs(profile, "__cmplog_")),
        [false, false, true, false, false]
    );

    let survives = |profile: &str, input: &str| {
        workspace.write("input", input);
        let mut program = workspace.command(workspace.path(&format!("my builds/{profile}/fuzzer")));
        program
            .arg("input")
            .env("ASAN_OPTIONS", "symbolize=0:detect_leaks=0");
        program.output().unwrap().status.success()
    };
    assert_eq!(
        ["good", "A", "U"].map(|input| survives("asan-ubsan", input)),
        [true, false, false]
    );
    assert_eq!(
        ["good", "A"].map(|input| survives("libfuzzer", input)),
        [true, false]
    );
    assert!(survives("afl", "U") && survives("coverage", "good"));
    assert!(!workspace.read("default.profraw").is_empty());
}

#[test]
fn a_failing_profile_is_logged_and_does_not_stop_the_others() {
    let workspace = project();
    let mut build = workspace.fpctl("build --json -p afl,libfuzzer,Coverage -- sh -c");
    build.arg(format!(
        "[ $FPCTL_PROFILE != afl ] || {{ echo broken >&2; exit 7; }}; {COMPILE_MAIN}"
    ));
    let outcomes: Value = serde_json::from_slice(&exit_with(1, &mut build).stdout).unwrap();
    assert_eq!(
        outcomes[0]["error"],
        "the command failed (exit status: 7): see fuzz-builds/afl.log"
    );
    assert_eq!(workspace.read("fuzz-builds/afl.log"), "broken\n");
    assert!(
        outcomes[1]["error"]
            .as_str()
            .unwrap()
            .contains("$LIB_FUZZING_ENGINE")
    );
    assert_eq!(
        outcomes[2]["programs"],
        json!(["fuzz-builds/coverage/main"])
    );
}

#[test]
fn a_result_without_the_instrumentation_is_refused() {
    let workspace = project();
    for (profile, script, cause) in [
        ("afl", "cc main.c -o main", "main lacks the instrumentation"),
        ("afl", "cc -c main.c && $CC main.o -o main", "main lacks"),
        (
            "cmplog",
            "afl-clang-fast -frecord-command-line main.c -o main",
            "main lacks",
        ),
        (
            "asan-ubsan",
            "AFL_USE_ASAN=1 afl-clang-fast -frecord-command-line main.c -o main",
            "main lacks",
        ),
        ("coverage", "clang main.c -o main", "main lacks"),
        ("afl", "$CC -c main.c", "made no program"),
    ] {
        let mut build = workspace.fpctl(&format!("build --overwrite -p {profile} -- sh -c"));
        fail_with(build.arg(script), &[profile, cause]);
    }
    fail_with(
        &mut workspace.fpctl("build --overwrite -p afl -- 'make all'"),
        &["cannot start", "sh -c"],
    );
}

#[test]
fn a_prebuilt_object_is_kept_and_pointed_out() {
    let workspace = project();
    succeed(
        workspace
            .command("cc")
            .args(["-c", "parser.c", "-o", "vendored.o"]),
    );
    let mut build =
        workspace.fpctl("build -p afl -- sh -c '$CC main.c vendored.o -o main && strip main'");
    let warning = text(&exit_with(0, &mut build).stderr);
    assert_eq!(
        warning,
        "fpctl: afl: not instrumented: fuzz-builds/afl/vendored.o\n"
    );
}

#[test]
fn rusts_objects_are_pointed_out_only_if_they_have_code_without_guards() {
    let workspace = project();
    workspace.write(
        "code.rs",
        "#[no_mangle] pub fn half(n: u32) -> u32 { n / 2 }",
    );
    workspace.write("data.rs", "pub static TABLE: [u8; 2] = [1, 2];");
    let rustc = "rustc --crate-type lib --emit obj";
    let guards = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
                  -Cllvm-args=-sanitizer-coverage-trace-pc-guard";
    workspace.compile(&format!("{rustc} {guards} code.rs"), "guarded.o");
    workspace.compile(&format!("{rustc} {guards} data.rs"), "data.o");
    workspace.compile(&format!("{rustc} code.rs"), "plain.o");
    let mut build = workspace.fpctl("build -p afl -- sh -c '$CC main.c guarded.o -o main'");
    assert_eq!(
        text(&exit_with(0, &mut build).stderr),
        "fpctl: afl: not instrumented: fuzz-builds/afl/plain.o\n"
    );
}

#[test]
fn links_and_full_paths_lead_into_the_copy_and_output_is_left_out() {
    let (workspace, elsewhere) = (project(), Workspace::new());
    let root = workspace.path(".").canonicalize().unwrap();
    workspace.write("cmake-build/CMakeCache.txt", "");
    symlink(root.join("seeds"), workspace.path("inward")).unwrap();
    let outward = Path::new("..").join(
        elsewhere
            .path(".")
            .canonicalize()
            .unwrap()
            .file_name()
            .unwrap(),
    );
    symlink(outward, workspace.path("outward")).unwrap();
    let script = format!(
        "set -e; cd \"$(dirname \"$0\")\"; rm inward/seed; cat outward/seeds/seed; {COMPILE_MAIN}"
    );
    workspace.write("build.sh", script);
    let before = snapshot(&workspace);
    succeed(
        workspace
            .fpctl("build -p afl -o 'my builds' -- sh")
            .arg(root.join("build.sh")),
    );
    assert!(snapshot(&workspace) == before);
    assert!(!workspace.path("my builds/afl/cmake-build").exists());
    assert!(!workspace.path("my builds/afl/my builds").exists());
}

#[test]
fn the_models_key_never_reaches_a_build() {
    let workspace = project();
    workspace.write("config.yaml", "model:\n  api_key_env: MY_KEY\n");
    let mut build = workspace.fpctl("build -p afl --config config.yaml -- env");
    build.envs([
        ("FUZZPILOT_MODEL_API_KEY", "secret-1"),
        ("FUZZPILOT_MODEL_API_KEY_FILE", "secret-file"),
        ("MY_KEY", "secret-2"),
        ("COPY", "secret-2"),
        ("CFLAGS", "-DMINE"),
    ]);
    fail_with(&mut build, &["made no program"]);
    let log = workspace.read("fuzz-builds/afl.log");
    assert!(
        log.contains("CFLAGS=-DMINE") && !log.contains("secret"),
        "{log}"
    );
}

#[test]
fn only_earlier_builds_are_replaced_and_only_on_request() {
    let workspace = project();
    workspace.write("mine/afl/notes", "mine");
    let build =
        |options| workspace.fpctl(&format!("build -p afl {options} -- sh -c '{COMPILE_MAIN}'"));
    fail_with(&mut build("-o mine --overwrite"), &["did not make"]);
    fail_with(&mut build("-o . --overwrite"), &["holds the source tree"]);
    assert_eq!(workspace.read("mine/afl/notes"), "mine");

    succeed(&mut build(""));
    workspace.write("fuzz-builds/afl/stale", "old");
    workspace.write("fuzz-builds/cmplog/main", "other profile");
    fail_with(&mut build(""), &["fuzz-builds/afl exists", "--overwrite"]);
    assert_eq!(workspace.read("fuzz-builds/afl/stale"), "old");
    succeed(&mut build("--overwrite"));
    assert!(!workspace.path("fuzz-builds/afl/stale").exists());
    assert_eq!(workspace.read("fuzz-builds/cmplog/main"), "other profile");
}

#[test]
fn a_running_build_holds_its_folder_and_ctrl_c_ends_its_processes() {
    let workspace = project();
    let mut build =
        Running::start(&mut workspace.fpctl("build -- sh -c 'sleep 600 & echo $!; wait'"));
    build.wait_until("the build", |_| {
        workspace
            .read_or_empty("fuzz-builds/afl.log")
            .ends_with('\n')
    });
    fail_with(
        &mut workspace.fpctl("build --overwrite -- true"),
        &["the other `fpctl build`"],
    );
    assert_eq!(build.interrupt(), Some(130));
    let child = workspace
        .read("fuzz-builds/afl.log")
        .trim()
        .parse()
        .unwrap();
    wait_until("the end of its child", || processes::has_ended(child));
    assert!(!workspace.path("fuzz-builds/cmplog").exists());
}

#[test]
fn an_ordinary_program_skips_libfuzzer_when_no_profile_is_named() {
    let workspace = project();
    let output = exit_with(0, workspace.fpctl("build -- sh -c").arg(COMPILE_MAIN));
    assert_eq!(text(&output.stdout).lines().count(), 4);
    assert_eq!(
        text(&output.stderr),
        "fpctl: libfuzzer: skipped, as main is no libFuzzer harness; -p chooses the profiles\n"
    );
}

/// Later versions of afl-fuzz take any program with this text for a persistent one.
#[test]
fn an_ordinary_program_does_not_look_persistent() {
    let workspace = project();
    succeed(&mut workspace.fpctl(&format!("build -p afl -- sh -c '{COMPILE_MAIN}'")));
    let program = workspace.read("fuzz-builds/afl/main");
    assert!(program.contains("__AFL_SHM_ID") && !program.contains("SIG_AFL_PERSISTENT"));
}
