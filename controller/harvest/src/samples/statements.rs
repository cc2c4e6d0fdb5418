//! Splits a text into its top-level statements, without what the target ignores.

use super::format::Format;
use fuzzpilot_engine::lexer::{is_quote, is_word_byte};
use memchr::{memchr, memmem};

const MAX_QUOTE_BYTES: usize = 512;
/// A line that starts with one of these goes on with a block, in the languages that have no braces.
const BLOCK_WORDS: [&str; 13] = [
    "catch", "done", "elif", "else", "elseif", "elsif", "end", "endif", "esac", "except", "fi",
    "finally", "until",
];

/// The end of the string that starts at `start`, or of the quote alone if its line has no other.
pub(super) fn skip_quote(text: &[u8], start: usize) -> usize {
    let limit = text.len().min(start + MAX_QUOTE_BYTES);
    let mut at = start + 1;
    while at < limit && text[at] != b'\n' {
        if text[at] == text[start] {
            return at + 1;
        }
        at += 1 + usize::from(text[at] == b'\\');
    }
    start + 1
}

/// The text without a byte order mark, and with line feeds alone.
pub(super) fn with_line_feeds(mut text: Vec<u8>) -> Vec<u8> {
    if text.starts_with("\u{feff}".as_bytes()) {
        text.drain(..3);
    }
    match memchr(b'\r', &text) {
        Some(_) => replace(&text, b"\r\n", b"\n"),
        None => text,
    }
}

pub(super) fn replace(text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let (mut replaced, mut copied) = (Vec::with_capacity(text.len()), 0);
    for at in memmem::find_iter(text, old) {
        replaced.extend_from_slice(&text[copied..at]);
        replaced.extend_from_slice(new);
        copied = at + old.len();
    }
    replaced.extend_from_slice(&text[copied..]);
    replaced
}

pub(super) fn indentation(line: &[u8]) -> usize {
    line.len() - line.trim_ascii_start().len()
}

fn without_comments(text: &[u8], format: &Format) -> Vec<u8> {
    let mut is_special = [false; 256];
    let starts = format.comments.iter().map(|comment| comment.0[0]);
    (starts.chain(*b"\"'`")).for_each(|byte| is_special[usize::from(byte)] = true);
    let (mut kept, mut copied, mut at) = (Vec::with_capacity(text.len()), 0, 0);
    while let Some(plain) = text[at..].iter().position(|&b| is_special[usize::from(b)]) {
        at += plain;
        let rest = &text[at..];
        if let Some(&(start, end)) = format.comments.iter().find(|c| rest.starts_with(c.0)) {
            kept.extend_from_slice(&text[copied..at]);
            kept.push(if end == b"\n" { b'\n' } else { b' ' });
            let len = memmem::find(&rest[start.len()..], end);
            at += len.map_or(rest.len(), |len| start.len() + len + end.len());
            copied = at;
        } else if is_quote(rest[0]) {
            at = skip_quote(text, at);
        } else {
            at += 1;
        }
    }
    kept.extend_from_slice(&text[copied..]);
    kept
}

/// How many more brackets the line opens than it closes.
fn depth_change(line: &[u8]) -> isize {
    let (mut change, mut at) = (0, 0);
    while let Some(&byte) = line.get(at) {
        match byte {
            b'(' | b'[' | b'{' => change += 1,
            b')' | b']' | b'}' => change -= 1,
            _ if is_quote(byte) => at = skip_quote(line, at) - 1,
            _ => {}
        }
        at += 1;
    }
    change
}

fn continues(statement: &[u8], line: &[u8], format: &Format) -> bool {
    let word = line.split(|&byte| !is_word_byte(byte)).next();
    let is_word = |listed: &&str| word.is_some_and(|w| w.eq_ignore_ascii_case(listed.as_bytes()));
    let last = statement.last().unwrap_or(&0);
    let is_open = match format.has_semicolons {
        true => !b";}".contains(last),
        false => b",\\=".contains(last),
    };
    format.is_markup || is_open || line.starts_with(b"{") || BLOCK_WORDS.iter().any(is_word)
}

/// The statements, each of whole lines, with no line break at its end.
pub(super) fn split(text: &[u8], format: &Format) -> Vec<Vec<u8>> {
    let text = without_comments(text, format);
    let lines = text
        .split(|&byte| byte == b'\n')
        .map(<[u8]>::trim_ascii_end);
    // A first line may follow a quote or a brace, and then says nothing about the margin.
    let starts_inline = text.first().is_some_and(|byte| !byte.is_ascii_whitespace());
    let margins = lines.clone().skip(usize::from(starts_inline));
    let margin = margins.filter(|l| !l.is_empty()).map(indentation).min();
    let margin = match starts_inline && !format.has_semicolons {
        true => 0,
        false => margin.unwrap_or(0),
    };
    let mut statements: Vec<Vec<u8>> = Vec::new();
    // The indentation of the lines that enclose the current one.
    let (mut depth, mut levels): (isize, Vec<usize>) = (0, Vec::new());
    for line in lines.filter(|line| !line.is_empty()) {
        let (indent, bare) = (indentation(line), line.trim_ascii_start());
        levels.truncate(levels.partition_point(|&outer| outer < indent));
        // Splices find the end of a statement by its indentation, so one space a level stays.
        let kept = match format.ignores_indentation {
            true => &line[indent - levels.len().min(indent)..],
            false => &line[indent.min(margin)..],
        };
        levels.push(indent.max(margin));
        match statements.last_mut() {
            Some(last) if depth > 0 || indent > margin || continues(last, bare, format) => {
                last.push(b'\n');
                last.extend_from_slice(kept);
            }
            _ => statements.push(kept.to_vec()),
        }
        depth = (depth + depth_change(bare)).max(0);
    }
    statements
}

/// Makes one input of statements.
pub(super) fn join<'a>(statements: impl Iterator<Item = &'a [u8]>, format: &Format) -> Vec<u8> {
    let mut input = Vec::new();
    for statement in statements {
        input.extend_from_slice(statement);
        if format.has_semicolons && !statement.ends_with(b";") && !statement.ends_with(b"}") {
            input.push(b';');
        }
        input.push(b'\n');
    }
    match format.has_crlf {
        true => replace(&input, b"\n", b"\r\n"),
        false => input,
    }
}
