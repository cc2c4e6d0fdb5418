//! An input in the making: fields at their places in nested streams, not yet turned into bytes.

use super::spec::{Algorithm, Number};
use super::value::Value;
use fuzzpilot_engine::recipe::limits::MAX_FRAGMENT_BYTES;
use std::collections::BTreeMap;
use std::ops::Range;

const MAX_STREAM_DEPTH: usize = 64;

/// A key names a field by its path from the root, and seeds its random choices. So the field
/// comes out the same in each pass, whatever changes before it.
pub type Key = u64;

/// A cell is a number or string of the input, with its fixed room.
pub(super) struct Cell {
    pub key: Key,
    pub value: Value,
    /// For a string, only `bits` counts.
    pub format: Number,
    /// The byte that fills the room after a string which may be shorter.
    pub pad: Option<u8>,
    pub enumeration: Option<usize>,
    /// The constraints that read this cell.
    pub constraints: Vec<usize>,
    /// Whether no other value can do, so that the solver need not try.
    pub is_frozen: bool,
}

impl Cell {
    pub fn new(key: Key, value: Value, format: Number) -> Self {
        Self {
            key,
            value,
            format,
            pad: None,
            enumeration: None,
            constraints: Vec::new(),
            is_frozen: false,
        }
    }

    pub fn string(key: Key, bytes: &[u8], room: usize) -> Self {
        let format = Number {
            bits: room * 8,
            ..Number::default()
        };
        Self::new(key, bytes.into(), format)
    }

    pub fn constant(bytes: &[u8]) -> Self {
        Self::string(0, bytes, bytes.len()).frozen()
    }

    pub fn frozen(mut self) -> Self {
        self.is_frozen = true;
        self
    }

    /// The value that expressions see. The cell of a fraction holds its bits.
    pub fn meaning(&self) -> Value {
        match (&self.value, self.format.is_float, self.format.bits) {
            (&Value::Int(bits), true, 32) => Value::Int(f32::from_bits(bits as u32) as i128),
            (&Value::Int(bits), true, _) => Value::Int(f64::from_bits(bits as u64) as i128),
            (value, ..) => value.clone(),
        }
    }

    pub fn is_free(&self) -> bool {
        !self.is_frozen && self.constraints.is_empty()
    }

    pub fn fits(&self, value: &Value) -> bool {
        let bits = self.format.bits;
        match (&self.value, value) {
            (Value::Int(_), Value::Int(number)) if self.format.is_signed => {
                matches!(number >> (bits - 1), 0 | -1)
            }
            (Value::Int(_), Value::Int(number)) => number >> bits == 0,
            (Value::Bytes(_), Value::Bytes(bytes)) => {
                bytes.len() * 8 == bits || (bytes.len() * 8 < bits && self.pad.is_some())
            }
            _ => false,
        }
    }

    /// The bytes that the cell would have with `value`, if it has whole bytes.
    pub fn encode(&self, value: &Value) -> Option<Vec<u8>> {
        (self.format.bits.is_multiple_of(8) && self.fits(value)).then(|| {
            let mut bytes = vec![0; self.format.bits / 8];
            self.write(value, &mut bytes, 0);
            bytes
        })
    }

    /// Writes `value` into zeroed bytes, from the bit `start` on.
    fn write(&self, value: &Value, out: &mut [u8], start: usize) {
        let bits = self.format.bits;
        let number = match *value {
            Value::Int(number) => number,
            _ => {
                let string = value.bytes().unwrap_or_default().iter().copied();
                let padded = string.chain(std::iter::repeat(self.pad.unwrap_or(0)));
                let room = out.iter_mut().skip(start / 8).take(bits / 8);
                return room.zip(padded).for_each(|(place, byte)| *place = byte);
            }
        };
        for (from, at, to) in self.bit_places(start) {
            if let Some(byte) = out.get_mut(at) {
                *byte |= ((number >> from) as u8 & 1) << to;
            }
        }
    }

    /// Takes the value that `bytes` have from the bit `start` on, for good.
    pub fn read(&mut self, bytes: &[u8], start: usize) {
        let (byte, bits) = (
            |at: usize| bytes.get(at).copied().unwrap_or(0),
            self.format.bits,
        );
        self.is_frozen = true;
        if self.value.bytes().is_some() {
            self.value = Value::Bytes((0..bits / 8).map(|at| byte(start / 8 + at)).collect());
            return;
        }
        let bit = |(to, at, from): (usize, usize, usize)| i128::from((byte(at) >> from) & 1) << to;
        let number: i128 = self.bit_places(start).map(bit).sum();
        let sign = if self.format.is_signed {
            number >> (bits - 1)
        } else {
            0
        };
        self.value = Value::Int(number - (sign << bits));
    }

    /// Each bit of a number, with its byte and its bit in that byte. A little-endian number
    /// starts with its lowest bit, and fills each byte from the lowest too.
    fn bit_places(&self, start: usize) -> impl Iterator<Item = (usize, usize, usize)> {
        let Number {
            bits, is_little, ..
        } = self.format;
        (start..start + bits)
            .enumerate()
            .map(move |(index, at)| match is_little {
                Some(true) => (index, at / 8, at % 8),
                _ => (bits - 1 - index, at / 8, 7 - at % 8),
            })
    }
}

/// A stream is the whole input, or a part of it with a size of its own.
#[derive(Default)]
pub(super) struct Stream {
    pub key: Key,
    /// Where the stream starts in a seed that is being parsed.
    pub origin: usize,
    /// The bit at which the next field goes.
    pub bit: usize,
    /// The bytes up to the end of the last field.
    pub used: usize,
    /// The size, once nothing may go beyond it.
    pub limit: Option<usize>,
    /// The size that the rest of the input relies on. If the fields outgrow it, a new pass is due.
    pub size: Option<usize>,
    /// Each cell or inner stream by its first bit, with the bit after its last.
    pub pieces: BTreeMap<usize, (Value, usize)>,
    pub checksums: Vec<Checksum>,
}

/// A checksum's cell follows the bytes that it covers.
pub(super) struct Checksum {
    pub cell: usize,
    pub algorithm: Algorithm,
    pub covered: Range<usize>,
}

impl Stream {
    pub fn pos(&self) -> usize {
        self.bit.div_ceil(8)
    }

    pub fn align(&mut self) {
        self.bit = self.pos() * 8;
    }

    /// The bytes left before the limit.
    pub fn room(&self) -> Option<usize> {
        self.limit.map(|limit| limit.saturating_sub(self.pos()))
    }

    pub fn is_at_end(&self) -> bool {
        self.limit.is_some_and(|limit| self.bit >= limit * 8)
    }

    pub fn end_here(&mut self) {
        self.limit.get_or_insert(self.bit.div_ceil(8));
    }

    /// The piece that holds this bit.
    pub fn piece_at(&self, bit: usize) -> Option<&Value> {
        let (_, (piece, end)) = self.pieces.range(..=bit).next_back()?;
        (bit < *end).then_some(piece)
    }

    /// Advances over a new piece. Where two fields share bytes, the first one stays.
    pub fn put(&mut self, piece: Value, bits: usize) -> Option<()> {
        let end = self.bit + bits;
        if end > self.limit.unwrap_or(MAX_FRAGMENT_BYTES) * 8 {
            return None;
        }
        if bits > 0 && self.piece_at(self.bit).is_none() {
            self.pieces.insert(self.bit, (piece, end));
        }
        self.bit = end;
        self.used = self.used.max(self.pos());
        Some(())
    }
}

/// The first stream of a draft is the whole input.
#[derive(Default)]
pub(super) struct Draft {
    pub cells: Vec<Cell>,
    pub streams: Vec<Stream>,
}

impl Draft {
    pub fn add_stream(&mut self, key: Key, limit: Option<usize>) -> usize {
        self.streams.push(Stream {
            key,
            limit,
            ..Stream::default()
        });
        self.streams.len() - 1
    }

    pub fn render(&self, id: usize) -> Vec<u8> {
        let stream = &self.streams[id];
        let mut bytes = vec![0; stream.size.unwrap_or(0).max(stream.used)];
        self.render_into(stream, &mut bytes, 0);
        bytes
    }

    fn render_into(&self, stream: &Stream, out: &mut [u8], depth: usize) {
        for (&start, (piece, end)) in &stream.pieces {
            match *piece {
                Value::Cell(id) => self.cells[id].write(&self.cells[id].value, out, start),
                Value::Stream(id) if depth < MAX_STREAM_DEPTH => {
                    let inner = out.get_mut(start / 8..end / 8).unwrap_or_default();
                    self.render_into(&self.streams[id], inner, depth + 1);
                }
                _ => {}
            }
        }
        for checksum in &stream.checksums {
            let (cell, at) = (&self.cells[checksum.cell], checksum.covered.end);
            let covered = out.get(checksum.covered.clone()).unwrap_or_default();
            let sum = match checksum.algorithm {
                Algorithm::Crc32 => crc32fast::hash(covered),
                Algorithm::Adler32 => adler2::adler32_slice(covered),
                Algorithm::Sum => covered.iter().map(|&byte| u32::from(byte)).sum(),
            };
            if let Some(field) = out
                .get_mut(at..at + cell.format.bits / 8)
                .filter(|_| cell.is_free())
            {
                field.fill(0);
                cell.write(&Value::Int(sum.into()), field, 0);
            }
        }
    }
}
