//! Collects and scores what is found, in bounded memory.

use fuzzpilot_engine::harm::Hazards;
use std::collections::{BTreeMap, HashMap};

use super::text::{self, Shape};

const MAX_ENTRIES: usize = 100_000;
const MAX_ENTRY_BYTES: usize = 8 << 20;
const MAX_SEARCHABLE_BYTES: usize = 2 << 20;
const MAX_TABLE_WORDS: usize = 2048;
const MAX_TAILS: usize = 2048;
const MAX_TABLES: usize = 1024;
const MAX_LIMITS: usize = 4096;
const MAX_SAMPLES: usize = 256;

pub(super) type EntryId = u32;

/// How the program uses a string. The values are the base of its score.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Evidence {
    Mentioned = 30,
    InTable = 60,
    Compared = 90,
    Keyword = 100,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Word,
    Phrase,
    Constant,
}

pub(super) struct Entry {
    pub bytes: Box<[u8]>,
    pub kind: Kind,
    pub score: i32,
}

#[derive(Default)]
pub(super) struct Vocabulary {
    pub entries: Vec<Entry>,
    pub tables: Vec<Vec<EntryId>>,
    /// Every string, with a NUL after each.
    pub searchable: Vec<u8>,
    pub hazards: Hazards,
    /// How often the code compares with each limit.
    pub limits: BTreeMap<u32, u32>,
    pub samples: Vec<Vec<u8>>,
    pub is_sanitized: bool,
    ids: HashMap<(Kind, Box<[u8]>), EntryId>,
    tails: Vec<EntryId>,
    entry_bytes: usize,
}

impl Vocabulary {
    /// Files `bytes` as a word or a phrase, and returns its id if it is a word.
    pub fn add_text(&mut self, bytes: &[u8], evidence: Evidence) -> Option<EntryId> {
        let text = str::from_utf8(bytes.trim_ascii()).ok()?;
        let is_compared = evidence == Evidence::Compared;
        let shape = match text::shape(text) {
            Shape::Phrase if is_compared && text.len() <= 32 => Shape::Word,
            Shape::Noise if is_compared && text.len() == 2 => Shape::Word,
            shape => shape,
        };
        let known = self.entries.len();
        let id = match shape {
            Shape::Noise => return None,
            Shape::Word => {
                // Blanks around a compared string are part of what the input must hold.
                let word = if is_compared { bytes } else { text.as_bytes() };
                self.add(Kind::Word, word, evidence as i32 + text::word_merit(text))
            }
            Shape::Phrase => {
                let score = text::phrase_merit(text) + if is_compared { 200 } else { 0 };
                self.add(Kind::Phrase, text.as_bytes(), score)
            }
        };
        if self.entries.len() > known || id.is_none() {
            self.add_searchable(bytes);
        }
        id.filter(|_| shape == Shape::Word)
    }

    /// Files bytes that code compares one by one, which need not be text.
    pub fn add_spelled(&mut self, bytes: &[u8]) -> Option<EntryId> {
        self.add_searchable(bytes);
        let score = Evidence::Compared as i32 + bytes.len().min(5) as i32 * 4 - 10;
        self.add(Kind::Word, bytes, score)
    }

    /// Files compared text that lacks its first character.
    pub fn add_tail(&mut self, bytes: &[u8]) -> Option<EntryId> {
        self.add_searchable(bytes);
        let known = self.entries.len();
        let id = self.add(Kind::Word, bytes, Evidence::InTable as i32);
        self.tails.extend(id.filter(|_| self.entries.len() > known));
        id
    }

    /// Replaces each tail by the word that it is the tail of, where just one such word is known.
    pub fn complete_tails(&mut self) {
        for id in std::mem::take(&mut self.tails).into_iter().take(MAX_TAILS) {
            let tail = &self.entries[id as usize].bytes;
            let whole = |first: u8| {
                self.ids
                    .get(&(Kind::Word, [&[first], &tail[..]].concat().into()))
            };
            let wholes: Vec<_> = (b'!'..=b'~').filter_map(whole).collect();
            if let [&whole] = wholes[..]
                && tail.len() >= 3
            {
                let bytes = self.entries[whole as usize].bytes.clone();
                let entry = &mut self.entries[id as usize];
                (entry.bytes, entry.score) = (bytes, Evidence::Keyword as i32);
            }
        }
    }

    /// Files a compared number in both byte orders.
    pub fn add_number(&mut self, value: u64, width: usize) -> [Option<EntryId>; 2] {
        let little = &value.to_le_bytes()[..width];
        let big = &value.to_be_bytes()[8 - width..];
        let is_text = little.iter().all(|&byte| text::is_text(byte));
        let telling_bytes = little
            .iter()
            .filter(|byte| !matches!(byte, 0 | 0x7f | 0x80 | 0xff));
        let score = match telling_bytes.count().min(4) as i32 {
            _ if text::is_tag(little) => 100,
            telling if is_text => 20 + 10 * telling,
            telling => 10 * telling,
        };
        [big, little].map(|bytes| {
            let known = self.entries.len();
            let id = self.add(Kind::Constant, bytes, score);
            if is_text && width >= 4 && self.entries.len() > known {
                self.add_searchable(bytes);
            }
            id
        })
    }

    pub fn add_table(&mut self, mut words: Vec<EntryId>) {
        words.sort_unstable();
        words.dedup();
        words.truncate(MAX_TABLE_WORDS);
        if words.len() >= 2 && self.tables.len() < MAX_TABLES && !self.tables.contains(&words) {
            self.tables.push(words);
        }
    }

    pub fn add_limits(&mut self, limits: &[u32]) {
        for &limit in limits {
            if self.limits.len() < MAX_LIMITS {
                *self.limits.entry(limit).or_default() += 1;
            }
        }
    }

    pub fn add_samples(&mut self, samples: Vec<Vec<u8>>) {
        self.samples.extend(samples);
        self.samples.truncate(MAX_SAMPLES);
    }

    pub fn add_searchable(&mut self, bytes: &[u8]) {
        if self.searchable.len() + bytes.len() < MAX_SEARCHABLE_BYTES {
            self.searchable.extend_from_slice(bytes);
            self.searchable.push(0);
        }
    }

    fn add(&mut self, kind: Kind, bytes: &[u8], score: i32) -> Option<EntryId> {
        let key = (kind, Box::from(bytes));
        if let Some(&id) = self.ids.get(&key) {
            let entry = &mut self.entries[id as usize];
            entry.score = entry.score.max(score);
            return Some(id);
        }
        // The last fifth of the room is kept for strong evidence.
        let is_strong = score >= Evidence::InTable as i32;
        let fifths = if is_strong { 5 } else { 4 };
        if self.entries.len() >= MAX_ENTRIES / 5 * fifths
            || self.entry_bytes >= MAX_ENTRY_BYTES / 5 * fifths
        {
            return None;
        }
        let id = self.entries.len() as EntryId;
        self.entry_bytes += bytes.len();
        self.entries.push(Entry {
            bytes: bytes.into(),
            kind,
            score,
        });
        self.ids.insert(key, id);
        Some(id)
    }
}
