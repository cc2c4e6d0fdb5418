//! Recovers keywords that overlap in one long string and are cut out by offset and length.

use super::text;

const MIN_TEXT_BYTES: usize = 16;
const MAX_TEXT_BYTES: usize = 1 << 16;
const MAX_KEYWORD_BYTES: usize = 40;
const MAX_KEYWORDS: usize = 4096;
const MAX_ARRAYS: usize = 24;

/// Little-endian integers at a fixed distance from each other.
#[derive(Clone, Copy)]
struct Column<'a> {
    bytes: &'a [u8],
    width: usize,
    stride: usize,
}

impl Column<'_> {
    fn values(self) -> impl Iterator<Item = usize> {
        let rows = self.bytes.chunks(self.stride);
        let cells = rows.map_while(move |row| row.get(..self.width));
        let append = |value: usize, byte: &u8| value << 8 | usize::from(*byte);
        cells.map(move |cell| cell.iter().rev().fold(0, append))
    }
}

/// The text of a variable that holds nothing but one long run of characters.
pub(super) fn packed_text(variable: &[u8]) -> Option<&[u8]> {
    let is_part = |byte: &&u8| text::is_text(**byte) && !byte.is_ascii_whitespace();
    let head = variable.iter().take(MAX_TEXT_BYTES);
    let length = head.take_while(is_part).count();
    let is_whole = variable.get(length).is_none_or(|&byte| byte == 0);
    (length >= MIN_TEXT_BYTES && is_whole).then(|| &variable[..length])
}

/// The keywords of `packed`, if offsets and lengths among `arrays` cover it exactly.
pub(super) fn unpack<'a>(packed: &'a [u8], arrays: &[&[u8]]) -> Option<Vec<&'a [u8]>> {
    let arrays = &arrays[..arrays.len().min(MAX_ARRAYS)];
    let column = |bytes, width, stride| Column {
        bytes,
        width,
        stride,
    };
    let plain: Vec<Column> = arrays
        .iter()
        .flat_map(|&bytes| [1, 2, 4].map(|width| column(bytes, width, width)))
        .collect();
    let mut pairs = Vec::new();
    for &offsets in &plain {
        let others = plain
            .iter()
            .filter(|other| other.bytes.as_ptr() != offsets.bytes.as_ptr());
        pairs.extend(others.map(|&lengths| (offsets, lengths)));
    }
    // Rows of a struct that starts with the two fields, in either order.
    for &bytes in arrays.iter().filter(|bytes| bytes.len() > 8) {
        for (width, stride) in [(1, 2), (1, 3), (2, 4), (2, 6), (2, 8), (4, 8), (4, 12)] {
            let second = &bytes[width..];
            pairs.push((column(bytes, width, stride), column(second, 1, stride)));
            pairs.push((column(second, width, stride), column(bytes, 1, stride)));
        }
    }
    let fits = pairs
        .into_iter()
        .filter_map(|(offsets, lengths)| cut(packed, offsets, lengths));
    // Wrong lengths can cover the text only by overlapping more than the right ones do.
    fits.min_by_key(|words| words.iter().map(|word| word.len()).sum::<usize>())
}

fn cut<'a>(packed: &'a [u8], offsets: Column, lengths: Column) -> Option<Vec<&'a [u8]>> {
    let mut spans = Vec::new();
    for (offset, length) in offsets.values().zip(lengths.values()).take(MAX_KEYWORDS) {
        if length > MAX_KEYWORD_BYTES || offset + length > packed.len() {
            return None;
        }
        if length > 0 {
            spans.push((offset, offset + length));
        }
    }
    spans.sort_unstable();
    // Unrelated arrays fit by repeating a few values; real keywords differ, also in length.
    let lengths_seen = spans
        .iter()
        .fold(0u64, |seen, span| seen | 1 << (span.1 - span.0));
    if lengths_seen.count_ones() < 3 || spans.windows(2).any(|pair| pair[0] == pair[1]) {
        return None;
    }
    let covered = spans
        .iter()
        .try_fold(0, |end, span| (span.0 <= end).then(|| end.max(span.1)))?;
    let words: Vec<_> = spans.iter().map(|span| &packed[span.0..span.1]).collect();
    let letters = words.iter().filter(|word| word.len() == 1).count();
    (covered == packed.len() && words.len() >= 4 && letters * 4 <= words.len()).then_some(words)
}
