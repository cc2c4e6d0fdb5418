//! What holds for every engine alike.

use super::*;

const HONGGFUZZ: &str = "clang -g -O1 -DHARNESS -DKEYWORD -fsanitize-coverage=trace-pc-guard";

/// Finds the bug, has triage name it, and then resumes from another folder for a set time.
fn check_engine(workspace: &Workspace, engine: &str, target: &str, function: &str) {
    run_until_crash(workspace, &format!("--engine {engine} -- {target}"));
    assert_one_bug_in(workspace, function);
    let status = |key: &str| {
        succeed_with_json(&mut workspace.fpctl("status out --json"))["totals"][key].as_u64()
    };
    let (execs, queue) = (status("execs"), saved(workspace, "default/queue"));
    let mut resume = workspace.fpctl("run --resume -o ../out --time 1s --fail-on-crash --json");
    let summary = exit_with(3, resume.current_dir(workspace.path("seeds"))).stdout;
    let summary: Value = serde_json::from_slice(&summary).unwrap();
    assert_eq!(
        (&summary["ended_by"], &summary["restarts"]),
        (&"time".into(), &0.into())
    );
    assert!(status("execs") > execs);
    assert!(saved(workspace, "default/queue").starts_with(&queue));
    let status = succeed_with_json(&mut workspace.fpctl("status out --json"));
    assert_eq!(status["instances"][0]["state"], "finished");
    let minimised = succeed_with_json(&mut workspace.fpctl("cmin out -o corpus --json"));
    assert!(minimised["edges"].as_u64() > Some(1), "{minimised}");
    assert!(workspace.processes().is_empty());
}

#[test]
fn libfuzzer_finds_a_word_of_the_binary() {
    let workspace = planted(&format!("{LIBFUZZER} -DKEYWORD"));
    check_engine(&workspace, "libFuzzer", "./target", "read_keyword");
}

#[test]
fn honggfuzz_gets_the_tokens_and_the_harvest() {
    let workspace = Workspace::new();
    install(
        &workspace,
        HONGGFUZZ,
        "planted.c",
        "-lhfuzz -lhfcommon",
        "target",
    );
    workspace.write(
        "tree/tests/sample.txt",
        "AB is a sample that the tree has\n",
    );
    check_engine(
        &workspace,
        "honggfuzz --source tree",
        "./target",
        "read_keyword",
    );
    assert_holds(
        &workspace.read("out/default/fuzzpilot/engine/tokens.dict"),
        &["\"quokkazu\""],
    );
    let status = succeed(&mut workspace.fpctl("status out"));
    assert!(!status.contains("0 finds"), "{status}");
    let queue = files_under(&workspace.path("out/default/queue"));
    assert!(!queue.iter().any(|(_, input)| contains(input, "quokkazu")));
    let given = files_under(&workspace.path("out/default/fuzzpilot/engine/seeds"));
    assert!(
        given
            .iter()
            .any(|(_, input)| contains(input, "a sample that the tree has"))
    );
}

#[test]
fn zzuf_keeps_its_crashes_as_files() {
    let workspace = planted("gcc");
    check_engine(&workspace, "zzuf", "./target @@", "read_high_byte");
    assert_holds(
        &succeed(&mut workspace.fpctl("status out")),
        &["the engine measures none"],
    );
}

#[test]
fn radamsa_keeps_its_crashes_as_files() {
    check_engine(&planted("gcc"), "radamsa", "./target", "read_high_byte");
}

#[test]
fn a_seed_that_fails_is_kept_and_does_not_stop_the_engine() {
    for (engine, compiler) in [("libfuzzer", LIBFUZZER), ("zzuf", "gcc")] {
        let workspace = planted(compiler);
        workspace.write("seeds/bad", b"pla\xffn and more");
        workspace.write("seeds/slow", "LOOP");
        let line =
            format!("run -i seeds -o out --engine {engine} --time 0.1 --fail-on-crash -- ./target");
        let output = exit_with(3, &mut workspace.fpctl(&line));
        assert_holds(
            &text(&output.stderr),
            &["the seed \"bad\" crashes the target"],
        );
        std::fs::remove_file(workspace.path("seeds/seed")).unwrap();
        let line = line.replace("-o out", "-o none");
        fail_with(&mut workspace.fpctl(&line), &["every seed crashes"]);
    }
}

#[test]
fn what_is_missing_or_wrong_is_named_with_its_fix() {
    let workspace = planted("gcc");
    let run =
        |options: &str| workspace.fpctl(&format!("run -i seeds -o out {options} -- ./target"));
    fail_with(
        run("--engine zzuf").env("PATH", "/absent"),
        &["apt install zzuf"],
    );
    fail_with(
        run("--engine honggfuzz").env("PATH", "/absent"),
        &["install-engines.sh honggfuzz"],
    );
    fail_with(&mut run("--engine libfuzzer"), &["-fsanitize=fuzzer"]);
    fail_with(&mut run(""), &["--binary-only"]);
    fail_with(&mut run("--engine zzuf,radamsa -j 1"), &["-j 2"]);
    fail_with(&mut run("--engine zzuf,zzuf"), &["twice"]);
    fail_with(
        &mut run("--engine zzuf --until-plateau 1m"),
        &["use --time"],
    );
    fail_with(
        &mut run("--engine zzuf --afl '-p rare'"),
        &["-p is a flag of afl-fuzz"],
    );
    assert_holds(
        &text(&exit_with(2, &mut run("--engine peach")).stderr),
        &["only afl, libfuzzer"],
    );
    assert!(!workspace.path("out").exists());
}

#[test]
fn an_instance_whose_engine_fails_does_not_count_as_finished() {
    let workspace = planted("gcc");
    let line = "run -i seeds -o out --engine zzuf -- ./target @@";
    let mut running = Running::start(&mut workspace.fpctl(line));
    let summary = "out/default/fuzzpilot/summary.json";
    running.wait_until("the fuzzing", |_| workspace.path(summary).exists());
    std::fs::remove_file(workspace.path("target")).unwrap();
    assert_eq!(running.wait(), Some(1), "{}", running.output());
    assert_eq!(workspace.read_json(summary)["is_finished"], false);
    let status = succeed_with_json(&mut workspace.fpctl("status out --json"));
    assert_ne!(status["instances"][0]["state"], "finished");
}

#[test]
fn a_killed_fpctl_leaves_no_process_of_any_engine() {
    let workspace = planted(LIBFUZZER);
    install(&workspace, "gcc -g -O1", "planted.c", "", "plain");
    let line = "run -i seeds -o out --binary-only --engine afl,libfuzzer=./target,honggfuzz,zzuf -- ./plain @@";
    let mut running = Running::start(&mut workspace.fpctl(line));
    for name in ["main", "libfuzzer-1", "honggfuzz-1", "zzuf-1"] {
        wait_for_fuzzer(&mut running, &workspace, name);
    }
    running.kill();
    wait_until("the end of all processes", || {
        workspace.processes().is_empty()
    });
}
