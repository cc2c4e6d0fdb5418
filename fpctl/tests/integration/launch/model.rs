//! Where the search cannot call a function, a model writes its harness and hears what is wrong.

use super::*;
use serde_json::json;

/// As OSS-Fuzz-Gen writes it, and as an editor on Windows saves it.
const BENCHMARK: &str = "\u{feff}\"functions\":\r\n\
    - \"name\": \"notes_weigh\"\r\n  \"signature\": \"int notes_weigh(const notes *, const int *)\"\r\n\
    - \"signature\": \"char * notes_print(const notes *, notes_style)\"\r\n\
    - \"signature\": \"int notes_mail(const notes *, const char *)\"\r\n\"language\": \"c\"\r\n";

#[test]
fn the_model_asks_for_a_symbol_and_mends_its_drafts() {
    let server = MockServer::start(|number, _| {
        let call = [
            "",
            "notes_weigh(list, missing);",
            "",
            "notes_weigh(list, (int[4]){1, 2});",
        ][number];
        let code = if number == 0 {
            String::new()
        } else {
            HARNESS.replace("MORE", call)
        };
        Reply::content(&json!({"symbols": ["notes_measure"], "code": code}).to_string())
    });
    let workspace = with_notes();
    workspace.write("benchmark.yaml", BENCHMARK);
    let mut launch = workspace.fpctl("launch notes -o out --benchmark benchmark.yaml --no-fuzzing");
    launch
        .env("FUZZPILOT_MODEL_ENDPOINT", server.url())
        .env("FUZZPILOT_MODEL", "mock");
    let printed = succeed(launch.env("FUZZPILOT_MODEL_API_KEY", "hush-4711"));
    assert_holds(
        &printed,
        &["Functions with a harness: 2 of 3", "as it runs programs"],
    );
    let prompts = Vec::from_iter(
        server
            .requests()
            .iter()
            .map(|it| it.body["messages"].to_string()),
    );
    assert_holds(&prompts[0], &["Takes exactly four weights", "notes_free"]);
    assert_holds(&prompts[1], &["The index must be in range"]);
    assert_holds(&prompts[2], &["undeclared identifier 'missing'"]);
    assert_holds(&prompts[3], &["notes_weigh was not reached"]);
    let aims = &workspace.read_json("out/launch.json")["functions"];
    assert_eq!(
        (&aims[0]["drafts"], &aims[1]["drafts"]),
        (&3.into(), &0.into())
    );
    assert_holds(
        &workspace.read("out/harnesses/notes_weigh_generated.c"),
        &["(int[4]){1, 2}"],
    );
    workspace.assert_no_file_holds("out/logs", "hush-4711");
}

#[test]
fn without_a_model_the_task_is_left_for_an_assistant_whose_harness_is_judged() {
    let workspace = with_notes();
    workspace.write("key", "hush-4711\n");
    workspace.write(
        "notes/tests/use.c",
        "notes_weigh(list, all); // hush-4711\n",
    );
    let mut launch = workspace.fpctl("launch notes -o out --function notes_weigh --no-fuzzing");
    launch.env("FUZZPILOT_MODEL_API_KEY_FILE", workspace.path("key"));
    assert_holds(
        &text(&exit_with(1, &mut launch).stderr),
        &["it takes an array", "packets/notes_weigh_generated.md"],
    );
    assert_holds(
        &workspace.read("out/packets/notes_weigh_generated.md"),
        &["exactly four weights"],
    );
    workspace.assert_no_file_holds("out/packets", "hush-4711");
    workspace.write(
        "deaf.c",
        HARNESS
            .replace("MORE", "")
            .replace("(const char *)data, size", "\"\", 0"),
    );
    workspace.write("broken.c", HARNESS);
    let line =
        "launch notes -o out --harnesses own --harness deaf.c --harness broken.c --no-fuzzing";
    let printed = succeed(&mut workspace.fpctl(line));
    assert_holds(
        &printed,
        &[
            "no sample changes what the library does",
            "Not fuzzed: broken",
            "broken.log",
        ],
    );
}
