//! Puts each word of a group wherever a known input has one of the others.
//!
//! Random mutation needs many thousand runs to hit both the right place and the right word, and
//! has no operator at all that swaps the tags of a binary input.

use super::lexer::is_name_byte;
use fuzzpilot_engine::lexer::looks_like_text;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

const MAX_SAMPLE_BYTES: usize = 16 << 10;
/// A common word such as `name` is in many groups, of which the best will do.
const MAX_GROUPS_PER_WORD: usize = 3;
const MAX_PLACES: usize = 1 << 16;
const MAX_PAIRED_GROUPS: usize = 4;
const TAG_BYTES: usize = 4;

/// Swaps are copies of inputs in which one word is replaced by another of its group.
pub struct Swaps<'a> {
    groups: &'a [Vec<Vec<u8>>],
    groups_of: HashMap<&'a [u8], Vec<usize>>,
    /// A place is a group and the known word before it, so that near-copies are tried only once.
    tried: HashSet<(usize, &'a [u8])>,
    tried_pairs: HashSet<[usize; 2]>,
}

impl<'a> Swaps<'a> {
    pub fn new(groups: &'a [Vec<Vec<u8>>]) -> Self {
        let mut groups_of: HashMap<&[u8], Vec<usize>> = HashMap::new();
        for (index, group) in groups.iter().enumerate() {
            for word in group.iter().filter(|word| word.len() > 1) {
                let indices = groups_of.entry(word).or_default();
                indices.extend((indices.len() < MAX_GROUPS_PER_WORD).then_some(index));
            }
        }
        Self {
            groups,
            groups_of,
            tried: HashSet::new(),
            tried_pairs: HashSet::new(),
        }
    }

    /// Replaces two tags at once, for formats in which one decides which others are allowed, as a
    /// field's name does for its type. Each pair of groups is tried in one sample only.
    pub fn pairs_of<'s>(
        &mut self,
        sample: &'s [u8],
    ) -> impl Iterator<Item = Vec<u8>> + use<'a, 's> {
        let mut last_places = BTreeMap::new();
        let is_binary = !looks_like_text(sample);
        for range in words_of(sample).into_iter().filter(|_| is_binary) {
            let groups = self.groups_of.get(&sample[range.clone()]);
            last_places.extend(groups.map(|groups| (groups[0], range.start)));
        }
        let places = Vec::from_iter(last_places.into_iter().take(MAX_PAIRED_GROUPS));
        let mut pairs = Vec::new();
        for (index, &(second, second_at)) in places.iter().enumerate() {
            for &(first, first_at) in &places[..index] {
                if self.tried_pairs.insert([first, second]) {
                    pairs.push([
                        (&self.groups[first], first_at),
                        (&self.groups[second], second_at),
                    ]);
                }
            }
        }
        let tags = |group: &'a Vec<Vec<u8>>| group.iter().filter(|word| word.len() == TAG_BYTES);
        pairs
            .into_iter()
            .flat_map(move |[(first, first_at), (second, second_at)]| {
                let choices = tags(first).flat_map(move |a| tags(second).map(move |b| (a, b)));
                choices.map(move |(a, b)| {
                    let mut input = sample.to_vec();
                    input[first_at..][..TAG_BYTES].copy_from_slice(a);
                    input[second_at..][..TAG_BYTES].copy_from_slice(b);
                    input
                })
            })
    }

    /// The swaps at those places of `sample` that no earlier sample had.
    pub fn of<'s>(&mut self, sample: &'s [u8]) -> impl Iterator<Item = Vec<u8>> + use<'a, 's> {
        let (mut places, mut previous) = (Vec::new(), &[][..]);
        for range in words_of(sample) {
            let Some((&word, groups)) = self.groups_of.get_key_value(&sample[range.clone()]) else {
                continue;
            };
            for &group in groups {
                if self.tried.len() < MAX_PLACES && self.tried.insert((group, previous)) {
                    places.push((range.clone(), &self.groups[group]));
                }
            }
            previous = word;
        }
        places.into_iter().flat_map(move |(range, group)| {
            let (before, after) = (&sample[..range.start], &sample[range.end..]);
            let others = group
                .iter()
                .filter(move |word| **word != sample[range.clone()]);
            others.map(move |word| [before, word, after].concat())
        })
    }
}

/// The names of a text, or every place where a binary input could have a tag.
fn words_of(sample: &[u8]) -> Vec<Range<usize>> {
    if sample.len() > MAX_SAMPLE_BYTES {
        return Vec::new();
    }
    if !looks_like_text(sample) {
        let ends = TAG_BYTES..=sample.len();
        return ends.map(|end| end - TAG_BYTES..end).collect();
    }
    let mut start = 0;
    let locate = |word: &[u8]| {
        let range = start..start + word.len();
        start = range.end + 1;
        range
    };
    let words = sample.split(|&byte| !is_name_byte(byte) && byte != b'-');
    words.map(locate).filter(|word| word.len() > 1).collect()
}
