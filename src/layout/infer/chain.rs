//! Finds chains of lengths: each leads to the next, and the last exactly to the end.

use super::SEEDS;
use crate::layout::field::{Encoding, Field};
use std::collections::BTreeSet;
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
    fn anchored(self, seed: &[u8], first: usize) -> Option<Self> {
        let (mut at, mut empty_run) = (first, 0);
        for _ in 0..MAX_LINKS {
            let size = self.step(seed.get(at..)?)?;
            empty_run = if size == self.overhead {
                empty_run + 1
            } else {
                0
            };
            if empty_run > MAX_EMPTY_RUN {
                return None;
            }
            at += size;
            if let Some(length_at) = at.checked_sub(seed.len()) {
                let start = first
                    .checked_sub(length_at)
                    .filter(|_| length_at <= MAX_LENGTH_AT)?;
                return Some(Self {
                    start,
                    length: Field {
                        at: length_at as i32,
                        ..self.length
                    },
                    ..self
                });
            }
        }
        None
    }

    fn rough_bits(&self, samples: &[&[u8]], chance: &Chance) -> f32 {
        let per_sample =
            samples
                .iter()
                .take(2 * SEEDS)
                .enumerate()
                .map(
                    |(index, sample)| match self.split(sample, self.start..sample.len()) {
                        Some(records) => {
                            let fits = records
                                .iter()
                                .take(8)
                                .map(|record| chance.fit_bits(sample.len() - record.start));
                            self.landing_bits(&records) + fits.sum::<f32>()
                        }
                        None if index < SEEDS => -8.0,
                        None => 0.0,
                    },
                );
        per_sample.sum::<f32>() - self.choice_bits()
    }
}

/// The likeliest chains, each with the index of its `Chance`.
pub fn propose(samples: &[&[u8]]) -> (Vec<(Chain, usize)>, Vec<Chance>) {
    let (mut scored, mut chances) = (Vec::new(), Vec::new());
    for (width, encoding) in LENGTH_FORMS {
        let length = Field::new(0, width, encoding);
        let aligns: &[usize] = if width == 1 { &[1] } else { &[1, 2, 4] };
        let mut chains = BTreeSet::new();
        for seed in samples.iter().take(SEEDS) {
            for first in 0..seed.len().min(MAX_FIRST_LENGTH) {
                for &align in aligns {
                    let guess = |overhead| {
                        Chain {
                            start: 0,
                            length,
                            overhead,
                            align,
                        }
                        .anchored(seed, first)
                    };
                    chains.extend((0..=MAX_OVERHEAD).filter_map(guess));
                }
            }
        }
        let chance = Chance::new(length, samples);
        scored.extend(
            chains
                .into_iter()
                .map(|chain| (chain.rough_bits(samples, &chance), chain, chances.len())),
        );
        chances.push(chance);
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    (
        scored
            .into_iter()
            .take(KEPT_CHAINS)
            .map(|(_, chain, chance)| (chain, chance))
            .collect(),
        chances,
    )
}
