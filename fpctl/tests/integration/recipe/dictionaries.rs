//! `fpctl recipe from-dict` and `to-dict`.

use crate::support::*;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::recipe::Recipe;
use fuzzpilot_engine::rng::Rng;
use serde_json::json;

fn tokens_in(json: &str) -> Vec<Blob> {
    Recipe::parse(json.as_bytes()).unwrap().tokens
}

/// Distinct tokens of every length that AFL++ takes.
fn random_tokens() -> Vec<Blob> {
    let mut rng = Rng::new(1);
    let token = |length| Blob((0..length).map(|_| rng.bits() as u8).collect());
    let awkward = ["\"\"", "a\\", "\\x41", "# é ", "\r\n\0"].map(Blob::from);
    (1..=128).map(token).chain(awkward).collect()
}

#[test]
fn any_tokens_round_trip_and_afl_fuzz_loads_them_all() {
    let (workspace, tokens) = (Workspace::with_target(), random_tokens());
    workspace.write("a.json", json!({"tokens": tokens}).to_string());
    succeed(&mut workspace.fpctl("recipe to-dict a.json -o a.dict"));
    assert_eq!(
        tokens_in(&succeed(&mut workspace.fpctl("recipe from-dict a.dict"))),
        tokens
    );

    let log = succeed(&mut workspace.plain_afl_fuzz("-i seeds -o out -x a.dict -E 50 -- ./target"));
    let loaded = format!(
        "Loaded {} extra tokens, size range 1 B to 128 B",
        tokens.len()
    );
    assert!(log.contains(&loaded) && !log.contains("in line"), "{log}");
}

#[test]
fn from_dict_names_what_afl_fuzz_would_skip() {
    let workspace = Workspace::new();
    workspace.write(
        "a.dict",
        "\u{feff}a=\"one\"\r\n\r\nbare\r\n\"one\"\r\nb@1=\"two\"\r\nbare\r\n",
    );
    let output = exit_with(0, &mut workspace.fpctl("recipe from-dict a.dict"));
    assert_eq!(tokens_in(&text(&output.stdout)), ["one".into()]);
    let warnings = text(&output.stderr);
    assert!(
        warnings.contains("a.dict: line 3 and 1 more: expected"),
        "{warnings}"
    );
    assert!(warnings.contains("line 5: the token's level"), "{warnings}");
    let deeper = succeed(&mut workspace.fpctl("recipe from-dict a.dict@1"));
    assert_eq!(tokens_in(&deeper), ["one".into(), "two".into()]);
}

#[test]
fn to_dict_names_what_a_dictionary_cannot_hold() {
    let workspace = Workspace::new();
    let recipe = json!({"tokens": ["a", "", "b".repeat(129)], "word_groups": [["c", "a"]], "fragments": ["d"]});
    workspace.write("a.json", recipe.to_string());
    let output = exit_with(0, &mut workspace.fpctl("recipe to-dict a.json"));
    assert_eq!(text(&output.stdout), "\"a\"\n\"c\"\n");
    let warnings = text(&output.stderr);
    assert!(warnings.contains("128 bytes: 1") && warnings.contains("cannot hold its fragments"));
}

#[test]
fn a_conversion_with_no_usable_result_writes_nothing() {
    let workspace = Workspace::new();
    workspace.write("a.json", "{}");
    workspace.write("empty.dict", "# nothing yet\n");
    workspace.write(
        "large.dict",
        (0..70_000)
            .map(|n| format!("\"{n}\"\n"))
            .collect::<String>(),
    );
    for (arguments, cause) in [
        ("to-dict a.json", "has no tokens"),
        ("from-dict empty.dict", "has no token"),
        ("from-dict large.dict", "split it"),
        ("from-dict absent.dict", "cannot read"),
    ] {
        fail_with(
            &mut workspace.fpctl(&format!("recipe {arguments} -o new")),
            &[cause],
        );
        assert!(!workspace.path("new").exists());
    }
}

#[test]
fn a_file_is_replaced_only_on_request() {
    let workspace = Workspace::new();
    workspace.write("a.dict", "\"one\"");
    workspace.write("a.json", "mine");
    let convert = |rest| workspace.fpctl(&format!("recipe from-dict a.dict -o {rest}"));
    fail_with(&mut convert("a.json"), &["a.json exists", "--overwrite"]);
    assert_eq!(workspace.read("a.json"), "mine");
    fail_with(&mut convert("seeds --overwrite"), &["not a regular file"]);
    succeed(&mut convert("a.json --overwrite"));
    assert_eq!(tokens_in(&workspace.read("a.json")), ["one".into()]);
    assert_eq!(workspace.list("."), ["a.dict", "a.json", "seeds"]);
}
