//! The hand-over to a solver, against a program that follows SymCC's interface.

use super::*;

fn locked() -> Workspace {
    let workspace = Workspace::new();
    install(&workspace, "afl-clang-fast -O1", "locked.c", "", "target");
    install(
        &workspace,
        "env AFL_LLVM_CMPLOG=1 afl-clang-fast -O1",
        "locked.c",
        "",
        "cmplog",
    );
    install(&workspace, "gcc -DSOLVER", "locked.c", "", "symbolic");
    workspace.write(
        "fuzzpilot.yaml",
        "afl:\n  plateau_window_sec: 1\ntarget:\n  timeout_ms: 5000\n",
    );
    workspace
}

#[test]
fn a_branch_behind_arithmetic_opens_only_with_a_solver() {
    let workspace = locked();
    let options = "--config fuzzpilot.yaml -c ./cmplog";
    let has_stalled = || {
        workspace
            .read_or_empty("out/default/fuzzpilot/events.jsonl")
            .contains("plateau")
    };
    run_until(
        &workspace,
        &format!("-i seeds {options} -- ./target @@"),
        has_stalled,
    );
    assert_eq!(saved(&workspace, "default/crashes"), [""; 0]);

    let has_crash = || !saved(&workspace, "default/crashes").is_empty();
    run_until(&workspace, "--resume --solver ./symbolic", has_crash);
    assert_holds(
        &saved(&workspace, "default/crashes")[0],
        &["fp:solver:import"],
    );
    assert_holds(
        &workspace.read("out/default/fuzzpilot/events.jsonl"),
        &["solver_run"],
    );
    let summary = workspace.read_json("out/default/fuzzpilot/summary.json");
    assert_eq!(summary["credits"]["solver"], "solver", "{summary:#}");
}

#[test]
fn doctor_tries_the_solver() {
    let workspace = locked();
    let solver_check = |code: i32, solver: &str| {
        let line = format!("doctor -i seeds --solver {solver} --json -- ./target");
        let report: Value =
            serde_json::from_slice(&exit_with(code, &mut workspace.fpctl(&line)).stdout).unwrap();
        let mut checks = report["checks"].as_array().unwrap().iter();
        checks.find(|it| it["check"] == "solver").unwrap()["message"].to_string()
    };
    assert_holds(&solver_check(0, "./symbolic"), &["makes 1 new input"]);
    assert_holds(
        &solver_check(1, "./target"),
        &["makes no input", "QSYM", "standard input"],
    );
    assert_holds(&solver_check(1, "./absent"), &["there is no solver build"]);
}
