//! Directories: tables of types, offsets and lengths, as fonts, colour profiles and archives have.
//!
//! Each change first writes the offsets that payloads will have, and then moves the bytes.

use super::field::{Field, overlap};
use super::parse::{MAX_RECORDS, Record};
use super::rewrite::{Input, repair_file};
use super::table::{Layout, Tag};
use bytemuck::{CheckedBitPattern, NoUninit};
use std::ops::Range;

/// A compiled directory holds what the rest of a `Shape` does not. A stride of 0 means none.
#[derive(Clone, Copy, Default, NoUninit, CheckedBitPattern)]
#[repr(C)]
pub struct Directory {
    pub start: u32,
    pub pointer: Field,
    pub stride: u32,
    pub offset: Field,
}

impl Directory {
    /// The position of the first entry, if that lies in `body`.
    pub fn first_entry(&self, data: &[u8], body: &Range<usize>) -> Option<usize> {
        let at = self.pointer.read(data)?.checked_add(self.start.into())?;
        (body.start as u64..=body.end as u64)
            .contains(&at)
            .then_some(at as usize)
    }
}

/// Adds a record for each entry whose payload lies in `body` and clear of the entries.
pub fn parse_entries(
    layout: &Layout<'_>,
    data: &[u8],
    body: Range<usize>,
    records: &mut Vec<Record>,
) {
    let (shape, stride) = (layout.shape, layout.shape.directory.stride as usize);
    let Some(first) = shape.directory.first_entry(data, &body) else {
        return;
    };
    let count = shape.count.read(data).unwrap_or(0).min(MAX_RECORDS as u64);
    // A count that another stage has raised would run on into the payloads.
    let mut table_limit = body.end;
    for index in 0..count as usize {
        let entry = first + index * stride..first + (index + 1) * stride;
        if entry.end > table_limit {
            break;
        }
        let number = |field: Field| usize::try_from(field.read(&data[entry.clone()])?).ok();
        let payload = number(shape.directory.offset)
            .zip(number(shape.length))
            .and_then(|(start, len)| Some(start..start.checked_add(len)?))
            .filter(|payload| body.start <= payload.start && payload.end <= body.end)
            .filter(|payload| payload.end <= first || payload.start >= entry.end);
        if let Some(payload) = payload {
            if payload.start >= entry.end {
                table_limit = table_limit.min(payload.start);
            }
            records.extend(Record::of_entry(layout, data, entry, payload));
        }
    }
}

impl Input<'_> {
    /// Does what [`Input::replace`] does. Outside a payload, bytes can only be overwritten.
    pub fn replace_in_directory(
        &mut self,
        owner: Option<u16>,
        range: Range<usize>,
        bytes: &[u8],
    ) -> Option<()> {
        if bytes.len() == range.len() {
            self.data[range].copy_from_slice(bytes);
        } else {
            let owner = self.records[usize::from(owner?)];
            let len = owner.payload().len() - range.len() + bytes.len();
            let old_padding = self.padding_after(&owner);
            let padding = self.layout.padding(len);
            let growth =
                (len + padding) as isize - (owner.payload().len() + old_padding.len()) as isize;
            let peak = growth.max(padding as isize - old_padding.len() as isize);
            self.layout.shape.length.encode(len as u64)?;
            self.check_room(peak)?;
            // An empty payload has the position of the next one, which must still move.
            let is_shared = |record: &Record| {
                record.start == owner.start
                    || !owner.payload().is_empty() && record.payload() == owner.payload()
            };
            let moved = |at: usize| {
                if at >= old_padding.end {
                    at.wrapping_add_signed(growth)
                } else {
                    at
                }
            };
            self.relocate(moved, is_shared);
            for record in self.records.iter().filter(|record| is_shared(record)) {
                self.layout
                    .shape
                    .length
                    .write(&mut self.data[record.span()], len as u64);
            }
            self.resize_span(old_padding, padding).fill(0);
            self.resize_span(range, bytes.len()).copy_from_slice(bytes);
        }
        repair_file(self.layout, self.data);
        Some(())
    }

    /// Appends `payload` to the file, and lists it in a copy of the entry `model`, which may be empty.
    pub fn add_entry(&mut self, model: &[u8], tag: Tag, payload: &[u8]) -> Option<()> {
        let shape = self.layout.shape;
        let (stride, body) = (
            shape.directory.stride as usize,
            self.layout.body(self.data.len())?,
        );
        let first = shape.directory.first_entry(self.data, &body)?;
        let count = shape.count.read(self.data)?.checked_add(1)?;
        let start = body.end + stride + self.layout.padding(body.end + stride);
        let end = start + payload.len() + self.layout.padding(payload.len());
        shape.count.encode(count)?;
        shape.length.encode(payload.len() as u64)?;
        self.check_room((end - body.end) as isize)?;

        let last = self.records.last().map_or(first, |record| record.end);
        let at = self.sorted_place(tag).unwrap_or(last);
        // An empty payload may lie just before the first entry, and then stays there.
        self.relocate(
            |position| {
                if position > first {
                    position + stride
                } else {
                    position
                }
            },
            |_| false,
        );
        shape.count.write(self.data, count);
        let tail = self.resize_span(body.end..body.end, end - body.end - stride);
        tail.fill(0);
        tail[start - body.end - stride..][..payload.len()].copy_from_slice(payload);
        let entry = self.resize_span(at..at, stride);
        match model.get(..stride) {
            Some(model) => entry.copy_from_slice(model),
            None => entry.fill(0),
        }
        shape.tag.write(entry, tag.0);
        shape.directory.offset.write(entry, start as u64);
        shape.length.write(entry, payload.len() as u64);
        self.site = start;
        repair_file(self.layout, self.data);
        Some(())
    }

    /// Removes an entry, and its payload unless another entry uses any of that.
    pub fn remove_entry(&mut self, record: &Record) -> Option<()> {
        let count = self.layout.shape.count.read(self.data)?.checked_sub(1)?;
        let mut payload = record.payload_start..self.padding_after(record).end;
        let uses_it =
            |other: &Record| other.start != record.start && overlap(&other.payload(), &payload);
        if self.records.iter().any(uses_it) {
            payload.end = payload.start;
        }
        let mut gaps = [record.span(), payload];
        gaps.sort_unstable_by_key(|gap| std::cmp::Reverse(gap.start));
        let removed_before = |at: usize| {
            gaps.iter()
                .map(move |gap| at.min(gap.end).saturating_sub(gap.start))
        };
        self.relocate(|at| at - removed_before(at).sum::<usize>(), |_| false);
        self.layout.shape.count.write(self.data, count);
        self.site = gaps[1].start;
        for gap in gaps {
            self.resize_span(gap, 0);
        }
        repair_file(self.layout, self.data);
        Some(())
    }

    /// Changes an entry's type, and keeps a sorted directory sorted.
    pub fn retype_entry(&mut self, record: &Record, tag: Tag) -> Option<()> {
        (tag != record.tag).then_some(())?;
        self.layout
            .shape
            .tag
            .write(&mut self.data[record.span()], tag.0);
        let stride = record.span().len();
        match self.sorted_place(tag) {
            Some(at) if at < record.start => self.data[at..record.end].rotate_right(stride),
            Some(at) if at > record.end => self.data[record.start..at].rotate_left(stride),
            _ => {}
        }
        self.site = record.payload_start;
        repair_file(self.layout, self.data);
        Some(())
    }

    /// Where an entry of this type belongs, if the types ascend. Decoders may search by bisection.
    fn sorted_place(&self, tag: Tag) -> Option<usize> {
        let records = self.records;
        let is_sorted =
            self.layout.shape.tag.width != 0 && records.is_sorted_by_key(|record| record.tag);
        let last = records.last().filter(|_| is_sorted)?;
        let next = records.get(records.partition_point(|record| record.tag < tag));
        Some(next.map_or(last.end, |next| next.start))
    }

    /// The padding behind a payload, up to whatever else starts there.
    fn padding_after(&self, record: &Record) -> Range<usize> {
        let start = record.payload_end;
        let mut end = start + self.layout.padding(record.payload().len());
        if end > start {
            let body = self.layout.body(self.data.len()).unwrap_or_default();
            let table = self.layout.shape.directory.first_entry(self.data, &body);
            let payloads = self.records.iter().map(|other| other.payload_start);
            let later = payloads.chain(table).filter(|&at| at >= start);
            end = later.fold(end.min(body.end), usize::min);
        }
        start..end
    }

    /// Succeeds if the input may grow by `growth`, and offsets can then still reach all of it.
    fn check_room(&self, growth: isize) -> Option<()> {
        let directory = &self.layout.shape.directory;
        let len = self.data.len().checked_add_signed(growth)?;
        let is_in_reach = |field: Field| field.width == 0 || len as u64 <= field.largest();
        (len <= self.limit && is_in_reach(directory.offset) && is_in_reach(directory.pointer))
            .then_some(())
    }

    /// Writes the position that `moved` gives the table, and each payload but those that `stay`.
    fn relocate(&mut self, moved: impl Fn(usize) -> usize, stays: impl Fn(&Record) -> bool) {
        let directory = &self.layout.shape.directory;
        for record in self.records.iter().filter(|record| !stays(record)) {
            let at = moved(record.payload_start);
            if at != record.payload_start {
                directory
                    .offset
                    .write(&mut self.data[record.span()], at as u64);
            }
        }
        if directory.pointer.width != 0
            && let Some(first) = directory.first_entry(self.data, &(0..self.data.len()))
            && let Some(pointer) = moved(first).checked_sub(directory.start as usize)
        {
            directory.pointer.write(self.data, pointer as u64);
        }
    }
}
