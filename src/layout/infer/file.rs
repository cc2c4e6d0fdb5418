//! Infers what belongs to the whole file: its size, its checksum and its use of deflate.

use super::{SEEDS, checksums};
use crate::layout::deflate::{Inflater, Wrapper};
use crate::layout::field::{Encoding, Field, overlap};
use crate::layout::parse::{leaf_payloads, parse};
use crate::layout::spec::{ChecksumSpec, LayoutSpec, Size};
use crate::layout::table::Layout;
use std::collections::BTreeSet;

/// Size fields are looked for only this far into a file.
pub const MAX_LEAD_BYTES: usize = 64;
const MIN_CHECKSUM_BITS: f32 = 16.0;
/// Raw streams cost an attempt to inflate at every offset.
const MAX_RAW_PAYLOADS: usize = 4;

pub fn checksum(samples: &[&[u8]]) -> Option<ChecksumSpec> {
    let (checksum, bits) = checksums::best((0..=16).flat_map(checksums::trailing), samples, SEEDS)?;
    (bits >= MIN_CHECKSUM_BITS).then_some(checksum)
}

/// The fields in the first `lead` bytes whose value tracks the file's size.
pub fn sizes(samples: &[&[u8]], lead: usize) -> Vec<Size> {
    let mut sizes: Vec<Size> = Vec::new();
    let places = [4, 2].into_iter().flat_map(|width| {
        // Among zeros a number can be read in two places; the aligned one is likelier.
        let ats = (0..(lead + 1).saturating_sub(width)).map(move |at| (at, width));
        ats.clone()
            .filter(|(at, _)| at % 2 == 0)
            .chain(ats.filter(|(at, _)| at % 2 == 1))
    });
    for (at, width) in places {
        for order in [Encoding::Le, Encoding::Be] {
            let overlaps = |span| overlap(&span, &(at..at + width));
            let taken = |size: &Size| size.field.span(lead).is_some_and(overlaps);
            if sizes.len() < 8 && !sizes.iter().any(taken) {
                sizes.extend(size_in(Field::new(at as i32, width, order), samples));
            }
        }
    }
    sizes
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
