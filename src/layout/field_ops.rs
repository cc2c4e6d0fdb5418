//! Operators on the fields within a payload, which the layout says nothing about.

use super::editor::Edit;
use super::field::{Encoding, Field, is_signature};
use super::payload::{field_value, fill, generate_payload};
use super::payoffs::Subject;
use std::ops::Range;

/// A file's first bytes are likely its magic number.
const MAGIC_BYTES: usize = 4;
/// The fields that steer a decoder mostly lie this near the start of a payload or file.
const HEAD_BYTES: usize = 64;
const MAX_LEAD_BYTES: usize = 256;
const MAX_SIBLING_BYTES: usize = 512;
/// Longer payloads are not searched for sizes.
const MAX_SEARCHED_BYTES: usize = 1024;

/// A part is what `edit_record` works on.
#[derive(Clone, Copy)]
enum Part {
    Lead,
    Header(usize),
    Payload(usize),
}

impl Edit<'_> {
    pub fn edit(&mut self) -> Option<()> {
        let (layout, records) = (self.input.layout, self.input.records);
        match self.choose_part()? {
            Part::Lead => self.set_field(None, MAGIC_BYTES..self.lead_len()),
            Part::Header(index) if layout.has_directory() => self.edit_entry(&records[index]),
            Part::Header(index) => self.edit_header(&records[index]),
            Part::Payload(index) => {
                let (owner, payload) = (Some(index as u16), records[index].payload());
                match (
                    layout
                        .prefix(records[index].tag)
                        .filter(|_| records[index].is_container),
                    self.rng.below(8),
                ) {
                    (Some(prefix), _) => {
                        self.set_field(owner, payload.start..payload.start + prefix)
                    }
                    (None, 0..5) => self.set_field(owner, payload),
                    (None, 5) => self.refill(owner, payload),
                    (None, _) => self.mutate(owner, payload),
                }
            }
        }
    }

    fn choose_part(&mut self) -> Option<Part> {
        if let Some(index) = self.focused() {
            return Some(Part::Payload(index));
        }
        let (shape, records) = (self.input.layout.shape, self.input.records);
        let framing = [
            shape.length,
            shape.length_copy,
            shape.tag,
            shape.directory.offset,
        ];
        let framing_len: u32 = framing.iter().map(|field| field.width).sum();
        let has_spare_header = shape.header + shape.directory.stride > framing_len;
        let lead_len = self.lead_len();
        let has_lead = lead_len > 2 * MAGIC_BYTES;
        if has_lead && self.context.focus.is_some_and(|at| at < lead_len) && self.rng.one_in(2) {
            self.scratch.payoffs.charge(Subject::Lead);
            return Some(Part::Lead);
        }
        self.best_of(|edit| {
            let kind = edit.rng.below(16);
            let index = if kind == 4 {
                0
            } else {
                edit.rng.below(records.len())
            };
            match kind {
                0 | 1 if has_lead => Some((Subject::Lead, Part::Lead)),
                _ if records.is_empty() => None,
                2 | 3 if has_spare_header => Some((Subject::Header, Part::Header(index))),
                _ if records[index].payload().is_empty() => None,
                _ => Some((Subject::Payload(records[index].tag), Part::Payload(index))),
            }
        })
    }

    /// How many bytes at the start of the file belong to no record.
    fn lead_len(&self) -> usize {
        let (layout, records) = (self.input.layout, self.input.records);
        if !layout.has_directory() {
            return layout.shape.lead as usize;
        }
        let starts = records
            .iter()
            .take(2)
            .map(|record| record.start.min(record.payload_start));
        starts.min().unwrap_or(0).min(MAX_LEAD_BYTES)
    }

    /// A place in `within` for `width` bytes, relative to its start: just after the focus, since a
    /// decoder that got past one field reads the next, or else early, or anywhere.
    fn place(&mut self, within: &Range<usize>, width: usize) -> usize {
        let last = within.len() - width;
        let focus = self.context.focus.filter(|at| within.contains(at));
        match (focus, self.rng.below(4)) {
            (Some(at), 0 | 1) => (at - within.start + self.rng.below(24))
                .saturating_sub(6)
                .min(last),
            (_, 0 | 2) => self.rng.below(last.min(HEAD_BYTES) + 1),
            _ => self.rng.below(last + 1),
        }
    }

    /// Gives a field of 1, 2 or 4 bytes a value of the kind that decoders tell apart.
    pub fn set_field(&mut self, owner: Option<u16>, within: Range<usize>) -> Option<()> {
        let layout = self.input.layout;
        let width =
            [1, 1, 1, 1, 2, 2, 4, 4][self.rng.below(8)].min(1 << within.len().checked_ilog2()?);
        let mut at = self.place(&within, width);
        if !self.rng.one_in(8) {
            at &= !(width - 1);
        }
        let bytes = &self.input.data[within.clone()];
        let word = bytes.get(at & !3..(at & !3) + 4).unwrap_or_default();
        let odds = if is_signature(word) {
            12
        } else {
            usize::from(width == 4 && word.len() == 4)
        };
        let encoded;
        let new = match self.rng.pick(layout.signatures) {
            Some(signature) if self.rng.below(16) < odds => {
                at &= !3;
                &signature[..]
            }
            _ => {
                let field = Field::new(at as i32, width, self.order());
                encoded = field.encode(field_value(field, bytes, self.rng)?)?;
                encoded.bytes()
            }
        };
        let range = within.start + at..within.start + at + new.len();
        let framing = [layout.shape.count, layout.shape.directory.pointer];
        if owner.is_none()
            && framing
                .iter()
                .any(|field| field.touches(&range, self.input.data.len()))
        {
            return None;
        }
        self.input.replace(owner, range, new)
    }

    /// Overwrites several neighbouring fields at once, for checks that no single one can pass.
    fn refill(&mut self, owner: Option<u16>, within: Range<usize>) -> Option<()> {
        let at = within.start + (self.place(&within, within.len().min(2)) & !1);
        let (len, order) = ((2 + self.rng.small(48)).min(within.end - at), self.order());
        let piece = &mut self.scratch.piece;
        piece.clear();
        fill(piece, len, order, self.rng);
        self.input.replace(owner, at..at + len, piece)
    }

    /// Makes `scratch.content` the payload of a new record, often modelled on another record's.
    pub fn generate_payload(&mut self) {
        let (layout, order) = (self.input.layout, self.order());
        let sibling = self
            .rng
            .pick(self.input.records)
            .filter(|record| !record.is_container);
        let sibling = sibling.map_or(&[][..], |record| &self.input.data[record.payload()]);
        let content = &mut self.scratch.content;
        content.clear();
        if (1..=MAX_SIBLING_BYTES).contains(&sibling.len()) && self.rng.one_in(6) {
            return content.extend_from_slice(sibling);
        }
        // Where payloads name their own kind, the new one must too.
        if let Some(own) = sibling.get(..4).filter(|word| is_signature(word))
            && !self.rng.one_in(4)
        {
            let other = self
                .rng
                .pick(layout.signatures)
                .filter(|_| !self.rng.one_in(4));
            content.extend_from_slice(other.map_or(own, |other| other));
            content.extend(sibling[4..].iter().take(4).take_while(|&&byte| byte == 0));
        }
        // A decoder that seeks to a payload seldom minds spare bytes at its end.
        if layout.has_directory() && !self.rng.one_in(4) {
            let len = self.rng.between(16, 160);
            fill(content, len, order, self.rng);
        } else {
            generate_payload(content, order, layout.deflate, self.rng);
        }
    }

    /// Inserts bytes into a payload, and raises the numbers before them that look like sizes
    /// reaching to its end, or like offsets of what moves.
    pub fn grow_with_inner_sizes(
        &mut self,
        owner: Option<u16>,
        within: Range<usize>,
    ) -> Option<()> {
        let len = Some(within.len()).filter(|len| (4..=MAX_SEARCHED_BYTES).contains(len))?;
        let (order, width) = (self.order(), 1 << self.rng.below(3));
        let at = if self.rng.one_in(2) {
            len - self.rng.below(3)
        } else {
            self.place(&within, 0)
        };
        let growth = self.rng.small(16) * width;
        let old = &self.input.data[within.clone()];
        let content = &mut self.scratch.content;
        content.clear();
        content.extend_from_slice(&old[..at]);
        if growth <= at && self.rng.one_in(2) {
            content.extend_from_slice(&old[at - growth..at]);
        } else {
            fill(content, growth, order, self.rng);
        }
        content.extend_from_slice(&old[at..]);
        let moves_offsets = width > 1 && self.rng.one_in(2);
        for (index, bytes) in content[..at].chunks_exact_mut(width).enumerate() {
            let push = |value: usize, byte: &u8| value << 8 | usize::from(*byte);
            let value = match order {
                Encoding::Le => bytes.iter().rfold(0, push),
                _ => bytes.iter().fold(0, push),
            };
            // A size may count from a few bytes before or after itself.
            let is_size = value == len || value > 4 && (index * width + value).abs_diff(len) <= 4;
            if (is_size || moves_offsets && (at..len).contains(&value)) && !self.rng.one_in(4) {
                Field::new(0, width, order).write(bytes, (value + growth) as u64);
            }
        }
        self.input.replace(owner, within.clone(), content)?;
        self.input.site = within.start + at;
        Some(())
    }
}
