//! Mends a stack with the place that a failed check printed. An optimiser gives several checks one
//! call, with no line or a wrong one, but each check still has its own words.

use super::names::pattern;
use super::{Fault, Frame, Idiom, Symbolizer, base_name, blame, is_runtime_source};
use regex::Regex;
use std::sync::LazyLock;

/// `parser.c:12`, with the file's base name.
static PLACE: LazyLock<Regex> = LazyLock::new(|| pattern(r"([^/: ]+):([0-9]+)"));

/// Gives a line to a blamed frame that lacks one, by a place or a string in the last `words`.
pub fn restore_line(fault: &mut Fault, words: &str, symbolizer: &Symbolizer) {
    let own: Vec<&Frame> = fault.own_frames().collect();
    let blamed = blame::failing_helpers(&own) + 1;
    let mut own = (fault.stack.iter_mut().filter(|frame| frame.is_own)).take(blamed);
    let Some(frame) = own.find(|frame| frame.line == 0 && frame.has_source()) else {
        return;
    };
    let in_file = PLACE
        .captures_iter(words)
        .filter(|found| base_name(&frame.file).ends_with(&found[1]));
    let named = in_file.last().and_then(|found| found[2].parse().ok());
    let printing = || symbolizer.with_sources(|sources| sources.line_that_prints(frame, words));
    if let Some(line) = named.or_else(printing) {
        move_to(frame, line, symbolizer);
    }
}

/// A panic's `place`, such as `src/lib.rs:12:5:`, is exact even in a build without `-g`.
pub fn restore_panic(fault: &mut Fault, place: &str, symbolizer: &Symbolizer) {
    let mut parts = place.trim_end_matches(':').rsplitn(3, ':').skip(1);
    let (Some(Ok(line)), Some(file)) = (parts.next().map(str::parse), parts.next()) else {
        return;
    };
    let is_there = |frame: &Frame| frame.line == line && base_name(&frame.file) == base_name(file);
    if is_runtime_source(file) || file.starts_with("library/") || fault.stack.iter().any(is_there) {
        return;
    }
    // With `#[track_caller]`, the place is the caller's.
    let mut own = fault.stack.iter_mut().filter(|frame| frame.is_own);
    if let Some(frame) = own.find(|frame| !frame.has(&Idiom::Obeys)) {
        if !frame.has_source() || !frame.file.ends_with(file) {
            (frame.file, frame.function_line) = (file.to_owned(), 0);
        }
        move_to(frame, line, symbolizer);
    }
}

fn move_to(frame: &mut Frame, line: u32, symbolizer: &Symbolizer) {
    (frame.line, frame.column) = (line, 0);
    // The check may have been inlined from a function further up.
    if line < frame.function_line {
        frame.function_line = 0;
    }
    frame.statement = symbolizer.with_sources(|sources| sources.statement(frame));
}
