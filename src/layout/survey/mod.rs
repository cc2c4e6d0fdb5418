//! Finds by probes the types of record that a target knows, and a first payload for each.
//!
//! Random edits seldom guess a type and a payload that passes its first checks at once. They are
//! good at the rest, so the survey leaves the fields of the payloads to them.

mod candidates;
mod file;

pub use candidates::likely_types;

use super::field::is_signature;
use super::spec::LayoutSpec;
use super::table::Tag;
use crate::blob::Blob;
use crate::probe::{Outcome, RunProbes};
use candidates::{MAX_CANDIDATES, candidates};
use file::Files;
use std::collections::BTreeSet;

const MAX_SEEDS: usize = 2;
/// Each probe is a whole copy of a seed, so a longer seed would make them slow.
const MAX_SEED_BYTES: usize = 64 << 10;
const MAX_TYPES: usize = 128;
const BATCH_PROBES: usize = 64;
/// A decoder may demand one exact length, and those of fixed payloads are rarely longer.
const MAX_EXACT_LENGTH: usize = 40;
const SHORT_PAYLOAD_BYTES: usize = 32;
const ROOMY_PAYLOAD_BYTES: usize = 128;
/// This holds the tables that counts of 1 to 3 call for, if each has up to 256 rows.
const LONG_PAYLOAD_BYTES: usize = 2048;
/// Payloads repeat one number, given here as its width and value, so that whichever fields are
/// versions and counts all get a small value.
const PATTERNS: [(usize, u8); 10] = [
    (1, 0),
    (2, 1),
    (4, 1),
    (1, 1),
    (2, 2),
    (4, 2),
    (1, 2),
    (2, 3),
    (1, 3),
    (1, b'1'),
];
/// One probe tries a code under this many types, since nearly all pairs fail.
const TYPES_PER_PROBE: usize = 8;

/// A survey holds the seeds that have records, and what its probes have shown so far.
pub struct Survey<'a> {
    files: Files,
    seeds: Vec<&'a [u8]>,
    /// Each type that the target knows, with the seed that showed it.
    types: Vec<(Tag, &'a [u8])>,
    seen_edges: EdgeSet,
}

impl<'a> Survey<'a> {
    pub fn new(layout: &LayoutSpec, seeds: &'a [Vec<u8>]) -> Self {
        let files = Files::new(layout);
        let suits = |seed: &&[u8]| {
            files.tag_width() > 0 && seed.len() <= MAX_SEED_BYTES && !files.records(seed).is_empty()
        };
        Self {
            seeds: seeds
                .iter()
                .map(Vec::as_slice)
                .filter(suits)
                .take(MAX_SEEDS)
                .collect(),
            files,
            types: Vec::new(),
            seen_edges: EdgeSet::default(),
        }
    }

    /// Adds a record of each candidate type to the seeds, and returns the types to which the target
    /// reacts otherwise than to nonsense. `words` come from [`likely_types`].
    pub fn find_types(&mut self, words: &[Blob], run: RunProbes<'_>) -> Option<Vec<Blob>> {
        let payload = vec![
            0;
            if self.files.has_directory() {
                ROOMY_PAYLOAD_BYTES
            } else {
                8
            }
        ];
        for seed in self.seeds.clone() {
            let own: Vec<Tag> = self
                .files
                .records(seed)
                .iter()
                .map(|record| record.tag)
                .collect();
            let (mut tags, nonsense) = candidates(&self.files, &own, words);
            let mut tried: BTreeSet<Tag> = self.types.iter().map(|&(tag, _)| tag).collect();
            tags.retain(|&tag| tried.insert(tag));
            let with = |&tag: &Tag| {
                self.files
                    .with_record(seed, tag, &payload)
                    .unwrap_or_default()
            };
            let controls: Vec<Vec<u8>> = nonsense.iter().map(with).chain([seed.to_vec()]).collect();
            let controls = run(&controls)?;
            let is_special = |edge: &u32| !controls.iter().any(|control| control.has_edge(*edge));
            for batch in tags.chunks(BATCH_PROBES) {
                for (&tag, outcome) in batch
                    .iter()
                    .zip(run(&Vec::from_iter(batch.iter().map(with)))?)
                {
                    if self.types.len() < MAX_TYPES && outcome.edges.iter().any(is_special) {
                        self.types.push((tag, seed));
                    }
                    self.seen_edges.add(&outcome.edges);
                }
            }
        }
        Some(
            self.types
                .iter()
                .map(|&(tag, _)| self.files.name_of(tag))
                .collect(),
        )
    }

    /// Tries plain payloads under each type that [`Self::find_types`] found.
    pub fn find_payloads(&mut self, words: &[Blob], run: RunProbes<'_>) -> Option<()> {
        let (types, codes) = (self.types.clone(), self.payload_codes(words));
        if codes.is_empty() {
            return types
                .iter()
                .try_for_each(|&(tag, seed)| self.try_patterns(seed, tag, &[], run));
        }
        let groups: Vec<_> = types
            .chunk_by(|a, b| a.1 == b.1)
            .flat_map(|same| same.chunks(TYPES_PER_PROBE))
            .collect();
        for code in codes {
            let mut payload = code.to_vec();
            payload.resize(SHORT_PAYLOAD_BYTES, 0);
            let with_all = |group: &&[(Tag, &[u8])]| {
                let add = |file: Vec<u8>, &(tag, _): &(Tag, _)| {
                    self.files.with_record(&file, tag, &payload).unwrap_or(file)
                };
                group.iter().fold(group[0].1.to_vec(), add)
            };
            let outcomes = run(&Vec::from_iter(groups.iter().map(with_all)))?;
            for (group, outcome) in groups.iter().zip(outcomes) {
                if let Some((tag, seed)) = self.cause_of_news(group, &payload, &outcome, run)? {
                    self.try_patterns(seed, tag, &payload[..8], run)?;
                }
            }
        }
        Some(())
    }

    /// If the seeds' payloads begin with a code for their own kind, the codes to try there.
    fn payload_codes(&self, words: &[Blob]) -> Vec<Blob> {
        let mut heads: Vec<Blob> = Vec::new();
        for seed in &self.seeds {
            let head = |payload: &[u8]| payload[..payload.len().min(4)].into();
            heads.extend(
                self.files
                    .records(seed)
                    .iter()
                    .map(|record| head(&seed[record.payload()])),
            );
        }
        let total = heads.len();
        heads.retain(|head| is_signature(head));
        if 2 * heads.len() <= total {
            return Vec::new();
        }
        let mut seen = BTreeSet::new();
        let codes = heads
            .iter()
            .chain(words)
            .filter(|&word| is_signature(word) && seen.insert(word));
        let mut codes: Vec<Blob> = codes.take(MAX_CANDIDATES).cloned().collect();
        // A word is seldom both a type and a code.
        let types: Vec<Blob> = self
            .types
            .iter()
            .map(|&(tag, _)| self.files.name_of(tag))
            .collect();
        codes.sort_by_key(|code| types.contains(code));
        codes
    }

    /// If a group's probe reached unseen edges, the type that alone reaches the most of them.
    fn cause_of_news(
        &mut self,
        group: &[(Tag, &'a [u8])],
        payload: &[u8],
        outcome: &Outcome,
        run: RunProbes<'_>,
    ) -> Option<Option<(Tag, &'a [u8])>> {
        let news = self.seen_edges.add(&outcome.edges);
        if news.is_empty() {
            return Some(None);
        }
        let alone = |&(tag, seed): &(Tag, &[u8])| {
            self.files
                .with_record(seed, tag, payload)
                .unwrap_or_default()
        };
        let outcomes = run(&Vec::from_iter(group.iter().map(alone)))?;
        let counts = outcomes
            .iter()
            .map(|outcome| news.iter().filter(|&&edge| outcome.has_edge(edge)).count());
        let best = group.iter().zip(counts).max_by_key(|&(_, count)| count);
        Some(
            best.filter(|&(_, count)| count > 0)
                .map(|(known, _)| *known),
        )
    }

    /// Tries payloads of `head` and then a pattern, in the lengths that decoders ask for.
    fn try_patterns(
        &mut self,
        seed: &[u8],
        tag: Tag,
        head: &[u8],
        run: RunProbes<'_>,
    ) -> Option<()> {
        let mut payloads: Vec<Vec<u8>> = Vec::new();
        if !self.files.has_directory() {
            payloads.extend((0..=MAX_EXACT_LENGTH).map(|len| vec![1; len]));
        }
        // Short ones come first, so that a long one joins the queue only if its length matters.
        for len in [ROOMY_PAYLOAD_BYTES, LONG_PAYLOAD_BYTES] {
            for (width, value) in PATTERNS {
                let mut number = vec![0; width];
                number[if self.files.is_little_endian() {
                    0
                } else {
                    width - 1
                }] = value;
                payloads.push(number.repeat(len / width));
            }
        }
        let with = |payload: &Vec<u8>| self.files.with_record(seed, tag, &[head, payload].concat());
        for outcome in run(&Vec::from_iter(payloads.iter().filter_map(with)))? {
            self.seen_edges.add(&outcome.edges);
        }
        Some(())
    }
}

/// This set has one flag for each entry of the coverage map.
#[derive(Default)]
struct EdgeSet(Vec<bool>);

impl EdgeSet {
    /// Adds `edges`, which ascend, and returns those that were not in the set.
    fn add(&mut self, edges: &[u32]) -> Vec<u32> {
        let len = edges.last().map_or(0, |&edge| edge as usize + 1);
        self.0.resize(self.0.len().max(len), false);
        let is_new = |edge: &u32| !std::mem::replace(&mut self.0[*edge as usize], true);
        edges.iter().copied().filter(is_new).collect()
    }
}
