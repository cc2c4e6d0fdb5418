//! A bounded sample of the queue, from which everything else is learned.

use fuzzpilot_campaign::afl::queue::MAX_ENTRY_BYTES;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::lexer::{self, Kind, is_clean_text};
use fuzzpilot_engine::rng::Rng;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

const BUDGET_BYTES: usize = 256 << 10;
const MAX_SAMPLES: usize = 2048;
/// Seeds never leave the sample, so they may fill only this much of it.
const SEED_BYTES: usize = BUDGET_BYTES / 4;
/// How much of the text before a change an excerpt may hold.
const LEAD_BYTES: usize = 1 << 10;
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

/// As much of an entry as a sample may hold, from `start` on. A character is never cut in two.
fn excerpt(entry: &[u8], start: usize) -> &[u8] {
    let rest = &entry[start..];
    let piece = &rest[..rest.len().min(MAX_ENTRY_BYTES as usize)];
    match str::from_utf8(piece) {
        Err(cause) if cause.error_len().is_none() && piece.len() as u64 == MAX_ENTRY_BYTES => {
            &piece[..cause.valid_up_to()]
        }
        _ => piece,
    }
}

/// Where the excerpt of a long text starts: at a line shortly before what differs from its parent.
fn start_of_change(entry: &[u8], parent: &[u8]) -> usize {
    let same = entry.iter().zip(parent).take_while(|(a, b)| a == b).count();
    if entry.len() as u64 <= MAX_ENTRY_BYTES || same < LEAD_BYTES {
        return 0;
    }
    let (from, lead) = (same - LEAD_BYTES, &entry[same - LEAD_BYTES..same]);
    let line = memchr::memchr(b'\n', lead).map(|end| end + 1);
    from + line
        .or_else(|| lead.iter().position(u8::is_ascii))
        .unwrap_or(0)
}

impl Samples {
    pub fn new(seeds: &[Vec<u8>]) -> Self {
        let texts = seeds.iter().filter(|seed| is_clean_text(excerpt(seed, 0)));
        let is_text_format = texts.count() * 2 > seeds.len();
        let mut sample = Self {
            samples: Vec::new(),
            seeds: 0,
            bytes: 0,
            is_text_format,
            rng: Rng::new(0),
        };
        for seed in seeds {
            if sample.bytes < SEED_BYTES {
                sample.offer(seed, &[]);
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
        self.bytes < BUDGET_BYTES / 32
    }

    /// Adds an entry, in place of random older ones if there is no room. `parent` may be empty.
    pub fn offer(&mut self, entry: &[u8], parent: &[u8]) {
        // Binary data makes sense only from its start.
        let start = if self.is_text_format {
            start_of_change(entry, parent)
        } else {
            0
        };
        let entry = Blob::from(excerpt(entry, start));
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
            samples.offer(format!("let x{number} = {number:0200}").as_bytes(), &[])
        });
        samples.offer(b"let \xff\x00", &[]);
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

    #[test]
    fn a_large_text_gives_whole_characters_and_the_part_that_changed() {
        let seed = format!("a{}", "é = ü;\n".repeat(9000));
        for start in 0..9 {
            let seed = " ".repeat(start) + &seed;
            let mut samples = Samples::new(&[seed.clone().into_bytes()]);
            samples.offer(format!("{seed}novelty").as_bytes(), seed.as_bytes());
            assert!(samples.all().iter().all(|sample| is_clean_text(sample)));
            assert!(samples.all()[1].ends_with(b"novelty"));
        }
    }
}
