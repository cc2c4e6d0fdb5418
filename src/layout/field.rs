//! Numbers at fixed places in a record or file.

use bytemuck::{CheckedBitPattern, NoUninit};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// An encoding says how a field stores its number.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, NoUninit, CheckedBitPattern,
)]
#[serde(rename_all = "snake_case")]
#[repr(u32)]
pub enum Encoding {
    #[default]
    Be,
    Le,
    Octal,
    Leb128,
    Ber,
    /// Like `Leb128`, but with the highest seven bits first.
    Vlq,
}

/// A field is a number at a fixed place; in a compiled table, a width of 0 means that there is
/// none.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, NoUninit, CheckedBitPattern,
)]
#[serde(deny_unknown_fields)]
#[repr(C)]
pub struct Field {
    pub at: i32,
    pub width: u32,
    #[serde(default)]
    pub encoding: Encoding,
}

/// This is a number in the bytes that a field stores.
pub struct Encoded {
    bytes: [u8; 16],
    len: usize,
}

impl Encoded {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

/// The position that `at` names in `len` bytes; negative ones count from the end.
#[inline]
pub fn position(at: i32, len: usize) -> Option<usize> {
    match usize::try_from(at) {
        Ok(at) => Some(at),
        Err(_) => len.checked_sub(at.unsigned_abs() as usize),
    }
}

#[inline]
pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

#[inline]
pub fn big_endian(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_be_bytes([a, b, c, d]).into(),
        _ => bytes.iter().fold(0, push_byte),
    }
}

#[inline]
fn little_endian(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => bytes.iter().rfold(0, push_byte),
    }
}

/// Whether the bytes could be a four-character code, such as `IHDR` or `OS/2`.
#[inline]
pub fn is_signature(bytes: &[u8]) -> bool {
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b' ' | b'_' | b'/');
    bytes.len() == 4 && bytes.iter().all(is_letter)
}

#[inline]
fn push_byte(value: u64, byte: &u8) -> u64 {
    value << 8 | u64::from(*byte)
}

impl Field {
    pub fn new(at: i32, width: usize, encoding: Encoding) -> Self {
        Self {
            at,
            width: width as u32,
            encoding,
        }
    }

    pub fn is_variable(&self) -> bool {
        matches!(
            self.encoding,
            Encoding::Leb128 | Encoding::Vlq | Encoding::Ber
        )
    }

    /// Where the field lies in `len` bytes, if it fits.
    #[inline]
    pub fn span(&self, len: usize) -> Option<Range<usize>> {
        let start = position(self.at, len)?;
        let end = start + self.width as usize;
        (end <= len).then_some(start..end)
    }

    /// Whether the field, in `len` bytes, shares any with `range`.
    #[inline]
    pub fn touches(&self, range: &Range<usize>, len: usize) -> bool {
        self.width != 0 && self.span(len).is_some_and(|span| overlap(&span, range))
    }

    /// The number that `bytes` start with, and the bytes it takes.
    #[inline]
    pub fn decode(&self, bytes: &[u8]) -> Option<(u64, usize)> {
        let fixed = bytes.get(..self.width as usize)?;
        let value = match self.encoding {
            Encoding::Be => big_endian(fixed),
            Encoding::Le => little_endian(fixed),
            Encoding::Octal => {
                let text = fixed.trim_ascii_start().iter();
                let digits = text.map_while(|&byte| char::from(byte).to_digit(8).map(u64::from));
                digits.reduce(|sum, digit| sum << 3 | digit)?
            }
            Encoding::Leb128 | Encoding::Vlq => {
                let len = 1 + bytes.iter().take(5).position(|&byte| byte < 0x80)?;
                let push = |sum: u64, byte: &u8| sum << 7 | u64::from(byte & 0x7f);
                let value = match self.encoding {
                    Encoding::Vlq => bytes[..len].iter().fold(0, push),
                    _ => bytes[..len].iter().rfold(0, push),
                };
                return Some((value, len));
            }
            Encoding::Ber => match *bytes.first()? {
                short @ 0..=0x7f => short.into(),
                long @ 0x81..=0x84 => {
                    let len = 1 + usize::from(long & 7);
                    return Some((big_endian(bytes.get(1..len)?), len));
                }
                _ => return None,
            },
        };
        Some((value, fixed.len()))
    }

    /// The largest number that the field holds: always a run of one bits.
    #[inline]
    pub fn largest(&self) -> u64 {
        let bits = match self.encoding {
            Encoding::Be | Encoding::Le => 8 * self.width,
            Encoding::Octal => 3 * self.width.saturating_sub(1),
            Encoding::Leb128 | Encoding::Vlq | Encoding::Ber => 32,
        };
        1u64.checked_shl(bits).map_or(u64::MAX, |limit| limit - 1)
    }

    /// The shortest form of `value`, or `None` if it is too large.
    #[inline]
    pub fn encode(&self, value: u64) -> Option<Encoded> {
        if value > self.largest() {
            return None;
        }
        let bits = (value | 1).ilog2() as usize + 1;
        let high_first = |len: usize| {
            u128::from(value)
                .unbounded_shl(128 - 8 * len as u32)
                .to_be_bytes()
        };
        let mut len = self.width as usize;
        let mut bytes = [0; 16];
        match self.encoding {
            Encoding::Be => bytes = high_first(len),
            Encoding::Le => bytes = u128::from(value).to_le_bytes(),
            Encoding::Octal => {
                for (place, digit) in bytes[..len - 1].iter_mut().rev().enumerate() {
                    *digit = b'0' + (value >> (3 * place) & 7) as u8;
                }
            }
            Encoding::Leb128 | Encoding::Vlq => {
                len = bits.div_ceil(7);
                for (place, byte) in bytes[..len].iter_mut().enumerate() {
                    *byte = (value >> (7 * place)) as u8 | 0x80;
                }
                if self.encoding == Encoding::Vlq {
                    bytes[..len].reverse();
                }
                bytes[len - 1] &= 0x7f;
            }
            Encoding::Ber if value < 0x80 => bytes[0] = value as u8,
            Encoding::Ber => {
                len = 1 + bits.div_ceil(8);
                bytes = high_first(len);
                bytes[0] = 0x7f + len as u8;
            }
        }
        Some(Encoded { bytes, len })
    }

    #[inline(always)]
    pub fn read(&self, bytes: &[u8]) -> Option<u64> {
        let rest = bytes.get(position(self.at, bytes.len())?..)?;
        // Nearly all fields have one of these two forms, which are worth a short cut.
        match (self.width, self.encoding) {
            (4, Encoding::Be) => Some(u32::from_be_bytes(*rest.first_chunk()?).into()),
            (4, Encoding::Le) => Some(u32::from_le_bytes(*rest.first_chunk()?).into()),
            _ => Some(self.decode(rest)?.0),
        }
    }

    /// Sets a field of fixed width, if `value` fits. A field that has the value keeps its padding.
    #[inline]
    pub fn write(&self, bytes: &mut [u8], value: u64) {
        if let (4, Encoding::Be | Encoding::Le, Ok(word)) =
            (self.width, self.encoding, u32::try_from(value))
            && let Some(span) = self.span(bytes.len())
        {
            let word = if self.encoding == Encoding::Be {
                word.swap_bytes()
            } else {
                word
            };
            bytes[span.start..span.start + 4].copy_from_slice(&word.to_le_bytes());
        } else if self.read(bytes) != Some(value)
            && let Some(span) = self.span(bytes.len())
            && let Some(encoded) = self.encode(value)
        {
            bytes[span].copy_from_slice(encoded.bytes());
        }
    }
}
