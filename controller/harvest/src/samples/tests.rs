//! Harvests small trees for a toy target, whose statements are `make NAME;` and `VERB NAME;`.

use super::format::Format;
use super::{Clues, Harvester, Progress, dictionaries, statements, thinning};
use crate::Tree;
use crate::tree::tests::folder_with;
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_engine::probe::Outcome;
use std::collections::BTreeSet;

const VERBS: [&str; 9] = [
    "make", "show", "sort", "flip", "fold", "grow", "trim", "swap", "spin",
];
const SEED: &str = "make a;\nshow a;\n";

/// Each verb has an edge, which it reaches only on a name that was made. `#` starts a comment.
fn execute(input: &[u8]) -> Outcome {
    let text = String::from_utf8_lossy(input);
    let code: String = text
        .lines()
        .flat_map(|line| line.split('#').next())
        .collect();
    let (mut edges, mut names, mut is_rejected) = (BTreeSet::from([100]), Vec::new(), false);
    for statement in code.split(';').filter(|one| !one.trim().is_empty()) {
        let (verb, name) = statement.trim().split_once(' ').unwrap_or_default();
        names.extend((verb == "make").then_some(name));
        match VERBS.iter().position(|known| *known == verb) {
            Some(edge) if names.contains(&name) => edges.insert(edge as u32),
            _ => {
                is_rejected = true;
                break;
            }
        };
    }
    Outcome {
        edges: Vec::from_iter(edges),
        is_rejected,
        ..Outcome::default()
    }
}

#[derive(Default)]
struct Harvest {
    inputs: Vec<String>,
    verbs: BTreeSet<&'static str>,
    samples: Vec<String>,
}

fn harvest(files: &[(&str, &[u8])]) -> Harvest {
    let folder = folder_with(files);
    let tree = Tree::open(folder.path(), &[], &Cancel::default()).unwrap();
    let clues = Clues {
        seeds: &[SEED.into()],
        extensions: &["toy".into()],
        words: &VERBS.map(Vec::from),
    };
    let mut result = Harvest::default();
    let mut run = |inputs: &[Vec<u8>]| {
        let mut outcomes = Vec::from_iter(inputs.iter().map(|input| execute(input)));
        for (input, outcome) in inputs.iter().zip(&mut outcomes) {
            let verbs = outcome.edges.iter().flat_map(|&e| VERBS.get(e as usize));
            outcome.new_edges = verbs.filter(|verb| result.verbs.insert(verb)).count() as u32;
            result.inputs.push(String::from_utf8_lossy(input).into());
        }
        Some(outcomes)
    };
    let mut harvester = Harvester::start(&tree, &clues, &mut run).unwrap();
    while harvester.step(&mut run) != Some(Progress::Finished) {}
    let samples = harvester.recipe("source").map(|recipe| recipe.samples);
    let text = |sample: &[u8]| String::from_utf8_lossy(sample).into_owned();
    result.samples = samples.iter().flatten().map(|s| text(s)).collect();
    result
}

#[test]
fn every_place_in_a_tree_gives_its_input() {
    let found = harvest(&[
        ("a/one.toy", b"# A comment.\nmake x;\n\nsort x;\n"),
        ("doc/guide.md", b"Text.\n\n```toy\nmake y;\nflip y;\n```\n"),
        (
            "test/unit.c",
            b"run(\"make z;\\n\" /* joined */ \"fold z;\");",
        ),
        ("test/suite.script", b"check 1 { make q; grow q; } {ok}"),
        (
            "test/cases.db",
            b"\0\0\0\0Wmake longer; trim longer;\0\0\0\0",
        ),
        ("test/cases.list", b"case one\nmake r;\nswap r;\n----\nok\n"),
    ]);
    assert_eq!(found.verbs, BTreeSet::from_iter(VERBS[..8].iter().copied()));
    assert!(found.samples.contains(&"make x;\nsort x;\n".into()));
}

#[test]
fn a_block_runs_behind_the_statements_that_it_needs_and_no_others() {
    let script = "t {make one;\nmake two;\n}\nt {nonsense two}\nt {\n  spin two\n}\n";
    let windows = format!("\u{feff}\r\n{}", script.replace('\n', "\r\n"));
    for script in [script, &windows] {
        let found = harvest(&[("test/a.script", script.as_bytes())]);
        assert!(
            found.samples.contains(&"make two;\nspin two;\n".into()),
            "{:?}",
            found.samples
        );
    }
}

#[test]
fn a_large_file_is_cut_into_pieces_that_are_valid_alone() {
    let filler = (0..400).map(|number| format!("make n{number};\nshow n{number};\n"));
    let file = format!("make far;\n{}spin far;\n", String::from_iter(filler));
    let found = harvest(&[("big.toy", file.as_bytes())]);
    let sample = found.samples.iter().find(|sample| sample.contains("spin"));
    assert!(sample.is_some_and(|s| s.len() < 700 && execute(s.as_bytes()).is_accepted()));
}

#[test]
fn junk_and_near_duplicates_do_not_delay_a_find() {
    let case = |number| format!("t {{make n{number}; show n{number}}} {{{number} rows}}\n");
    let script = String::from_iter((0..500).map(case)) + "t {make a; spin a}";
    let found = harvest(&[("test/a.script", script.as_bytes())]);
    let runs = found.inputs.iter().position(|input| input.contains("spin"));
    assert!(runs.is_some_and(|runs| runs < 80), "{runs:?}");
}

#[test]
fn no_secret_is_run() {
    let found = harvest(&[
        (".env", b"make hush;"),
        ("server.key", b"make hush;"),
        ("a.toy", b"-----BEGIN PRIVATE KEY-----\nmake hush;"),
        ("a.c", b"f(\"hush -----BEGIN PRIVATE \" \"KEY\\x2d----\");"),
    ]);
    let is_secret = |input: &&String| input.contains("make hush") || input.contains("KEY-----");
    assert_eq!(found.inputs.iter().find(is_secret), None);
}

#[test]
fn the_dictionary_that_is_named_after_the_format_is_chosen() {
    let folder = folder_with(&[
        ("f/other.dict", b"\"no\"\n"),
        ("f/toy.dict", b"k=\"yes\"\r\n"),
    ]);
    let tree = Tree::open(folder.path(), &[], &Cancel::default()).unwrap();
    let clues = Clues {
        extensions: &["toy".into()],
        ..Clues::default()
    };
    assert_eq!(
        dictionaries(&tree, &clues, "d").unwrap().tokens,
        ["yes".into()]
    );
}

#[test]
fn a_statement_keeps_its_block_and_one_space_for_each_level() {
    let mut format = Format::new(&Clues::default());
    format.ignores_indentation = true;
    format.comments = vec![(b"--", b"\n")];
    let text = b"if a then -- why\n    f('--',\n        2)\nend\n\nb = 1\n";
    let expected = ["if a then\n f('--',\n  2)\nend", "b = 1"].map(Vec::from);
    assert_eq!(statements::split(text, &format), expected);
}

#[test]
fn thinning_keeps_the_root_and_loses_no_item() {
    let list = |item: fn(usize) -> String, gap: &str| Vec::from_iter((0..200).map(item)).join(gap);
    let json = format!(
        "{{\"v\": 1, \"list\": [{}]}}",
        list(|n| format!("{{\"k\": {n}}}"), ", ")
    );
    let xml = format!(
        "<?xml?><r a='1'>{}</r>",
        list(|n| format!("<k>{n}</k>"), "\n")
    );
    let cases = [
        (json, "{\"v\": 1, \"list\": [", "}]}"),
        (xml, "<?xml?><r a='1'>", "</k></r>"),
    ];
    for (text, start, end) in cases {
        let variants = thinning::thin(text.as_bytes(), 300, text.starts_with('<'));
        let variants = Vec::from_iter(variants.iter().map(|v| String::from_utf8_lossy(v)));
        for variant in &variants {
            assert!(
                variant.starts_with(start) && variant.ends_with(end),
                "{variant}"
            );
            assert!(variant.len() < 400);
        }
        assert!((0..200).all(|n| variants.iter().any(|v| v.contains(&n.to_string()))));
    }
}

/// Text that is dense with what the scanners look for.
pub(super) fn tricky_text() -> impl proptest::strategy::Strategy<Value = Vec<u8>> {
    use proptest::prelude::*;
    let parts = "\" ' ` \\ \\x \\u{ \\7 { } [ ] ( ) [[ [=[ < > </ /> <![CDATA[ <!-- <pre <<EOF EOF R r# \
        0x 0x1 7 ; , # /* */ // -- ``` .nf >>> \n \n \t \r \0 é make a \"\"\"";
    let parts = Vec::from_iter(parts.split(' ').chain([" ", "  "]));
    prop::collection::vec(prop::sample::select(parts), 0..300).prop_map(|p| p.concat().into())
}

pub(super) fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

proptest::proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn cutting_any_text_adds_nothing(text in tricky_text(), is_markup: bool) {
        let mut format = Format::new(&Clues::default());
        (format.ignores_indentation, format.has_semicolons) = (is_markup, !is_markup);
        format.comments = vec![(b"/*", b"*/"), (b"#", b"\n")];
        assert!(statements::split(&text, &format).concat().len() <= text.len());
        for variant in thinning::thin(&text, 100, is_markup) {
            assert!(variant.len() < text.len());
        }
    }
}
