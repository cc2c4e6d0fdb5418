//! A bounded sample of the queue, from which everything else is learned.

use fuzzpilot_campaign::afl::queue::MAX_ENTRY_BYTES;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::lexer::{self, Kind};
use fuzzpilot_engine::rng::Rng;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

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
            let evicted = self.rng.between(self.seeds, self.samples.len() - 1);
            self.bytes -= self.samples.swap_remove(evicted).len();
        }
        self.samples.push(entry);
    }

    /// Words that several samples have, the most widespread first.
    pub fn common_words(&self) -> Vec<Blob> {
        let mut counts: HashMap<&[u8], usize> = HashMap::new();
        let mut tokens = Vec::new();
        for sample in self.samples.iter().filter(|s| lexer::looks_like_text(s)) {
            tokens.clear();
            lexer::lex(sample, 0..sample.len(), &mut tokens);
            let words = tokens.iter().filter(|token| token.is(Kind::Word));
            let words: HashSet<&[u8]> = words.map(|token| &sample[token.range()]).collect();
            for word in words {
                *counts.entry(word).or_default() += 1;
            }
        }
        counts.retain(|word, count| *count > 1 && word.len() <= MAX_WORD_BYTES);
        let mut words = Vec::from_iter(counts);
        words.sort_unstable_by_key(|&(word, count)| Reverse((count, word)));
        words.truncate(MAX_WORDS);
        words.into_iter().map(|(word, _)| word.into()).collect()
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
