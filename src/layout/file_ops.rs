//! Operators on a run of bytes: the body of a file without records, or one record's payload.

use super::deflate::MAX_PLAIN_BYTES;
use super::editor::{Edit, RecordOp};
use super::payload::{fill, regrow, small_field};
use crate::rng::Rng;
use std::ops::Range;

/// The most bytes that go to the byte mutator at once.
const MAX_WINDOW_BYTES: usize = 1024;

/// All of `range` if it is short, or else a part of it, often the beginning.
fn window(range: Range<usize>, rng: &mut Rng) -> Range<usize> {
    let slack = range.len().saturating_sub(MAX_WINDOW_BYTES);
    let skip = if slack == 0 || rng.one_in(3) {
        0
    } else {
        rng.below(slack + 1)
    };
    range.start + skip..range.end - (slack - skip)
}

impl Edit<'_> {
    pub fn on_file(&mut self, op: RecordOp) -> Option<()> {
        let body = self.input.layout.body(self.input.data.len())?;
        let start = self.structure_start().unwrap_or(0).min(body.end);
        let movable = start.max(body.start)..body.end;
        match op {
            RecordOp::Add => self.grow(None, movable),
            RecordOp::Drop => self.shrink(None, movable),
            RecordOp::Resize => self.resize(None, movable),
            RecordOp::Splice => {
                let other = self.context.partner.get(movable.start..)?;
                self.cross(None, movable, other)
            }
            RecordOp::Edit if self.rng.one_in(2) => self.set_field(None, start..body.end),
            RecordOp::Edit => self.mutate(None, movable),
            RecordOp::EditDeflated => self.edit_stream(None, body),
            RecordOp::Break => self.break_structure(),
            RecordOp::Reorder | RecordOp::Retype => None,
        }
    }

    fn structure_start(&mut self) -> Option<usize> {
        if let Some(focus) = self.context.focus.filter(|_| self.rng.one_in(2)) {
            return Some(focus.saturating_sub(self.rng.below(8)));
        }
        let offset = self
            .rng
            .pick(self.input.layout.offsets)
            .filter(|_| !self.rng.one_in(3))?;
        offset.structure_start(self.input.data, self.rng)
    }

    pub fn resize_payload(&mut self) -> Option<()> {
        let (index, record) = self.choose_leaf()?;
        if self.rng.one_in(3) {
            self.grow_with_inner_sizes(Some(index), record.payload())
        } else {
            self.resize(Some(index), record.payload())
        }
    }

    /// Edits the deflate stream of the first payload that has one, from a chosen record on.
    pub fn edit_any_stream(&mut self) -> Option<()> {
        self.input.layout.deflate?;
        let (first, _) = self.choose(|record| !record.is_container)?;
        let records = self.input.records;
        (first..records.len() as u16)
            .chain(0..first)
            .find_map(|index| {
                let record =
                    Some(records[usize::from(index)]).filter(|record| !record.is_container)?;
                self.edit_stream(Some(index), record.payload())
            })
    }

    pub fn mutate(&mut self, owner: Option<u16>, within: Range<usize>) -> Option<()> {
        let mut range = window(within, self.rng);
        let old = &self.input.data[range.clone()];
        (self.edit_bytes)(old, &mut self.scratch.content, self.rng);
        let mut new = &self.scratch.content[..];
        if !self.input.layout.offsets.is_empty() {
            // Narrow the edit to the bytes that differ, so that offsets are relocated exactly.
            let same = |(a, b): &(&u8, &u8)| a == b;
            let head = old.iter().zip(new).take_while(same).count();
            let backwards = old[head..].iter().rev().zip(new[head..].iter().rev());
            let tail = backwards.take_while(same).count();
            range = range.start + head..range.end - tail;
            new = &new[head..new.len() - tail];
        }
        self.input.replace(owner, range, new)
    }

    pub fn resize(&mut self, owner: Option<u16>, within: Range<usize>) -> Option<()> {
        if within.is_empty() || !self.rng.one_in(3) {
            self.grow(owner, within)
        } else {
            self.shrink(owner, within)
        }
    }

    fn grow(&mut self, owner: Option<u16>, within: Range<usize>) -> Option<()> {
        let most = [4096, 256, 256, 32][self.rng.below(12).min(3)];
        let len = self.rng.small(most).min(self.input.room());
        let at = if self.rng.one_in(4) {
            self.rng.between(within.start, within.end)
        } else {
            within.end
        };
        let order = self.order();
        let piece = &mut self.scratch.piece;
        piece.clear();
        if self.rng.one_in(3) && at > within.start {
            piece.extend_from_slice(&self.input.data[at - len.min(at - within.start)..at]);
        } else {
            fill(piece, len, order, self.rng);
        }
        self.input.replace(owner, at..at, piece)
    }

    fn shrink(&mut self, owner: Option<u16>, within: Range<usize>) -> Option<()> {
        let len = self.rng.small(within.len()).min(within.len());
        let end = if self.rng.one_in(4) {
            self.rng.between(within.start + len, within.end)
        } else {
            within.end
        };
        self.input.replace(owner, end - len..end, &[])
    }

    /// Overwrites part of `within` with the bytes at the same place in `other`.
    pub fn cross(&mut self, owner: Option<u16>, within: Range<usize>, other: &[u8]) -> Option<()> {
        let shared = within.len().min(other.len());
        let start = (self.rng.small(shared) - 1).min(shared);
        let end = (start + self.rng.small(shared)).min(shared);
        let old = within.start + start..within.start + end;
        self.input.replace(owner, old, &other[start..end])
    }

    pub fn edit_stream(&mut self, owner: Option<u16>, within: Range<usize>) -> Option<()> {
        let wrapper = self.input.layout.deflate?;
        let (order, room) = (self.order(), self.input.room());
        let (content, piece) = (&mut self.scratch.content, &mut self.scratch.piece);
        let bytes = &self.input.data[within.clone()];
        let stream = self.scratch.inflater.find(wrapper, bytes)?;
        let plain = stream.plain;
        if self.rng.one_in(3) {
            // Leaves room for block headers and the trailer.
            let limit = (room + stream.blocks.len())
                .saturating_sub(40)
                .min(MAX_PLAIN_BYTES);
            regrow(plain, limit, order, content, self.rng);
        } else {
            let changed = if self.rng.one_in(4) {
                small_field(0..plain.len(), order, piece, self.rng)?
            } else {
                let part = window(0..plain.len(), self.rng);
                (self.edit_bytes)(&plain[part.clone()], piece, self.rng);
                piece.truncate(MAX_PLAIN_BYTES - (plain.len() - part.len()));
                part
            };
            content.clear();
            for part in [&plain[..changed.start], piece, &plain[changed.end..]] {
                content.extend_from_slice(part);
            }
        }
        piece.clear();
        wrapper.store(content, piece);
        let end = (within.start + stream.blocks.end + wrapper.trailer_len()).min(within.end);
        let old = within.start + stream.blocks.start..end;
        self.input.replace(owner, old, piece)
    }
}
