//! `fpctl cmin`, with the real afl-cmin.

use crate::support::*;
use serde_json::json;
use std::collections::BTreeSet;
use std::fs;

/// AFL++ 4.04c's afl-cmin does not see the edge that `xxxxx` hits five times.
const SOUND: [(&str, &str); 10] = [
    ("with space", "a"),
    ("-dash", "b"),
    ("new\nline", "c"),
    ("id:000003,'$(touch hacked)'", "xxxxx"),
    ("deep/with space", "z"),
    ("copy", "a"),
    ("aa", "aa"),
    ("ab", "ab"),
    ("ba", "ba"),
    ("bc", "bc"),
];

fn with_inputs(folder: &str) -> Workspace {
    let workspace = Workspace::new();
    for (name, content) in SOUND {
        workspace.write(&format!("{folder}/{name}"), content);
    }
    workspace
}

/// The union of one map for each input.
fn edges(workspace: &Workspace, folder: &str, target: &[&str]) -> BTreeSet<String> {
    let mut showmap = workspace.command("afl-showmap");
    succeed(
        showmap
            .args(["-q", "-e", "-i", folder, "-o", "maps", "--"])
            .args(target),
    );
    let maps = workspace.list("maps").into_iter();
    let maps: String = maps
        .map(|name| workspace.read(&format!("maps/{name}")))
        .collect();
    fs::remove_dir_all(workspace.path("maps")).unwrap();
    assert!(!maps.is_empty(), "{folder} has no edges");
    maps.lines().map(String::from).collect()
}

fn contents(workspace: &Workspace, folder: &str) -> BTreeSet<String> {
    let names = workspace.list(folder).into_iter();
    names
        .map(|name| workspace.read(&format!("{folder}/{name}")))
        .collect()
}

#[test]
fn fewer_files_have_the_same_edges_however_the_target_takes_them() {
    let workspace = with_inputs("in put");
    workspace.install(Fixture::Letters.path(), "my target");
    workspace.install(Fixture::LettersHarness.path(), "harness");
    let targets: [&[&str]; 3] = [&["./my target", "@@"], &["./my target"], &["./harness"]];
    // afl-showmap names a map after its input, and two inputs have one name.
    for (_, content) in SOUND {
        workspace.write(&format!("flat/{content}"), content);
    }
    let before = targets.map(|target| edges(&workspace, "flat", target));
    // afl-cmin itself gives up if the last input is one of these.
    for (name, content) in [("zz1", "!"), ("zz2", "!!"), ("zz3", "~"), ("empty", "")] {
        workspace.write(&format!("in put/{name}"), content);
    }
    fs::create_dir_all(workspace.path("my tmp")).unwrap();
    for (index, (target, before)) in targets.into_iter().zip(before).enumerate() {
        let new = format!("new/it's {index}");
        let mut cmin = workspace.fpctl("cmin 'in put' --timeout 1 --json");
        cmin.args(["-o", &new, "--"]).args(target);
        let summary = succeed_with_json(cmin.env("TMPDIR", workspace.path("my tmp")));
        let names = workspace.list(&new);
        let expected = json!({
            "output": new, "inputs": 13, "distinct": 12, "crashes": 2, "hangs": 1,
            "kept": names.len(), "edges": before.len(),
        });
        assert_eq!(summary, expected, "{target:?}");
        assert_eq!(edges(&workspace, &new, target), before, "{target:?}");
        assert!(names.len() < 9, "{names:?}");
        assert!(
            names.contains(&"aa".into()),
            "a hit count is lost: {names:?}"
        );
        assert!(
            names.contains(&"id_000003,___touch_hacked__".into()),
            "{names:?}"
        );
        let sound = SOUND.map(|(_, content)| content.to_owned());
        assert!(contents(&workspace, &new).is_subset(&sound.into()));
    }
    assert_eq!(workspace.list("new").len(), 3);
    assert!(!workspace.path("hacked").exists());
    wait_until("the targets' end", || workspace.processes().is_empty());
}

#[test]
fn a_target_gets_no_original_secret_or_mutator_and_leaves_no_process() {
    let workspace = with_inputs("in");
    workspace.install(Fixture::Letters.path(), "target");
    workspace.write("own.yaml", "model:\n  api_key_env: MY_MODEL\n");
    fs::create_dir(workspace.path("new")).unwrap();
    workspace.link_outside("environment");
    let mut cmin = workspace.fpctl("cmin in -o new -- ./target @@");
    cmin.env("TARGET_MISBEHAVES", "1")
        .env("FUZZPILOT_CONFIG", "own.yaml")
        .env("AFL_CUSTOM_MUTATOR_LIBRARY", library())
        .env("MY_MODEL", "hunter2")
        .env("DISCORD_WEBHOOK_URL", "https://hook.invalid/hunter2");
    assert!(succeed(&mut cmin).contains(" of 10 inputs (9 distinct)"));
    for (name, content) in SOUND {
        assert_eq!(workspace.read(&format!("in/{name}")), content);
    }
    assert!(contents(&workspace, "new").contains("xxxxx"));
    let seen = workspace.read("environment");
    assert!(seen.contains("TARGET_MISBEHAVES"));
    assert!(
        !seen.contains("hunter2") && !seen.contains("MUTATOR"),
        "{seen}"
    );
    wait_until("the targets' end", || workspace.processes().is_empty());
}

#[test]
fn a_campaign_brings_its_queues_and_its_way_to_run_the_target() {
    let workspace = Workspace::new();
    workspace.install(Fixture::Letters.path(), "target");
    fs::create_dir(workspace.path("work area")).unwrap();
    let mut run = workspace.fpctl(
        "run -i seeds -o out --afl \"-E 1 -t 1000 -m 500 -f 'work area/in.txt'\" -- ./target 'work area/in.txt'",
    );
    succeed(run.env("AFL_TARGET_ENV", "TARGET_MISBEHAVES=1"));
    workspace.write(
        "out/other/fuzzer_setup",
        workspace.read("out/default/fuzzer_setup"),
    );
    for (name, content) in [("id:000000", "xxxxx"), ("id:000001", "~")] {
        workspace.write(&format!("out/other/queue/{name}"), content);
    }
    fs::remove_file(workspace.path("environment")).unwrap();
    workspace.link_outside("environment");

    let mut cmin = workspace.fpctl("cmin ../out -o ../new --json");
    let summary = succeed_with_json(cmin.current_dir(workspace.path("seeds")));
    let queued = workspace.list("out/default/queue").len() - 1;
    assert_eq!(
        (&summary["inputs"], &summary["hangs"]),
        (&json!(queued + 2), &json!(1))
    );
    assert!(contents(&workspace, "new").contains("xxxxx"));
    assert!(workspace.read("environment").contains("TARGET_MISBEHAVES"));

    let instance = fs::File::open(workspace.path("out/other")).unwrap();
    instance.lock().unwrap();
    fail_with(
        &mut workspace.fpctl("cmin out -o again"),
        &["is running", "in.txt"],
    );
    for pid in workspace.processes() {
        // What the target left behind under afl-fuzz.
        processes::signal(pid, Signal::KILL);
    }
}

#[test]
fn ctrl_c_leaves_nothing_made_or_running() {
    let workspace = with_inputs("in");
    workspace.install(Fixture::LettersHarness.path(), "harness");
    workspace.write("in/slow", "~");
    workspace.link_outside("hanging");
    fs::create_dir(workspace.path("tmp")).unwrap();
    let mut cmin = workspace.fpctl("cmin in -o new/corpus --timeout 10m -- ./harness");
    let mut running = Running::start(cmin.env("TMPDIR", workspace.path("tmp")));
    running.wait_until("the hang", |_| workspace.path("hanging").exists());
    let started = workspace.processes();
    assert!(started.iter().any(|&pid| processes::has_segments(pid)));
    assert_eq!(running.interrupt(), Some(130));
    wait_until("the targets' end", || workspace.processes().is_empty());
    assert!(!started.into_iter().any(processes::has_segments));
    assert_eq!(
        workspace.list(""),
        ["hanging", "harness", "in", "notes", "seeds", "tmp"]
    );
    assert_eq!(workspace.list("tmp"), [""; 0]);
}

#[test]
fn mistakes_are_refused_and_create_nothing() {
    let workspace = Workspace::with_target();
    workspace.write("hollow/empty", "");
    workspace.write("bad/crash", "CRASH");
    workspace.write(
        "wine/fuzzer_setup",
        "# command line:\n'afl-fuzz' '-W' '--' './target'\n",
    );
    let before = workspace.list("");
    let cases: [(&str, &[&str]); 10] = [
        ("absent -o new -- ./target", &["absent", "not a folder"]),
        ("hollow -o new -- ./target", &["no input"]),
        ("seeds -o new", &["not a campaign", "name the target"]),
        ("seeds -o bad -- ./target", &["not empty", "new or empty"]),
        ("seeds -o bad/crash -- ./target", &["new or empty"]),
        ("seeds -o new -- ./absent", &["absent"]),
        ("seeds -o new -- true", &["afl-clang-fast"]),
        ("seeds -o new -- ./target \"it's\"", &["single quote"]),
        (
            "bad -o new -- ./target",
            &["1 crash and 0 hangs", "arguments"],
        ),
        ("wine -o new", &["lacks", "-W"]),
    ];
    for (line, parts) in cases {
        fail_with(&mut workspace.fpctl(&format!("cmin {line}")), parts);
    }
    let mut without_tools = workspace.fpctl("cmin seeds -o new -- ./target");
    fail_with(
        without_tools.env("PATH", workspace.path("seeds")),
        &["afl-cmin", "install"],
    );
    assert_eq!(workspace.list(""), before);
    assert_eq!(workspace.read("bad/crash"), "CRASH");
}

#[test]
fn a_target_that_does_not_read_its_input_gets_a_warning() {
    let workspace = with_inputs("in");
    workspace.install(Fixture::Letters.path(), "target");
    let warnings = |line: &str| exit_with(0, &mut workspace.fpctl(line)).stderr;
    let deaf = warnings("cmin in -o one -- ./target --bad @@");
    assert!(text(&deaf).contains("seems not to read its input"));
    assert_eq!(warnings("cmin in -o some -- ./target @@"), b"");
}
