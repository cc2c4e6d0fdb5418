//! Every operator survives any input, and keeps to the length it is given.

use super::mutators::{isolating, mutator, outputs};
use crate::fitting;
use fuzzpilot_engine::MAX_INPUT;
use fuzzpilot_engine::mutator::Mutator;
use fuzzpilot_engine::operators::Operator::{self, *};

/// Returns the operators that never changed their input.
fn exercise(input_for: impl Fn(Operator) -> Vec<u8>, calls: usize) -> Vec<Operator> {
    let mut idle = Vec::new();
    for &operator in Operator::ALL {
        let (mut mutator, input) = (mutator(&[isolating(operator)]), input_for(operator));
        let mut has_changed_it = false;
        for partner in [&[][..], &fitting::partner(operator), &input] {
            for max_len in [0, 1, 2, 7, input.len(), input.len() + 1, usize::MAX] {
                for _ in 0..calls {
                    let Some(output) = mutator.mutate(&input, partner, max_len) else {
                        continue;
                    };
                    let len = output.len();
                    assert!(
                        (1..=max_len.min(MAX_INPUT)).contains(&len),
                        "{operator}: {len} bytes, max_len {max_len}"
                    );
                    has_changed_it |= output != input;
                }
            }
        }
        if !has_changed_it {
            idle.push(operator);
        }
        // The hard input must leave nothing behind that stops the work on an ordinary one.
        let (input, partner) = (fitting::input(operator), fitting::partner(operator));
        let later = outputs(&mut mutator, &input, &partner, 10);
        assert!(
            later.iter().any(|output| *output != input),
            "{operator} no longer works"
        );
    }
    idle
}

/// Asserts that each operator changed the input, unless `may_be_idle` excuses it.
#[track_caller]
fn assert_only_idle(mut idle: Vec<Operator>, may_be_idle: impl Fn(Operator) -> bool) {
    idle.retain(|&operator| !may_be_idle(operator));
    assert!(idle.is_empty(), "{idle:?} never changed the input");
}

/// Whether the operator needs words, delimiters or records, which a hard input may lack.
fn needs_structure(operator: Operator) -> bool {
    operator.reads_text() || operator.edits_records() || matches!(operator, EditField | Markov)
}

#[test]
fn empty() {
    let makes_bytes = |operator| matches!(operator, InsertRun | InsertToken | Generate | Fragment);
    assert_only_idle(exercise(|_| Vec::new(), 10), |operator| {
        !makes_bytes(operator)
    });
}

#[test]
fn one_byte() {
    for byte in *b"\0a(\"\\\xff" {
        assert_only_idle(exercise(|_| vec![byte], 3), |operator| {
            needs_structure(operator) || matches!(operator, DeleteBlock | Truncate)
        });
    }
}

#[test]
fn not_utf8() {
    let idle = exercise(
        |_| b"f(\xff\xfe, '\xc3', 1\x80);\0<\xe2\x82>\\\xf0".to_vec(),
        10,
    );
    assert_only_idle(idle, Operator::edits_records);
}

#[test]
fn fitting() {
    assert_eq!(exercise(fitting::input, 10), []);
}

#[test]
fn deeply_nested() {
    for (open, close) in [("(", ")"), ("<a>", "</a>"), ("[{", "")] {
        let input = format!("{}1{}", open.repeat(1500), close.repeat(1500));
        assert_only_idle(exercise(|_| input.clone().into_bytes(), 1), needs_structure);
    }
}

#[test]
fn one_mebibyte() {
    let idle = exercise(
        |operator| {
            let start = fitting::input(operator);
            // After a signature, the rest repeats: statements, or whole records.
            let mut input = [&start[..8], &start[8..].repeat(MAX_INPUT / 128)].concat();
            input.truncate(MAX_INPUT);
            input
        },
        1,
    );
    // These only add bytes, for which there is no room.
    let adding = [
        CloneBlock,
        InsertRun,
        InsertToken,
        InsertWord,
        WrapCall,
        InsertPhrase,
        AddArgument,
        RepeatSpan,
        NestSpan,
        JoinFragment,
        AddRecord,
        SpliceTeardown,
        StretchToken,
        MultiplySpan,
        DeepenSpan,
    ];
    assert_only_idle(idle, |operator| adding.contains(&operator));
}

#[test]
fn a_longer_input_is_skipped() {
    assert_eq!(
        Mutator::new(1).mutate(&vec![b'a'; MAX_INPUT + 1], b"", usize::MAX),
        None
    );
}
