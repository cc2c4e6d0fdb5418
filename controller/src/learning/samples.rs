//! A bounded sample of the queue, from which everything else is learned.

use fuzzpilot_campaign::afl::queue::MAX_ENTRY_BYTES;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::lexer::{self, Kind};
use fuzzpilot_engine::rng::Rng;
use std::collections::HashMap;

const BUDGET_BYTES: usize = 128 << 10;
const MAX_SAMPLES: usize = 2048;
/// Seeds never leave the sample, so they may fill only this much of it.
const SEED_BYTES: usize = BUDGET_BYTES / 8;
const MAX_WORDS: usize = 1024;
const MAX_WORD_BYTES: usize = 32;

pub(super) struct Samples {
    /// Seeds first.
    samples: Vec<Blob>,
    seeds: usize,
    bytes: usize,
    is_text_format: bool,
    rng: Rng,
}

/// Text with no stray bytes from AFL++'s havoc, whose pieces would break other inputs.
fn is_clean_text(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| {
        !text.contains(|letter: char| letter.is_control() && !letter.is_whitespace())
    })
}

impl Samples {
    pub fn new(seeds: &[Vec<u8>]) -> Self {
        let is_text_format =
            seeds.iter().filter(|seed| is_clean_text(seed)).count() * 2 > seeds.len();
        let mut sample = Self {
            samples: Vec::new(),
            seeds: 0,
            bytes: 0,
            is_text_format,
            rng: Rng::new(0),
        };
        for seed in seeds {
            if sample.bytes < SEED_BYTES {
                sample.offer(seed[..seed.len().min(MAX_ENTRY_BYTES as usize)].to_vec());
            }
        }
        sample.seeds = sample.samples.len();
        sample
    }

    pub fn all(&self) -> &[Blob] {
        &self.samples
    }

    /// While there are few samples, entries with only new hit counts are worth having too.
    pub fn wants_any_entry(&self) -> bool {
        self.bytes < BUDGET_BYTES / 8
    }

    /// Adds an entry, in place of random older ones if there is no room.
    pub fn offer(&mut self, entry: Vec<u8>) {
        let entry = Blob(entry);
        if (self.is_text_format && !is_clean_text(&entry)) || self.samples.contains(&entry) {
            return;
        }
        self.bytes += entry.len();
        while self.bytes > BUDGET_BYTES || self.samples.len() >= MAX_SAMPLES {
            let evicted = self
                .samples
                .swap_remove(self.rng.between(self.seeds, self.samples.len() - 1));
            self.bytes -= evicted.len();
        }
        self.samples.push(entry);
    }

    /// Words that several samples have, the most widespread first.
    pub fn common_words(&self) -> Vec<Blob> {
        // For each word: how many samples have it, and the last that did.
        let mut counts: HashMap<&[u8], (usize, usize)> = HashMap::new();
        let mut tokens = Vec::new();
        for (number, sample) in self
            .samples
            .iter()
            .enumerate()
            .filter(|(_, sample)| lexer::looks_like_text(sample))
        {
            tokens.clear();
            lexer::lex(sample, 0..sample.len(), &mut tokens);
            for token in tokens
                .iter()
                .filter(|token| token.is(Kind::Word) && token.range().len() <= MAX_WORD_BYTES)
            {
                let (count, last) = counts
                    .entry(&sample[token.range()])
                    .or_insert((0, usize::MAX));
                *count += usize::from(std::mem::replace(last, number) != number);
            }
        }
        let mut words: Vec<(usize, &[u8])> = counts
            .into_iter()
            .map(|(word, (count, _))| (count, word))
            .filter(|&(count, _)| count > 1)
            .collect();
        words.sort_unstable_by(|a, b| b.cmp(a));
        words
            .into_iter()
            .take(MAX_WORDS)
            .map(|(_, word)| word.into())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sample_stays_bounded_and_keeps_its_seeds() {
        let mut samples = Samples::new(&[b"let seed".to_vec()]);
        (0..5000).for_each(|number| {
            samples.offer(format!("let x{number} = {number:0200}").into_bytes())
        });
        samples.offer(b"let \xff\x00".to_vec());
        assert!(
            samples
                .all()
                .iter()
                .map(|sample| sample.len())
                .sum::<usize>()
                <= BUDGET_BYTES
        );
        assert!(samples.all().iter().all(|sample| is_clean_text(sample)));
        assert_eq!(samples.all()[0], "let seed".into());
        assert_eq!(samples.common_words(), ["let".into()]);
    }
}
