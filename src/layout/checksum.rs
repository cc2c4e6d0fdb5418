//! Checksums of a record or file.

use super::field::{Field, overlap, position};
use bytemuck::{CheckedBitPattern, NoUninit};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The kind of a checksum is the algorithm that computes it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, NoUninit, CheckedBitPattern)]
#[serde(rename_all = "snake_case")]
#[repr(u32)]
pub enum ChecksumKind {
    Crc32,
    Adler32,
    Sum,
    NegatedSum,
    Xor,
}

impl ChecksumKind {
    pub fn of(self, bytes: &[u8]) -> u64 {
        let sum = || bytes.iter().map(|&byte| u64::from(byte)).sum::<u64>();
        match self {
            Self::Crc32 => crc32fast::hash(bytes).into(),
            Self::Adler32 => adler2::adler32_slice(bytes).into(),
            Self::Sum => sum(),
            Self::NegatedSum => sum().wrapping_neg(),
            Self::Xor => bytes.iter().fold(0, |all, byte| all ^ byte).into(),
        }
    }
}

/// A compiled checksum says where its value is stored and which bytes it covers.
#[derive(Clone, Copy, Debug, NoUninit, CheckedBitPattern)]
#[repr(C)]
pub struct Checksum {
    pub kind: ChecksumKind,
    pub field: Field,
    pub from: i32,
    /// 0 stands for the end of the record or file.
    pub to: i32,
    pub blank: u32,
}

impl Checksum {
    /// The bytes that the checksum covers in a record or file of `len` bytes.
    pub fn covered(&self, len: usize) -> Option<Range<usize>> {
        let from = position(self.from, len)?;
        let to = if self.to == 0 {
            len
        } else {
            position(self.to, len)?
        };
        (from <= to && to <= len).then_some(from..to)
    }

    pub fn repair(&self, bytes: &mut [u8]) {
        let (Some(covered), Some(own)) = (self.covered(bytes.len()), self.field.span(bytes.len()))
        else {
            return;
        };
        let value = if overlap(&covered, &own) {
            let mut stored = [0; 16];
            let stored = &mut stored[..own.len()];
            stored.copy_from_slice(&bytes[own.clone()]);
            bytes[own.clone()].fill(self.blank as u8);
            let value = self.kind.of(&bytes[covered]);
            bytes[own].copy_from_slice(stored);
            value
        } else {
            self.kind.of(&bytes[covered])
        };
        self.field.write(bytes, value & self.field.largest());
    }
}
