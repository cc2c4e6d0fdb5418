//! `--binary-only` and `--function`.
#![cfg(target_arch = "x86_64")]

use super::*;
use std::fs;

/// A number and a text that the program computes, so that only their comparison shows them.
const COMPUTED: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static volatile unsigned factor = 0x1234567;
int main(void) {
  static char data[64], text[9];
  if (fread(data, 1, 63, stdin) < 16) return 0;
  for (int i = 0; i < 8; i++) text[i] = 'a' + (factor >> i) % 26;
  if (*(unsigned *)data == factor * 77 && !strncmp(data + 8, text, factor % 2 + 7)) abort();
}"#;
const LIBRARY: &str = r#"#include <stddef.h>
#include <string.h>
static volatile int sink;
void read_record(const char *data, size_t size, int mode) {
  if (mode == 7 && size > 2 && data[0] == '!') sink = data[size];
}
void read_name(const char *name) {
  if (strlen(name) == 3 && name[0] == '#') *(volatile int *)0 = 1;
}"#;

fn compiled(source: &str, flags: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("target.c", source);
    workspace.compile(&format!("gcc -O2 -s {flags} target.c"), "target");
    workspace
}

#[test]
fn a_stripped_program_is_fuzzed_unchanged_and_triaged_untraced() {
    let workspace = planted("gcc -s -DKEYWORD");
    let before = fs::read(workspace.path("target")).unwrap();
    let output = run_until_crash(
        &workspace,
        "--binary-only=builtin --afl '-t 5000' -- ./target @@",
    );
    assert!(!output.contains("fpctl:"), "{output}");
    assert_eq!(fs::read(workspace.path("target")).unwrap(), before);
    let findings = succeed_with_json(&mut workspace.fpctl("triage out --no-hangs --json"));
    assert_eq!(findings["bugs"].as_array().unwrap().len(), 1);
    assert!(!findings.to_string().contains("preload"), "{findings:#}");
    let minimised = succeed_with_json(&mut workspace.fpctl("cmin out -o corpus --json"));
    assert!(minimised["edges"].as_u64() > Some(4), "{minimised}");
}

#[test]
fn the_operands_of_comparisons_are_recovered() {
    let workspace = compiled(COMPUTED, "");
    workspace.write(
        "fuzzpilot.yaml",
        "target:\n  binary_only: true\n  timeout_ms: 5000\nmutation_strategy:\n  enabled: false\n",
    );
    run_until_crash(&workspace, "--config fuzzpilot.yaml -- ./target");
}

#[test]
fn a_crash_that_needs_the_tracer_is_set_aside() {
    let source = r#"#include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        int main(void) {
          static char maps[1 << 16];
          fread(maps, 1, sizeof maps - 1, fopen("/proc/self/maps", "r"));
          if (getchar() != 'p' && strstr(maps, "tracer")) abort();
        }"#;
    let workspace = compiled(source, "");
    let is_set_aside = || !saved(&workspace, "default/fuzzpilot/unconfirmed").is_empty();
    let output = run_until(
        &workspace,
        "-i seeds --binary-only --afl '-t 5000' -- ./target",
        is_set_aside,
    );
    assert_holds(&output, &["did not happen again in the untouched program"]);
    let summary = succeed_with_json(
        &mut workspace.fpctl("run -o out --resume --time 0.1 --fail-on-crash --json"),
    );
    assert_eq!(summary["totals"]["crashes"], 0);
}

#[test]
fn a_function_of_a_library_needs_no_harness() {
    for (call, function) in [
        ("'read_record(data, size, 7)'", "read_record"),
        ("read_name", "read_name"),
    ] {
        let workspace = compiled(LIBRARY, "-shared -fPIC");
        run_until_crash(
            &workspace,
            &format!("--function {call} --afl '-t 5000' -- ./target"),
        );
        assert_one_bug_in(&workspace, function);
    }
    let workspace = compiled(LIBRARY, "-shared -fPIC");
    let run =
        |options: &str| workspace.fpctl(&format!("run -i seeds -o out {options} -- ./target"));
    fail_with(
        &mut run("--function record"),
        &["exports no function", "it has read_record"],
    );
    fail_with(&mut run("--binary-only"), &["is a library", "--function"]);
}

#[test]
fn a_function_of_a_runtime_library_has_coverage_too() {
    let workspace = compiled(LIBRARY, "-shared -fPIC");
    fs::rename(workspace.path("target"), workspace.path("libc++record.so")).unwrap();
    run_until_crash(&workspace, "--function read_name -- ./libc++record.so");
}

#[test]
fn a_function_that_hangs_exits_or_forks_does_not_derail_the_loop() {
    let source = r#"#include <stdlib.h>
        #include <unistd.h>
        void misbehave(const char *data, size_t size) {
          if (size % 8 == 1) exit(0);
          if (size % 8 == 2) fork();
          if (size == 3) for (;;) pause();
          if (size == 12) abort();
        }"#;
    let workspace = compiled(source, "-shared -fPIC");
    let has_both = || {
        ["crashes", "hangs"]
            .iter()
            .all(|it| !saved(&workspace, &format!("default/{it}")).is_empty())
    };
    let output = run_until(
        &workspace,
        "-i seeds --function misbehave --afl '-t 200' -- ./target",
        has_both,
    );
    assert!(
        !output.contains("restarting") && !output.contains("did not happen"),
        "{output}"
    );
}

#[test]
fn what_cannot_be_traced_is_refused_with_the_cause() {
    let workspace = compiled("int main(void) {}", "-static");
    let run = |name: &str| {
        workspace.fpctl(&format!(
            "run -i seeds -o out --binary-only=builtin -- ./{name}"
        ))
    };
    let program = fs::read(workspace.path("target")).unwrap();
    workspace.write_program("packed", [&program[..], b"UPX!"].concat());
    let (mut foreign, aarch64) = (program.clone(), 183);
    foreign[18] = aarch64;
    workspace.write_program("foreign", foreign);
    workspace.write_program("cut", &program[..100]);
    workspace.write_program("script", "#!/bin/sh\ncat\n");
    workspace.write_program("windows", "MZ and more");
    for (name, cause) in [
        ("target", "linked statically"),
        ("packed", "upx -d"),
        ("foreign", "architecture Aarch64"),
        ("cut", "damaged"),
        ("script", "is a script"),
        ("windows", "no ELF file"),
        ("absent", "there is no target"),
    ] {
        fail_with(&mut run(name), &[cause]);
    }
    assert!(!workspace.path("out").exists());
}

#[test]
fn a_program_that_rewrites_its_code_is_traced_or_explained() {
    // It mends a function that it has already run, which the copy then does not show.
    let source = r#"#include <stdio.h>
        #include <stdlib.h>
        #include <sys/mman.h>
        int value(void);
        asm("value: mov $1, %eax; ret");
        int main(void) {
          if (getchar() < 0 || value() != 1) return 1;
          mprotect((void *)((long)value & -4096), 8192, PROT_READ | PROT_WRITE | PROT_EXEC);
          ((volatile char *)value)[1] = 2;
          if (value() != 2) abort();
        }"#;
    let workspace = compiled(source, "");
    let output = exit_with(
        1,
        &mut workspace.fpctl("run -i seeds -o out --binary-only=builtin -- ./target"),
    );
    assert_holds(
        &text(&output.stderr),
        &[
            "runs by itself, but not under the tracer",
            "rewrite its own code",
        ],
    );
}

#[test]
fn a_machine_that_forbids_ptrace_is_no_obstacle_and_a_memory_limit_is_named() {
    let forbid = r#"#include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(int argc, char **argv) {
          struct sock_filter rules[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_ptrace, 0, 1),
            BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
          prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
          return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) || execv(argv[1], argv + 1);
        }"#;
    let workspace = planted("gcc -s -DKEYWORD");
    workspace.write("forbid.c", forbid);
    workspace.compile("gcc forbid.c", "forbid");
    let line =
        "run -i seeds -o out --binary-only=builtin --time 0.1 --json --afl '-t 5000' -- ./target";
    let mut run = workspace.command(workspace.path("forbid"));
    run.arg(env!("CARGO_BIN_EXE_fpctl"))
        .args(shlex::split(line).unwrap());
    let summary = succeed_with_json(run.env("FUZZPILOT_LIBRARY", library()));
    assert!(summary["totals"]["edges"].as_u64() > Some(4), "{summary}");
    let line = "run -i seeds -o small --binary-only=builtin --afl '-m 5' -- ./target";
    assert_holds(
        &text(&exit_with(1, &mut workspace.fpctl(line)).stderr),
        &["lift any memory limit"],
    );
}

#[test]
fn afls_own_modes_are_chosen_where_they_are_installed() {
    let workspace = planted("gcc");
    let run = |tracer: &str| {
        let mut run = workspace.fpctl(&format!(
            "run -i seeds -o out --binary-only{tracer} --dry-run -- ./target"
        ));
        run.env("AFL_PATH", workspace.path("afl"));
        run
    };
    workspace.write("afl/afl-frida-trace.so", "");
    assert_holds(&succeed(&mut run("=frida")), &[" -O ", "AFL_INST_LIBS=1"]);
    workspace.write("afl/afl-qemu-trace", "");
    assert_holds(&succeed(&mut run("")), &[" -Q ", " -c "]);
    assert_holds(&succeed(&mut run("=builtin")), &["AFL_PRELOAD"]);
}
