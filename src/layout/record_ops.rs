//! Operators on whole records that follow each other.

use super::choice::Source;
use super::editor::{Edit, RecordOp};
use super::parse::Record;
use super::payload::small_field;
use super::rewrite::{build_record, copy_record};
use super::table::Tag;

impl Edit<'_> {
    pub fn on_records(&mut self, op: RecordOp) -> Option<()> {
        match op {
            RecordOp::Add => match self.rng.below(8) {
                0 => self.add_duplicate(),
                1..5 if !self.input.layout.groups.is_empty() => {
                    let donor = self.any_donor()?;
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
            RecordOp::Resize => self.resize_payload(),
            RecordOp::Splice => self.splice(),
            RecordOp::Edit => self.edit(),
            RecordOp::EditDeflated => self.edit_any_stream(),
            RecordOp::Break => self.break_structure(),
        }
    }

    /// Decoders give up early without the first and the final record, so the first is rarely chosen
    /// and the final one never.
    fn choose_movable(&mut self) -> Option<(u16, Record)> {
        let first = self.input.records.first()?.start;
        let keep_first = !self.rng.one_in(16);
        self.choose(|record| !(record.is_final || keep_first && record.start == first))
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
        let (layout, tag) = (self.input.layout, self.new_tag());
        self.generate_payload();
        let model = self.rng.pick(self.input.records);
        let model_bytes = model.map_or(&[][..], |record| &self.input.data[record.span()]);
        let content = &mut self.scratch.content;
        if let Some(prefix) = layout.prefix(tag) {
            content.clear();
            content.resize(prefix, 0);
            if model.is_some_and(|record| !record.is_final)
                && prefix + model_bytes.len() <= content.capacity()
            {
                content.extend_from_slice(model_bytes);
            }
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
        let tag = Some(self.new_tag()).filter(|&tag| !layout.is_last(tag))?;
        let (_, record) = self
            .choose_movable()
            .filter(|(_, record)| layout.prefix(record.tag) == layout.prefix(tag))?;
        let retyped = Record { tag, ..record };
        copy_record(layout, self.input.data, &retyped, &mut self.scratch.piece)?;
        self.replace_record(&record)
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

    /// Changes what a header holds besides its type, length and checksums.
    pub fn edit_header(&mut self, record: &Record) -> Option<()> {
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
        self.replace_record(record)
    }
}
