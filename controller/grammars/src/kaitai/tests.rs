//! Each test checks the generated inputs with a parser of its own.

use super::*;
use fuzzpilot_engine::blob::Blob;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use std::collections::BTreeSet;
use std::fs;

const META: &str = "meta: {id: demo, endian: be}\n";
const CHUNKS: &str = r#"
seq:
  - {id: magic, contents: [0x89, "DEMO"]}
  - {id: chunks, type: chunk, repeat: until, repeat-until: _.tag == "STOP" or _io.eof}
types:
  chunk:
    seq:
      - {id: len_body, type: u4}
      - {id: tag, type: str, size: 4}
      - id: body
        size: len_body
        type:
          switch-on: tag
          cases: {'"LIST"': numbers, '"NAME"': strz, '"PACK"': packed}
      - {id: crc, type: u4}
  numbers:
    seq:
      - {id: num_items, type: u1}
      - {id: items, type: u2le, repeat: expr, repeat-expr: num_items + 1}
  packed:
    seq:
      - {id: inner, type: numbers, process: zlib, size-eos: true}
"#;

fn load(text: &str) -> Result<Spec, ImportError> {
    Spec::load(Path::new("demo.ksy"), text.as_bytes(), &|_| None)
}

fn recipe(body: &str) -> Recipe {
    load(&format!("{META}{body}")).unwrap().recipe(&[]).unwrap()
}

fn number(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |sum, &byte| sum << 8 | byte as usize)
}

#[test]
fn lengths_counts_checksums_and_deflated_data_agree_in_every_case() {
    let is_list = |body: &[u8]| body.len() == 1 + 2 * (body[0] as usize + 1);
    let mut tags = BTreeSet::new();
    for input in recipe(CHUNKS).fragments {
        let mut rest = input.strip_prefix(b"\x89DEMO").unwrap();
        while !rest.is_empty() {
            let (covered, after) = rest[4..].split_at(4 + number(&rest[..4]));
            assert_eq!(after[..4], crc32fast::hash(covered).to_be_bytes());
            let (tag, body) = covered.split_at(4);
            rest = &after[4..];
            match tag {
                b"LIST" => assert!(is_list(body)),
                b"NAME" => assert!(!body.is_empty()),
                b"PACK" => assert!(is_list(
                    &miniz_oxide::inflate::decompress_to_vec_zlib(body).unwrap()
                )),
                _ => assert_eq!(tag == b"STOP", rest.is_empty()),
            }
            tags.insert(tag.to_vec());
        }
    }
    for tag in ["LIST", "NAME", "PACK", "STOP"] {
        assert!(tags.contains(tag.as_bytes()), "{tag}");
    }
}

#[test]
fn plain_records_give_a_layout_and_their_tags_give_words() {
    let recipe = recipe(CHUNKS);
    let layout = json!({"deflate": "zlib", "records": {
        "start": 5, "header": 8, "trailer": 4, "length": {"at": 0, "width": 4},
        "type": {"at": 4, "width": 4}, "last": ["STOP"],
        "checksums": [{"kind": "crc32", "field": {"at": -4, "width": 4}, "from": 4}]}});
    assert_eq!(recipe.layout, serde_json::from_value(layout).unwrap());
    assert_eq!(recipe.warning(), None);
    assert_eq!(
        recipe.word_groups,
        [["LIST", "NAME", "PACK"].map(Blob::from)]
    );
    assert_eq!(*recipe.tokens[0], *b"\x89DEMO");
}

#[test]
fn each_guess_at_a_checksum_gives_a_recipe_whose_layout_fits() {
    let spec = load(&format!("{META}{CHUNKS}")).unwrap();
    let others: Vec<Recipe> = spec.other_recipes(&[]).collect();
    assert_eq!(others.len(), 2);
    assert!(
        others
            .iter()
            .all(|other| other.layout.is_some() && other.warning().is_none())
    );
    assert_ne!(others[0].fragments, others[1].fragments);
}

#[test]
fn conditions_on_bits_and_masks_go_both_ways() {
    let spec = "
seq:
  - {id: has_name, type: b1}
  - {id: kind, type: b7, enum: kinds}
  - {id: flags, type: u2}
  - {id: name, type: strz, if: has_name}
  - {id: extra, contents: X, if: (flags >> 9) & 7 == 5}
  - {id: wide, type: u4, valid: {min: 70000}, if: kind == kinds::wide}
enums:
  kinds: {3: narrow, 0x41: {id: wide}}";
    let mut seen = BTreeSet::new();
    for input in recipe(spec).fragments {
        let mut rest = &input[3..];
        let parts = [
            input[0] >= 0x80,
            (input[1] >> 1) & 7 == 5,
            input[0] & 0x7f == 0x41,
        ];
        if parts[0] {
            rest = &rest[memchr::memchr(0, rest).unwrap() + 1..];
        }
        if parts[1] {
            rest = rest.strip_prefix(b"X").unwrap();
        }
        assert_eq!(rest.len(), if parts[2] { 4 } else { 0 });
        assert!(rest.is_empty() || number(rest) >= 70_000);
        seen.extend(parts.into_iter().enumerate());
    }
    assert_eq!(seen.len(), 6);
}

#[test]
fn offsets_lead_to_their_instances() {
    let spec = "
seq:
  - {id: len_file, type: u2}
  - {id: num_entries, type: u1}
  - {id: entries, type: entry, repeat: expr, repeat-expr: num_entries}
types:
  entry:
    seq: [{id: ofs_words, type: u2}, {id: len_body, type: u1}]
    instances:
      body: {pos: ofs_words * 2, size: len_body, type: table}
  table:
    seq: [{id: magic, contents: TB}, {id: text, type: strz}]";
    let inputs = recipe(spec).fragments;
    assert!(inputs.iter().any(|input| input[2] > 1));
    for input in inputs {
        assert_eq!(number(&input[..2]), input.len());
        for entry in input[3..].chunks(3).take(input[2].into()) {
            let body = &input[2 * number(&entry[..2])..][..entry[2].into()];
            assert!(
                body.starts_with(b"TB") && body.ends_with(b"\0"),
                "{input:?}"
            );
        }
    }
}

#[test]
fn a_stream_grows_for_an_instance_that_fills_it_later() {
    let spec = "
seq:
  - {id: len, type: u1}
  - {id: slot, type: slot, size: len}
  - {id: padding, size: len % 2}
instances:
  name: {io: slot._io, pos: 0, type: strz}
types:
  slot: {}";
    for input in recipe(spec).fragments {
        let len = usize::from(input[0]);
        assert_eq!(input.len(), 1 + len + len % 2);
        assert_eq!(memchr::memchr(0, &input), Some(len));
    }
}

#[test]
fn content_follows_a_size_that_cannot_follow_it() {
    let spec = "
seq:
  - {id: flags, type: u1}
  - {id: colors, type: colors, size: (2 << (flags & 7)) * 3}
types:
  colors:
    seq: [{id: colors, contents: RGB, repeat: eos}]";
    for input in recipe(spec).fragments {
        assert_eq!(input[1..], b"RGB".repeat(2 << (input[0] & 7)));
    }
}

#[test]
fn the_byte_order_can_switch_and_bytes_can_be_masked() {
    let spec = "
seq: [{id: order, type: str, size: 2}, {id: body, type: body}]
types:
  body:
    meta:
      endian: {switch-on: _root.order, cases: {'\"II\"': le, '\"MM\"': be}}
    seq:
      - {id: answer, type: u2, valid: 42}
      - {id: masked, type: word, size: 2, process: xor(0x20)}
  word:
    seq: [{id: text, contents: ok}]";
    let inputs = BTreeSet::from_iter(recipe(spec).fragments);
    assert_eq!(inputs, ["II*\0OK", "MM\0*OK"].map(Blob::from).into());
}

#[test]
fn a_seed_lends_its_values_and_gains_each_kind_of_record() {
    let spec = "
seq:
  - {id: size, type: u1}
  - {id: version, type: s2le}
  - {id: num_records, type: u1}
  - {id: records, type: record, repeat: expr, repeat-expr: num_records}
types:
  record:
    seq:
      - {id: kind, type: u1}
      - {id: len, type: u1}
      - {id: body, size: len, type: {switch-on: kind, cases: {1: u1, 2: u2, 3: u4}}}
    ";
    let seed = b"\x15\xfe\xff\x02\x09\x05first\x02\x02ab-after".to_vec();
    let recipe = load(&format!("{META}{spec}"))
        .unwrap()
        .recipe(std::slice::from_ref(&seed))
        .unwrap();
    let mut kinds = BTreeSet::new();
    for input in &recipe.fragments[..32] {
        assert_eq!(input[..3], [input.len() as u8, 0xfe, 0xff]);
        let (mut rest, mut records) = (&input[4..], Vec::new());
        for _ in 0..input[3] {
            records.extend(rest.split_off(..2 + usize::from(rest[1])));
        }
        assert_eq!(rest, b"-after");
        assert!(records.contains(&&seed[4..11]) && records.contains(&&seed[11..15]));
        kinds.extend(records.iter().map(|record| record[0]));
    }
    assert!(kinds.is_superset(&[1, 2, 3].into()));
}

#[test]
fn expressions_follow_kaitais_rules() {
    for (expression, value) in [
        ("1 + 2 * 3 << 1", 14),
        ("\"6 & 3 == 2 and not 1 > 2 ? 7 : 8\"", 7),
        ("-7 % 4 + -7 / 2 + 0b1_0000", 13),
        ("'\"a\\tb\".length + \"1f\".to_i(16)'", 34),
        ("'[3, 300].min + [5, 9][1] + sizeof<u4> + 2.5e1.to_i'", 41),
        ("(~0 & 0o17).as<u1>", 15),
    ] {
        let spec = format!("seq:\n  - id: result\n    type: u1\n    valid: {expression}");
        assert_eq!(recipe(&spec).fragments, [Blob(vec![value])], "{expression}");
    }
}

#[test]
fn imports_are_found_beside_and_above_and_may_form_a_circle() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        (
            "image/main",
            "meta: {id: main, imports: [/common/head, tail]}\nseq: [{id: a, type: 'head::magic'}, {id: b, type: tail}]",
        ),
        (
            "common/head",
            "meta: {id: head, imports: [../image/main]}\ntypes: {magic: {seq: [{contents: H}]}}",
        ),
        ("image/tail", "meta: {id: tail}\nseq: [{contents: T}]"),
    ] {
        let path = folder.path().join(name).with_extension("ksy");
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let recipe = import_file(&folder.path().join("image/main.ksy")).unwrap();
    assert_eq!(
        (&*recipe.name, recipe.fragments),
        ("main", vec!["HT".into()])
    );
}

#[test]
fn errors_name_the_line_and_the_cause() {
    let field = "seq:\n  - id: first\n    type: u1\n  - id: second\n";
    for (body, line, cause) in [
        (
            format!("{field}    type: nothing"),
            6,
            "unknown type `nothing`",
        ),
        (
            format!("{field}    size: first +"),
            6,
            "expected a name or value",
        ),
        (
            format!("{field}    repeat_expr: 3"),
            6,
            "unknown key `repeat_expr`",
        ),
        (
            format!("{field}    size: 1\n    if: first == a::b"),
            7,
            "no enum has `a::b`",
        ),
        (format!("{field}    size: third"), 5, "past `second`"),
        (format!("{field}\tsize: 1"), 6, "tab"),
    ] {
        let error = load(&format!("{META}{body}"))
            .and_then(|spec| spec.recipe(&[]))
            .unwrap_err();
        assert!(
            error.line == Some(line) && error.cause.contains(cause),
            "{error}"
        );
    }
    let error = load("meta:\n  id: a\n  imports:\n    - gone")
        .err()
        .unwrap();
    assert!(
        error.line == Some(4) && error.cause.contains("`gone`"),
        "{error}"
    );
}

#[test]
fn a_bom_crlf_and_blank_lines_change_nothing() {
    let text = format!("\u{feff}{META}{CHUNKS}").replace('\n', "\r\n\r\n");
    assert_eq!(load(&text).unwrap().recipe(&[]).unwrap(), recipe(CHUNKS));
}

#[test]
fn endless_and_huge_specs_are_refused() {
    let size = |expression: String| format!("seq: [{{id: a, size: '{expression}'}}]");
    let text = "x".repeat(100_000);
    for body in [
        "seq: [{id: again, type: demo}]".to_owned(),
        "seq: [{id: a, size: b}]\ninstances: {b: {value: b + b}}".to_owned(),
        "seq: [{id: a, size: 0, repeat: until, repeat-until: false}]".to_owned(),
        "seq: [{id: a, size: 0xffffffffff}]".to_owned(),
        size("(".repeat(50_000)),
        size("-".repeat(50_000)),
        size("a+".repeat(50_000)),
        size("a?a:".repeat(50_000)),
        format!("doc: {}", "[".repeat(50_000)),
        format!("doc: &a {text}\nmore: [{}]", "*a,".repeat(200)),
        format!("doc: {}", text.repeat(6)),
    ] {
        let result = load(&format!("{META}{body}")).and_then(|spec| spec.recipe(&[]));
        assert!(result.is_err(), "{body:.60}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_mixture_of_keys_gives_a_recipe_or_an_error(
        fields in prop::collection::vec(prop::sample::subsequence(&[
            "size: n - 2", "repeat: eos", "if: n & 4 != 0", "terminator: 0", "process: rol(n)", "valid: {max: 3}",
        ][..], 0..3), 2),
        kind in prop::sample::select(&["u8", "s1", "b3", "f4", "str", "strz", "inner"][..]),
        seed in prop::collection::vec(0_u8..5, 0..24),
        pos in prop::sample::select(&["0", "n", "_io.size - 1", "-n << 70"][..]),
    ) {
        let text = format!(
            "{META}seq: [{{id: n, type: s1}}, {{id: a, type: {kind}, {}}}]\n\
             instances: {{b: {{pos: {pos}, type: {kind}, {}}}}}\n\
             types: {{inner: {{seq: [{{id: x, type: b5}}]}}}}",
            fields[0].join(", "),
            fields[1].join(", "),
        );
        if let Ok(recipe) = load(&text).unwrap().recipe(&[seed]) {
            prop_assert!(recipe.fragments.iter().all(|input| (1..=64 << 10).contains(&input.len())));
        }
    }
}
