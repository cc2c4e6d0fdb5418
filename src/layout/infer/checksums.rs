//! Finds the checksum that records or files carry.

use crate::layout::checksum::ChecksumKind::{self, Adler32, Crc32, NegatedSum, Sum, Xor};
use crate::layout::field::Encoding::{self, Be, Le};
use crate::layout::field::Field;
use crate::layout::spec::ChecksumSpec;

/// Each kind, width and order, with the bits of evidence in one match. Wide sums are mostly zeros.
const FORMS: [(ChecksumKind, usize, Encoding, f32); 11] = [
    (Crc32, 4, Be, 32.0),
    (Crc32, 4, Le, 32.0),
    (Adler32, 4, Be, 28.0),
    (Adler32, 4, Le, 28.0),
    (Sum, 4, Be, 16.0),
    (Sum, 4, Le, 16.0),
    (Sum, 2, Be, 13.0),
    (Sum, 2, Le, 13.0),
    (Sum, 1, Be, 7.0),
    (NegatedSum, 1, Be, 7.0),
    (Xor, 1, Be, 7.0),
];
/// The penalty for picking one form and range out of all that are tried.
const CHOICE_BITS: f32 = 7.0;
const MISMATCH_BITS: f32 = 3.0;

/// Every form, stored in the last bytes and covering the bytes from `from` on.
pub fn trailing(from: usize) -> impl Iterator<Item = (ChecksumSpec, f32)> {
    candidates(move |width| (-width, from as i32, None))
}

/// Every form, stored at `at` and covering all that follows it.
pub fn leading(at: usize) -> impl Iterator<Item = (ChecksumSpec, f32)> {
    candidates(move |width| (at as i32, at as i32 + width, Some(0)))
}

/// `place` turns a checksum's width into its `at`, `from` and `to`.
fn candidates(
    place: impl Fn(i32) -> (i32, i32, Option<i32>),
) -> impl Iterator<Item = (ChecksumSpec, f32)> {
    FORMS.into_iter().map(move |(kind, width, order, bits)| {
        let (at, from, to) = place(width as i32);
        let spec = ChecksumSpec {
            kind,
            field: Field::new(at, width, order),
            from,
            to,
            blank: 0,
        };
        (spec, bits)
    })
}

/// The candidate with the most evidence in `items`, of which the first `trusted` should all match.
pub fn best(
    candidates: impl Iterator<Item = (ChecksumSpec, f32)>,
    items: &[&[u8]],
    trusted: usize,
) -> Option<(ChecksumSpec, f32)> {
    let scored = candidates.filter_map(|(spec, worth)| {
        let matching = |item: &[u8]| {
            let covered = &item[spec.row().covered(item.len())?];
            spec.field
                .read(item)
                .filter(|&stored| stored == spec.kind.of(covered) & spec.field.largest())
        };
        items.iter().take(2).find_map(|item| matching(item))?;
        // Each value counts once, since similar items repeat a lucky match. 0 and 1 never count,
        // because they are the checksums of empty data.
        let mut seen = vec![0, 1];
        let mut bits = -CHOICE_BITS;
        for (index, item) in items.iter().enumerate() {
            match matching(item) {
                Some(value) if seen.contains(&value) => {}
                Some(value) => {
                    seen.push(value);
                    bits += worth;
                }
                None if index < trusted => bits -= MISMATCH_BITS.max(worth / 4.0),
                None => bits -= 0.5,
            }
        }
        Some((spec, bits))
    });
    scored
        .filter(|&(_, bits)| bits > 0.0)
        .reduce(|best, next| if next.1 > best.1 { next } else { best })
}
