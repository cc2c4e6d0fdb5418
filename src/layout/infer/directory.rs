//! Finds a directory: a count, and as many entries whose offsets and lengths tile the file.

use super::SEEDS;
use super::chain::Baseline;
use crate::layout::field::{Encoding, Field, is_signature, overlap};
use crate::layout::parse::MAX_RECORDS;
use crate::layout::spec::{DirectorySpec, TagSpec};
use std::collections::BTreeSet;
use std::ops::Range;

const MIN_BITS: f32 = 30.0;
/// With this much evidence, no other reading of the file is tried.
pub const CERTAIN_BITS: f32 = 60.0;
const MAX_COUNT_OFFSET: usize = 256;
const MAX_POINTER_OFFSET: usize = 64;
/// The most bytes between a count and the entries that follow it.
const MAX_GAP_BYTES: usize = 32;
const MAX_STRIDE: usize = 64;
/// The search ends after reading this many fields, which takes some tens of milliseconds.
const MAX_READS: usize = 1 << 22;
/// Offsets and lengths are read as this many bytes, which also serves for the low half of eight.
const WIDTH: usize = 4;

/// The likeliest directory of the seeds, and its evidence.
pub fn infer(samples: &[&[u8]]) -> Option<(DirectorySpec, f32)> {
    let seeds = &samples[..samples.len().min(SEEDS)];
    let mut best: Option<(DirectorySpec, f32)> = None;
    for order in [Encoding::Be, Encoding::Le] {
        let baseline = Baseline::new(Field::new(0, WIDTH, order), seeds);
        let mut reads_left = MAX_READS / 2;
        for table in tables(seeds.first()?, order) {
            for spec in column_pairs(table, seeds[0], &mut reads_left) {
                let found = score(spec, seeds, &baseline);
                let needed = best.map_or(MIN_BITS, |(_, bits)| bits);
                best = found.filter(|&(_, bits)| bits > needed).or(best);
            }
        }
    }
    let (mut spec, bits) = best?;
    spec.tag = find_tag(&spec, seeds);
    Some((spec, bits))
}

/// The aligned fields of the first `reach` bytes whose value is among `values`.
fn fields_within(
    seed: &[u8],
    width: usize,
    order: Encoding,
    reach: usize,
    values: Range<usize>,
) -> Vec<Field> {
    let fields = (0..reach)
        .step_by(width)
        .map(|at| Field::new(at as i32, width, order));
    let fits = |field: &Field| {
        field
            .read(seed)
            .is_some_and(|value| values.contains(&(value as usize)))
    };
    fields.filter(fits).collect()
}

/// Every guess at the count, place and stride of the entries.
fn tables(seed: &[u8], order: Encoding) -> impl Iterator<Item = DirectorySpec> {
    let counts =
        [4, 2].map(|width| fields_within(seed, width, order, MAX_COUNT_OFFSET, 1..MAX_RECORDS));
    let pointers = fields_within(seed, WIDTH, order, MAX_POINTER_OFFSET, 8..seed.len());
    let mut tables = Vec::new();
    for count in counts.concat() {
        let table = DirectorySpec {
            count,
            ..DirectorySpec::default()
        };
        let end = count.at as u32 + count.width;
        let starts = (end..=end + MAX_GAP_BYTES as u32).step_by(2);
        tables.extend(starts.map(|start| DirectorySpec { start, ..table }));
        let is_apart =
            |pointer: &&Field| !pointer.touches(&(count.at as usize..end as usize), seed.len());
        let pointers = pointers
            .iter()
            .filter(is_apart)
            .filter(|_| end as usize <= MAX_POINTER_OFFSET);
        tables.extend(pointers.map(|&pointer| DirectorySpec {
            pointer: Some(pointer),
            ..table
        }));
    }
    tables.into_iter().flat_map(|table| {
        let strides = (2 * WIDTH..=MAX_STRIDE).step_by(WIDTH);
        strides.map(move |stride| DirectorySpec {
            stride: stride as u32,
            ..table
        })
    })
}

/// Where the file's own fields end.
fn lead_len(spec: &DirectorySpec) -> usize {
    let ends = spec
        .pointer
        .iter()
        .chain([&spec.count])
        .map(|field| field.at as usize + field.width as usize);
    ends.fold(spec.start as usize, usize::max)
}

/// The bytes of all entries, if they lie in the seed.
fn extent(spec: &DirectorySpec, seed: &[u8]) -> Option<Range<usize>> {
    let start = spec
        .pointer
        .map_or(Some(spec.start.into()), |pointer| pointer.read(seed))? as usize;
    let count = spec
        .count
        .read(seed)
        .filter(|count| (1..MAX_RECORDS as u64).contains(count))?;
    let end = start + count as usize * spec.stride as usize;
    (start >= lead_len(spec) && end <= seed.len()).then_some(start..end)
}

/// The table with each pair of its columns that could be offsets and lengths.
fn column_pairs(table: DirectorySpec, seed: &[u8], reads_left: &mut usize) -> Vec<DirectorySpec> {
    let Some(extent) = extent(&table, seed).filter(|_| *reads_left > 0) else {
        return Vec::new();
    };
    let entries = seed[extent.clone()].chunks_exact(table.stride as usize);
    let mut reads = 0;
    // A few entries may be unused, and zero.
    let mut columns = |is_valid: &dyn Fn(usize) -> bool| -> Vec<Field> {
        let fields = (0..table.stride)
            .step_by(WIDTH)
            .map(|at| Field::new(at as i32, WIDTH, table.count.encoding));
        let suits = |field: &Field| {
            let mut zeros = 0;
            entries.clone().all(|entry| {
                reads += 1;
                let value = field.read(entry).unwrap_or(0) as usize;
                zeros += usize::from(value == 0);
                if value == 0 {
                    3 * zeros <= entries.len()
                } else {
                    is_valid(value)
                }
            })
        };
        fields.filter(suits).collect()
    };
    let lead = lead_len(&table);
    let is_clear = |at: usize| at <= extent.start || at >= extent.end;
    let offsets = columns(&|at| (lead..=seed.len()).contains(&at) && is_clear(at));
    let lengths = if offsets.is_empty() {
        Vec::new()
    } else {
        columns(&|len| len + extent.len() < seed.len())
    };
    let mut pairs = Vec::new();
    for &offset in &offsets {
        let others = lengths.iter().filter(|&&length| length != offset);
        pairs.extend(others.map(|&length| DirectorySpec {
            offset,
            length,
            ..table
        }));
    }
    // Scoring a pair sorts its entries, which costs about as much as this many reads of each.
    *reads_left = reads_left.saturating_sub(reads + 32 * pairs.len() * entries.len());
    pairs
}

/// The entries and the distinct payloads in the order of the file, unless too many are amiss.
fn tiles(spec: &DirectorySpec, seed: &[u8]) -> Option<Vec<Range<usize>>> {
    let extent = extent(spec, seed)?;
    let mut spans = vec![extent.clone()];
    for entry in seed[extent].chunks_exact(spec.stride as usize) {
        let (start, len) = (
            spec.offset.read(entry)? as usize,
            spec.length.read(entry)? as usize,
        );
        spans.extend((start > 0 && len > 0).then_some(start..start + len));
    }
    spans.sort_unstable_by_key(|span| (span.start, span.end));
    spans.dedup();
    // An executable has a section or two that take no room in the file.
    let (listed, mut end) = (spans.len(), lead_len(spec));
    spans.retain(|span| {
        let is_clear = span.start >= end && span.end <= seed.len();
        end = if is_clear { span.end } else { end };
        is_clear
    });
    (spans.len() > 1 && 8 * (listed - spans.len()) <= listed).then_some(spans)
}

/// Adds the alignment under which the most tiles end where the next begins, and gives the evidence.
fn score(
    spec: DirectorySpec,
    seeds: &[&[u8]],
    baseline: &Baseline,
) -> Option<(DirectorySpec, f32)> {
    let mut tilings = vec![(seeds[0].len(), tiles(&spec, seeds[0])?)];
    tilings.extend(
        seeds[1..]
            .iter()
            .filter_map(|seed| Some((seed.len(), tiles(&spec, seed)?))),
    );
    let misfit_bits = 12.0 * (seeds.len() - tilings.len()) as f32;
    let with_align = |align: usize| {
        // Seeds often share their payloads' places, and each joint is evidence only once.
        let (mut joints, mut bits) = (BTreeSet::new(), -misfit_bits);
        for (len, spans) in &tilings {
            let joint_bits = (*len as f32 / (spans.len() * align) as f32).log2().max(0.0)
                + 2.0 * baseline.fit_bits(*len).min(3.0);
            let nexts = spans[1..].iter().map(|span| span.start).chain([*len]);
            for (span, next) in spans.iter().zip(nexts) {
                if span.end.next_multiple_of(align).min(*len) != next {
                    bits -= 2.0;
                } else if joints.insert((span.start, span.end)) {
                    bits += joint_bits;
                }
            }
        }
        (
            DirectorySpec {
                align: (align > 1).then_some(align as u32),
                ..spec
            },
            bits,
        )
    };
    let (spec, bits) = [1, 2, 4, 8, 16]
        .map(with_align)
        .into_iter()
        .reduce(|best, next| if next.1 > best.1 { next } else { best })?;
    // Payloads that all happen to be whole words need no padding, but new ones should get it.
    let mut starts = tilings
        .iter()
        .flat_map(|(_, spans)| spans)
        .map(|span| span.start);
    let is_in_words = starts.clone().count() > 3 && starts.all(|start| start.is_multiple_of(4));
    Some((
        DirectorySpec {
            align: spec.align.max(is_in_words.then_some(4)),
            ..spec
        },
        bits,
    ))
}

/// The first other column that holds four-character codes or, failing that, several small numbers.
fn find_tag(spec: &DirectorySpec, seeds: &[&[u8]]) -> Option<TagSpec> {
    let stride = spec.stride as usize;
    let entries: Vec<&[u8]> = seeds[0][extent(spec, seeds[0])?]
        .chunks_exact(stride)
        .collect();
    let taken =
        [spec.offset, spec.length].map(|field| field.at as usize..field.at as usize + WIDTH);
    let mut columns = (0..stride)
        .step_by(WIDTH)
        .map(|at| at..at + WIDTH)
        .filter(|column| !taken.iter().any(|span| overlap(span, column)));
    let has_codes = |column: &Range<usize>| {
        entries
            .iter()
            .all(|entry| is_signature(&entry[column.clone()]))
    };
    let has_numbers = |column: &Range<usize>| {
        let field = Field {
            at: column.start as i32,
            ..spec.offset
        };
        let values: BTreeSet<u64> = entries
            .iter()
            .filter_map(|entry| field.read(entry))
            .collect();
        values.len() > 1
            && values
                .last()
                .is_some_and(|&largest| largest <= u16::MAX.into())
    };
    let column = columns
        .clone()
        .find(has_codes)
        .or_else(|| columns.find(has_numbers))?;
    Some(TagSpec {
        at: column.start as u16,
        width: WIDTH as u8,
    })
}
