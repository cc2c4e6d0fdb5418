//! Every operator survives any input, and keeps to the length it is given.

use super::mutators::{isolating, mutator};
use crate::fitting;
use fuzzpilot_engine::MAX_INPUT;
use fuzzpilot_engine::mutator::Mutator;
use fuzzpilot_engine::operators::Operator;

fn exercise(input_for: impl Fn(Operator) -> Vec<u8>, calls: usize) {
    let mut outputs = 0;
    for &operator in Operator::ALL {
        let (mut mutator, input) = (mutator(&[isolating(operator)]), input_for(operator));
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
                    outputs += 1;
                }
            }
        }
    }
    assert!(outputs > calls);
}

#[test]
fn empty() {
    exercise(|_| Vec::new(), 10);
}

#[test]
fn one_byte() {
    for byte in *b"\0a(\"\\\xff" {
        exercise(|_| vec![byte], 3);
    }
}

#[test]
fn not_utf8() {
    exercise(
        |_| b"f(\xff\xfe, '\xc3', 1\x80);\0<\xe2\x82>\\\xf0".to_vec(),
        10,
    );
}

#[test]
fn fitting() {
    exercise(fitting::input, 10);
}

#[test]
fn deeply_nested() {
    for (open, close) in [("(", ")"), ("<a>", "</a>"), ("[{", "")] {
        let input = format!("{}1{}", open.repeat(1500), close.repeat(1500));
        exercise(|_| input.clone().into_bytes(), 1);
    }
}

#[test]
fn one_mebibyte() {
    exercise(
        |operator| {
            let start = fitting::input(operator);
            // After a signature, the rest repeats: statements, or whole records.
            let mut input = [&start[..8], &start[8..].repeat(MAX_INPUT / 128)].concat();
            input.truncate(MAX_INPUT);
            input
        },
        1,
    );
}

#[test]
fn a_longer_input_is_skipped() {
    assert_eq!(
        Mutator::new(1).mutate(&vec![b'a'; MAX_INPUT + 1], b"", usize::MAX),
        None
    );
}
