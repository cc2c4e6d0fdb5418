//! Finds records that each begin with the same marker byte. Unlike a bare chain of lengths, they
//! need not run to the end: every length that lands on the marker is evidence of its own.

use super::{SEEDS, rarity_bits};
use crate::blob::Blob;
use crate::layout::field::{Encoding, Field};
use crate::layout::spec::{RecordsSpec, TagSpec};
use std::collections::BTreeSet;

const MAX_START_OFFSET: usize = 32;
const MAX_TYPE_BYTES: usize = 4;
const MAX_RECORDS: usize = 64;
/// About 11 of these bits offset the number of guesses tried; the rest is a safety margin.
const MIN_EVIDENCE_BITS: f32 = 26.0;
const LENGTH_FORMS: [(usize, Encoding); 4] = [
    (2, Encoding::Be),
    (2, Encoding::Le),
    (4, Encoding::Be),
    (4, Encoding::Le),
];

pub fn infer(samples: &[&[u8]]) -> Option<RecordsSpec> {
    let seeds = &samples[..samples.len().min(SEEDS)];
    let mut best: Option<(f32, RecordsSpec)> = None;
    for (start, &marker) in seeds.first()?.iter().enumerate().take(MAX_START_OFFSET) {
        let landing_bits = rarity_bits(seeds, |&byte| byte == marker);
        for mut spec in guesses(start) {
            let walks: Vec<Vec<&[u8]>> =
                seeds.iter().map(|seed| walk(&spec, marker, seed)).collect();
            // Count each size once: seeds often share records, and equal sizes may be just a table.
            let landings: BTreeSet<usize> = walks
                .iter()
                .flat_map(|records| records.iter().rev().skip(1))
                .map(|record| record.len())
                .collect();
            let bits = landings.len() as f32 * landing_bits;
            if walks.iter().all(|records| records.len() > 2)
                && bits
                    >= best
                        .as_ref()
                        .map_or(MIN_EVIDENCE_BITS, |(bits, _)| bits + 1.0)
            {
                let last = closing_type(&walks, spec.length.at as usize);
                spec.last.extend(last.map(Blob::from));
                best = Some((bits, spec));
            }
        }
    }
    best.map(|(_, spec)| spec)
}

/// The record shapes to try. In each, the type begins with the marker and the length comes next.
fn guesses(start: usize) -> impl Iterator<Item = RecordsSpec> {
    let shapes =
        (1..=MAX_TYPE_BYTES).flat_map(|type_width| LENGTH_FORMS.map(|form| (type_width, form)));
    shapes.flat_map(move |(type_width, (width, encoding))| {
        let header = type_width + width;
        [0, width, header].map(|bias| RecordsSpec {
            start: start as u32,
            header: header as u32,
            length: Field::new(type_width as i32, width, encoding),
            bias: bias as i32,
            tag: Some(TagSpec {
                at: 0,
                width: type_width as u8,
            }),
            ..RecordsSpec::default()
        })
    })
}

fn walk<'a>(spec: &RecordsSpec, marker: u8, seed: &'a [u8]) -> Vec<&'a [u8]> {
    let mut rest = seed.get(spec.start as usize..).unwrap_or_default();
    let next = || {
        let length = spec.length.read(rest).filter(|_| rest[0] == marker)?;
        let payload = (length as usize).checked_sub(spec.bias as usize)?;
        let record;
        (record, rest) = rest.split_at_checked(spec.header as usize + payload)?;
        Some(record)
    };
    std::iter::from_fn(next).take(MAX_RECORDS).collect()
}

/// The type that ends the records of every seed and comes nowhere before.
fn closing_type<'a>(walks: &[Vec<&'a [u8]>], type_width: usize) -> Option<&'a [u8]> {
    let closing = &walks.first()?.last()?[..type_width];
    let closes = |records: &Vec<&[u8]>| {
        let first = records.iter().position(|bytes| bytes.starts_with(closing));
        first == Some(records.len() - 1)
    };
    walks.iter().all(closes).then_some(closing)
}

#[cfg(test)]
mod tests {
    use crate::rng::Rng;

    #[test]
    fn marked_records_are_found_before_unparsed_data() {
        let mut rng = Rng::new(1);
        let mut file = |sizes: [u16; 4]| {
            let mut file = b"MAGIC".to_vec();
            for (kind, size) in (1..).zip(sizes) {
                file.extend([[0xa5, kind], size.to_le_bytes()].as_flattened());
                file.extend((0..size).map(|_| rng.below(128) as u8));
            }
            file.extend((0..40).map(|_| 128 + rng.below(32) as u8));
            file
        };
        let layout =
            crate::layout::infer(&[&file([20, 7, 61, 9]), &file([33, 12, 48, 9])]).unwrap();
        let records = layout.records.unwrap();
        assert_eq!(
            (
                records.start,
                records.header,
                records.length.at,
                records.bias
            ),
            (5, 4, 2, 0)
        );
        assert_eq!(records.last, [[0xa5, 4].as_slice().into()]);
    }
}
