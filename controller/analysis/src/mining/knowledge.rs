//! The result of mining: ranked, without duplicates and bounded in size.

use fuzzpilot_engine::harm::Hazards;
use fuzzpilot_engine::recipe::EdgeTokens;
use std::cmp::Reverse;
use std::collections::HashSet;

use super::frontier::{CodeMap, FrontierFunction, WordPool};
use super::vocabulary::{Entry, EntryId, Kind, Vocabulary};

const MAX_WORDS_BYTES: usize = 1 << 20;
const MAX_TABLES_BYTES: usize = 1 << 20;
const MAX_CONSTANTS_BYTES: usize = 256 << 10;
const MAX_PHRASES_BYTES: usize = 1 << 20;
const MAX_LIMITS: usize = 256;
/// What a `Vec` and its allocation cost beyond their contents.
const ITEM_OVERHEAD: usize = 48;

/// What a target's binary says about its input. Every list is ordered best first.
#[derive(Debug, Default)]
pub struct Knowledge {
    /// Keywords, identifiers and short literals.
    pub words: Vec<Vec<u8>>,
    /// Words that stand in the same table, and so can replace each other.
    pub tables: Vec<Vec<Vec<u8>>>,
    /// Compared values of 2, 4 or 8 bytes, in both byte orders.
    pub constants: Vec<Vec<u8>>,
    /// Longer strings and format strings.
    pub phrases: Vec<Vec<u8>>,
    /// Numbers that lengths, counts or depths may be checked against.
    pub limits: Vec<u32>,
    /// Pieces of the programs that the target carries in its own language.
    pub samples: Vec<Vec<u8>>,
    /// Whether it is built with AddressSanitizer, and so crashes on most wrong accesses.
    pub is_sanitized: bool,
    /// What the target can do to the machine. The lists above still hold the words that lead there.
    pub hazards: Hazards,
    /// One line on what could not be mined.
    pub note: Option<String>,
    searchable: Box<[u8]>,
    code_map: CodeMap,
    pool: WordPool,
}

impl Knowledge {
    pub(super) fn new(vocabulary: Vocabulary, code_map: CodeMap, note: Option<String>) -> Self {
        let (entries, mut tables) = (vocabulary.entries, vocabulary.tables);
        let ranked = |kind: Kind, mut room: usize| {
            let mut list: Vec<&Entry> = entries.iter().filter(|e| e.kind == kind).collect();
            list.sort_by_key(|entry| -entry.score);
            let mut seen = HashSet::new();
            list.retain(|entry| seen.insert(&entry.bytes));
            copy_while_room(list.into_iter(), &mut room)
        };
        let entry = |id: &EntryId| &entries[*id as usize];
        tables.sort_by_cached_key(|table| {
            let total: i32 = table.iter().map(|id| entry(id).score).sum();
            -(total / table.len() as i32 + 4 * table.len().ilog2() as i32)
        });
        let mut room = MAX_TABLES_BYTES;
        let tables = tables
            .iter()
            .map(|table| copy_while_room(table.iter().map(entry), &mut room));
        let mut pool = WordPool::default();
        for entry in &entries {
            let is_phrase = entry.kind == Kind::Phrase;
            pool.push(if is_phrase { &[] } else { &entry.bytes });
        }
        let mut limits = Vec::from_iter(vocabulary.limits.keys().copied());
        limits.sort_by_key(|limit| Reverse(vocabulary.limits[limit]));
        limits.truncate(MAX_LIMITS);
        Self {
            limits,
            samples: vocabulary.samples,
            is_sanitized: vocabulary.is_sanitized,
            words: ranked(Kind::Word, MAX_WORDS_BYTES),
            tables: tables.filter(|table| table.len() >= 2).collect(),
            constants: ranked(Kind::Constant, MAX_CONSTANTS_BYTES),
            phrases: ranked(Kind::Phrase, MAX_PHRASES_BYTES),
            hazards: vocabulary.hazards,
            note,
            searchable: vocabulary.searchable.into(),
            code_map,
            pool,
        }
    }

    /// Whether `needle` is part of a mined string, packed keyword table or tag.
    pub fn has_string(&self, needle: &[u8]) -> bool {
        memchr::memmem::find(&self.searchable, needle).is_some()
    }

    /// The partly reached functions with the most to gain, best first and at most 64.
    ///
    /// `reached[i]` is non-zero if map entry `i` was ever hit; `total_edges` is the figure in
    /// `fuzzer_stats`. The result is empty if the map does not fit the binary's guards.
    pub fn frontier(&self, reached: &[u8], total_edges: Option<usize>) -> Vec<FrontierFunction> {
        self.code_map.frontier(reached, total_edges, &self.pool)
    }

    /// For each function's entries in the map, its words and those of what it calls. The arguments
    /// are those of [`Self::frontier`], and the result is `None` if the map does not fit.
    pub fn words_by_edge(
        &self,
        reached: &[u8],
        total_edges: Option<usize>,
    ) -> Option<Vec<EdgeTokens>> {
        self.code_map
            .words_by_edge(reached, total_edges, &self.pool)
    }
}

fn copy_while_room<'a>(entries: impl Iterator<Item = &'a Entry>, room: &mut usize) -> Vec<Vec<u8>> {
    let copy = |entry: &Entry| {
        *room = room.checked_sub(entry.bytes.len() + ITEM_OVERHEAD)?;
        Some(entry.bytes.to_vec())
    };
    entries.map_while(copy).collect()
}
