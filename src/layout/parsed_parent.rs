//! Keeps the records of the last input, since one parent is mutated many times in a row.

use super::parse::{MAX_RECORDS, Record, parse};
use super::rewrite::repair_record;
use super::table::Layout;
use crate::MAX_INPUT;

/// This is more than the framing of any layout that passes its check.
const MAX_FRAMING_WORDS: usize = 1024;

/// A parsed parent is an input with its records, and the layout that gave them.
pub(super) struct ParsedParent {
    framing: Vec<u32>,
    bytes: Vec<u8>,
    pub records: Vec<Record>,
    pub has_wrong_checksum: bool,
}

impl ParsedParent {
    pub fn new() -> Self {
        Self {
            framing: Vec::with_capacity(MAX_FRAMING_WORDS),
            bytes: Vec::with_capacity(MAX_INPUT),
            records: Vec::with_capacity(MAX_RECORDS),
            has_wrong_checksum: false,
        }
    }

    /// Parses `data`, unless it and the layout are the same as last time.
    #[inline]
    pub fn set(&mut self, layout: &Layout<'_>, data: &[u8]) {
        if self.bytes == data && self.framing == layout.framing {
            return;
        }
        parse(layout, data, &mut self.records);
        self.framing.clear();
        self.bytes.clear();
        self.has_wrong_checksum = false;
        if data.len() > MAX_INPUT || layout.framing.len() > MAX_FRAMING_WORDS {
            return;
        }
        self.framing.extend_from_slice(layout.framing);
        self.bytes.extend_from_slice(data);
        if !layout.record_checksums.is_empty() {
            for record in &self.records {
                repair_record(layout, &mut self.bytes[record.span()]);
            }
            self.has_wrong_checksum = self.bytes != data;
            self.bytes.copy_from_slice(data);
        }
    }
}
