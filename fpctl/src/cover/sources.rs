//! The text of the source files. One that is missing counts as empty.

use super::mapping::{Position, Span};
use std::collections::HashMap;
use std::fs;

const MOST_FILE_BYTES: u64 = 64 << 20;
/// No condition is longer, but a generated line may be.
const MOST_PASSAGE_BYTES: usize = 4 << 10;

#[derive(Default)]
pub struct Sources(HashMap<String, Source>);

struct Source {
    bytes: Vec<u8>,
    line_starts: Vec<usize>,
}

impl Source {
    fn read(path: &str) -> Self {
        let is_readable =
            fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= MOST_FILE_BYTES);
        let bytes = is_readable.then(|| fs::read(path).ok());
        let bytes = bytes.flatten().unwrap_or_default();
        let later = memchr::memchr_iter(b'\n', &bytes).map(|end| end + 1);
        Self {
            line_starts: [0].into_iter().chain(later).collect(),
            bytes,
        }
    }

    /// A column past the end of its line stands for that end.
    fn offset(&self, (line, column): Position) -> usize {
        let start_of = |index: u32| {
            let start = self.line_starts.get(index as usize);
            start.copied().unwrap_or(self.bytes.len())
        };
        (start_of(line.saturating_sub(1)) + column.saturating_sub(1) as usize).min(start_of(line))
    }
}

impl Sources {
    pub fn text(&mut self, file: &str, span: Span) -> &[u8] {
        let source = self.open(file);
        let start = source.offset(span.start);
        let end = source.offset(span.end);
        &source.bytes[start..end.clamp(start, start + MOST_PASSAGE_BYTES)]
    }

    pub fn whole(&mut self, file: &str) -> &[u8] {
        &self.open(file).bytes
    }

    pub fn line(&mut self, file: &str, line: u32) -> String {
        let (start, end) = ((line, 1), (line, u32::MAX));
        let text = String::from_utf8_lossy(self.text(file, Span { start, end }));
        let words: Vec<&str> = text
            .trim_start_matches('\u{feff}')
            .split_whitespace()
            .collect();
        words.join(" ")
    }

    pub fn follows_else(&mut self, file: &str, position: Position) -> bool {
        let source = self.open(file);
        let before = &source.bytes[..source.offset(position)];
        before.trim_ascii_end().ends_with(b"else")
    }

    fn open(&mut self, file: &str) -> &Source {
        (self.0.entry(file.to_owned())).or_insert_with(|| Source::read(file))
    }
}
