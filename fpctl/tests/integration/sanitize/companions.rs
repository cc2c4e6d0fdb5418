//! `run` finds the other builds of `fpctl build`, and hands them to each release of AFL++ rightly.

use super::*;
use fuzzpilot_base::process::find_program;
use std::fs;

fn build(workspace: &Workspace, profiles: &str) {
    let line = format!("build --overwrite -p {profiles} -- sh -c '$CC -O0 quiet.c -o quiet'");
    succeed(&mut workspace.fpctl(&line));
}

/// Makes `release.yaml`, whose afl-fuzz claims to be this release and runs `script` first.
fn pose_as(workspace: &Workspace, release: &str, script: &str) {
    let command = workspace.command("afl-fuzz");
    let variables = command
        .get_envs()
        .flat_map(|(name, value)| Some((name.into(), value?.into())));
    let real = quoted(find_program("afl-fuzz", &variables.collect()).unwrap());
    workspace.write_program(
        "afl-fuzz",
        format!("#!/bin/bash\n[ $1 = --version ] && exec echo afl-fuzz++{release}\n{script}\nexec {real} \"$@\"\n"),
    );
    workspace.write("release.yaml", "afl:\n  afl_fuzz: ./afl-fuzz\n");
}

#[test]
fn build_then_run_finds_a_silent_overflow_with_companions_of_the_same_code_only() {
    let workspace = Workspace::new();
    workspace.write("quiet.c", include_str!("quiet.c"));
    workspace.write("seeds/a", "overflow");
    build(&workspace, "afl,asan-ubsan,cmplog");
    let line = format!("run {BRIEFLY} --triage -- fuzz-builds/afl/quiet");
    let summary = summary(0, &mut workspace.fpctl(&line));
    assert_eq!(summary["bugs"][0]["kind"], "heap-buffer-overflow");
    assert!(workspace.read("out/default/fuzzer_setup").contains("'-c'"));

    let dry_run = |option: &str| {
        let line = format!("run -i seeds -o new --dry-run {option} -- fuzz-builds/afl/quiet");
        let output = exit_with(0, &mut workspace.fpctl(&line));
        let line = text(&output.stdout);
        let uses = ["asan-ubsan/quiet", "cmplog/quiet"].map(|build| line.contains(build));
        (uses, text(&output.stderr))
    };
    assert_eq!(dry_run("--no-companions"), ([false; 2], String::new()));
    workspace.write("notes.txt", "no code");
    build(&workspace, "cmplog");
    assert_eq!(dry_run(""), ([true; 2], String::new()));
    workspace.write("quiet.c", "int main(void) { return 0; }");
    build(&workspace, "afl");
    let (uses, warnings) = dry_run("");
    assert_eq!(uses, [false; 2]);
    assert_holds(&warnings, &["asan-ubsan/quiet", "other code"]);
}

#[test]
fn a_sanitizer_build_loads_its_own_shared_library() {
    let workspace = Workspace::new();
    workspace.write("quiet.c", include_str!("quiet.c"));
    workspace.write("main.c", "int run(void); int main(void) { return run(); }");
    workspace.write("seeds/a", "overflow");
    let script =
        "$CC -O0 -Dmain=run -shared -fPIC quiet.c -o libquiet.so && $CC main.c -L. -lquiet -o main";
    succeed(
        workspace
            .fpctl("build -p afl,asan-ubsan -- sh -c")
            .arg(script),
    );
    let mut command = workspace.fpctl(&format!("run {BRIEFLY} -- fuzz-builds/afl/main"));
    let summary = summary(0, command.env("LD_LIBRARY_PATH", "fuzz-builds/afl"));
    assert_eq!(contents(&workspace, &summary["crash_files"]), ["overflow"]);
}

#[test]
fn afl_fuzz_gets_a_sanitizer_build_only_where_that_works() {
    let workspace = with_builds();
    let program = fs::read(workspace.path("asan")).unwrap();
    workspace.write_program("recent", [&program[..], b"AFL_LLVM_ONLY_FSRV"].concat());
    workspace.install(quiet("clang -fsanitize=address"), "plain");
    for (release, options, is_given) in [
        ("4.40c", "--sanitizer recent", true),
        ("4.21c", "--sanitizer recent", false),
        ("4.40c", "--sanitizer plain", false),
        ("4.40c", "--sanitizer recent --afl '-m 200'", false),
    ] {
        pose_as(&workspace, release, "");
        let line =
            format!("run -i seeds -o out --config release.yaml --dry-run {options} -- ./fast");
        let printed = succeed(&mut workspace.fpctl(&line));
        assert_eq!(printed.contains(" -w "), is_given, "{release} {options}");
    }
}

#[test]
fn the_target_is_fuzzed_by_a_release_that_puts_the_cmplog_binary_in_its_place() {
    let workspace = with_builds();
    workspace.write("seeds/a", "abort");
    workspace.write(
        "cmplog.c",
        "int creat(const char *, int);
         __attribute__((constructor)) static void start(void) { creat(\"cmplog-ran\", 0600); }
         int main(void) { return 0; }",
    );
    workspace.compile("env AFL_LLVM_CMPLOG=1 afl-clang-fast -w cmplog.c", "cmplog");
    let confusion = r#"for word; do [ "$last" = -c ] && cmplog=$word; last=$word; done
        set -- "${@:1:$#-1}" "$cmplog""#;
    pose_as(&workspace, "4.30c", confusion);
    let line = format!("run {BRIEFLY} --config release.yaml -c cmplog -- ./fast");
    let summary = summary(0, &mut workspace.fpctl(&line));
    assert_eq!(contents(&workspace, &summary["crash_files"]), ["abort"]);
    assert!(workspace.path("cmplog-ran").exists());
}
