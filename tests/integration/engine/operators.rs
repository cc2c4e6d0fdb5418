//! Each operator does what its name says.
//!
//! Operators are stacked, so a test states what holds for every output and what some output is.

use super::mutators::{isolating, mutator, outputs};
use crate::fitting;
use flate2::read::ZlibDecoder;
use fuzzpilot_engine::operators::Operator::{self, *};
use fuzzpilot_test_support::contains;
use serde_json::json;
use std::io::Read;

const CALL: &str = "f(a, 1);";

fn outputs_of(operator: Operator, input: &[u8]) -> Vec<Vec<u8>> {
    let mut recipe = json!({
        "operators": {operator.name(): 1},
        "tokens": ["TOK"],
        "word_groups": [["a", "mate"]],
        "phrases": ["use %s;"],
        "samples": ["g(x + y);"],
        "delimiters": [["|", "|"]],
    });
    if matches!(operator, Generate | Regenerate) {
        recipe["grammar"] = json!({"start": ["g(<value>);"], "value": ["new"]});
    }
    outputs(&mut mutator(&[recipe]), input, b"XYZ", 3000)
}

#[track_caller]
fn check(
    operator: Operator,
    input: &[u8],
    every: impl Fn(&[u8]) -> bool,
    some: impl Fn(&[u8]) -> bool,
) {
    let outputs = outputs_of(operator, input);
    for output in &outputs {
        assert!(every(output), "{operator} made {}", output.escape_ascii());
    }
    assert!(
        outputs.iter().any(|output| some(output)),
        "{operator} never made the example"
    );
}

fn is_subsequence(short: &[u8], long: &[u8]) -> bool {
    let mut rest = long.iter();
    short.len() < long.len() && short.iter().all(|byte| rest.any(|other| other == byte))
}

fn is_balanced(text: &[u8]) -> bool {
    let depth = text.iter().try_fold(0_usize, |depth, byte| match byte {
        b'(' => Some(depth + 1),
        b')' => depth.checked_sub(1),
        _ => Some(depth),
    });
    depth == Some(0)
}

#[test]
fn every_operator_changes_a_fitting_input_in_most_calls() {
    for &operator in Operator::ALL {
        let (input, partner) = (fitting::input(operator), fitting::partner(operator));
        let outputs = outputs(&mut mutator(&[isolating(operator)]), &input, &partner, 100);
        let changed = outputs.iter().filter(|output| **output != input).count();
        assert!(changed >= 90, "{operator}: {changed} of 100");
    }
}

#[test]
fn bits_and_integers_change_in_place() {
    let single_bits = |out: &[u8]| out.len() == 8 && out.iter().all(|byte| byte.count_ones() <= 1);
    check(BitFlip, &[0; 8], single_bits, |out| out[7] == 0x80);
    check(
        OverwriteRange,
        b"abcdefgh",
        |out| out.len() == 8,
        |out| out.windows(4).any(|run| run == [run[0]; 4]),
    );
    for largest in [i32::MAX.to_be_bytes(), i32::MAX.to_le_bytes()] {
        check(
            Interesting,
            &[0x55; 4],
            |out| out.len() == 4,
            |out| out == largest,
        );
    }
    for carried in [[0x56, 0x00, 0x55], [0x55, 0x00, 0x56]] {
        check(
            Arith,
            &[0x55, 0xff, 0x55],
            |out| out.len() == 3,
            |out| out == carried,
        );
    }
}

#[test]
fn blocks_are_cloned_deleted_inserted_and_spliced() {
    let only = |out: &[u8], bytes: &[u8]| out.iter().all(|byte| bytes.contains(byte));
    check(
        CloneBlock,
        b"abc",
        |out| is_subsequence(b"abc", out) && only(out, b"abc"),
        |out| out == b"abcbc",
    );
    check(
        DeleteBlock,
        b"abcdefgh",
        |out| is_subsequence(out, b"abcdefgh"),
        |out| out == b"abefgh",
    );
    check(
        InsertRun,
        b"abc",
        |out| is_subsequence(b"abc", out),
        |out| contains(out, [0; 16]),
    );
    check(
        Splice,
        b"abc",
        |out| only(out, b"abcXYZ") && !only(out, b"abc"),
        |out| out == b"aYZ",
    );
}

#[test]
fn tokens_are_inserted_and_written_over() {
    let only_adds_tokens = |out: &[u8]| String::from_utf8_lossy(out).replace("TOK", "") == "abcd";
    check(InsertToken, b"abcd", only_adds_tokens, |out| {
        out == b"abTOKcd"
    });
    check(
        OverwriteToken,
        b"abcdef",
        |out| out.len() == 6 && contains(out, b"TOK"),
        |out| out == b"aTOKef",
    );
}

#[test]
fn fields_are_blanked_and_a_token_fills_a_header() {
    let is_blank = |out: &[u8]| out.iter().all(|byte| b"abcd\0\x01".contains(byte));
    check(BlankBlock, b"abcd", is_blank, |out| out == b"\0\0cd");
    check(BlankBlock, b"abcd", is_blank, |out| {
        out.len() > 1000 && out.starts_with(b"ab\x01\0\x01\0")
    });
    for rest in [&b"TOKTOK"[..], &[0; 6]] {
        let is_header = |out: &[u8]| out.len() == 2048 && out.starts_with(b"TOK");
        check(TileToken, b"abcd", is_header, |out| {
            out[1080..].starts_with(rest)
        });
    }
}

#[test]
fn rename_changes_every_use_of_a_word() {
    let all_or_none = |out: &[u8]| out.iter().filter(|&&byte| byte == b'a').count() != 1;
    check(Rename, b"a = a + b", all_or_none, |out| {
        out == b"TOK = TOK + b"
    });
}

#[test]
fn text_operators_make_their_example_and_keep_brackets_balanced() {
    let cases = [
        (ReplaceWord, CALL, "f(TOK, 1);"),
        (NeighborWord, CALL, "f(mate, 1);"),
        (InsertWord, CALL, "f(a TOK, 1);"),
        (FillString, "f('old');", "f('TOK');"),
        (WrapCall, CALL, "f(TOK(a), 1);"),
        (InsertPhrase, "a;", "a;use a;"),
        (ReuseWord, CALL, "f(a, a);"),
        (ChangeNumber, CALL, "f(a, 65535);"),
        (ChangeSymbol, "a + b", "a * b"),
        (AddArgument, CALL, "f(a, 1,a);"),
        (DeleteSpan, CALL, "f(a);"),
        (RepeatSpan, CALL, "f(a, 1, 1);"),
        (CopySpan, CALL, "f(1, 1);"),
        (NestSpan, CALL, "f(f(a, 1), 1);"),
        (SpliceTree, CALL, "f(x + y);"),
        (SpliceStatement, CALL, "f(a, 1);g(x + y);"),
        (SpliceContext, "f(a + 1);", "f(a + y);"),
        (SpliceOperand, CALL, "f(g(x + y), 1);"),
        (SpliceWord, CALL, "f(x, 1);"),
        (JoinFragment, CALL, "f(a, 1);\ng(x + y);"),
        (Generate, CALL, "g(new);"),
        (Regenerate, "h; g(a + 1); k", "h; g(new); k"),
        (Fragment, CALL, "g(x + y);"),
    ];
    for (operator, input, example) in cases {
        check(operator, input.as_bytes(), is_balanced, |out| {
            out == example.as_bytes()
        });
    }
}

#[test]
fn fields_are_dropped_and_repeated() {
    for example in ["a|c", "a|b|b|c"] {
        check(
            EditField,
            b"a|b|c",
            |out| out[0] != b'b',
            |out| out == example.as_bytes(),
        );
    }
}

#[test]
fn markov_continues_as_the_samples_do() {
    check(Markov, b"#(x", |out| out != b"#(x", |out| out == b"#(x + y");
}

/// A PNG chunk's type and payload.
pub type Chunk = (Vec<u8>, Vec<u8>);

/// Panics on a wrong length or checksum.
pub fn chunks(file: &[u8]) -> Vec<Chunk> {
    let (mut rest, mut chunks) = (&file[8..], Vec::new());
    while let Some((len, after)) = rest.split_first_chunk() {
        let (body, after) = after.split_at(4 + u32::from_be_bytes(*len) as usize);
        assert_eq!(after[..4], crc32fast::hash(body).to_be_bytes());
        chunks.push((body[..4].to_vec(), body[4..].to_vec()));
        rest = &after[4..];
    }
    assert!(rest.is_empty());
    chunks
}

fn record_edits(operator: Operator) -> Vec<Vec<Chunk>> {
    let (input, partner) = (fitting::input(operator), fitting::partner(operator));
    let outputs = outputs(&mut mutator(&[isolating(operator)]), &input, &partner, 150);
    assert!(!outputs.is_empty());
    outputs.iter().map(|output| chunks(output)).collect()
}

fn inflated(chunks: &[Chunk]) -> Vec<u8> {
    let mut pixels = Vec::new();
    ZlibDecoder::new(&chunks[4].1[..])
        .read_to_end(&mut pixels)
        .unwrap();
    pixels
}

#[test]
fn record_operators_change_what_they_name_and_repair_the_rest() {
    let old = chunks(&fitting::input(AddRecord));
    let every = |operator: Operator, holds: &dyn Fn(&[Chunk]) -> bool| {
        for new in record_edits(operator) {
            assert!(new != old && holds(&new), "{operator} made {new:?}");
        }
    };
    let within = |part: &[Chunk], whole: &[Chunk]| part.iter().all(|chunk| whole.contains(chunk));
    let same_types = |new: &[Chunk]| {
        new.iter()
            .map(|chunk| &chunk.0)
            .eq(old.iter().map(|chunk| &chunk.0))
    };
    let resized = |new: &[Chunk]| {
        new.iter()
            .zip(&old)
            .any(|(new, old)| new.1.len() != old.1.len())
    };

    let has_old_types =
        |new: &[Chunk]| (old.iter()).all(|(kind, _)| new.iter().any(|chunk| chunk.0 == *kind));
    every(AddRecord, &|new| {
        new.len() > old.len() && has_old_types(new)
    });
    // A stack may go on to edit a record, but most outputs only add.
    let added = record_edits(AddRecord);
    assert!(added.iter().filter(|new| within(&old, new)).count() * 10 > added.len() * 8);
    every(DropRecord, &|new| {
        new.len() < old.len() && within(new, &old)
    });
    every(ReorderRecords, &|new| {
        new.len() == old.len() && within(&old, new)
    });
    every(RetypeRecord, &|new| {
        new.iter()
            .map(|chunk| &chunk.1)
            .eq(old.iter().map(|chunk| &chunk.1))
    });
    every(ResizeRecord, &same_types);
    assert!(record_edits(ResizeRecord).iter().any(|new| resized(new)));
    every(EditRecord, &same_types);
    every(EditDeflated, &|new| same_types(new) && new[..4] == old[..4]);
    let edited = record_edits(EditDeflated)
        .into_iter()
        .filter(|new| inflated(new) != inflated(&old));
    assert!(edited.count() > 100);
    let partners = &chunks(&fitting::partner(SpliceRecord))[3];
    assert!(
        record_edits(SpliceRecord)
            .iter()
            .any(|new| new.contains(partners))
    );
}

#[test]
fn characters_are_printable_and_statements_go_whole() {
    let is_printable = |out: &[u8]| out.iter().all(|byte| (b' '..=b'~').contains(byte));
    check(EditCharacters, b"f('a')", is_printable, |out| {
        out.starts_with(b"f('a%") && out.ends_with(b"')")
    });
    let input = b"a(1);\nb(2,\n3);\nc(4);";
    let is_shorter = |out: &[u8]| is_subsequence(out, input) && is_balanced(out);
    check(DeleteStatement, input, is_shorter, |out| {
        out == b"a(1);\nc(4);"
    });
}
