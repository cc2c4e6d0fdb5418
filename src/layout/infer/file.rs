//! Infers what belongs to the whole file: its size, its count of records, its checksum and its use of deflate.

use super::{SEEDS, checksums};
use crate::layout::deflate::{Inflater, Wrapper};
use crate::layout::field::{Encoding, Field, overlap};
use crate::layout::parse::{MAX_RECORDS, leaf_payloads, parse};
use crate::layout::spec::{ChecksumSpec, LayoutSpec, Size};
use crate::layout::table::Layout;
use std::collections::BTreeSet;

/// Sizes and counts are looked for only this far into a file.
const MAX_LEAD_BYTES: usize = 64;
const MIN_CHECKSUM_BITS: f32 = 16.0;
const MIN_UNVARIED_COUNT: u64 = 5;
/// Raw streams cost an attempt to inflate at every offset.
const MAX_RAW_PAYLOADS: usize = 4;

pub fn checksum(samples: &[&[u8]]) -> Option<ChecksumSpec> {
    let (checksum, bits) = checksums::best((0..=16).flat_map(checksums::trailing), samples, SEEDS)?;
    (bits >= MIN_CHECKSUM_BITS).then_some(checksum)
}

/// The places before the records where a number could be, the likeliest first, without those that
/// `spec` has a use for.
fn free_fields(spec: &LayoutSpec) -> Vec<Field> {
    let lead = match (&spec.records, &spec.directory) {
        (Some(records), _) => records.start as usize,
        (_, Some(directory)) if directory.pointer.is_none() => directory.start as usize,
        _ => MAX_LEAD_BYTES,
    };
    let mut fields = Vec::new();
    for width in [4, 2] {
        let ats = 0..(lead.min(MAX_LEAD_BYTES) + 1).saturating_sub(width);
        // Among zeros a number can be read in two places; the aligned one is likelier.
        let (even, odd): (Vec<usize>, Vec<usize>) = ats.partition(|at| at % 2 == 0);
        for at in even.into_iter().chain(odd) {
            let orders = [Encoding::Le, Encoding::Be];
            fields.extend(orders.map(|order| Field::new(at as i32, width, order)));
        }
    }
    let taken = spec.file_fields();
    fields.retain(|field| !taken.iter().any(|(_, other)| collide(field, other)));
    fields
}

fn collide(one: &Field, other: &Field) -> bool {
    let spans = one.span(usize::MAX).zip(other.span(usize::MAX));
    spans.is_some_and(|(one, other)| overlap(&one, &other))
}

/// The fields before the records whose value tracks the file's size.
pub fn sizes(spec: &LayoutSpec, samples: &[&[u8]]) -> Vec<Size> {
    let mut sizes: Vec<Size> = Vec::new();
    for field in free_fields(spec) {
        if sizes.len() < 8 && !sizes.iter().any(|size| collide(&size.field, &field)) {
            sizes.extend(size_in(field, samples));
        }
    }
    sizes
}

/// The field before the records that holds their number in every seed.
pub fn count(spec: &LayoutSpec, samples: &[&[u8]]) -> Option<Field> {
    let length = spec.records.as_ref()?.length;
    let table = spec.compile(&[], &[]).ok()?;
    let (layout, mut records) = (Layout::view(&table)?, Vec::new());
    let mut counts = Vec::new();
    for &seed in samples.iter().take(SEEDS) {
        parse(&layout, seed, &mut records);
        let top_level = records.iter().filter(|record| record.parent.is_none());
        counts.extend((records.len() < MAX_RECORDS).then(|| (seed, top_level.count() as u64)));
    }
    // A small number that never varies is more likely a version.
    let first = counts.first()?.1;
    if counts.iter().all(|&(_, count)| count == first) && first < MIN_UNVARIED_COUNT {
        return None;
    }
    free_fields(spec).into_iter().find(|field| {
        (length.width == 1 || field.encoding == length.encoding)
            && counts
                .iter()
                .all(|&(seed, count)| field.read(seed) == Some(count))
    })
}

fn size_in(field: Field, samples: &[&[u8]]) -> Option<Size> {
    let bias_in = |sample: &[u8]| {
        Some(field.read(sample).filter(|&value| value > 1)? as i64 - sample.len() as i64)
    };
    let bias = bias_in(samples.first()?)
        .filter(|bias| (-(MAX_LEAD_BYTES as i64) - 4..=0).contains(bias))?;
    let agrees = |sample: &&&[u8]| bias_in(sample) == Some(bias);
    let agreeing = samples.iter().filter(agrees);
    let lengths: BTreeSet<usize> = agreeing.map(|sample| sample.len()).collect();
    let is_natural = bias == 0 || bias == -i64::from(field.at) - i64::from(field.width);
    let needed = 3 - usize::from(is_natural) - usize::from(field.width == 4);
    let seeds_agree = samples.iter().take(SEEDS).all(|seed| agrees(&seed));
    (seeds_agree && lengths.len() >= needed).then_some(Size {
        field,
        bias: bias as i32,
    })
}

/// The wrapper of the deflate streams in the payloads, or in whole samples if there are no records.
pub fn deflate(spec: &LayoutSpec, samples: &[&[u8]]) -> Option<Wrapper> {
    let table = spec.compile(&[], &[]).unwrap_or_default();
    let layout = Layout::view(&table).filter(Layout::has_records);
    let (mut payloads, mut records) = (Vec::new(), Vec::new());
    for &sample in samples.iter().take(2 * SEEDS) {
        match &layout {
            Some(layout) => {
                parse(layout, sample, &mut records);
                payloads.extend(leaf_payloads(&records).map(|payload| &sample[payload]));
            }
            None => payloads.push(sample),
        }
    }
    let mut inflater = Inflater::new();
    let checked = [Wrapper::Zlib, Wrapper::Gzip].into_iter().find(|&wrapper| {
        payloads.iter().any(|payload| {
            inflater.find(wrapper, payload).is_some_and(|stream| {
                payload[stream.blocks.end..]
                    .starts_with(&wrapper.trailer(stream.plain)[..wrapper.trailer_len()])
            })
        })
    });
    checked.or_else(|| {
        // A raw stream has no checksum, so require two different ones at the same offset.
        payloads.sort_by_key(|payload| (std::cmp::Reverse(payload.len()), *payload));
        payloads.dedup();
        let mut starts = BTreeSet::new();
        let repeated = payloads.iter().take(MAX_RAW_PAYLOADS).any(|payload| {
            let stream = inflater.find(Wrapper::Raw, payload);
            stream.is_some_and(|stream| {
                stream.blocks.len() >= 16 && !starts.insert(stream.blocks.start)
            })
        });
        repeated.then_some(Wrapper::Raw)
    })
}
