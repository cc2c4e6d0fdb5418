//! The lines of source around a fault.

use crate::fault::{Fault, Frame};
use serde::{Deserialize, Serialize};
use std::path::Path;

const MAX_STACK_PASSAGES: usize = 3;
const MAX_OTHER_PASSAGES: usize = 2;
const CONTEXT_LINES: u32 = 4;
const MAX_LINE_CHARS: usize = 300;

/// A frame's line of source, with its neighbours.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    pub file: String,
    pub line: u32,
    /// The number of the first of `lines`.
    pub first_line: u32,
    pub lines: Vec<String>,
}

/// Of the innermost own frames, and of where the memory was allocated or freed.
pub fn passages(fault: &Fault) -> Vec<Passage> {
    let has_line = |frame: &&Frame| frame.is_own && frame.line > 0;
    let others = (fault.other_stacks.iter()).filter_map(|other| other.frames.iter().find(has_line));
    let frames = (fault.stack.iter().filter(has_line).take(MAX_STACK_PASSAGES))
        .chain(others.take(MAX_OTHER_PASSAGES));
    let mut passages = Vec::new();
    for passage in frames.filter_map(around) {
        if !passages.contains(&passage) {
            passages.push(passage);
        }
    }
    passages
}

/// `None` for a file that has changed since the build, whose lines may have moved.
fn around(frame: &Frame) -> Option<Passage> {
    let file = Path::new(&frame.file);
    let is_current = !is_newer(file, frame.module.as_ref());
    let text = is_current.then(|| fuzzpilot_analysis::source::read_source(file))??;
    let first_line = frame.line.saturating_sub(CONTEXT_LINES).max(1);
    let above = (frame.line - first_line) as usize;
    let text = String::from_utf8_lossy(&text);
    let lines = text
        .lines()
        .skip(first_line as usize - 1)
        .take(above + 1 + CONTEXT_LINES as usize);
    let lines: Vec<String> =
        (lines.map(|line| fuzzpilot_base::text::shortened(line, MAX_LINE_CHARS))).collect();
    (lines.len() > above).then(|| Passage {
        file: frame.file.clone(),
        line: frame.line,
        first_line,
        lines,
    })
}

pub fn is_newer(file: &Path, than: &Path) -> bool {
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    modified(than).is_some_and(|built| modified(file) > Some(built))
}
