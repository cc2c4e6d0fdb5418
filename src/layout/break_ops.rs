//! Gives a file exactly one fault in its structure, and keeps all the rest of it valid.

use super::editor::Edit;
use super::field::Field;
use super::parse::Record;
use super::rewrite::{repair_file, repair_record};
use crate::boundary::{self, Surroundings};

const MAX_COPIES: usize = 1100;

impl Edit<'_> {
    pub fn break_structure(&mut self) -> Option<()> {
        let layout = self.input.layout;
        let Some((index, record)) = self.choose(|_| true) else {
            return self.mutate(None, layout.body(self.input.data.len())?);
        };
        match self.rng.below(16) {
            0 | 1 => self.falsify(&record, layout.shape.length),
            2 if layout.has_directory() => self.falsify(&record, layout.shape.directory.offset),
            2 => self.duplicate(&record),
            3 => self.cut_file(&record),
            4 | 5 => self.shorten(index, &record),
            6 if layout.has_directory() => {
                let (_, other) = self.choose(|other| other.tag != record.tag)?;
                self.input.retype_entry(&record, other.tag)
            }
            6 => self.displace(&record),
            _ => {
                let (index, record) = self.choose_leaf()?;
                self.mutate(Some(index), record.payload())
            }
        }
    }

    /// Gives the record a length or an offset that is not its own.
    fn falsify(&mut self, record: &Record, field: Field) -> Option<()> {
        let (layout, data) = (self.input.layout, &self.input.data);
        let start = record.start
            + usize::try_from(field.at)
                .ok()
                .filter(|_| field.width != 0)?;
        let (old, width) = field.decode(data.get(start..)?)?;
        let sizes = [
            data.len(),
            data.len() - record.payload_start,
            data.len() - record.payload().len(),
        ];
        let around = Surroundings {
            old,
            largest: field.largest(),
            neighbors: sizes.map(|size| size as u64),
            limits: &[],
        };
        let new = field.encode(boundary::value(&around, self.rng))?;
        (self.input).replace(record.parent, start..start + width, new.bytes())?;
        if !self.input.has_moved && record.parent.is_none() && !layout.has_directory() {
            repair_record(layout, &mut self.input.data[record.span()]);
            repair_file(layout, self.input.data);
        }
        Some(())
    }

    /// Ends the file at one of the record's boundaries, or just beside it.
    fn cut_file(&mut self, record: &Record) -> Option<()> {
        let boundaries = [
            record.start,
            record.payload_start,
            record.payload_end,
            record.end,
        ];
        let end = (boundaries[self.rng.below(4)] + self.rng.below(3)).checked_sub(1)?;
        self.end_file_at(end)
    }

    fn end_file_at(&mut self, end: usize) -> Option<()> {
        let (layout, data) = (self.input.layout, &mut *self.input.data);
        if end >= data.len() || layout.body(end).is_none() {
            return None;
        }
        data.truncate(end);
        repair_file(layout, data);
        Some(())
    }

    /// Takes bytes off the payload, with every length right. Often the file ends there too, since
    /// a decoder that reads past the payload only shows it by reading past the file.
    fn shorten(&mut self, index: u16, record: &Record) -> Option<()> {
        let (len, file_len) = (record.payload().len(), self.input.data.len());
        let kept = match self.rng.below(3) {
            0 => self.rng.small(len) - 1,
            _ => len.checked_sub(self.rng.small(len))?,
        };
        let removed = record.payload_start + kept..record.payload_end;
        self.input.replace(Some(index), removed, &[])?;
        if self.rng.one_in(2) {
            let lost = file_len.saturating_sub(self.input.data.len());
            let end = match self.input.layout.has_directory() {
                true => record.payload_start + kept,
                false => record.end.saturating_sub(lost),
            };
            // The file may end there already.
            self.end_file_at(end);
        }
        Some(())
    }

    /// Repeats any record, even one that must be unique, once or up to a limit.
    fn duplicate(&mut self, record: &Record) -> Option<()> {
        let bytes = &self.input.data[record.span()];
        let room = self.input.room().min(self.scratch.piece.capacity()) / bytes.len().max(1);
        let copies = match self.rng.one_in(4) {
            true => boundary::count(MAX_COPIES.min(room / 16), &[], self.rng),
            false => 1,
        };
        self.scratch.piece.clear();
        (0..copies.min(room)).for_each(|_| self.scratch.piece.extend_from_slice(bytes));
        let (_, anchor) = self.choose(|other| other.parent == record.parent)?;
        let at = anchor.end..anchor.end;
        self.input.replace(record.parent, at, &self.scratch.piece)?;
        (0..copies * usize::from(record.parent.is_none()))
            .for_each(|_| self.input.count_one_more());
        Some(())
    }

    /// Drops any record, or moves it to the front or the end, even one that must be first or last.
    fn displace(&mut self, record: &Record) -> Option<()> {
        let mut siblings =
            (self.input.records.iter()).filter(|other| other.parent == record.parent);
        let first = siblings.next()?;
        let (start, end) = (first.start, siblings.next_back().unwrap_or(first).end);
        match self.rng.below(3) {
            0 if start < record.start => {
                self.input
                    .swap(record.parent, start..record.end, record.start)
            }
            1 if record.end < end => self
                .input
                .swap(record.parent, record.start..end, record.end),
            _ => self.input.replace(record.parent, record.span(), &[]),
        }
    }
}
