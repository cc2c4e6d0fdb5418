//! How a child tells its parent what it reaches: a line for each find with new edges.
//!
//! AFL++'s own bitmap is a minute stale, which is longer than most trials.

use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

/// It appears when the child has run its inputs once and begins to fuzz.
const FILE_NAME: &str = "finds.jsonl";

#[derive(Serialize, Deserialize)]
pub(crate) struct Line {
    /// The tag of the recipe that made the find, if one did.
    pub recipe: Option<String>,
    /// The map entries that no earlier line has.
    pub edges: Vec<u32>,
}

pub(crate) struct Writer(File);

impl Writer {
    pub fn create(arm: &Path) -> io::Result<Self> {
        File::create(arm.join(FILE_NAME)).map(Self)
    }

    pub fn add(&mut self, line: &Line) -> io::Result<()> {
        let line = serde_json::to_string(line)? + "\n";
        self.0.write_all(line.as_bytes())
    }
}

pub(super) struct Reader {
    file: BufReader<File>,
    unfinished: Vec<u8>,
}

impl Reader {
    pub fn open(arm: &Path) -> Option<Self> {
        Some(Self {
            file: BufReader::new(File::open(arm.join(FILE_NAME)).ok()?),
            unfinished: Vec::new(),
        })
    }

    /// The next whole line, if it has been written yet.
    pub fn next_line(&mut self) -> Option<Line> {
        self.file.read_until(b'\n', &mut self.unfinished).ok()?;
        self.unfinished.ends_with(b"\n").then_some(())?;
        serde_json::from_slice(&std::mem::take(&mut self.unfinished)).ok()
    }
}
