//! Projects are built in a sandbox, by their own means, and a failure names its cause.

use super::*;

#[test]
fn a_build_has_no_network_no_secret_and_nowhere_else_to_write() {
    let (workspace, server) = (with_notes(), MockServer::start(|_, _| Reply::html()));
    let address = server
        .url()
        .replace("http://", "")
        .replace("/v1", "")
        .replace(':', "/");
    let request =
        "printf \"POST / HTTP/1.1\\r\\ncontent-length: 0\\r\\n\\r\\n\" >&3; read -r _ <&3";
    let connect = format!("bash -c 'exec 3<>/dev/tcp/{address} && {{ {request}; }}'");
    let targets = ["notes/stray", "out/stray"]
        .map(|name| quoted(workspace.path(name)))
        .join(" ");
    let build = format!("env; touch {targets}; {connect}; make");
    workspace.write("mine.c", HARNESS.replace("MORE", ""));
    let mut launch =
        workspace.fpctl("launch notes -o out --harnesses own --harness mine.c --no-fuzzing --json");
    launch
        .args(["--build", &build, "--fetch", &connect])
        .env("DEPLOY_TOKEN", "hush-4711");
    let summary = succeed_with_json(&mut launch);
    assert_eq!(
        (&summary["is_contained"], &summary["harnesses"][0]["name"]),
        (&true.into(), &"mine".into())
    );
    assert_eq!(
        server.requests().len(),
        1,
        "only the command of --fetch may connect"
    );
    assert!(!workspace.path("notes/stray").exists() && !workspace.path("out/stray").exists());
    let log = workspace.read("out/logs/build.log");
    assert!(
        log.contains("CC=clang") && !log.contains("hush-4711"),
        "{log}"
    );
}

#[test]
fn a_repository_needs_a_sandbox_or_the_users_agreement() {
    let workspace = with_notes();
    workspace.write("notes/fuzz/parse.c", HARNESS.replace("MORE", ""));
    commit_all(&workspace, "notes", "all");
    workspace.write_program("bin/bwrap", "#!/bin/sh\necho no namespaces >&2\nexit 1\n");
    let launch = |flags: &str| {
        let url = format!("file://{}", workspace.path("notes").display());
        let mut fpctl = workspace.fpctl(&format!(
            "launch {url} -o out --harnesses own --no-fuzzing --json {flags}"
        ));
        fpctl.env(
            "PATH",
            format!(
                "{}:{}",
                workspace.path("bin").display(),
                std::env::var("PATH").unwrap()
            ),
        );
        fpctl
    };
    fail_with(&mut launch(""), &["no namespaces", "--no-sandbox"]);
    assert!(!workspace.path("out/clone").exists());
    let summary = succeed_with_json(&mut launch("--no-sandbox"));
    assert_eq!(summary["is_contained"], false);
    assert_holds(
        &summary["harnesses"][0]["source"].to_string(),
        &["out/clone/fuzz/parse.c"],
    );
}

const OSS_FUZZ_SCRIPT: &str = r#"cd $SRC/notes-upstream
$CC $CFLAGS -c notes.c && ar rcs $WORK/libnotes.a notes.o
$CC $CFLAGS -DMORE= -I. -c fuzz/parse_fuzzer.c
$CXX $CXXFLAGS parse_fuzzer.o $WORK/libnotes.a $LIB_FUZZING_ENGINE -o $OUT/parse_fuzzer
printf 'notes:zipped' > seed && zip -q $OUT/parse_fuzzer_seed_corpus.zip seed
echo 'word="urgent"' > $OUT/words.dict
printf '[libfuzzer]\r\ndict = words.dict\r\nmax_len = 300\r\n' > $OUT/parse_fuzzer.options
"#;

#[test]
fn an_oss_fuzz_script_gives_the_harness_its_macros_seeds_and_options() {
    let workspace = with_notes();
    workspace.write("notes/fuzz/parse_fuzzer.c", HARNESS);
    workspace.write("notes/build.sh", OSS_FUZZ_SCRIPT);
    let line = "launch notes -o out --harnesses own --time 1s -j 1 --json";
    let summary = succeed_with_json(&mut workspace.fpctl(line));
    assert_eq!(summary["build_system"], "OSS-Fuzz");
    assert!(
        summary["harnesses"][0]["lines"].as_u64().unwrap() > 10,
        "{summary:#}"
    );
    let seeds = files_under(&workspace.path("out/seeds/parse_fuzzer"));
    assert!(seeds.values().any(|seed| seed == b"notes:zipped"));
    let setup = workspace.read("out/campaigns/parse_fuzzer/default/fuzzer_setup");
    assert_holds(&setup, &["words.dict", "'-G' '300'"]);
}

#[test]
fn a_failure_names_its_cause_and_keeps_the_users_files() {
    let workspace = with_notes();
    fail_with(
        &mut workspace.fpctl("launch notes -o seeds"),
        &["did not make"],
    );
    fail_with(
        &mut workspace.fpctl("launch notes -o ."),
        &["holds the project"],
    );
    fail_with(
        &mut workspace.fpctl("launch seeds -o none"),
        &["no C or C++ library"],
    );
    fail_with(
        &mut workspace.fpctl("launch notes -o own --harnesses own"),
        &["no LLVMFuzzerTestOneInput"],
    );
    workspace.write("notes/Makefile", "all:\n\tsh -c no-such-generator\n");
    fail_with(
        &mut workspace.fpctl("launch notes -o out"),
        &["no-such-generator is missing", "logs/build.log"],
    );
}
