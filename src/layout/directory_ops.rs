//! Operators on the records of a directory.

use super::choice::Source;
use super::editor::{Edit, RecordOp};
use super::parse::Record;
use super::payload::small_field;
use super::rewrite::repair_file;
use super::table::Tag;

impl Edit<'_> {
    pub fn on_directory(&mut self, op: RecordOp) -> Option<()> {
        match op {
            RecordOp::Add if self.rng.one_in(4) && !self.input.layout.groups.is_empty() => {
                let donor = self.any_donor()?;
                self.put_copy(&donor)
            }
            RecordOp::Add => self.put_generated(),
            RecordOp::Drop => {
                let (_, record) = self.choose(|_| true)?;
                self.input.remove_entry(&record)
            }
            RecordOp::Reorder => self.exchange_entries(),
            RecordOp::Retype => {
                let tag = self.new_tag();
                let (_, record) = self.choose(|_| true)?;
                self.input.retype_entry(&record, tag)
            }
            RecordOp::Resize => self.resize_payload(),
            RecordOp::Splice => {
                let source = self.splice_source()?;
                match self.owner_of(source.record.tag) {
                    Some((index, old)) if self.rng.one_in(3) => {
                        let other = &source.bytes[source.record.payload()];
                        self.cross(Some(index), old.payload(), other)
                    }
                    _ => self.put_copy(&source),
                }
            }
            RecordOp::Edit => self.edit(),
            RecordOp::EditDeflated => self.edit_any_stream(),
            RecordOp::Break => self.break_structure(),
        }
    }

    /// Usually a record of this type, if there is one: decoders tend to ignore a second.
    fn owner_of(&mut self, tag: Tag) -> Option<(u16, Record)> {
        let odds = if self.input.layout.shape.tag.width == 0 {
            2
        } else {
            8
        };
        self.choose(|record| record.tag == tag)
            .filter(|_| !self.rng.one_in(odds))
    }

    fn put_copy(&mut self, source: &Source<'_>) -> Option<()> {
        let (tag, payload) = (source.record.tag, &source.bytes[source.record.payload()]);
        match self.owner_of(tag) {
            Some((index, old)) => self.input.replace(Some(index), old.payload(), payload),
            None => self
                .input
                .add_entry(&source.bytes[source.record.span()], tag, payload),
        }
    }

    fn put_generated(&mut self) -> Option<()> {
        let tag = self.new_tag();
        self.generate_payload();
        if let Some((index, old)) = self.owner_of(tag) {
            return self
                .input
                .replace(Some(index), old.payload(), &self.scratch.content);
        }
        let model = self.rng.pick(self.input.records).map_or(0..0, Record::span);
        let entry = &mut self.scratch.piece;
        entry.clear();
        entry.extend_from_slice(&self.input.data[model]);
        self.input.add_entry(entry, tag, &self.scratch.content)
    }

    /// Swaps two entries, or points one at the other's payload, as formats do to save space.
    fn exchange_entries(&mut self) -> Option<()> {
        let (_, one) = self.choose(|_| true)?;
        let (_, other) = self.choose(|other| other.payload() != one.payload())?;
        let (layout, data) = (self.input.layout, &mut *self.input.data);
        if self.rng.one_in(2) {
            let entry = &mut data[one.span()];
            layout
                .shape
                .directory
                .offset
                .write(entry, other.payload_start as u64);
            layout
                .shape
                .length
                .write(entry, other.payload().len() as u64);
        } else {
            one.span()
                .zip(other.span())
                .for_each(|(a, b)| data.swap(a, b));
        }
        repair_file(layout, data);
        self.input.site = one.start;
        Some(())
    }

    /// Changes what an entry holds besides its type, offset and length.
    pub fn edit_entry(&mut self, record: &Record) -> Option<()> {
        let shape = self.input.layout.shape;
        let stride = record.span().len();
        let part = small_field(0..stride, self.order(), &mut self.scratch.piece, self.rng)?;
        let framing = [shape.tag, shape.directory.offset, shape.length];
        if framing.iter().any(|field| field.touches(&part, stride)) {
            return None;
        }
        let part = record.start + part.start..record.start + part.end;
        self.input.replace(None, part, &self.scratch.piece)
    }
}
