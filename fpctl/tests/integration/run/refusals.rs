//! Each mistake gives one message, with its cause and its fix.

use crate::support::*;

#[test]
fn mistakes_are_refused_before_anything_is_created() {
    let workspace = Workspace::with_target();
    workspace.write("hollow/empty", "");
    workspace.write("bad.yaml", "target:\n  timeout_ms: soon\n");
    workspace.write("absent.yaml", "afl:\n  afl_fuzz: /no/afl-fuzz\n");
    let cases: [(&str, &[&str]); 15] = [
        ("-i seeds", &["no target", "after `--`"]),
        ("--resume", &["no campaign to resume", "correct -o"]),
        ("-i seeds -- ./absent", &["./absent", "build it"]),
        ("-i seeds -- target", &["not on PATH", "./target"]),
        ("-i seeds -- seeds/seed", &["not executable", "chmod"]),
        ("-i seeds -- cat", &["not instrumented", "afl-clang-fast"]),
        (
            "-i seeds -c cat -- ./target",
            &["cmplog binary", "not instrumented"],
        ),
        ("-- ./target", &["no seeds", "-i"]),
        ("-i absent -- ./target", &["absent", "name a folder"]),
        (
            "-i hollow -- ./target",
            &["no seeds", "put a small valid input"],
        ),
        ("-i seeds -x absent -- ./target", &["dictionary", "absent"]),
        (
            "-i seeds --afl '-L 0' -- ./target",
            &["MOpt", "leave it out"],
        ),
        ("-i seeds -j 2 --afl '-f input' -- ./target", &["-f", "@@"]),
        (
            "-i seeds --config bad.yaml -- ./target",
            &["timeout_ms", "soon"],
        ),
        (
            "-i seeds --config absent.yaml -- ./target",
            &["/no/afl-fuzz", "install AFL++"],
        ),
    ];
    for (options, parts) in cases {
        fail_with(
            &mut workspace.fpctl(&format!("run -o out {options}")),
            parts,
        );
        assert!(!workspace.path("out").exists(), "{options}");
    }
    for options in [
        "-j 0",
        "--time 0",
        "--time soon",
        "--resume --overwrite",
        "--tiem 1s",
    ] {
        exit_with(2, &mut workspace.fpctl(&format!("run -o out {options}")));
    }
}

#[test]
fn a_folder_of_other_files_is_never_touched() {
    let workspace = Workspace::with_target();
    workspace.write("thesis/report.md", "years of work");
    for option in ["", "--overwrite", "--resume"] {
        let line = format!("run -i seeds -o thesis {option} -- ./target");
        fail_with(
            &mut workspace.fpctl(&line),
            &["no campaign", "empty folder"],
        );
    }
    assert_eq!(workspace.list("thesis"), ["report.md"]);
}

#[test]
fn crashing_seeds_give_one_message_and_the_same_command_works_once_they_are_fixed() {
    let workspace = Workspace::with_target();
    workspace.write("seeds/seed", "CRASH");
    let line = "run -i seeds -o out -j 2 --afl '-t 5000 -E 100' -- ./target @@";
    let output = exit_with(1, &mut workspace.fpctl(line));
    let messages = text(&output.stderr);
    let messages: Vec<&str> = messages
        .lines()
        .filter(|line| !line.contains("has room for"))
        .collect();
    assert!(
        matches!(messages[..], [only] if only.contains("every seed crashes")),
        "{messages:?}"
    );
    wait_until("the end", || workspace.processes().is_empty());
    workspace.write("seeds/seed", "better");
    succeed(&mut workspace.fpctl(line));
}

#[test]
fn only_a_stray_program_gets_the_tip_about_the_separator() {
    let workspace = Workspace::new();
    for (line, has_tip) in [
        ("run -i seeds -o out ./target @@", true),
        ("build make", true),
        ("run -o out --tiem 1", false),
        ("status out more", false),
        ("run -o out --binary-only ./target", true),
        ("run -o out --binary-only qemu -- ./target", false),
    ] {
        let message = text(&exit_with(2, &mut workspace.fpctl(line)).stderr);
        assert_eq!(message.contains("put `--` before"), has_tip, "{message}");
        let has_other_tip = message.contains("write --binary-only=qemu");
        assert_eq!(has_other_tip, line.contains("qemu"), "{message}");
    }
}

#[test]
fn a_target_that_never_sees_its_input_is_pointed_out() {
    let workspace = Workspace::with_target();
    for (arguments, is_unread) in [("absent", true), ("@@", false), ("", false)] {
        for command in ["doctor", "run -o out --overwrite --time 0.1"] {
            let line = format!("{command} -i seeds --afl '-t 5000' -- ./target {arguments}");
            let output = exit_with(0, &mut workspace.fpctl(&line));
            let said = text(&[output.stdout, output.stderr].concat());
            assert_eq!(said.contains("add @@"), is_unread, "{line}: {said}");
        }
    }
}

#[test]
fn a_harness_that_dies_at_the_start_is_to_be_given_no_file() {
    let workspace = Workspace::new();
    // AFL++ 4.04c's driver dies of @@ by itself. This harness does under any version.
    workspace.write(
        "harness.c",
        "int LLVMFuzzerInitialize(int *argc, char ***argv) { __builtin_trap(); }
         int LLVMFuzzerTestOneInput(const char *input, unsigned long size) { return 0; }",
    );
    workspace.compile("afl-clang-fast -fsanitize=fuzzer harness.c", "harness");
    for (argument, fix) in [("@@", "leave out @@"), ("", "run it by hand")] {
        let line = format!("run -i seeds -o out -- ./harness {argument}");
        fail_with(&mut workspace.fpctl(&line), &[fix]);
    }
    let with_cmplog = "run -i seeds -o out -c ./harness -- ./harness";
    fail_with(&mut workspace.fpctl(with_cmplog), &["run it by hand"]);
}
