//! Guesses the types of record that a target may know.

use super::MAX_SEEDS;
use super::file::Files;
use crate::blob::Blob;
use crate::layout::field::{big_endian, is_signature};
use crate::layout::spec::LayoutSpec;
use crate::layout::table::Tag;
use std::collections::HashMap;

pub(super) const MAX_CANDIDATES: usize = 512;
/// No format has these types, and the case of each letter may mean something.
const NONSENSE: [&[u8; 4]; 4] = [b"zqxj", b"ZQXJ", b"zQXj", b"zQXJ"];
/// Few formats number their types this high.
const NONSENSE_NUMBER: u64 = 0xb7;

/// The mined `words` that could be types of records, or codes in them, in the seeds' byte order.
///
/// Mining gives each number in both orders, always in the same sequence. The codes that the seeds
/// hold show which of the two is the format's.
pub fn likely_types(layout: &LayoutSpec, seeds: &[Vec<u8>], words: &[Blob]) -> Vec<Blob> {
    let places: HashMap<&[u8], usize> = words
        .iter()
        .enumerate()
        .rev()
        .map(|(at, word)| (&word[..], at))
        .collect();
    let is_first_of_pair = |word: &[u8]| {
        let reversed: Vec<u8> = word.iter().rev().copied().collect();
        let places = places.get(word).zip(places.get(&reversed[..]));
        places
            .filter(|(own, other)| own != other && is_signature(word))
            .map(|(own, other)| own < other)
    };
    let files = Files::new(layout);
    let mut votes = [0, 0];
    for seed in seeds.iter().take(MAX_SEEDS) {
        for record in files.records(seed) {
            let vote = is_first_of_pair(&record.tag.0.to_be_bytes()[4..]);
            vote.inspect(|&is_first| votes[usize::from(is_first)] += 1);
        }
    }
    let is_outvoted =
        |is_first: bool| votes[usize::from(!is_first)] > 1 + 4 * votes[usize::from(is_first)];
    let kept = words
        .iter()
        .filter(|word| !is_first_of_pair(word).is_some_and(is_outvoted));
    kept.cloned().collect()
}

/// The types to try in a file that has the types `own`, and some that the target cannot know.
pub(super) fn candidates(files: &Files, own: &[Tag], words: &[Blob]) -> (Vec<Tag>, Vec<Tag>) {
    let width = files.tag_width();
    let has_codes = own.iter().all(|&tag| is_signature(&files.name_of(tag)));
    let fits = |word: &&Blob| word.len() == width && (!has_codes || is_signature(word));
    let mined = words.iter().filter(fits).map(|word| Tag(big_endian(word)));
    if has_codes {
        let nonsense = NONSENSE.map(|word| Tag(big_endian(word)));
        return (mined.take(MAX_CANDIDATES).collect(), nonsense.into());
    }
    // Numbered types differ in their lowest byte.
    let shift = if files.is_little_endian() {
        8 * (width - 1)
    } else {
        0
    };
    let numbered = |low: u64| Tag(own[0].0 & !(0xff << shift) | low << shift);
    let candidates = (0..256).map(numbered).chain(mined);
    (
        candidates.take(MAX_CANDIDATES).collect(),
        vec![numbered(NONSENSE_NUMBER)],
    )
}
