//! Takes inputs out of files in a test suite's own format, by what sets them apart there.

use super::literals::unescape;
use crate::samples::format::Format;
use crate::samples::novelty::lex;
use fuzzpilot_engine::lexer::Kind;
use std::ops::Range;

/// A group with more levels of braces within it is taken for the script's own code.
const MAX_HEIGHT: usize = 3;
const MIN_RUN_BYTES: usize = 24;
/// A record's length, just before its text, may happen to be printable for this many bytes.
const MAX_STRAY_BYTES: usize = 2;
const START_BYTES: usize = 24;

/// What stands in braces or double quotes, in the order in which it starts.
pub(super) fn wrapped(text: &[u8]) -> Vec<Vec<u8>> {
    let mut found: Vec<(Range<usize>, bool)> = Vec::new();
    // The start of each open group, and how many levels it has held so far.
    let mut groups: Vec<(usize, usize)> = Vec::new();
    let mut quote: Option<usize> = None;
    for at in memchr::memchr3_iter(b'{', b'}', b'"', text) {
        let before = at.checked_sub(1).map_or(b' ', |before| text[before]);
        let is_border = |byte: u8| byte.is_ascii_whitespace() || b"()[]{},;=".contains(&byte);
        match text[at] {
            _ if before == b'\\' => {}
            b'{' => groups.push((at + 1, 0)),
            b'}' => {
                let Some((start, height)) = groups.pop() else {
                    continue;
                };
                found.extend((height < MAX_HEIGHT).then_some((start..at, false)));
                if let Some((_, outer)) = groups.last_mut() {
                    *outer = (height + 1).max(*outer);
                }
            }
            _ => match quote.take() {
                Some(start) if text.get(at + 1).is_none_or(|&next| is_border(next)) => {
                    found.push((start..at, true));
                }
                _ => quote = is_border(before).then_some(at + 1),
            },
        }
    }
    found.sort_unstable_by_key(|(range, _)| range.start);
    let block = |(range, is_quoted): (Range<usize>, bool)| match is_quoted {
        true => unescape(&text[range]),
        false => text[range].to_vec(),
    };
    found.into_iter().map(block).collect()
}

/// The runs of lines between blank lines and rulers such as `----` or `--FILE--`. Each comes a
/// second time without its first line, which is often a title or a command to the test's driver.
pub(super) fn sections(text: &[u8]) -> Vec<Vec<u8>> {
    let is_ruler = |line: &&[u8]| match line.trim_ascii() {
        [] => true,
        [a, b, .., z] => a == b && a == z && b"-=#*%~".contains(a),
        _ => false,
    };
    let lines = Vec::from_iter(text.split_inclusive(|&byte| byte == b'\n'));
    let sections = lines.split(is_ruler).filter(|lines| !lines.is_empty());
    Vec::from_iter(sections.flat_map(|lines| [lines.concat(), lines[1..].concat()]))
}

pub(super) fn text_runs(bytes: &[u8], format: &Format) -> Vec<Vec<u8>> {
    let is_text = |byte: u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    let runs = bytes.split(|&byte| !is_text(byte));
    let starts_well = |run: &&[u8]| {
        let first = lex(&run[..START_BYTES.min(run.len())]).first().copied();
        format.has_magic(run) || first.is_some_and(|t| t.is(Kind::Word) && !format.is_name(&t))
    };
    let trim = |run: &[u8]| {
        let mut starts = (0..=MAX_STRAY_BYTES).map(|stray| &run[stray..]);
        starts.find(starts_well).unwrap_or(run).to_vec()
    };
    Vec::from_iter(runs.filter(|run| run.len() >= MIN_RUN_BYTES).map(trim))
}
