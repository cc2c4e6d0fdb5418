//! Reading recipes, and refusing bad ones by their cause.

use super::mutators::{mutator, outputs};
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::operators::Operator;
use fuzzpilot_engine::packs::PACKS;
use fuzzpilot_engine::playbook::CompiledRecipe;
use fuzzpilot_engine::recipe::{Recipe, RecipeError, limits, recipe_files};
use fuzzpilot_test_support::contains;
use serde_json::json;
use std::fs;

/// Frozen: every release must go on reading it.
const VERSION_1: &str = include_str!("fixtures/version_1.json");

fn refusal(json: &[u8]) -> RecipeError {
    Recipe::parse(json)
        .and_then(|recipe| CompiledRecipe::new(&recipe))
        .err()
        .expect("a refusal")
}

macro_rules! assert_refused {
    ($json:expr, $variant:pat, $cause:expr) => {
        let error = refusal($json.as_ref());
        assert!(
            matches!(error, $variant) && error.to_string().contains($cause),
            "{error}"
        );
    };
}

#[test]
fn every_field_of_version_1_is_read() {
    let recipe = Recipe::parse(VERSION_1.as_bytes()).unwrap();
    assert_eq!(
        (recipe.version, recipe.name.as_str()),
        (Some(1), "window-functions")
    );
    assert_eq!(
        recipe.tokens,
        [&b"OVER"[..], b"PARTITION BY", b"\x89PNG"].map(Blob::from)
    );
    assert_eq!(
        recipe.fragments,
        ["SELECT sum(a) OVER (ORDER BY b) FROM t;".into()]
    );
    assert_eq!(
        json!(recipe.grammar),
        json!({"start": ["SELECT <expr>;"], "expr": ["1", "abs(<expr>)"]})
    );
    assert_eq!(
        recipe.operators,
        [(Operator::InsertToken, 3.0), (Operator::SpliceTree, 1.0)].into()
    );
    assert_eq!(
        (recipe.focus, recipe.protect),
        (vec![[8, 64]], vec![[0, 8]])
    );
    assert_eq!(recipe.applies_to.contains, "SELECT".into());
    assert_eq!((recipe.priority, recipe.ttl_sec), (Some(50), Some(900)));
}

#[test]
fn version_1_mutates() {
    let mut mutator = mutator(&[serde_json::from_str(VERSION_1).unwrap()]);
    let outputs = outputs(&mut mutator, b"SELECT max(a) FROM t;", b"", 200);
    assert!(outputs.iter().all(|output| output.starts_with(b"SELECT m")));
    assert!(
        outputs
            .iter()
            .any(|output| contains(output, b"PARTITION BY"))
    );
}

#[test]
fn a_written_recipe_reads_back_the_same() {
    let odd = r#"{"tokens": [{"hex": "00"}, "é"], "grammar": {"start": [["a", {"hex": "3c613e"}], []]},
        "applies_to": {"seed_id": 0, "seed_hash": "0123456789abcdef"}, "priority": 0, "memory": "m"}"#;
    for json in PACKS
        .iter()
        .map(|pack| pack.json)
        .chain([VERSION_1, odd, "{}"])
    {
        let recipe = Recipe::parse(json.as_bytes()).unwrap();
        let written = serde_json::to_vec(&recipe).unwrap();
        assert!(
            Recipe::parse(&written).unwrap() == recipe,
            "{}",
            recipe.name
        );
    }
}

#[test]
fn bom_crlf_blank_lines_and_letter_case_change_nothing() {
    let mut untidy = format!("\u{feff}\n{VERSION_1}\n").replace('\n', "\r\n\r\n");
    for key in [
        "tokens",
        "applies_to",
        "contains",
        "insert_token",
        "89504e47",
    ] {
        untidy = untidy.replace(key, &key.to_uppercase());
    }
    assert_eq!(
        Recipe::parse(untidy.as_bytes()).unwrap(),
        Recipe::parse(VERSION_1.as_bytes()).unwrap()
    );
}

#[test]
fn a_bad_file_is_refused_by_its_cause() {
    use RecipeError::*;
    assert_refused!(b"{\"name\": \"\xff\"}", Encoding(_), "not UTF-8");
    assert_refused!("{\n\"tokens\": [\"half", Syntax(_), "line 2");
    assert_refused!("[".repeat(100_000), Syntax(_), "recursion limit");
    assert_refused!("[]", NotAnObject, "one JSON object");
    assert_refused!(
        r#"{"Name": "a", "name": "b"}"#,
        RepeatedField(_),
        "\"name\" is given twice"
    );
    assert_refused!(r#"{"version": 2, "novelty": 1}"#, Version(2), "version 2");
    assert_refused!(r#"{"version": 0}"#, Version(0), "reads version 1");
    assert_refused!(
        " ".repeat(limits::MAX_FILE_BYTES + 1),
        PastLimit { .. },
        "size in bytes"
    );
}

#[test]
fn a_bad_field_is_refused_by_its_cause() {
    use RecipeError::*;
    assert_refused!(r#"{"tokns": []}"#, Field(_), "tokns");
    assert_refused!(
        r#"{"tokens": ["a", {"hex": "xy"}]}"#,
        Field(_),
        "tokens[1]: bad hex"
    );
    assert_refused!(
        r#"{"operators": {"bitflip": 1}}"#,
        Field(_),
        "the nearest is bit_flip"
    );
    assert_refused!(
        r#"{"priority": 101}"#,
        PastLimit { .. },
        "priority is 101, past the limit of 100"
    );
    assert_refused!(
        json!({"tokens": ["a", "b".repeat(257)]}).to_string(),
        PastLimit { .. },
        "tokens[1] is 257"
    );
    assert_refused!(
        r#"{"protect": [[9, 2]]}"#,
        ReversedRange { .. },
        "protect has the reversed range [9, 2]"
    );
    assert_refused!(
        r#"{"applies_to": {"seed_hash": "abc"}}"#,
        SeedHash(_),
        "\"abc\" is not 16 hex digits"
    );
    assert_refused!(
        r#"{"operators": {"arith": -1}}"#,
        Weight(_),
        "weight of operator arith"
    );
    assert_refused!(r#"{"operators": {"arith": 0}}"#, NoOperator, "weight 0");
    assert_refused!(
        r#"{"operators": {"generate": 1}}"#,
        MissingMaterial { .. },
        "`grammar`"
    );
    assert_refused!(r#"{"delimiters": [["<<", ">"]]}"#, Delimiter(_), "\"<<\"");
    assert_refused!(
        r#"{"grammar": {"a": ["b"]}}"#,
        Grammar(_),
        "no rule named `start`"
    );
    assert_refused!(r#"{"layout": {}}"#, Layout(_), "the layout is empty");
}

#[test]
fn a_folder_gives_its_visible_json_files_named_after_them() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["b, c.JSON", "a.json", ".a.json", "a.json~"] {
        fs::write(folder.path().join(name), "{}").unwrap();
    }
    let files = recipe_files(folder.path()).unwrap();
    let tags: Vec<String> = files
        .iter()
        .map(|file| Recipe::load(file).unwrap().tag())
        .collect();
    assert_eq!(tags, ["a", "b__c"]);
    let error = Recipe::load(&folder.path().join("gone.json")).unwrap_err();
    assert!(matches!(error, RecipeError::Read(_)) && error.to_string().contains("No such file"));
}

#[test]
fn a_layout_that_contradicts_its_own_fragments_gives_a_warning() {
    let warning = |start: usize, kind: &str| {
        let checksum =
            serde_json::json!({"kind": kind, "field": {"at": -1, "width": 1}, "from": 1});
        let records = serde_json::json!({"start": start, "header": 1, "trailer": 1, "length": {"at": 0, "width": 1}, "checksums": [checksum]});
        let recipe = serde_json::json!({"fragments": [{"hex": "ff 02 7071 e1"}], "layout": {"records": records}});
        Recipe::parse(recipe.to_string().as_bytes())
            .unwrap()
            .warning()
    };
    assert_eq!(warning(1, "sum"), None);
    assert!(warning(2, "sum").unwrap().contains("no record parses"));
    assert!(warning(1, "xor").unwrap().contains("changes byte 4"));
    for pack in fuzzpilot_engine::packs::PACKS {
        assert_eq!(pack.recipe().unwrap().warning(), None, "{}", pack.name);
    }
}
