//! Finds the records of an input.

use super::directory::parse_entries;
use super::table::{Layout, Tag};
use std::ops::Range;

pub const MAX_RECORDS: usize = 1024;
const MAX_DEPTH: usize = 16;

/// A record is one parsed chunk of an input: a header, a payload and a trailer. In a directory,
/// `start..end` is the entry alone, and the payload lies elsewhere.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub start: usize,
    pub payload_start: usize,
    pub payload_end: usize,
    pub end: usize,
    pub tag: Tag,
    pub parent: Option<u16>,
    pub is_container: bool,
    /// No record can follow this one, because its type is `last` or its padding is cut off.
    pub is_final: bool,
}

impl Record {
    /// The record at `start`, if it lies within `bytes`.
    #[inline]
    pub fn at(layout: &Layout<'_>, bytes: &[u8], start: usize) -> Option<Self> {
        let shape = layout.shape;
        let rest = bytes.get(start..)?;
        let (length, width) = shape.length.decode(rest.get(shape.length.at as usize..)?)?;
        let payload_len = length.checked_add_signed(-i64::from(shape.bias))?;
        let payload_len = usize::try_from(payload_len)
            .ok()
            .filter(|&len| len < rest.len())?;
        let payload_start = start + shape.header as usize + width - shape.length.width as usize;
        let payload_end = payload_start + payload_len;
        let end = payload_end + layout.padding(payload_len) + shape.trailer as usize;
        let is_cut = end > bytes.len();
        if is_cut && (shape.trailer != 0 || payload_end != bytes.len()) {
            return None;
        }
        let tag = Tag(shape.tag.read(rest)?);
        Some(Self {
            start,
            payload_start,
            payload_end,
            end: end.min(bytes.len()),
            tag,
            parent: None,
            is_container: layout
                .prefix(tag)
                .is_some_and(|prefix| prefix <= payload_len),
            is_final: is_cut || layout.is_last(tag),
        })
    }

    /// The record of a directory's entry.
    #[inline]
    pub fn of_entry(
        layout: &Layout<'_>,
        bytes: &[u8],
        entry: Range<usize>,
        payload: Range<usize>,
    ) -> Option<Self> {
        Some(Self {
            start: entry.start,
            payload_start: payload.start,
            payload_end: payload.end,
            end: entry.end,
            tag: Tag(layout.shape.tag.read(bytes.get(entry)?)?),
            parent: None,
            is_container: false,
            is_final: false,
        })
    }

    pub fn holds(&self, at: usize) -> bool {
        self.span().contains(&at) || self.payload().contains(&at)
    }

    pub fn span(&self) -> Range<usize> {
        self.start..self.end
    }

    pub fn payload(&self) -> Range<usize> {
        self.payload_start..self.payload_end
    }

    /// The type of the enclosing container, or zero at the top level.
    pub fn parent_tag(&self, records: &[Record]) -> Tag {
        self.parent
            .map_or(Tag(0), |parent| records[usize::from(parent)].tag)
    }
}

/// The payloads of the records that are not containers.
pub fn leaf_payloads(records: &[Record]) -> impl Iterator<Item = Range<usize>> {
    let leaves = records.iter().filter(|record| !record.is_container);
    leaves.map(Record::payload)
}

/// Whether any record of `data` parses by a table from `LayoutSpec::compile`. Allocates.
pub fn has_records(table: &[u32], data: &[u8]) -> bool {
    let mut records = Vec::new();
    Layout::view(table).inspect(|layout| parse(layout, data, &mut records));
    !records.is_empty()
}

/// Fills `records` with at most `MAX_RECORDS`, each container before its children.
pub fn parse(layout: &Layout<'_>, data: &[u8], records: &mut Vec<Record>) {
    records.clear();
    let Some(body) = layout.body(data.len()) else {
        return;
    };
    if layout.has_directory() {
        parse_entries(layout, data, body, records);
    } else if layout.has_records() {
        parse_sequence(layout, &data[..body.end], body.start, None, 1, records);
    }
}

fn parse_sequence(
    layout: &Layout<'_>,
    bytes: &[u8],
    mut at: usize,
    parent: Option<u16>,
    depth: usize,
    records: &mut Vec<Record>,
) {
    while records.len() < MAX_RECORDS
        && let Some(record) = Record::at(layout, bytes, at)
    {
        let index = records.len() as u16;
        records.push(Record { parent, ..record });
        if record.is_container && depth < MAX_DEPTH {
            let children = record.payload_start + layout.prefix(record.tag).unwrap_or(0);
            let bytes = &bytes[..record.payload_end];
            parse_sequence(layout, bytes, children, Some(index), depth + 1, records);
        }
        if record.is_final {
            break;
        }
        at = record.end;
    }
}
