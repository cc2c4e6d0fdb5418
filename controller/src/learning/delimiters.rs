//! Infers which bytes nest and which separate fields, from how they occur in the queue.

use fuzzpilot_engine::blob::Blob;

const MAX_SAMPLES: usize = 128;
const MAX_CANDIDATES: usize = 16;
const MAX_SEPARATORS: usize = 6;
/// In how many samples a pattern must hold.
const MIN_SUPPORT: usize = 2;

/// Pairs that open and close, then separators paired with themselves.
pub(super) fn infer(samples: &[Blob]) -> Vec<[Blob; 2]> {
    let is_mark =
        |byte: &u8| byte.is_ascii_punctuation() || matches!(byte, b'\n' | b'\t' | b' ' | 0);
    let marks: Vec<Vec<u8>> = (samples.iter().take(MAX_SAMPLES))
        .map(|sample| sample.iter().copied().filter(is_mark).take(256).collect())
        .collect();
    let support = |byte: u8, times: usize| {
        let has_enough =
            |marks: &&Vec<u8>| memchr::memchr_iter(byte, marks).nth(times - 1).is_some();
        marks.iter().filter(has_enough).count()
    };
    let mut candidates: Vec<u8> = (0..128)
        .filter(is_mark)
        .filter(|&byte| support(byte, 1) >= MIN_SUPPORT)
        .collect();
    candidates.sort_by_cached_key(|&byte| std::cmp::Reverse(support(byte, 1)));
    candidates.truncate(MAX_CANDIDATES);

    let mut scored = Vec::new();
    for &open in &candidates {
        for &close in candidates.iter().filter(|&&close| close != open) {
            let depth_in = |marks: &Vec<u8>| nesting_depth(marks, open, close);
            let depths: Vec<usize> = marks.iter().filter_map(depth_in).collect();
            let balanced = depths.iter().filter(|&&depth| depth > 0).count();
            if balanced >= MIN_SUPPORT && balanced * 3 >= depths.len() * 2 {
                scored.push((depths.iter().sum::<usize>(), [open, close]));
            }
        }
    }
    scored.sort_unstable_by(|a, b| b.cmp(a));
    let mut pairs: Vec<[u8; 2]> = Vec::new();
    for (_, pair) in scored {
        if !pair.iter().any(|byte| pairs.as_flattened().contains(byte)) {
            pairs.push(pair);
        }
    }
    candidates
        .retain(|&byte| !pairs.as_flattened().contains(&byte) && support(byte, 2) >= MIN_SUPPORT);
    candidates.truncate(MAX_SEPARATORS);
    pairs.extend(candidates.iter().map(|&byte| [byte; 2]));
    let to_blobs = |pair: [u8; 2]| pair.map(|byte| Blob(vec![byte]));
    pairs.into_iter().map(to_blobs).collect()
}

/// How deep the two bytes nest: 0 if they don't balance, `None` if neither occurs.
fn nesting_depth(marks: &[u8], open: u8, close: u8) -> Option<usize> {
    memchr::memchr2(open, close, marks)?;
    let (mut depth, mut deepest) = (0_usize, 0);
    for at in memchr::memchr2_iter(open, close, marks) {
        let Some(next) = depth.checked_add_signed(if marks[at] == open { 1 } else { -1 }) else {
            return Some(0);
        };
        (depth, deepest) = (next, deepest.max(next));
    }
    Some(if depth == 0 { deepest } else { 0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unusual_brackets_and_separators_are_found() {
        let samples = ["^a|^b|c$$", "x|y|z|^q$", "^^^k$$|l$"].map(Blob::from);
        assert_eq!(
            infer(&samples),
            [["^", "$"].map(Blob::from), ["|", "|"].map(Blob::from)]
        );
    }
}
