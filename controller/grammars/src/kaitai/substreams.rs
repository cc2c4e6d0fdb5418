//! Writes values that have a stream of their own, and makes their sizes agree.

use super::draft::Cell;
use super::generate::Place;
use super::pass::{Hint, Pass};
use super::solve::Want;
use super::spec::{Extent, Kind, Process};
use super::value::Value;
use fuzzpilot_engine::recipe::limits::MAX_FRAGMENT_BYTES;

/// A size that cannot equal its content's may leave this many bytes unused.
const MAX_SLACK_BYTES: usize = 4096;

impl<'a> Pass<'a> {
    /// Writes a value in a stream of its own. The size follows the content if it can.
    pub fn enclosed(&mut self, place: &Place<'a>, kind: &'a Kind) -> Option<()> {
        self.draft.streams[place.stream].align();
        let (extent, scope) = (&place.attribute.extent, self.scope_at(place));
        let Hint {
            min_size, is_rigid, ..
        } = self.hints.get(&place.key).cloned().unwrap_or_default();
        let limit = match extent {
            Extent::Size(size) if is_rigid || !self.is_adjustable(size, &scope) => {
                Some(self.decide_number(size, &scope, &[(min_size, min_size + MAX_SLACK_BYTES)])?)
            }
            Extent::ToEnd => self.draft.streams[place.stream].room(),
            _ => None,
        };
        let stream = self.draft.add_stream(place.key, limit);
        self.content(&place.within(stream), kind)?;
        self.copy_unparsed(stream, place.model.as_ref());
        let inner = &self.draft.streams[stream];
        let fixed_len = inner.limit.or(inner.size);
        let mut len = fixed_len.unwrap_or(inner.used.max(min_size));
        if let (Extent::Size(size), None) = (extent, limit) {
            let wishes = [(len, len), (len, len + MAX_SLACK_BYTES)];
            let decided = self.decide_number(size, &scope, &wishes)?;
            if decided < len || (decided > len && fixed_len.is_some()) {
                let hint = self.hints.entry(place.key).or_default();
                (hint.min_size, hint.is_rigid) = (len, true);
            }
            len = decided;
        }
        self.draft.streams[stream].size = Some(len);
        self.put_sized(place, Value::Stream(stream), len)
    }

    fn put_sized(&mut self, place: &Place, piece: Value, len: usize) -> Option<()> {
        let stream = &mut self.draft.streams[place.stream];
        stream.put(piece, len * 8)?;
        if matches!(place.attribute.extent, Extent::ToEnd) {
            stream.end_here();
        }
        Some(())
    }

    /// Writes a value that the reader must first inflate, xor or rotate.
    pub fn processed(
        &mut self,
        place: &Place<'a>,
        kind: &'a Kind,
        process: &'a Process,
    ) -> Option<()> {
        self.draft.streams[place.stream].align();
        let (extent, scope) = (&place.attribute.extent, self.scope_at(place));
        let limit = match (process, extent) {
            (Process::Zlib, _) | (_, Extent::Natural) => None,
            (_, Extent::Size(size)) => size.int().and_then(|size| usize::try_from(size).ok()),
            (_, Extent::ToEnd) => self.draft.streams[place.stream].room(),
        };
        let stream = self.draft.add_stream(
            place.key,
            limit.filter(|&limit| limit <= MAX_FRAGMENT_BYTES),
        );
        let (first_cell, waiting) = (self.draft.cells.len(), self.waiting.len());
        self.content(&place.within(stream), kind)?;
        self.place_waiting(waiting);
        let mut bytes = self.draft.render(stream);
        self.spend(self.draft.cells.len() - first_cell + bytes.len())?;
        for cell in &mut self.draft.cells[first_cell..] {
            cell.is_frozen = true;
        }
        match process {
            Process::Zlib => {
                // Setting up the compressor costs more than any small input.
                self.spend(200)?;
                bytes = miniz_oxide::deflate::compress_to_vec_zlib(&bytes, 1);
            }
            Process::Xor(key) => {
                let key = self.keep(key, &scope, None)?;
                let key = key
                    .bytes()
                    .map_or(vec![key.int().unwrap_or(0) as u8], <[u8]>::to_vec);
                bytes
                    .iter_mut()
                    .zip(key.iter().cycle())
                    .for_each(|(byte, key)| *byte ^= key);
            }
            Process::Rotate(bits) => {
                let bits = self.keep(bits, &scope, None)?.int()?.rem_euclid(8) as u32;
                bytes
                    .iter_mut()
                    .for_each(|byte| *byte = byte.rotate_right(bits));
            }
        }
        let mut len = bytes.len();
        if let Extent::Size(size) = extent {
            self.solve(size, &scope, Want::equal(len));
            len = self
                .decide_number(size, &scope, &[(len, len + MAX_SLACK_BYTES)])
                .filter(|&size| size >= len)?;
        }
        self.draft.cells.push(Cell {
            is_frozen: true,
            ..Cell::string(place.key, &bytes, len)
        });
        self.put_sized(place, Value::Cell(self.draft.cells.len() - 1), len)
    }
}
