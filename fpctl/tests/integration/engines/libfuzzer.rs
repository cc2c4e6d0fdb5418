//! What is particular to libFuzzer: our stage in a harness that was built without us.

use super::*;

#[test]
fn both_stages_find_and_the_harness_never_sees_the_key() {
    let workspace = planted(&format!("{LIBFUZZER} -fsanitize=address"));
    let mut run = workspace.fpctl("run -i seeds -o out --engine libfuzzer -- ./target -max_len=64");
    let server = ClosedPort::reserve();
    run.env("FUZZPILOT_MODEL_ENDPOINT", server.url());
    let mut running =
        Running::start(run.env("FUZZPILOT_MODEL_API_KEY", "sk-kept-from-the-harness"));
    running.wait_until("a find of ours, and a turn of libFuzzer's", |_| {
        saved(&workspace, "default/queue")
            .iter()
            .any(|name| name.contains(",fp:"))
            && workspace
                .read_or_empty("out/fpctl/default.log")
                .contains("INITED")
    });
    let is_harness = |pid: &u32| processes::name(*pid).as_deref() == Some("target");
    running.wait_until("a running harness", |_| {
        let harnesses = workspace.processes().into_iter().filter(is_harness);
        let environments = Vec::from_iter(harnesses.filter_map(processes::environment));
        assert!(environments.iter().all(|it| !it.contains("sk-kept")));
        !environments.is_empty()
    });
    assert_eq!(running.interrupt(), Some(130));
    workspace.assert_no_file_holds("out", "sk-kept");
    assert!(
        files_under(&workspace.path("out/default/queue"))
            .iter()
            .all(|(_, input)| input.len() <= 64)
    );
}

#[test]
fn a_harness_with_its_own_mutator_keeps_it() {
    let workspace = Workspace::new();
    let source = r#"#include <stdlib.h>
        #include <string.h>
        size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t most, unsigned seed) {
          for (int i = 0; i < 3; i++) data[i] = 'x' + i;
          return 3;
        }
        int LLVMFuzzerTestOneInput(const char *data, size_t size) {
          if (size == 3 && data[0] + 1 == data[1] && data[2] * 3 == 366) abort();
          return 0;
        }"#;
    workspace.write("own.c", source);
    workspace.compile("clang -fsanitize=fuzzer own.c", "target");
    let output = run_until_crash(&workspace, "--engine libfuzzer -- ./target");
    assert_holds(&output, &["its own LLVMFuzzerCustomMutator"]);
    let crash = &saved(&workspace, "default/crashes")[0];
    assert_eq!(
        workspace.read(&format!("out/default/crashes/{crash}")),
        "xyz"
    );
}

#[test]
fn a_harness_that_cannot_start_and_a_flag_for_another_job_are_explained() {
    let workspace = Workspace::new();
    workspace.write(
        "empty.c",
        "int LLVMFuzzerTestOneInput(char *data, long size) { return 1 / size; }",
    );
    workspace.compile("clang -fsanitize=fuzzer empty.c", "target");
    let run = |words: &str| {
        workspace.fpctl(&format!(
            "run -i seeds -o out --engine libfuzzer -- ./target {words}"
        ))
    };
    fail_with(&mut run(""), &["fails on an empty input"]);
    fail_with(&mut run("-fork=2"), &["-j runs several"]);
    fail_with(&mut run("corpus"), &["name the seeds with -i"]);
}
