//! The text of the source files. One that is missing, or edited since the build, counts as empty.

use super::mapping::{Position, Span};
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const MAX_FILE_BYTES: u64 = 64 << 20;
/// No condition is longer, but a generated line may be.
const MAX_PASSAGE_BYTES: usize = 4 << 10;

/// The source files, each read once on first use.
pub struct Sources {
    files: HashMap<String, Source>,
    built: Option<SystemTime>,
}

struct Source {
    bytes: Vec<u8>,
    line_starts: Vec<usize>,
}

impl Source {
    fn read(path: &str, is_edited: bool) -> Self {
        let is_readable =
            fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= MAX_FILE_BYTES);
        let bytes = (is_readable && !is_edited).then(|| fs::read(path).ok());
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
    pub fn of(modules: &[PathBuf]) -> Self {
        Self {
            files: HashMap::new(),
            built: modules.iter().filter_map(date).max(),
        }
    }

    /// Whether the file is newer than the build, so that the mapping may point at other text.
    pub fn is_edited(&self, file: &str) -> bool {
        self.built.is_some() && date(file) > self.built
    }

    pub fn text(&mut self, file: &str, span: Span) -> &[u8] {
        let source = self.open(file);
        let start = source.offset(span.start);
        let end = source.offset(span.end);
        &source.bytes[start..end.clamp(start, start + MAX_PASSAGE_BYTES)]
    }

    pub fn whole(&mut self, file: &str) -> &[u8] {
        &self.open(file).bytes
    }

    pub fn line(&mut self, file: &str, line: u32) -> String {
        let (start, end) = ((line, 1), (line, u32::MAX));
        let text = String::from_utf8_lossy(self.text(file, Span { start, end }));
        let words = text.trim_start_matches('\u{feff}').split_whitespace();
        Vec::from_iter(words).join(" ")
    }

    pub fn follows_else(&mut self, file: &str, position: Position) -> bool {
        let source = self.open(file);
        let before = &source.bytes[..source.offset(position)];
        before.trim_ascii_end().ends_with(b"else")
    }

    fn open(&mut self, file: &str) -> &Source {
        if !self.files.contains_key(file) {
            let source = Source::read(file, self.is_edited(file));
            self.files.insert(file.to_owned(), source);
        }
        &self.files[file]
    }
}

fn date(file: impl AsRef<Path>) -> Option<SystemTime> {
    fs::metadata(file).and_then(|file| file.modified()).ok()
}
