//! `check`, `list`, `show` and `sample`.

use crate::support::*;
use fuzzpilot_engine::packs::{PACKS, Pack};
use fuzzpilot_engine::recipe::Recipe;
use serde_json::{Value, json};
use std::fs;

struct Outcome {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

/// The folder that `fpctl` runs in.
struct Folder(Workspace);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let workspace = Workspace::new();
        for (name, text) in files {
            workspace.write(name, text);
        }
        Self(workspace)
    }

    fn run(&self, arguments: &str) -> Outcome {
        let output = self
            .0
            .fpctl(&format!("recipe {arguments}"))
            .output()
            .unwrap();
        Outcome {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    fn succeed(&self, arguments: &str) -> String {
        let outcome = self.run(arguments);
        assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(0), ""));
        outcome.stdout
    }

    #[track_caller]
    fn fail(&self, arguments: &str, code: i32, cause: &str) {
        let outcome = self.run(arguments);
        assert_eq!(outcome.code, Some(code));
        assert!(outcome.stderr.contains(cause), "{}", outcome.stderr);
    }

    fn samples(&self, arguments: &str, output: &str) -> Vec<Vec<u8>> {
        let report = self.succeed(&format!("sample {arguments} -o {output}"));
        let folder = self.0.path(output);
        let count = fs::read_dir(&folder).unwrap().count();
        assert_eq!(report, format!("{count} samples in {output}\n"));
        (0..count)
            .map(|number| fs::read(folder.join(format!("{number:06}"))).unwrap())
            .collect()
    }
}

#[test]
fn check_names_every_bad_file_with_its_cause_and_goes_on() {
    let folder = Folder::with(&[
        ("good.json", "\u{feff}{\"Tokens\": [\"a\"]}\r\n"),
        ("half.json", "{\"tokens\": ["),
        ("loop.json", r#"{"grammar": {"start": ["<start>"]}}"#),
    ]);
    assert_eq!(folder.succeed("check good.json"), "good.json: ok\n");
    let outcome = folder.run("check half.json loop.json gone.json good.json");
    assert_eq!(
        (outcome.code, outcome.stdout.as_str()),
        (Some(1), "good.json: ok\n")
    );
    let starts = [
        "half.json: not valid JSON",
        "loop.json: grammar: rule \"start\" can never end",
        "gone.json: cannot read it",
    ];
    assert_eq!(outcome.stderr.lines().count(), starts.len());
    for (line, start) in outcome.stderr.lines().zip(starts) {
        assert!(line.starts_with(start), "{line}");
    }
}

#[test]
fn a_recipe_cannot_send_escape_sequences_to_the_terminal() {
    let outcome = Folder::with(&[("a.json", r#"{"\u001b[2J": 1}"#)]).run("check a.json");
    assert!(outcome.stderr.contains("unknown field") && !outcome.stderr.contains('\x1b'));
}

#[test]
fn list_has_a_line_for_each_pack() {
    let list = Folder::with(&[]).succeed("list");
    assert_eq!(list.lines().count(), PACKS.len());
    for (line, pack) in list.lines().zip(PACKS) {
        let (name, description) = line.split_once(' ').unwrap();
        assert_eq!(
            (name, description.trim()),
            (pack.name, pack.recipe().unwrap().description.as_str())
        );
    }
}

#[test]
fn show_prints_a_pack_that_reads_back_the_same() {
    let shown = Folder::with(&[]).succeed("show PNG");
    assert!(
        Recipe::parse(shown.as_bytes()).unwrap() == Pack::named("png").unwrap().recipe().unwrap()
    );
}

#[test]
fn show_prefers_a_file_to_a_pack_and_converts_a_grammar_mutator_file() {
    let folder = Folder::with(&[("json", r#"{"<START>": [["a", "<b>"]], "<b>": [["c"]]}"#)]);
    let shown = folder.succeed("show json");
    assert!(shown.contains("\"grammar\""));
    let converted = Folder::with(&[("converted.json", &shown)]);
    assert_eq!(
        converted.samples("converted.json --what generated --count 1", "out"),
        [b"ac"]
    );
    folder.fail("show no-such-pack", 1, "no-such-pack: cannot read it");
}

#[test]
fn sample_writes_every_fragment_unchanged() {
    let folder = Folder::with(&[("a.json", r#"{"fragments": ["one\r\n", {"hex": "00ff"}]}"#)]);
    assert_eq!(
        folder.samples("a.json --what fragments", "new/folder"),
        [&b"one\r\n"[..], b"\0\xff"]
    );
}

#[test]
fn the_seed_decides_the_samples() {
    for what in ["json --what generated", "png --what mutated"] {
        let folder = Folder::with(&[]);
        let run = |seed: u32, output: &str| {
            folder.samples(&format!("{what} --count 20 --seed {seed}"), output)
        };
        let first = run(1, "a");
        assert_eq!(first.len(), 20);
        assert!(first == run(1, "b") && first != run(2, "c"));
    }
}

#[test]
fn mutated_samples_are_edited_fragments() {
    let fragments = Pack::named("png").unwrap().recipe().unwrap().fragments;
    let samples = Folder::with(&[]).samples("png --what mutated --count 20", "out");
    assert!(samples.iter().all(|sample| sample.starts_with(b"\x89PNG")));
    let edited = samples
        .iter()
        .filter(|sample| !fragments.contains(&sample.as_slice().into()));
    assert!(edited.count() >= 18);
}

#[test]
fn sample_says_what_the_recipe_lacks_and_writes_nothing() {
    let folder = Folder::with(&[
        ("bare.json", "{}"),
        ("text.json", r#"{"fragments": ["a"]}"#),
    ]);
    folder.fail(
        "sample bare.json --what fragments -o out",
        1,
        "bare.json has no fragments",
    );
    folder.fail(
        "sample text.json --what generated -o out",
        1,
        "text.json has no grammar",
    );
    folder.fail(
        "sample text.json --what mutated -o out",
        1,
        "text.json has no layout",
    );
    assert!(!folder.0.path("out").exists());
}

#[test]
fn sample_never_overwrites() {
    let folder = Folder::with(&[("000000", "mine")]);
    folder.fail("sample json --what fragments -o .", 1, "is not empty");
    assert_eq!(fs::read(folder.0.path("000000")).unwrap(), b"mine");
}

#[test]
fn wrong_usage_exits_with_2() {
    let folder = Folder::with(&[]);
    folder.fail("check", 2, "<FILES>");
    folder.fail(
        "sample json --what generated --count 0 -o out",
        2,
        "--count",
    );
}

#[test]
fn check_takes_a_folder_and_points_out_an_unused_rule() {
    let typo = r#"{"grammar": {"start": ["<exrp>"], "expr": ["1"]}}"#;
    let report = Folder::with(&[("a.json", "{}"), ("b.json", typo)]).succeed("check .");
    let start = "./a.json: ok\n./b.json: ok, but nothing uses the grammar rules [\"expr\"]";
    assert!(report.starts_with(start), "{report}");
    Folder::with(&[]).fail("check .", 1, "has no *.json file");
    Folder::with(&[]).fail("show sqll", 1, "`fpctl recipe list` names the packs");
}

#[test]
fn check_and_list_print_json() {
    let folder = Folder::with(&[("a.json", "{}"), ("b.json", "[]")]);
    let outcome = folder.run("check . --json");
    let expected = json!([
        {"file": "./a.json", "error": null, "warning": null},
        {"file": "./b.json", "error": "./b.json: a recipe is one JSON object", "warning": null},
    ]);
    assert_eq!(
        serde_json::from_str::<Value>(&outcome.stdout).unwrap(),
        expected
    );
    assert_eq!(outcome.code, Some(1));

    let packs: Vec<Value> = serde_json::from_str(&folder.succeed("list --json")).unwrap();
    assert!(
        packs
            .iter()
            .map(|pack| &pack["name"])
            .eq(PACKS.iter().map(|pack| pack.name))
    );
}

#[test]
fn a_mistake_is_answered_with_its_fix() {
    let cases = [
        (" \n", "it is empty"),
        (
            "{\n  \"priority\": 1 // low\n}",
            "remove the comment at line 2",
        ),
        ("```json\n{}\n```", "remove the Markdown fence"),
        ("{'tokens': []}", "use double quotes"),
        (r#"{"tokens": ["\#"]}"#, "invalid escape"),
        (r#"{"operators": {"arith": NaN}}"#, "a finite number"),
        (r#"{"priority": "5"}"#, "expected a whole number"),
        (r#"{"tokns": []}"#, "`tokns`; the nearest is tokens"),
        (r#"{"ttl": 5}"#, "the nearest is ttl_sec"),
        (
            r#"{"applies_to": {"contain": "a"}}"#,
            "the nearest is contains",
        ),
        (
            r#"{"layout": {"checksums": [{"kind": "crc23"}]}}"#,
            "the nearest is crc32",
        ),
        (r#"{"zzzzzz": 1}"#, "expected one of `version`"),
        (
            r#"{"tokens": ["a"], "tokens": ["b"]}"#,
            "\"tokens\" is given twice at line 1",
        ),
        (
            r#"{"grammar": {"start": ["a"], "start": ["b"]}}"#,
            "\"start\" is given twice",
        ),
        (
            r#"{"id": "s1", "dictionary_tokens": []}"#,
            "`fpctl recipe import`",
        ),
    ];
    for (json, fix) in cases {
        Folder::with(&[("a.json", json)]).fail("check a.json", 1, fix);
    }
}

#[test]
fn fields_take_any_case_at_any_depth_but_rules_keep_theirs() {
    let clean = r#"{"priority": 7, "grammar": {"start": ["<A>"], "A": [{"hex": "00"}]}}"#;
    let untidy = r#"{"Priority": 7.0, "GRAMMAR": {"start": ["<A>"], "A": [{"Hex": "00"}]},
        "applies_to": {"contains": null}}"#;
    let show = |json| Folder::with(&[("a.json", json)]).succeed("show a.json");
    assert_eq!(show(untidy), show(clean));
    assert!(show(clean).contains("\"A\""));
}

#[test]
fn show_escapes_what_would_steer_a_terminal() {
    let description = "é\u{9b}2J\u{202e}\u{7f}";
    let recipe = json!({"description": description, "tokens": ["word"]}).to_string();
    let shown = Folder::with(&[("odd.json", &recipe)])
        .run("show odd.json")
        .stdout;
    assert!(shown.contains(r"é\u009b2J\u202e\u007f"), "{shown}");
    let shown: Value = serde_json::from_str(&shown).unwrap();
    assert_eq!(shown["description"], description);
}
