//! Remembers what has been tried lately, so that it need not be tried again.

use std::cell::Cell;

const SLOTS: usize = 1 << 16;

/// This cache holds checksums of what has been tried; a collision at worst tries a thing twice.
pub(crate) struct Seen(Vec<Cell<u32>>);

impl Seen {
    pub fn new() -> Self {
        Self(vec![Cell::new(0); SLOTS])
    }

    /// Records `input`, and returns whether it is new.
    pub fn insert(&self, input: &[u8]) -> bool {
        self.insert_checksum(crc32fast::hash(input))
    }

    /// Records a combination of numbers, and returns whether it is new.
    pub fn insert_parts(&self, parts: [u32; 3]) -> bool {
        let mix = |sum: u64, part: u32| (sum ^ u64::from(part)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.insert_checksum((parts.into_iter().fold(0, mix) >> 32) as u32)
    }

    fn insert_checksum(&self, checksum: u32) -> bool {
        self.0[checksum as usize % SLOTS].replace(checksum | 1) != checksum | 1
    }
}
