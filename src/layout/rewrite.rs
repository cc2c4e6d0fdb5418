//! Changes an input's bytes and corrects every length, padding, offset and checksum around them.

use super::field::Encoded;
use super::parse::Record;
use super::table::{Layout, Tag};
use std::ops::Range;

/// An input pairs bytes with their parsed records, which are stale after one successful change.
pub struct Input<'a> {
    pub layout: &'a Layout<'a>,
    pub data: &'a mut Vec<u8>,
    pub records: &'a [Record],
    /// The size that `data` may reach: at least its length, at most its capacity.
    pub limit: usize,
    /// Where the last change begins.
    pub site: usize,
    /// Whether any bytes have moved.
    pub has_moved: bool,
}

/// A record's framing once its payload has changed size.
struct Reframed {
    payload_len: usize,
    length: Encoded,
    old_length: Range<usize>,
    old_padding: usize,
    padding: usize,
}

impl Reframed {
    #[inline]
    fn new(layout: &Layout<'_>, record: &Record, growth: isize) -> Option<Self> {
        let shape = layout.shape;
        let payload_len = record.payload().len().checked_add_signed(growth)?;
        let after_length = shape.header - shape.length.at as u32 - shape.length.width;
        Some(Self {
            payload_len,
            length: shape.length.encode(stored_length(layout, payload_len)?)?,
            old_length: record.start + shape.length.at as usize
                ..record.payload_start - after_length as usize,
            old_padding: record.end - shape.trailer as usize - record.payload_end,
            padding: layout.padding(payload_len),
        })
    }

    fn padding_growth(&self) -> isize {
        self.padding as isize - self.old_padding as isize
    }

    fn length_growth(&self) -> isize {
        self.length.bytes().len() as isize - self.old_length.len() as isize
    }
}

fn stored_length(layout: &Layout<'_>, payload_len: usize) -> Option<u64> {
    (payload_len as u64).checked_add_signed(layout.shape.bias.into())
}

fn copy_length(layout: &Layout<'_>, record: &mut [u8], payload_len: usize) {
    if layout.shape.length_copy.width != 0
        && let Some(length) = stored_length(layout, payload_len)
    {
        layout.shape.length_copy.write(record, length);
    }
}

pub fn repair_record(layout: &Layout<'_>, record: &mut [u8]) {
    for checksum in layout.record_checksums {
        checksum.repair(record);
    }
}

pub fn repair_file(layout: &Layout<'_>, data: &mut [u8]) {
    for size in layout.sizes {
        if let Some(value) = (data.len() as u64).checked_add_signed(size.bias.into()) {
            size.field.write(data, value);
        }
    }
    for checksum in layout.file_checksums {
        checksum.repair(data);
    }
}

/// Makes `out` a valid record. Header and trailer bytes that the layout does not define are copied
/// from `model`, or are zero.
pub fn build_record(
    layout: &Layout<'_>,
    model: &[u8],
    tag: Tag,
    payload: &[u8],
    out: &mut Vec<u8>,
) -> Option<()> {
    let shape = layout.shape;
    let (header, trailer) = (shape.header as usize, shape.trailer as usize);
    let length = shape.length.encode(stored_length(layout, payload.len())?)?;
    let payload_start = header - shape.length.width as usize + length.bytes().len();
    let len = payload_start + payload.len() + layout.padding(payload.len()) + trailer;
    if len > out.capacity() {
        return None;
    }
    out.clear();
    out.extend_from_slice(model.get(..header).unwrap_or_default());
    out.resize(payload_start, 0);
    out.extend_from_slice(payload);
    out.resize(len - trailer, 0);
    if let Some(at) = model.len().checked_sub(trailer) {
        out.extend_from_slice(&model[at..]);
    }
    out.resize(len, 0);
    out[shape.length.at as usize..][..length.bytes().len()].copy_from_slice(length.bytes());
    shape.tag.write(out, tag.0);
    copy_length(layout, out, payload.len());
    repair_record(layout, out);
    Some(())
}

/// Makes `out` a valid copy of `record`, which lies in `data`.
pub fn copy_record(
    layout: &Layout<'_>,
    data: &[u8],
    record: &Record,
    out: &mut Vec<u8>,
) -> Option<()> {
    let (model, payload) = (&data[record.span()], &data[record.payload()]);
    build_record(layout, model, record.tag, payload, out)
}

impl Input<'_> {
    pub fn room(&self) -> usize {
        self.limit - self.data.len()
    }

    /// Puts `bytes` in place of `range`, which lies in the payload of `owner` or else in no record.
    /// Returns `None`, leaving the input as it was, if the result would be the same or invalid.
    pub fn replace(&mut self, owner: Option<u16>, range: Range<usize>, bytes: &[u8]) -> Option<()> {
        let growth = bytes.len() as isize - range.len() as isize;
        let mut offsets = self.layout.offsets.iter();
        if offsets.any(|offset| offset.forbids(self.data, &range, bytes.len()))
            || self.data[range.clone()] == *bytes
        {
            return None;
        }
        self.site = range.start;
        if self.layout.has_directory() {
            return self.replace_in_directory(owner, range, bytes);
        }
        if self.peak_growth(owner, growth)? > self.room() as isize {
            return None;
        }
        self.resize_span(range.clone(), bytes.len())
            .copy_from_slice(bytes);
        self.reframe(owner, growth)
    }

    /// Steps the file's count of records, if it has one, after a record was inserted.
    pub fn count_one_more(&mut self) {
        let field = self.layout.shape.count;
        if let Some(count) = field.read(self.data).filter(|_| field.width != 0) {
            field.write(self.data, count.saturating_add(1));
            repair_file(self.layout, self.data);
        }
    }

    /// Swaps the parts of `range` before and after `middle`.
    pub fn swap(&mut self, owner: Option<u16>, range: Range<usize>, middle: usize) -> Option<()> {
        for offset in self.layout.offsets {
            offset.relocate(self.data, |at| match at {
                _ if !range.contains(&at) => at,
                _ if at < middle => at + (range.end - middle),
                _ => at - (middle - range.start),
            });
        }
        self.data[range.clone()].rotate_left(middle - range.start);
        self.reframe(owner, 0)
    }

    /// The most that the input grows while `reframe` works, or `None` if a length would overflow.
    fn peak_growth(&self, mut owner: Option<u16>, mut growth: isize) -> Option<isize> {
        let mut peak = growth;
        while let Some(index) = owner.filter(|_| growth != 0) {
            let record = &self.records[usize::from(index)];
            let new = Reframed::new(self.layout, record, growth)?;
            let padded = growth + new.padding_growth();
            growth = padded + new.length_growth();
            peak = peak.max(padded).max(growth);
            owner = record.parent;
        }
        Some(peak)
    }

    /// Repairs `owner`, whose payload grew by `growth`, then its containers and the file.
    fn reframe(&mut self, mut owner: Option<u16>, mut growth: isize) -> Option<()> {
        while let Some(index) = owner {
            let record = self.records[usize::from(index)];
            let mut end = record.end;
            if growth != 0 {
                let new = Reframed::new(self.layout, &record, growth)?;
                let payload_end = record.payload_start + new.payload_len;
                self.resize_span(payload_end..payload_end + new.old_padding, new.padding)
                    .fill(0);
                self.resize_span(new.old_length.clone(), new.length.bytes().len())
                    .copy_from_slice(new.length.bytes());
                growth += new.padding_growth() + new.length_growth();
                end = end.wrapping_add_signed(growth);
                let bytes = &mut self.data[record.start..end];
                copy_length(self.layout, bytes, new.payload_len);
            }
            repair_record(self.layout, &mut self.data[record.start..end]);
            owner = record.parent;
        }
        repair_file(self.layout, self.data);
        Some(())
    }

    /// Resizes `range` to `len` bytes by moving what follows, and returns those bytes for filling.
    #[inline]
    pub fn resize_span(&mut self, range: Range<usize>, len: usize) -> &mut [u8] {
        let end = range.start + len;
        if end != range.end {
            self.has_moved = true;
            for offset in self.layout.offsets {
                offset.relocate(self.data, |at| {
                    if at >= range.end {
                        at - range.end + end
                    } else {
                        at.min(end)
                    }
                });
            }
            let old_len = self.data.len();
            let new_len = old_len - range.len() + len;
            self.data.resize(old_len.max(new_len), 0);
            self.data.copy_within(range.end..old_len, end);
            self.data.truncate(new_len);
        }
        &mut self.data[range.start..end]
    }
}
