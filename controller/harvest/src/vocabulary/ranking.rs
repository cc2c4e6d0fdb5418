//! Weighs the words of many files against the binary and the seeds, and keeps the best.

use super::Vocabulary;
use super::lexer::{Kind, Token};
use super::list::{List, Origin};
use fuzzpilot_engine::lexer::looks_like_text;
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

const MAX_TOKENS: usize = 2048;
const MAX_GROUP_WORDS: usize = 8192;
/// Words and lists that are held for ranking. Real trees give under a quarter of either.
const MAX_CANDIDATES: usize = 100_000;
const MAX_SEED_BYTES: usize = 16 << 10;
/// Shorter strings are in the binary by chance, and with fewer a file's share says little.
const MIN_TELLING_BYTES: usize = 5;
const MIN_TELLING_STRINGS: usize = 4;
/// The binary need hold only one in so many strings of a file, since mining drops many messages.
const LINKED_ONE_IN: usize = 6;
/// How much more a word counts if its file or its list is known to be in the binary.
const CONFIRMED_FACTOR: u32 = 4;

pub(super) struct Ranking<'a> {
    /// Empty if the binary could not be mined.
    in_binary: &'a HashSet<&'a [u8]>,
    /// Every 2, 4 or 8 consecutive bytes of the seeds.
    in_seeds: HashSet<&'a [u8]>,
    is_text: bool,
    scores: HashMap<Vec<u8>, u32>,
    groups: Vec<(u32, Vec<Vec<u8>>)>,
    grouped_words: usize,
}

impl<'a> Ranking<'a> {
    pub fn new(in_binary: &'a HashSet<&'a [u8]>, seeds: &'a [Vec<u8>]) -> Self {
        let head_len = MAX_SEED_BYTES / seeds.len().max(1);
        let heads = seeds.iter().map(|seed| &seed[..seed.len().min(head_len)]);
        let windows = |head: &'a [u8]| [2, 4, 8].into_iter().flat_map(|len| head.windows(len));
        Self {
            in_binary,
            in_seeds: heads.flat_map(windows).collect(),
            is_text: !seeds.is_empty() && seeds.iter().all(|seed| looks_like_text(seed)),
            scores: HashMap::new(),
            groups: Vec::new(),
            grouped_words: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.scores.is_empty()
    }

    /// Whether a file's code is in the binary, if its strings tell.
    pub fn is_linked(&self, tokens: &[Token]) -> Option<bool> {
        let is_telling =
            |token: &&Token| token.kind == Kind::String && token.text.len() >= MIN_TELLING_BYTES;
        let (mut strings, mut known) = (0, 0);
        for string in tokens.iter().filter(is_telling) {
            strings += 1;
            known += usize::from(self.in_binary.contains(string.unescaped().as_slice()));
        }
        let is_clear = strings >= MIN_TELLING_STRINGS && !self.in_binary.is_empty();
        is_clear.then_some(known * LINKED_ONE_IN >= strings)
    }

    pub fn add(&mut self, List { origin, mut words }: List, is_linked: Option<bool>) {
        match origin {
            Origin::Enum => words = Vec::from_iter(words.iter().filter_map(|w| self.spelling(w))),
            Origin::NumericTags | Origin::Numbers => self.choose_byte_order(origin, &mut words),
            _ => {}
        }
        let mut seen = HashSet::new();
        let is_printable = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
        let fits = |word: &[u8]| !self.is_text || word.iter().all(is_printable);
        words.retain(|word| fits(word) && seen.insert(word.clone()));
        let known = words.iter().filter(|word| self.is_known(word)).count();
        let is_confirmed = known > 0 && known * LINKED_ONE_IN >= words.len();
        let is_kept = match origin {
            // A table that was compiled left its strings in the binary.
            Origin::Table => is_confirmed || self.in_binary.is_empty(),
            // Tags are mostly defined in headers, whose strings may well go unused.
            Origin::Tags | Origin::NumericTags if is_confirmed => true,
            // A file also seems absent if most of its strings are tracing that was compiled out.
            _ => is_linked != Some(false) || known * 2 > words.len(),
        };
        if !is_kept || self.scores.len().max(self.grouped_words) >= MAX_CANDIDATES {
            return;
        }
        let factor = match is_confirmed || is_linked == Some(true) {
            true => CONFIRMED_FACTOR,
            false => 1,
        };
        let score = self.weight(origin) * factor;
        for word in words.iter().filter(|word| word.len() > 1) {
            // Mining has published the binary's own words already.
            let novelty = u32::from(!self.in_binary.contains(word.as_slice()));
            let best = self.scores.entry(word.clone()).or_default();
            *best = (score + novelty * factor).max(*best);
        }
        if words.len() > 1 && !matches!(origin, Origin::Nested | Origin::Numbers) {
            self.grouped_words += words.len();
            self.groups.push((score, words));
        }
    }

    fn weight(&self, origin: Origin) -> u32 {
        match (origin, self.is_text) {
            (Origin::Tags | Origin::NumericTags, false) => 8,
            (Origin::Spelled, _) | (Origin::Numbers, false) => 6,
            (Origin::Compared, true) => 5,
            (Origin::Table, true) | (Origin::Compared, false) => 4,
            _ => 2,
        }
    }

    /// Any binary or seed has many words of one or two bytes, so those confirm nothing.
    fn is_known(&self, word: &[u8]) -> bool {
        word.len() > 2 && (self.in_binary.contains(word) || self.in_seeds.contains(word))
    }

    /// An enum's member is a word of the format only if the binary spells it out too.
    fn spelling(&self, name: &[u8]) -> Option<Vec<u8>> {
        let lower = name.to_ascii_lowercase();
        let hyphenate = |&byte: &u8| if byte == b'_' { b'-' } else { byte };
        let hyphenated = lower.iter().map(hyphenate).collect();
        let spellings = [name.to_vec(), lower, hyphenated, name.to_ascii_uppercase()];
        (spellings.into_iter()).find(|word| self.in_binary.contains(word.as_slice()))
    }

    /// Follows the seeds. Where they have none of the numbers, tags are taken as they read, and
    /// other numbers in both orders.
    fn choose_byte_order(&self, origin: Origin, words: &mut Vec<Vec<u8>>) {
        let reverse = |word: &Vec<u8>| Vec::from_iter(word.iter().rev().copied());
        let reversed: Vec<Vec<u8>> = words.iter().map(reverse).collect();
        let votes = |words: &[Vec<u8>]| {
            let is_in_seeds = |word: &&Vec<u8>| self.in_seeds.contains(word.as_slice());
            words.iter().filter(is_in_seeds).count()
        };
        match (votes(words), votes(&reversed)) {
            (0, 0) if origin == Origin::Numbers || words.len() == 1 => words.extend(reversed),
            (big, little) if little > big => *words = reversed,
            _ => {}
        }
    }

    pub fn finish(mut self, limits: BTreeSet<u32>) -> Vocabulary {
        let mut tokens = Vec::from_iter(self.scores);
        tokens.sort_unstable_by(|(a, a_score), (b, b_score)| (b_score, a).cmp(&(a_score, b)));
        tokens.truncate(MAX_TOKENS);
        self.groups.sort_by_key(|(score, _)| Reverse(*score));
        let (mut seen, mut room) = (HashSet::new(), MAX_GROUP_WORDS);
        let groups = self.groups.into_iter().map(|(_, words)| words);
        let groups = groups.filter(|words| seen.insert(words.clone()));
        let while_room = |words: Vec<Vec<u8>>| {
            room = room.checked_sub(words.len())?;
            Some(words)
        };
        Vocabulary {
            tokens: tokens.into_iter().map(|(word, _)| word).collect(),
            groups: groups.map_while(while_room).collect(),
            limits,
        }
    }
}
