//! Chooses the lines of a function that are worth a place in a prompt.

use fuzzpilot_base::text::printable;
use std::borrow::Cow;
use std::collections::BTreeSet;

pub(super) const MAX_LINES: usize = 60;
pub(super) const MAX_BYTES: usize = 3 << 10;
const MAX_LINE_CHARS: usize = 160;
const GAP: &str = "...";

/// Lines before and after the entry's line, which is that of the name or of the opening brace.
const HEADING: (u32, u32) = (1, 1);
/// Lines before and after unreached code. The condition that holds it back comes before.
const CONTEXT: (u32, u32) = (3, 1);
/// The most lines that are spent on one place, context included.
const PASSAGE_LINES: u32 = 18;

/// The heading of the function at line `start`, and the passages with the most `unreached` lines.
/// Without any such line, its beginning.
pub(super) fn select(source: &[u8], start: u32, mut unreached: Vec<u32>) -> String {
    let around = |first: u32, last: u32, (before, after): (u32, u32)| {
        first.saturating_sub(before).max(1)..=last.saturating_add(after)
    };
    unreached.sort_unstable();
    unreached.dedup();
    if unreached.is_empty() {
        return beginning(source, *around(start, start, HEADING).start());
    }
    let mut chosen: BTreeSet<u32> = around(start, start, HEADING).collect();
    let mut passages = 1;
    while let Some((first, last)) = take_densest(&mut unreached) {
        let wider: BTreeSet<u32> = (chosen.iter().copied())
            .chain(around(first, last, CONTEXT))
            .collect();
        // Each passage but the first may cost a line for its gap.
        if wider.len() + passages <= MAX_LINES {
            chosen = wider;
            passages += 1;
        }
    }
    let mut previous = None;
    let last = chosen.last().copied().unwrap_or(0);
    let kept = (1..=last)
        .zip(lines(source))
        .filter(|(number, _)| chosen.contains(number))
        .flat_map(|(number, line)| {
            let follows_gap = (previous.replace(number)).is_some_and(|before| before + 1 < number);
            let gap = follows_gap.then_some(Cow::Borrowed(GAP));
            gap.into_iter().chain([text_of(line)])
        });
    squeeze(kept)
}

/// Removes the largest group of the sorted `lines` that fits in a passage, and gives its ends.
fn take_densest(lines: &mut Vec<u32>) -> Option<(u32, u32)> {
    let reach = PASSAGE_LINES - CONTEXT.0 - CONTEXT.1;
    let group_from = |first: usize| {
        first..first + lines[first..].partition_point(|line| line - lines[first] < reach)
    };
    let group = (0..lines.len())
        .rev()
        .map(group_from)
        .max_by_key(|group| group.len())?;
    let ends = (lines[group.start], lines[group.end - 1]);
    lines.drain(group);
    Some(ends)
}

/// From line `first` to the brace in the first column that usually closes a function.
fn beginning(source: &[u8], first: u32) -> String {
    let mut is_closed = false;
    let body = (lines(source).skip(first as usize - 1).enumerate()).take_while(|(index, line)| {
        !std::mem::replace(&mut is_closed, *index > 0 && line.starts_with(b"}"))
    });
    squeeze(body.map(|(_, line)| text_of(line)))
}

fn lines(source: &[u8]) -> impl Iterator<Item = &[u8]> {
    let source = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source);
    let ends = memchr::memchr_iter(b'\n', source).chain([source.len()]);
    ends.scan(0, |start, end| {
        Some(&source[std::mem::replace(start, end + 1)..end])
    })
}

fn text_of(line: &[u8]) -> Cow<'_, str> {
    let line = line.trim_ascii();
    String::from_utf8_lossy(&line[..line.len().min(4 * MAX_LINE_CHARS)])
}

/// Joins as many of `lines` as fit, without indentation, blank lines or control characters.
pub fn squeeze(lines: impl Iterator<Item = impl AsRef<str>>) -> String {
    let mut text = String::new();
    let filled = lines.filter(|line| !line.as_ref().trim().is_empty());
    for line in filled.take(MAX_LINES) {
        let line: String = line.as_ref().trim().chars().take(MAX_LINE_CHARS).collect();
        let line = printable(&line);
        if text.len() + line.len() > MAX_BYTES {
            break;
        }
        text.push_str(&line);
        text.push('\n');
    }
    text.pop();
    text
}
