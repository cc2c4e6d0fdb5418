//! Engines in one campaign, in a comparison, and over commits.

use super::*;

fn with_two_builds() -> Workspace {
    let workspace = planted("afl-clang-fast");
    install(
        &workspace,
        &format!("{LIBFUZZER} -g -O1"),
        "planted.c",
        "",
        "harness",
    );
    workspace
}

#[test]
fn instances_take_in_each_others_finds() {
    let workspace = with_two_builds();
    let start =
        "run -i seeds -o out --engine libfuzzer=./harness --engine afl --afl '-t 5000' --time 0.1";
    succeed(&mut workspace.fpctl(&format!("{start} -- ./target @@")));
    // Each queue is put back to its seed and one find that the other lacks.
    let finds = [("main", "A, which AFL++ has found"), ("libfuzzer-1", "AB")];
    for (instance, find) in finds {
        for name in &saved(&workspace, &format!("{instance}/queue"))[1..] {
            std::fs::remove_file(workspace.path(&format!("out/{instance}/queue/{name}"))).unwrap();
        }
        workspace.write(
            &format!("out/{instance}/queue/id:000001,src:000000,op:havoc,+cov"),
            find,
        );
        for stale in [".synced/libfuzzer-1", "fastresume.bin"] {
            let _ = std::fs::remove_file(workspace.path(&format!("out/{instance}/{stale}")));
        }
    }
    let has = |instance: &str, field: &str| {
        saved(&workspace, &format!("{instance}/queue"))
            .concat()
            .contains(field)
    };
    run_until(&workspace, "--resume", || {
        has("main", "sync:libfuzzer-1") && has("libfuzzer-1", "sync:main")
    });
}

#[test]
fn each_engine_is_an_arm_of_a_comparison() {
    let workspace = with_two_builds();
    let line = "compare -i seeds -o results --engine afl,libfuzzer=./harness,zzuf --repeats 1 --time 1s \
        --afl '-t 5000' --json -- ./target @@";
    let results = succeed_with_json(&mut workspace.fpctl(line));
    let arms = [
        "baseline-afl",
        "full-agent",
        "libfuzzer",
        "libfuzzer+full-agent",
        "zzuf",
    ];
    assert_eq!(results["plan"]["modes"], serde_json::json!(arms));
    let csv = workspace.read("results/results.csv");
    for (arm, row) in arms.iter().zip(csv.lines().skip(1)) {
        let cells = Vec::from_iter(row.split(','));
        assert!(
            cells[1] == *arm && cells[4] != "0" && cells[5] != "0",
            "{csv}"
        );
    }
    assert_eq!(csv.lines().count(), 1 + arms.len());
    let finds = |arm: &str| {
        workspace
            .list(&format!("results/runs/1-target/{arm}/1/default/queue"))
            .concat()
    };
    assert!(!finds("libfuzzer").contains("fp:"));
}

#[test]
fn commits_shows_which_engine_found_which_bug_at_which_commit() {
    let workspace = planted("gcc");
    install(
        &workspace,
        "gcc -g -O1",
        "planted.c",
        "",
        "builds/v1/target",
    );
    install(
        &workspace,
        "gcc -g -O1 -DKEYWORD",
        "planted.c",
        "",
        "builds/v2/target",
    );
    let crashes = [
        ("zzuf", "v1", &b"pla\xffn and more"[..]),
        ("radamsa", "v2", b"quokkazu"),
    ];
    for (engine, version, crash) in crashes {
        workspace.write("seeds/seed", "harmless");
        let line = format!(
            "run -i seeds -o {engine} --engine {engine} --time 0.1 -- builds/{version}/target @@"
        );
        succeed(&mut workspace.fpctl(&line));
        workspace.write(
            &format!("{engine}/default/crashes/id:009999,op:{engine}"),
            crash,
        );
    }
    workspace.write("by-hand/crash-1", b"pla\xfen again");
    let line = |format: &str| {
        workspace.fpctl(&format!(
            "commits zzuf radamsa by-hand --prebuilt builds {format} -- ./target @@"
        ))
    };
    let table = succeed_with_json(&mut line("--json"));
    let expected = serde_json::json!([
        {"name": "by-hand", "bugs": [[0], []]},
        {"name": "radamsa", "bugs": [[], [1]]},
        {"name": "zzuf", "bugs": [[0], []]},
    ]);
    assert_eq!(table["finders"], expected, "{table:#}");
    assert_holds(
        &succeed(&mut line("")),
        &[
            "found by  by-hand  radamsa  zzuf",
            "found by: by-hand, zzuf",
        ],
    );
    assert_holds(
        &succeed(&mut line("--csv")),
        &[",\"found_by\"\n", ",\"radamsa\"\n"],
    );

    std::fs::remove_dir_all(workspace.path("radamsa/default/crashes")).unwrap();
    std::fs::remove_dir_all(workspace.path("radamsa/triage")).unwrap();
    let empty_handed = serde_json::json!({"name": "radamsa", "bugs": [[], []]});
    assert_eq!(
        succeed_with_json(&mut line("--json"))["finders"][1],
        empty_handed
    );
}
