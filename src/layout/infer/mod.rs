//! Infers a layout from samples. Evidence is counted in bits: how unlikely a finding is by chance.

mod chain;
mod checksums;
mod directory;
mod file;
mod marked;
mod records;

use super::spec::LayoutSpec;

const MAX_SAMPLES: usize = 16;
const MAX_SAMPLE_BYTES: usize = 1 << 20;
/// The first samples are trusted to be valid; the fuzzer may have damaged the rest.
const SEEDS: usize = 2;

/// The layout of `samples` (seeds first), or `None` if they show none beyond chance.
pub fn infer(samples: &[&[u8]]) -> Option<LayoutSpec> {
    let mut distinct: Vec<&[u8]> = Vec::new();
    for &sample in samples {
        if distinct.len() < MAX_SAMPLES
            && (8..=MAX_SAMPLE_BYTES).contains(&sample.len())
            && !distinct.contains(&sample)
        {
            distinct.push(sample);
        }
    }
    if distinct.iter().take(SEEDS).all(|seed| is_text(seed)) {
        return None;
    }
    let checksum = file::checksum(&distinct);
    let footer = checksum.map_or(0, |sum| sum.field.width as usize);
    let bodies: Vec<&[u8]> = distinct
        .iter()
        .map(|sample| &sample[..sample.len() - footer])
        .collect();
    let directory = directory::infer(&bodies);
    let records = match directory {
        Some((_, bits)) if bits >= directory::CERTAIN_BITS => None,
        _ => records::infer(&bodies).or_else(|| marked::infer(&bodies)),
    };
    let mut spec = LayoutSpec {
        directory: directory
            .map(|(spec, _)| spec)
            .filter(|_| records.is_none()),
        records,
        checksums: checksum.into_iter().collect(),
        ..LayoutSpec::default()
    };
    spec.sizes = file::sizes(&spec, &distinct);
    let count = file::count(&spec, &distinct);
    if let Some(records) = &mut spec.records {
        records.count = count;
    }
    spec.deflate = file::deflate(&spec, &distinct);
    spec.check().ok().map(|()| spec)
}

/// The evidence in meeting a byte that `matches`, judged by how rare such bytes are in the seeds.
fn rarity_bits(samples: &[&[u8]], matches: impl Fn(&u8) -> bool) -> f32 {
    let seeds = samples.iter().take(SEEDS);
    let bytes = seeds.flat_map(|seed| seed.iter().take(4096));
    let matching = bytes.clone().filter(|byte| matches(byte)).count();
    (bytes.count() as f32 / matching.max(1) as f32).log2()
}

fn is_text(bytes: &[u8]) -> bool {
    let is_plain = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
    // The start of a long text may end within a character.
    let is_utf8 = str::from_utf8(bytes).map_or_else(|cause| cause.error_len().is_none(), |_| true);
    bytes.iter().all(is_plain) && is_utf8
}
