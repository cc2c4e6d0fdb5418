//! Finds chains of lengths: each leads to the next, and the last exactly to the end.

use super::SEEDS;
use crate::layout::field::{Encoding, Field};
use std::ops::Range;

const LENGTH_FORMS: [(usize, Encoding); 9] = [
    (4, Encoding::Be),
    (4, Encoding::Le),
    (3, Encoding::Be),
    (3, Encoding::Le),
    (2, Encoding::Be),
    (2, Encoding::Le),
    (1, Encoding::Ber),
    (1, Encoding::Leb128),
    (1, Encoding::Be),
];
const MAX_FIRST_LENGTH: usize = 64;
const MAX_LENGTH_AT: usize = 12;
const MAX_OVERHEAD: usize = 24;
const MAX_LINKS: usize = 256;
/// Every guess walks through zeros, slowly and to no purpose.
const MAX_EMPTY_RUN: usize = 3;
const KEPT_CHAINS: usize = 64;

/// A guess at how records follow each other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Chain {
    pub start: usize,
    pub length: Field,
    /// A record's size, less what its length says.
    pub overhead: usize,
    pub align: usize,
}

/// How often a length field, read anywhere in the seeds, is small enough to pass for a length.
pub struct Chance(Vec<u64>);

impl Chance {
    pub fn new(length: Field, samples: &[&[u8]]) -> Self {
        let everywhere = samples
            .iter()
            .take(SEEDS)
            .flat_map(|seed| (0..seed.len().min(1024)).map(|at| &seed[at..]));
        let mut values: Vec<u64> = everywhere
            .map(|bytes| length.decode(bytes).map_or(u64::MAX, |(value, _)| value))
            .collect();
        values.sort_unstable();
        Self(values)
    }

    /// The evidence in a length that fits in `room` bytes.
    pub fn fit_bits(&self, room: usize) -> f32 {
        let fitting = self.0.partition_point(|&value| value <= room as u64);
        (self.0.len() as f32 / fitting.max(1) as f32).log2()
    }
}

impl Chain {
    pub fn length_end(&self) -> usize {
        self.length.at as usize + self.length.width as usize
    }

    /// The size of the record whose length field starts `bytes`.
    #[inline]
    fn step(&self, bytes: &[u8]) -> Option<usize> {
        let (value, width) = self.length.decode(bytes)?;
        let value = usize::try_from(value)
            .ok()
            .filter(|&value| value <= bytes.len() + MAX_LENGTH_AT)?;
        let size = ((value + self.align - 1) & !(self.align - 1)) + self.overhead + width
            - self.length.width as usize;
        (size >= self.length.at as usize + width).then_some(size)
    }

    /// The records that fill `within` exactly.
    pub fn split(&self, bytes: &[u8], within: Range<usize>) -> Option<Vec<Range<usize>>> {
        let mut records = Vec::new();
        let mut at = within.start;
        while at < within.end && records.len() < MAX_LINKS {
            let size = self.step(bytes.get(at + self.length.at as usize..within.end)?)?;
            records.push(at..at + size);
            at += size;
        }
        (at == within.end && !records.is_empty()).then_some(records)
    }

    /// The evidence in `records` ending exactly where they should.
    pub fn landing_bits(&self, records: &[Range<usize>]) -> f32 {
        let total: usize = records.iter().map(Range::len).sum();
        (total as f32 / (records.len() * self.align) as f32)
            .log2()
            .clamp(0.0, 8.0 * self.length.width as f32)
    }

    /// What it costs to pick this chain out of all that are tried; usual shapes are cheaper.
    pub fn choice_bits(&self) -> f32 {
        let cost = |is_usual: bool, usual: f32, rare: f32| if is_usual { usual } else { rare };
        let beyond_length = self.overhead.checked_sub(self.length_end());
        cost(self.start <= 16 && self.start.is_multiple_of(4), 3.0, 7.0)
            + cost(self.length.width == 4, 2.0, 4.0)
            + cost(self.length.width == 3, 2.0, 0.0)
            + cost(matches!(self.length.at, 0 | 1 | 2 | 4), 2.0, 6.0)
            + cost(
                self.overhead == 0 || matches!(beyond_length, Some(0 | 4 | 8)),
                2.0,
                6.0,
            )
            + cost(self.align == 1, 0.0, 2.0)
    }

    /// Follows the lengths from the one at `first`. How far they overshoot the end is the length's place in its record.
    fn anchored(mut self, seed: &[u8], first: usize) -> Option<Self> {
        let (mut at, mut empty_run) = (first, 0);
        for _ in 0..MAX_LINKS {
            let size = self.step(seed.get(at..)?)?;
            let is_empty = size == self.overhead;
            empty_run = if is_empty { empty_run + 1 } else { 0 };
            if empty_run > MAX_EMPTY_RUN {
                return None;
            }
            at += size;
            if let Some(length_at) = at.checked_sub(seed.len()) {
                self.start = first.checked_sub(length_at)?;
                self.length.at = length_at as i32;
                return (length_at <= MAX_LENGTH_AT).then_some(self);
            }
        }
        None
    }

    fn rough_bits(&self, samples: &[&[u8]], chance: &Chance) -> f32 {
        let mut bits = 0.0;
        for (index, sample) in samples.iter().take(2 * SEEDS).enumerate() {
            if let Some(records) = self.split(sample, self.start..sample.len()) {
                let fit = |record: &Range<usize>| chance.fit_bits(sample.len() - record.start);
                bits += self.landing_bits(&records) + records.iter().take(8).map(fit).sum::<f32>();
            } else if index < SEEDS {
                bits -= 8.0;
            }
        }
        bits - self.choice_bits()
    }
}

/// The likeliest chains, each with the index of its `Chance`.
pub fn propose(samples: &[&[u8]]) -> (Vec<(Chain, usize)>, Vec<Chance>) {
    let (mut scored, mut chances) = (Vec::new(), Vec::new());
    for (width, encoding) in LENGTH_FORMS {
        let length = Field::new(0, width, encoding);
        let aligns: &[usize] = if width == 1 { &[1] } else { &[1, 2, 4] };
        let mut chains = Vec::new();
        for seed in samples.iter().take(SEEDS) {
            for first in 0..seed.len().min(MAX_FIRST_LENGTH) {
                for &align in aligns {
                    for overhead in 0..=MAX_OVERHEAD {
                        let guess = Chain {
                            start: 0,
                            length,
                            overhead,
                            align,
                        };
                        chains.extend(guess.anchored(seed, first));
                    }
                }
            }
        }
        chains.sort_by_key(|chain| (chain.start, chain.length.at, chain.overhead, chain.align));
        chains.dedup();
        let chance = Chance::new(length, samples);
        for chain in chains {
            scored.push((chain.rough_bits(samples, &chance), (chain, chances.len())));
        }
        chances.push(chance);
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let best = scored.into_iter().take(KEPT_CHAINS).map(|(_, chain)| chain);
    (best.collect(), chances)
}
