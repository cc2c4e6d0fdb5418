//! Makes probes: copies of a seed with another record, and the framing repaired.

use super::MAX_SEED_BYTES;
use crate::blob::Blob;
use crate::layout::field::Encoding;
use crate::layout::parse::{Record, parse};
use crate::layout::rewrite::{Input, build_record};
use crate::layout::spec::LayoutSpec;
use crate::layout::table::{Layout, Tag};

/// This is more than the framing of one record.
const FRAMING_ROOM: usize = 4096;

/// This reads and changes the files of one layout. If that is invalid, no file has records.
pub(super) struct Files {
    table: Vec<u32>,
}

impl Files {
    pub fn new(layout: &LayoutSpec) -> Self {
        Self {
            table: layout.compile(&[], &[]).unwrap_or_default(),
        }
    }

    fn layout(&self) -> Option<Layout<'_>> {
        Layout::view(&self.table)
    }

    pub fn is_little_endian(&self) -> bool {
        self.layout()
            .is_some_and(|layout| layout.order() == Encoding::Le)
    }

    pub fn has_directory(&self) -> bool {
        self.layout().is_some_and(|layout| layout.has_directory())
    }

    pub fn tag_width(&self) -> usize {
        self.layout()
            .map_or(0, |layout| layout.shape.tag.width as usize)
    }

    /// The bytes that stand for a type in a file.
    pub fn name_of(&self, tag: Tag) -> Blob {
        tag.0.to_be_bytes()[8 - self.tag_width()..].into()
    }

    pub fn records(&self, input: &[u8]) -> Vec<Record> {
        let mut records = Vec::new();
        self.layout()
            .inspect(|layout| parse(layout, input, &mut records));
        records
    }

    /// The seed with a record of this type: a new one behind its first, or in a directory the one
    /// that it has.
    pub fn with_record(&self, seed: &[u8], tag: Tag, payload: &[u8]) -> Option<Vec<u8>> {
        let (layout, records) = (self.layout()?, self.records(seed));
        let first = *records.iter().find(|record| !record.is_container)?;
        let (mut data, model) = (seed.to_vec(), &seed[first.span()]);
        let mut input = Input {
            layout: &layout,
            limit: data.len().max(2 * MAX_SEED_BYTES),
            data: &mut data,
            records: &records,
            site: 0,
            has_moved: false,
        };
        if !layout.has_directory() {
            let mut record = Vec::with_capacity(payload.len() + FRAMING_ROOM);
            build_record(&layout, model, tag, payload, &mut record)?;
            let at = if first.is_final {
                first.start
            } else {
                first.end
            };
            input.replace(first.parent, at..at, &record)?;
            if first.parent.is_none() {
                input.count_one_more();
            }
        } else if let Some(index) = records.iter().position(|record| record.tag == tag) {
            input.replace(Some(index as u16), records[index].payload(), payload)?;
        } else {
            input.add_entry(model, tag, payload)?;
        }
        Some(data)
    }
}
