//! The profiles that are built on request, and harnesses with AFL++'s macros.

use super::*;

#[test]
fn an_msan_build_works_beside_the_target() {
    let workspace = Workspace::new();
    workspace.write("quiet.c", include_str!("quiet.c"));
    workspace.write("seeds/a", "uninitialised");
    succeed(&mut workspace.fpctl("build -p afl,msan -- sh -c '$CC -O0 quiet.c -o quiet'"));
    let line = format!("run {BRIEFLY} -- fuzz-builds/afl/quiet");
    let summary = summary(0, &mut workspace.fpctl(&line));
    assert_eq!(
        contents(&workspace, &summary["crash_files"]),
        ["uninitialised"]
    );
}

#[test]
fn an_lto_build_archives_bitcode_and_names_a_missing_linker() {
    let workspace = Workspace::new();
    workspace.write("quiet.c", include_str!("quiet.c"));
    workspace.write_program(
        "bin/afl-clang-lto",
        "#!/bin/sh\necho \"clang: error: invalid linker name in argument '--ld-path=ld.lld'\" >&2; exit 1",
    );
    let script = "echo $AR; PATH=$PWD/bin:$PATH $CC quiet.c";
    let mut build = workspace.fpctl("build -p lto -- sh -c");
    fail_with(build.arg(script), &["install the package lld"]);
    assert!(
        workspace
            .read("fuzz-builds/lto.log")
            .starts_with("llvm-ar\n")
    );
}

#[test]
fn a_harness_for_persistent_mode_builds_and_is_covered() {
    let workspace = Workspace::new();
    workspace.write("seeds/seed", "x");
    workspace.write(
        "loop.c",
        "#include <unistd.h>
        __AFL_FUZZ_INIT();
        int main(void) {
          __AFL_INIT();
          unsigned char *input = __AFL_FUZZ_TESTCASE_BUF;
          while (__AFL_LOOP(1000))
            if (__AFL_FUZZ_TESTCASE_LEN && input[0] == 'x')
              write(1, input, 1);
        }",
    );
    let output = exit_with(
        0,
        &mut workspace.fpctl("build -- sh -c '$CC loop.c -o loop'"),
    );
    assert_holds(&text(&output.stderr), &["libfuzzer: skipped"]);
    succeed(&mut workspace.fpctl("cover seeds -o cover -- fuzz-builds/coverage/loop"));
    assert_holds(&workspace.read("cover/coverage.lcov"), &["DA:8,1"]);
}
