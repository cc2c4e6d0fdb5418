//! What the advice says.

use super::*;
use serde_json::json;

#[test]
fn advice_is_right_unoptimised() {
    check_advice("-O0");
}

#[test]
fn advice_is_right_after_inlining() {
    check_advice("-O2");
}

#[test]
fn advice_is_right_without_pie() {
    check_advice("-O1 -fno-pie -no-pie");
}

fn check_advice(flags: &str) {
    let workspace = with_project(flags);
    // libFuzzer catches this crash, and exits.
    workspace.write("seeds/crash", "C");
    let advice = json_of(&workspace, "cover seeds --json -- ./fuzzer");
    assert_eq!(advice["notes"], json!([]));
    assert_eq!(
        advice["inputs"],
        json!({"covered": 1, "crashed": ["seeds/crash"], "hung": []})
    );

    let name = |entry: &Value| {
        let file = entry["file"].as_str().unwrap().rsplit('/').next().unwrap();
        format!("{file} {}", entry["function"].as_str().unwrap())
    };
    let mut uncallable: Vec<String> = items(&advice["uncallable"]).iter().map(name).collect();
    assert_eq!(uncallable[0], "harness.c dead_root");
    uncallable.sort();
    assert_eq!(
        uncallable,
        [
            "harness.c dead_leaf",
            "harness.c dead_root",
            "library.c dead_export",
            "shapes.cc Shape::dead_method()",
            "two.c dead_user_of_twin",
            "two.c twin",
        ]
    );

    let blockers = items(&advice["blockers"]);
    let parse = &blockers[0];
    assert_eq!(parse["function"], "parse");
    assert_eq!(
        parse["never_called"],
        json!(["cold_inner", "cold_outer", "cold_other_arm"])
    );
    assert_eq!([&parse["unreached_lines"], &parse["lines_behind"]], [4, 11]);
    let source = workspace.read("harness.c");
    for (branch, (mark, verdict, lines)) in [
        ("the gate", "never-true", 12),
        ("the other arm", "never-false", 3),
    ]
    .into_iter()
    .enumerate()
    {
        let line = source.lines().position(|line| line.contains(mark)).unwrap() + 1;
        let found = &parse["branches"][branch];
        assert_eq!(
            json!([found["line"], found["verdict"], found["guarded_lines"]]),
            json!([line, verdict, lines])
        );
    }
    assert_eq!(parse["words"][0], json!({"hex": "528958"}));
    let behind = |function: &str| {
        let blocker = blockers.iter().find(|one| one["function"] == function);
        blocker.unwrap()["never_called"].to_string()
    };
    assert!(behind("from_library").contains("cold_called_by_library"));
    assert!(behind("LLVMFuzzerTestOneInput").contains("cold_in_table"));
    assert!(blockers.iter().all(|one| one["function"] != "is_idle"));
    assert!(behind("shapes").contains("cold_template<int>"));

    let lcov = workspace.read("seeds-coverage/coverage.lcov");
    assert!(lcov.contains("FNDA:1,from_library\n") && lcov.contains("FNDA:0,dead_root\n"));
    assert!(
        workspace
            .read("seeds-coverage/html/index.html")
            .contains("library.c")
    );
    assert!(
        workspace
            .read("seeds-coverage/advice.txt")
            .contains("never true (12): if (size > 3")
    );
}

#[test]
fn a_program_that_looks_up_names_may_call_any_export() {
    let workspace = Workspace::new();
    workspace.write(
        "program.c",
        "void *dlsym(void *, const char *);\nvoid exported(void) {}\nstatic void unused(void) {}\n\
         int main(int count, char **words) { return count > 5 && dlsym(0, words[1]); }\n",
    );
    workspace.compile(&format!("{FOR_COVERAGE} -rdynamic program.c"), "program");
    let advice = json_of(&workspace, "cover seeds --json -- ./program");
    let names: Vec<&Value> = items(&advice["uncallable"])
        .iter()
        .map(|one| &one["function"])
        .collect();
    assert_eq!(names, ["unused"]);

    succeed(workspace.command("strip").arg("program"));
    let advice = json_of(&workspace, "cover seeds --json -- ./program");
    assert!(advice["uncallable"].is_null());
    assert!(advice["notes"][0].as_str().unwrap().contains("stripped"));
}
