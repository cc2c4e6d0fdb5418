//! Operators on whole records.

use super::editor::{Edit, RecordOp};
use super::parse::{Record, parse};
use super::payload::{generate_payload, small_field};
use super::rewrite::{build_record, copy_record};
use super::table::{DonorGroup, Tag};

/// A record to copy from a fragment or the partner.
struct Source<'a> {
    bytes: &'a [u8],
    record: Record,
    parent: Tag,
}

impl<'a> Edit<'a> {
    pub fn on_records(&mut self, op: RecordOp) -> Option<()> {
        match op {
            RecordOp::Add => match self.rng.below(8) {
                0 => self.add_duplicate(),
                1..5 if !self.input.layout.groups.is_empty() => {
                    let group = self.rng.pick(self.input.layout.groups)?;
                    let donor = self.donor(group)?;
                    self.add_copy(&donor)
                }
                _ => self.add_generated(),
            },
            RecordOp::Drop => {
                let (_, record) = self.choose_movable()?;
                self.input.replace(record.parent, record.span(), &[])
            }
            RecordOp::Reorder => self.reorder(),
            RecordOp::Retype => self.retype(),
            RecordOp::Resize => {
                let (index, record) = self.choose(|record| !record.is_container)?;
                self.resize(Some(index), record.payload())
            }
            RecordOp::Splice => self.splice(),
            RecordOp::Edit => self.edit(),
            RecordOp::EditDeflated => {
                self.input.layout.deflate?;
                let (first, _) = self.choose(|record| !record.is_container)?;
                let records = self.input.records;
                (first..records.len() as u16)
                    .chain(0..first)
                    .find_map(|index| {
                        let record = Some(records[usize::from(index)])
                            .filter(|record| !record.is_container)?;
                        self.edit_stream(Some(index), record.payload())
                    })
            }
        }
    }

    /// A record that `suits`: usually the innermost one at the focus, or else any.
    fn choose(&mut self, suits: impl Fn(&Record) -> bool) -> Option<(u16, Record)> {
        let records = self.input.records;
        let focus = self.context.focus.filter(|_| !self.rng.one_in(4));
        let innermost = |at| records.iter().rposition(|r| r.span().contains(&at));
        let focused = focus.and_then(innermost);
        let first = focused.unwrap_or_else(|| self.rng.below(records.len()));
        let index = (first..records.len())
            .chain(0..first)
            .find(|&index| suits(&records[index]))?;
        Some((index as u16, records[index]))
    }

    /// Decoders give up early without the first and the final record, so the first is rarely chosen
    /// and the final one never.
    fn choose_movable(&mut self) -> Option<(u16, Record)> {
        let first = self.input.records.first()?.start;
        let keep_first = !self.rng.one_in(16);
        self.choose(|record| !(record.is_final || keep_first && record.start == first))
    }

    fn donor(&mut self, group: &DonorGroup) -> Option<Source<'a>> {
        let layout = self.input.layout;
        let donor = self.rng.pick(layout.donors(group))?;
        let bytes = layout.bytes(donor);
        Some(Source {
            bytes,
            record: Record::at(layout, bytes, 0)?,
            parent: donor.parent,
        })
    }

    fn any_tag(&mut self) -> Tag {
        let layout = self.input.layout;
        let (tokens, field) = (layout.token_tags, layout.shape.tag);
        match self.rng.below(16) {
            1..8 if !layout.groups.is_empty() => {
                layout.groups[self.rng.below(layout.groups.len())].tag
            }
            1..12 if !tokens.is_empty() => {
                let best = self.rng.between(1, tokens.len());
                tokens[self.rng.below(best)]
            }
            1.. if !tokens.is_empty() => tokens[self.rng.below(tokens.len())],
            _ => {
                let model = self.rng.pick(self.input.records);
                let known = model.map_or(0, |record| record.tag.0);
                let change = match self.rng.below(2) {
                    0 => self.rng.small(255) as u64,
                    _ => 1 << self.rng.below(8 * field.width as usize),
                };
                Tag((known ^ change) & field.largest())
            }
        }
    }

    /// Inserts the record in `piece`, if possible in a container of type `parent`.
    fn insert(&mut self, tag: Tag, parent: Option<Tag>) -> Option<()> {
        let (layout, records) = (self.input.layout, self.input.records);
        let (owner, at) = if records.is_empty() {
            (None, layout.shape.lead as usize)
        } else if layout.is_last(tag) {
            let end = records
                .iter()
                .rfind(|record| record.parent.is_none())
                .filter(|record| !record.is_final)?;
            (None, end.end)
        } else {
            let parent = parent.filter(|_| !self.rng.one_in(8));
            let sibling = parent
                .and_then(|parent| self.choose(|record| record.parent_tag(records) == parent));
            let (index, anchor) = sibling.or_else(|| self.choose(|_| true))?;
            if anchor.is_container && sibling.is_none() && (index == 0 || self.rng.one_in(2)) {
                let children = anchor.payload_start + layout.prefix(anchor.tag)?;
                (Some(index), children)
            } else if anchor.is_final || self.rng.one_in(if index == 0 { 32 } else { 3 }) {
                (anchor.parent, anchor.start)
            } else {
                (anchor.parent, anchor.end)
            }
        };
        self.input.replace(owner, at..at, &self.scratch.piece)
    }

    fn build_copy(&mut self, source: &Source<'_>) -> Option<()> {
        let (layout, piece) = (self.input.layout, &mut self.scratch.piece);
        copy_record(layout, source.bytes, &source.record, piece)
    }

    /// Puts the record in `scratch.piece` in place of `old`.
    fn replace_record(&mut self, old: &Record) -> Option<()> {
        self.input
            .replace(old.parent, old.span(), &self.scratch.piece)
    }

    fn add_copy(&mut self, source: &Source<'_>) -> Option<()> {
        self.build_copy(source)?;
        self.insert(source.record.tag, Some(source.parent))
    }

    fn add_duplicate(&mut self) -> Option<()> {
        let (_, record) = self.choose_movable()?;
        let piece = &mut self.scratch.piece;
        copy_record(self.input.layout, self.input.data, &record, piece)?;
        self.insert(record.tag, Some(record.parent_tag(self.input.records)))
    }

    fn add_generated(&mut self) -> Option<()> {
        let (layout, order, tag) = (self.input.layout, self.order(), self.any_tag());
        let model = self.rng.pick(self.input.records);
        let model_bytes = model.map_or(&[][..], |record| &self.input.data[record.span()]);
        let content = &mut self.scratch.content;
        content.clear();
        match layout.prefix(tag) {
            Some(prefix) => {
                content.resize(prefix, 0);
                if model.is_some_and(|record| !record.is_final)
                    && prefix + model_bytes.len() <= content.capacity()
                {
                    content.extend_from_slice(model_bytes);
                }
            }
            None => generate_payload(content, order, layout.deflate, self.rng),
        }
        build_record(layout, model_bytes, tag, content, &mut self.scratch.piece)?;
        self.insert(tag, None)
    }

    fn reorder(&mut self) -> Option<()> {
        let (_, one) = self.choose_movable()?;
        let first = self.input.records[0].start;
        let (_, other) = self.choose(|other| {
            other.parent == one.parent
                && !other.is_final
                && ![one.start, first].contains(&other.start)
        })?;
        if one.start < other.start {
            self.input.swap(one.parent, one.start..other.end, one.end)
        } else {
            self.input.swap(one.parent, other.start..one.end, one.start)
        }
    }

    fn retype(&mut self) -> Option<()> {
        let layout = self.input.layout;
        let tag = Some(self.any_tag()).filter(|&tag| !layout.is_last(tag))?;
        let (_, record) = self
            .choose_movable()
            .filter(|(_, record)| layout.prefix(record.tag) == layout.prefix(tag))?;
        let retyped = Record { tag, ..record };
        copy_record(layout, self.input.data, &retyped, &mut self.scratch.piece)?;
        self.replace_record(&record)
    }

    /// A record of the partner, or a donor of a type that the input has.
    fn splice_source(&mut self) -> Option<Source<'a>> {
        let (layout, partner) = (self.input.layout, self.context.partner);
        if layout.groups.is_empty() || !self.rng.one_in(3) {
            let records = &mut self.scratch.partner_records;
            parse(layout, partner, records);
            if let Some(&record) = self.rng.pick(records) {
                return Some(Source {
                    bytes: partner,
                    record,
                    parent: record.parent_tag(records),
                });
            }
        }
        let (_, own) = self.choose(|_| true)?;
        let group = layout
            .groups
            .binary_search_by_key(&own.tag, |group| group.tag)
            .ok()?;
        self.donor(&layout.groups[group])
    }

    fn splice(&mut self) -> Option<()> {
        let source = self.splice_source()?;
        let must_replace =
            source.record.is_final || source.record.start == self.input.layout.shape.lead as usize;
        match self.choose(|record| record.tag == source.record.tag) {
            Some((index, old)) if !old.is_container && self.rng.one_in(4) => self.cross(
                Some(index),
                old.payload(),
                &source.bytes[source.record.payload()],
            ),
            Some((_, old)) if must_replace || !self.rng.one_in(4) => {
                self.build_copy(&source)?;
                self.replace_record(&old)
            }
            _ => self.add_copy(&source),
        }
    }

    fn edit(&mut self) -> Option<()> {
        let shape = self.input.layout.shape;
        // The first bytes are likely a signature.
        if shape.lead > 8 && self.rng.one_in(8) {
            return self.set_small(None, 4..shape.lead as usize);
        }
        let framing = shape.length.width + shape.length_copy.width + shape.tag.width;
        if shape.header > framing && self.rng.one_in(if shape.header > 32 { 2 } else { 8 }) {
            return self.edit_header();
        }
        let (index, record) = self.choose_small()?;
        let (start, prefix) = (record.payload_start, self.input.layout.prefix(record.tag));
        match prefix.filter(|_| record.is_container) {
            Some(prefix) => self.set_small(Some(index), start..start + prefix),
            None if self.rng.one_in(2) => self.set_small(Some(index), record.payload()),
            None => self.mutate(Some(index), record.payload()),
        }
    }

    /// Favours the first record and small ones: their fields steer the decoder.
    fn choose_small(&mut self) -> Option<(u16, Record)> {
        let has_data = |record: &Record| !record.is_container && !record.payload().is_empty();
        let records = self.input.records;
        match self.rng.below(16) {
            0 => self.choose(|_| true),
            1..5 if self.context.focus.is_none() => records
                .iter()
                .position(has_data)
                .map(|index| (index as u16, records[index])),
            _ => {
                let one = self.choose(has_data)?;
                if one.1.payload().len() <= 64 {
                    Some(one)
                } else {
                    self.choose(has_data)
                }
            }
        }
    }

    /// Changes what a header holds besides its type, length and checksums.
    fn edit_header(&mut self) -> Option<()> {
        let (_, record) = self.choose(|_| true)?;
        let (layout, order) = (self.input.layout, self.order());
        let (header, trailer) = (layout.shape.header as usize, layout.shape.trailer as usize);
        let old = &self.input.data[record.span()];
        let (model, piece) = (&mut self.scratch.content, &mut self.scratch.piece);
        model.clear();
        model.extend_from_slice(&old[..header]);
        model.extend_from_slice(&old[old.len() - trailer..]);
        let start = self.rng.below(header);
        let mut part = start..header.min(start + 16);
        if self.rng.one_in(2) {
            part = small_field(part, order, piece, self.rng)?;
        } else {
            (self.edit_bytes)(&old[part.clone()], piece, self.rng);
        }
        for (byte, new) in model[part].iter_mut().zip(piece.iter()) {
            *byte = *new;
        }
        let payload = &self.input.data[record.payload()];
        build_record(layout, model, record.tag, payload, piece)?;
        self.replace_record(&record)
    }
}
