//! `fpctl recipe import`.

use crate::support::*;
use serde_json::{Value, json};

fn cpp_recipe() -> Value {
    json!({
        "id": "s1", "agent": "DictionaryAgent", "priority": 50, "ttl_sec": 900,
        "seed_selector": {"mode": "global", "seed_id": "", "seed_hash": "", "family": ""},
        "operator_weights": {"insert_token": 0.7, "dictionary_overwrite": 0.3},
        "offset_policy": {"focus_ranges": [[0, 4096]], "protect_ranges": [[0, 8]]},
        "dictionary_tokens": ["IHDR"],
        "repair_policy": {"length_fields": [], "checksum": "none"},
        "expected_signal": "new_edges",
    })
}

/// The new recipe, and what was printed.
fn import(old: &str) -> (Value, String) {
    let workspace = Workspace::new();
    workspace.write("old/a.json", old);
    let report = succeed(&mut workspace.fpctl("recipe import old -o new"));
    (
        serde_json::from_str(&workspace.read("new/a.json")).unwrap(),
        report,
    )
}

#[test]
fn every_field_is_carried_over_also_from_an_untidy_file() {
    let expected = json!({
        "name": "s1", "priority": 50, "ttl_sec": 900, "tokens": ["IHDR"],
        "description": "Imported from the C++ FuzzPilot; agent: DictionaryAgent; expected signal: new_edges",
        "operators": {"insert_token": 0.7, "overwrite_token": 0.3},
        "focus": [[0, 4096]], "protect": [[0, 8]],
    });
    let clean = format!("{:#}", cpp_recipe());
    let untidy = clean
        .replace('\n', "\r\n")
        .replace("focus_ranges", "Focus_Ranges")
        .replace("none", "NONE");
    for old in [clean, format!("\u{feff}{untidy}")] {
        assert_eq!(
            import(&old),
            (expected.clone(), "old/a.json -> new/a.json\n".into())
        );
    }
}

#[test]
fn the_mode_chooses_the_condition() {
    let hash = "0123456789abcdef";
    for (mode, seed_id, expected) in [
        ("global", json!("12"), Value::Null),
        ("seed_id", json!(12), json!({"seed_id": 12})),
        (
            "seed_id",
            json!("id:000012,src:000003"),
            json!({"seed_id": 12}),
        ),
        ("seed_hash", json!("12"), json!({"seed_hash": hash})),
    ] {
        let mut old = cpp_recipe();
        old["seed_selector"] = json!({"mode": mode, "seed_id": seed_id, "seed_hash": hash});
        assert_eq!(import(&old.to_string()).0["applies_to"], expected);
    }
}

#[test]
fn each_thing_that_is_lost_gets_a_line() {
    let mut old = cpp_recipe();
    old["seed_selector"] = json!({"mode": "family", "family": "png"});
    old["operator_weights"]["teleport"] = json!(1);
    old["offset_policy"]["stride"] = json!(4);
    old["dictionary_tokens"] = json!(["IHDR", "x".repeat(257)]);
    old["repair_policy"] = json!({"length_fields": [8], "checksum": "crc32"});
    (old["priority"], old["ttl_sec"]) = (json!(500), json!(0));
    let (new, report) = import(&old.to_string());
    let lost = [
        "family \"png\"",
        "teleport",
        "offset_policy.stride",
        "dictionary_tokens[1]",
        "repair_policy.length_fields",
        "repair_policy.checksum",
        "priority 500",
        "ttl_sec 0",
    ];
    assert_eq!(
        report.matches("not carried over").count(),
        lost.len(),
        "{report}"
    );
    assert!(lost.iter().all(|thing| report.contains(thing)), "{report}");
    assert_eq!(
        json!([new["tokens"], new["priority"], new["ttl_sec"]]),
        json!([["IHDR"], 100, null])
    );
}

#[test]
fn a_bad_file_is_named_and_the_others_are_imported() {
    let workspace = Workspace::new();
    let bad = [
        (r#"{"tokens": ["a"]}"#, "use it as it is"),
        (r#"{"unrelated": 1}"#, "has no seed_selector"),
        (
            r#"{"seed_selector": {"mode": "seed_id", "seed_id": "first"}}"#,
            "\"first\" is not",
        ),
        (
            r#"{"offset_policy": {"focus_ranges": [[9, 2]]}}"#,
            "reversed range",
        ),
        (r#"{"dictionary_tokens": [1]}"#, "dictionary_tokens[0]"),
    ];
    for (number, (json, _)) in bad.iter().enumerate() {
        workspace.write(&format!("old/{number}.json"), json);
    }
    workspace.write("old/good.json", cpp_recipe().to_string());
    let errors = text(&exit_with(1, &mut workspace.fpctl("recipe import old -o new")).stderr);
    assert_eq!(errors.lines().count(), bad.len());
    for (line, (_, cause)) in errors.lines().zip(bad) {
        assert!(line.contains(cause), "{line}");
    }
    assert_eq!(workspace.list("new"), ["good.json"]);
}

#[test]
fn a_grammar_is_imported_by_its_name_and_a_bad_one_is_named_with_its_line() {
    let workspace = Workspace::new();
    workspace.write("Good.g4", "grammar Good;\nstart: 'open' ('a' | 'b') EOF;\n");
    workspace.write("Bad.g4", "grammar Bad;\n\nstart: ('open' ;\n");
    workspace.write("grammar.json", cpp_recipe().to_string());
    let mut command = workspace.fpctl("recipe import Bad.g4 Good.g4 grammar.json -o new");
    assert_holds(
        &text(&exit_with(1, &mut command).stderr),
        &["Bad.g4: line 3: "],
    );
    assert_eq!(workspace.list("new"), ["Good.json", "grammar.json"]);
    assert!(workspace.read("new/grammar.json").contains("IHDR"));
    succeed(&mut workspace.fpctl("recipe sample new/Good.json --what generated -o made"));
    assert!(workspace.read("made/000000").starts_with("open"));
}

#[test]
fn a_file_is_replaced_only_on_request_and_never_by_its_namesake() {
    let workspace = Workspace::new();
    workspace.write("one/a.json", cpp_recipe().to_string());
    workspace.write("two/a.json", r#"{"dictionary_tokens": ["other"]}"#);
    workspace.write("new/a.json", "mine");
    fail_with(
        &mut workspace.fpctl("recipe import one -o new"),
        &["--overwrite"],
    );
    assert_eq!(workspace.read("new/a.json"), "mine");
    fail_with(
        &mut workspace.fpctl("recipe import one two -o new --overwrite"),
        &["rename one"],
    );
    assert!(workspace.read("new/a.json").contains("IHDR"));
}
