//! The shared memory that runs execute while it grows: the code, and the table of its entries.

use crate::assembler::Assembler;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// The table has a chain of entries for each value of a key's lowest 16 bits.
pub const TABLE_ENTRIES: usize = 1 << 16;
/// More than one request can add to either area.
const RESERVE_BYTES: u64 = 1 << 20;

/// The two halves of the cache. Each run must map the pages that it executes, so code that runs
/// only once is kept apart.
#[derive(Clone, Copy)]
pub enum Area {
    Hot,
    Cold,
}

/// The code cache, which only the translator writes.
pub struct Cache {
    table: &'static [AtomicU32],
    code: &'static [AtomicU64],
    used: [u64; 2],
}

impl Cache {
    pub fn new(table: &'static [AtomicU32], code: &'static [AtomicU64]) -> Self {
        Self {
            table,
            code,
            used: [0; 2],
        }
    }

    pub fn table_address(&self) -> u64 {
        self.table.as_ptr() as u64
    }

    fn area_bytes(&self) -> u64 {
        size_of_val(self.code) as u64 / 2
    }

    pub fn has_room(&self) -> bool {
        (self.used.iter()).all(|used| used + RESERVE_BYTES <= self.area_bytes())
    }

    /// An assembler for the next free bytes of an area.
    pub fn assembler(&self, area: Area) -> Assembler {
        let offset = area as u64 * self.area_bytes() + self.used[area as usize];
        Assembler::at(self.code.as_ptr() as u64 + offset)
    }

    /// Stores code that nothing leads to yet.
    pub fn add(&mut self, area: Area, code: &Assembler) {
        let words = &self.code[self.word_of(code.start())..];
        for (word, chunk) in words.iter().zip(code.bytes().chunks(8)) {
            let mut bytes = [0; 8];
            bytes[..chunk.len()].copy_from_slice(chunk);
            word.store(u64::from_le_bytes(bytes), Relaxed);
        }
        self.used[area as usize] += code.bytes().len().next_multiple_of(8) as u64;
    }

    /// Points the jump whose displacement is at `site` to `destination`. The displacement lies
    /// within one word, so a thread that is running there sees the old jump or the new one.
    pub fn link(&self, site: u64, destination: u64) {
        let (word, at) = (&self.code[self.word_of(site)], site as usize % 8);
        let mut bytes = word.load(Relaxed).to_le_bytes();
        let displacement = destination.wrapping_sub(site + 4) as u32;
        bytes[at..at + 4].copy_from_slice(&displacement.to_le_bytes());
        word.store(u64::from_le_bytes(bytes), Release);
    }

    /// Makes `end` the last link of every chain.
    pub fn end_chains_with(&self, end: u64) {
        for head in self.table {
            head.store((end - self.table_address()) as u32, Relaxed);
        }
    }

    /// Puts an entry first in its key's chain. `next_site` is its jump to the rest of the chain.
    pub fn publish(&self, key: u64, entry: u64, next_site: u64) {
        let (head, base) = (&self.table[usize::from(key as u16)], self.table_address());
        self.link(next_site, base + u64::from(head.load(Relaxed)));
        head.store((entry - base) as u32, Release);
    }

    fn word_of(&self, address: u64) -> usize {
        (address - self.code.as_ptr() as u64) as usize / 8
    }
}
