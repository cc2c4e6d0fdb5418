//! Finds chains of length fields, where each leads to the next and the last to the end of the file.

use super::SEEDS;
use crate::layout::field::{Encoding, Field};
use std::ops::Range;

const LENGTH_FORMS: [(usize, Encoding); 10] = [
    (4, Encoding::Be),
    (4, Encoding::Le),
    (3, Encoding::Be),
    (3, Encoding::Le),
    (2, Encoding::Be),
    (2, Encoding::Le),
    (1, Encoding::Ber),
    (1, Encoding::Leb128),
    (1, Encoding::Vlq),
    (1, Encoding::Be),
];
const MAX_FIRST_LENGTH_OFFSET: usize = 64;
/// An aligned length of four bytes is strong evidence, so it is looked for behind longer headers.
const MAX_FIRST_ALIGNED_OFFSET: usize = 272;
const MAX_LENGTH_OFFSET: usize = 12;
const MAX_OVERHEAD_BYTES: usize = 24;
const MAX_CHAIN_RECORDS: usize = 1 << 16;
/// Any byte reads as a one-byte length, so a longer chain of those would end well by chance.
const MAX_SHORT_CHAIN_RECORDS: usize = 256;
/// How many records beyond a short chain are followed, over all guesses at one form of length.
const MAX_EXTRA_STEPS: usize = 1 << 20;
/// A run of zeros reads as empty records under any guess, so following it only wastes time.
const MAX_EMPTY_RECORDS: usize = 3;
const MAX_CHAINS: usize = 64;

/// A chain is a guess at how records follow each other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Chain {
    pub start: usize,
    pub length: Field,
    /// A record's size minus the value of its length field.
    pub overhead: usize,
    pub align: usize,
}

/// A baseline holds the values that a length field would have at arbitrary places in the seeds.
pub struct Baseline(Vec<u64>);

impl Baseline {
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

    /// The evidence that a length gives by fitting in `room` bytes: more if few arbitrary values
    /// do.
    pub fn fit_bits(&self, room: usize) -> f32 {
        let fitting = self.0.partition_point(|&value| value <= room as u64);
        (self.0.len() as f32 / fitting.max(1) as f32).log2()
    }
}

impl Chain {
    pub fn length_end(&self) -> usize {
        self.length.at as usize + self.length.width as usize
    }

    fn max_records(&self) -> usize {
        match self.length.width {
            1 => MAX_SHORT_CHAIN_RECORDS,
            _ => MAX_CHAIN_RECORDS,
        }
    }

    /// The size of the record whose length field starts `bytes`.
    #[inline]
    fn step(&self, bytes: &[u8]) -> Option<usize> {
        let (value, width) = self.length.decode(bytes)?;
        let value = usize::try_from(value)
            .ok()
            .filter(|&value| value <= bytes.len() + MAX_LENGTH_OFFSET)?;
        let size = ((value + self.align - 1) & !(self.align - 1)) + self.overhead + width
            - self.length.width as usize;
        (size >= self.length.at as usize + width).then_some(size)
    }

    /// The records that fill `within` exactly.
    pub fn split(&self, bytes: &[u8], within: Range<usize>) -> Option<Vec<Range<usize>>> {
        let mut records = Vec::new();
        let mut at = within.start;
        while at < within.end && records.len() < self.max_records() {
            let size = self.step(bytes.get(at + self.length.at as usize..within.end)?)?;
            records.push(at..at + size);
            at += size;
        }
        (at == within.end && !records.is_empty()).then_some(records)
    }

    /// The evidence that `records` give by ending exactly at the end of their file or container.
    pub fn landing_bits(&self, records: &[Range<usize>]) -> f32 {
        let total: usize = records.iter().map(Range::len).sum();
        (total as f32 / (records.len() * self.align) as f32)
            .log2()
            .clamp(0.0, 8.0 * self.length.width as f32)
    }

    /// The penalty for picking this chain out of all that are tried. Common shapes pay less.
    pub fn choice_bits(&self) -> f32 {
        let cost = |is_usual: bool, usual: f32, rare: f32| if is_usual { usual } else { rare };
        let beyond_length = self.overhead.checked_sub(self.length_end());
        cost(self.start <= 16 && self.start.is_multiple_of(4), 3.0, 7.0)
            + cost(
                self.start < MAX_FIRST_LENGTH_OFFSET || self.start.is_power_of_two(),
                0.0,
                4.0,
            )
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

    /// Follows the lengths from the one at `first`. The distance by which they overshoot the end of
    /// the seed is the length field's offset within a record.
    fn anchored(mut self, seed: &[u8], first: usize, extra_steps: &mut usize) -> Option<Self> {
        let (mut at, mut empty_run) = (first, 0);
        for count in 0..self.max_records() {
            if count >= MAX_SHORT_CHAIN_RECORDS {
                *extra_steps = extra_steps.checked_sub(1)?;
            }
            let size = self.step(seed.get(at..)?)?;
            let is_empty = size == self.overhead;
            empty_run = if is_empty { empty_run + 1 } else { 0 };
            if empty_run > MAX_EMPTY_RECORDS {
                return None;
            }
            at += size;
            if let Some(length_at) = at.checked_sub(seed.len()) {
                self.start = first.checked_sub(length_at)?;
                self.length.at = length_at as i32;
                return (length_at <= MAX_LENGTH_OFFSET).then_some(self);
            }
        }
        None
    }

    fn rough_bits(&self, samples: &[&[u8]], baseline: &Baseline) -> f32 {
        let mut bits = 0.0;
        for (index, sample) in samples.iter().take(2 * SEEDS).enumerate() {
            if let Some(records) = self.split(sample, self.start..sample.len()) {
                let fit = |record: &Range<usize>| baseline.fit_bits(sample.len() - record.start);
                bits += self.landing_bits(&records) + records.iter().take(8).map(fit).sum::<f32>();
            } else if index < SEEDS {
                bits -= 8.0;
            }
        }
        bits - self.choice_bits()
    }
}

/// The likeliest chains, each with the index of its `Baseline`.
pub fn propose(samples: &[&[u8]]) -> (Vec<(Chain, usize)>, Vec<Baseline>) {
    let (mut scored, mut baselines) = (Vec::new(), Vec::new());
    for (width, encoding) in LENGTH_FORMS {
        let length = Field::new(0, width, encoding);
        let (aligns, reach): (&[usize], usize) = match width {
            1 => (&[1], MAX_FIRST_LENGTH_OFFSET),
            4 => (&[1, 2, 4, 8], MAX_FIRST_ALIGNED_OFFSET),
            _ => (&[1, 2, 4], MAX_FIRST_LENGTH_OFFSET),
        };
        let (mut chains, mut extra_steps) = (Vec::new(), MAX_EXTRA_STEPS);
        for seed in samples.iter().take(SEEDS) {
            let is_tried = |at: &usize| *at < MAX_FIRST_LENGTH_OFFSET || at.is_multiple_of(4);
            for first in (0..seed.len().min(reach)).filter(is_tried) {
                for &align in aligns {
                    for overhead in 0..=MAX_OVERHEAD_BYTES {
                        let guess = Chain {
                            start: 0,
                            length,
                            overhead,
                            align,
                        };
                        chains.extend(guess.anchored(seed, first, &mut extra_steps));
                    }
                }
            }
        }
        chains.sort_by_key(|chain| (chain.start, chain.length.at, chain.overhead, chain.align));
        chains.dedup();
        let baseline = Baseline::new(length, samples);
        for chain in chains {
            scored.push((
                chain.rough_bits(samples, &baseline),
                (chain, baselines.len()),
            ));
        }
        baselines.push(baseline);
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let best = scored.into_iter().take(MAX_CHAINS).map(|(_, chain)| chain);
    (best.collect(), baselines)
}
