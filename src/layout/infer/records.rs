//! Turns the best chain of lengths into records with types, checksums and children.

use super::chain::{Baseline, Chain, propose};
use super::{SEEDS, checksums, rarity_bits};
use crate::blob::Blob;
use crate::layout::field::Field;
use crate::layout::spec::{ChecksumSpec, ContainerSpec, RecordsSpec, TagSpec};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// The evidence that a layout needs after its penalties.
const MIN_MARGIN_BITS: f32 = 12.0;
/// The evidence needed to call a type a container.
const MIN_CONTAINER_BITS: f32 = 6.0;
const MAX_SEQUENCE_RECORDS: usize = 24;
const MAX_CHECKED_RECORDS: usize = 12;
const MAX_LONE_RECORD_BYTES: usize = 64 << 10;
const MAX_DEPTH: usize = 6;

pub fn infer(samples: &[&[u8]]) -> Option<RecordsSpec> {
    let (chains, baselines) = propose(samples);
    let letter_bits = rarity_bits(samples, is_letter).min(2.0);
    let scored = chains.into_iter().filter_map(|(chain, baseline)| {
        ChainScorer::new(chain, &baselines[baseline], letter_bits).run(samples)
    });
    let best = scored.reduce(|best, next| if next.1 > best.1 { next } else { best });
    best.filter(|&(_, bits)| bits >= MIN_MARGIN_BITS)
        .map(|(spec, _)| spec)
}

fn is_letter(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b' ' | b'_')
}

/// This scorer adds up the evidence for one chain.
struct ChainScorer<'a> {
    chain: Chain,
    baseline: &'a Baseline,
    letter_bits: f32,
    /// Where the type is, if it is four letters.
    name_at: Option<usize>,
    /// The records and endings counted so far, by depth, place and size. Each counts once, because
    /// samples are mutations of each other.
    counted: BTreeSet<(usize, Option<usize>, usize)>,
    containers: BTreeMap<&'a [u8], u16>,
}

impl<'a> ChainScorer<'a> {
    fn new(chain: Chain, baseline: &'a Baseline, letter_bits: f32) -> Self {
        Self {
            chain,
            baseline,
            letter_bits,
            name_at: None,
            counted: BTreeSet::new(),
            containers: BTreeMap::new(),
        }
    }

    fn run(mut self, samples: &[&'a [u8]]) -> Option<(RecordsSpec, f32)> {
        let chain = self.chain;
        let mut bits = -chain.choice_bits();
        let mut sequences = Vec::new();
        let mut records: Vec<&[u8]> = Vec::new();
        let mut trusted = 0;
        for (index, &sample) in samples.iter().enumerate() {
            let Some(spans) = chain.split(sample, chain.start..sample.len()) else {
                bits -= if index < SEEDS { 8.0 } else { 0.25 };
                continue;
            };
            let first_spans = spans.iter().take(MAX_SEQUENCE_RECORDS);
            records.extend(first_spans.map(|span| &sample[span.clone()]));
            if index < SEEDS {
                trusted = records.len();
            }
            sequences.push((sample, spans));
        }
        let seed_records = &records[..trusted];
        self.name_at = self.find_name(seed_records);
        let tag = self.find_tag(seed_records);
        let header = chain
            .length_end()
            .max(tag.map_or(0, |tag| usize::from(tag.at) + usize::from(tag.width)));
        let checksum = self.find_checksum(seed_records, header);
        bits += checksum.map_or(0.0, |(_, bits)| bits);
        let checksum = checksum.map(|(checksum, _)| checksum);
        let mut spec = self.frame(seed_records, tag, header, checksum)?;

        for (sample, spans) in &sequences {
            bits += self.sequence_bits(sample, spans, 0);
        }
        bits += self.find_containers(&spec, records.clone());
        // A lone record is only a size field, and records of one size show no length at all.
        let sizes: BTreeSet<usize> = self.counted.iter().map(|&(.., size)| size).collect();
        let has_several =
            !self.containers.is_empty() || sequences.iter().any(|(_, spans)| spans.len() > 1);
        let containers = self.containers.iter().take(64);
        spec.containers = containers
            .map(|(&tag, &prefix)| ContainerSpec {
                tag: tag.into(),
                prefix,
            })
            .collect();
        let last = tag.and_then(|tag| find_last(&sequences, &spec, tag));
        spec.last.extend(last.map(Blob::from));
        (has_several && sizes.len() > 1).then_some((spec, bits))
    }

    fn is_named(record: &[u8], at: usize) -> bool {
        record
            .get(at..at + 4)
            .is_some_and(|name| name.iter().all(is_letter))
    }

    /// Each offset where a type may start, with the room there: before the length, then after it.
    fn tag_places(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let length = self.chain.length;
        let before = (0, length.at as usize);
        let after = (!length.is_variable()).then_some((self.chain.length_end(), 4));
        (length.at > 0).then_some(before).into_iter().chain(after)
    }

    fn find_name(&self, records: &[&[u8]]) -> Option<usize> {
        let is_name = |&(at, room): &(usize, usize)| {
            room >= 4 && records.iter().all(|record| Self::is_named(record, at))
        };
        self.tag_places().find(is_name).map(|(at, _)| at)
    }

    fn find_tag(&self, records: &[&[u8]]) -> Option<TagSpec> {
        let (at, width) = match (self.name_at, self.tag_places().next()?) {
            (Some(at), _) => (at, 4),
            (None, (0, room)) => (0, Some(room).filter(|&room| room <= 4)?),
            (None, (at, _)) => {
                let shortest = records.iter().map(|record| record.len()).min()?;
                let counts_header = self.chain.overhead < at;
                let room = if counts_header {
                    shortest.min(at + 1)
                } else {
                    self.chain.overhead
                };
                (at, [4, 2, 1].into_iter().find(|width| at + width <= room)?)
            }
        };
        Some(TagSpec {
            at: at as u16,
            width: width as u8,
        })
    }

    fn find_checksum(&self, records: &[&[u8]], header: usize) -> Option<(ChecksumSpec, f32)> {
        let mut smallest = records.to_vec();
        // Many chains read a whole file as one record, and its checksum is looked for elsewhere.
        smallest.retain(|record| records.len() > SEEDS || record.len() <= MAX_LONE_RECORD_BYTES);
        smallest.sort_by_key(|record| (record.len(), *record));
        smallest.dedup();
        smallest.truncate(MAX_CHECKED_RECORDS);
        let (length_at, length_end) = (self.chain.length.at as usize, self.chain.length_end());
        // The guessed type may really be a checksum, so try shorter headers too.
        let ends = BTreeSet::from([length_end, length_end + 1, length_end + 2, header]);
        let trailing = [0, length_at]
            .into_iter()
            .chain(ends.clone())
            .flat_map(checksums::trailing);
        let leading = ends
            .into_iter()
            .filter(|_| !self.chain.length.is_variable())
            .flat_map(checksums::leading);
        checksums::best(trailing.chain(leading), &smallest, MAX_CHECKED_RECORDS)
    }

    /// Shares out the bytes that are not payload among header, trailer and bias.
    fn frame(
        &self,
        records: &[&[u8]],
        mut tag: Option<TagSpec>,
        mut header: usize,
        checksum: Option<ChecksumSpec>,
    ) -> Option<RecordsSpec> {
        let Chain {
            overhead, align, ..
        } = self.chain;
        let (length, length_end) = (self.chain.length, self.chain.length_end());
        let sum_field = checksum.map(|sum| sum.field).unwrap_or_default();
        let mut trailer = if sum_field.at < 0 {
            sum_field.width as usize
        } else {
            0
        };
        let shortest = records.iter().map(|record| record.len()).min()?;
        if self.name_at.is_none() && header > length_end {
            // The type's width was only guessed, so shorten it to leave room for the checksum.
            let fixed = if overhead >= length_end + trailer {
                overhead
            } else {
                shortest
            };
            let end = if sum_field.at > 0 {
                sum_field.at as usize
            } else {
                fixed.saturating_sub(trailer)
            };
            header = header.min(end).max(length_end);
            tag = (header > length_end).then_some(TagSpec {
                at: length_end as u16,
                width: (header - length_end) as u8,
            });
        }
        let repeats_length = |copy: &Field| {
            let agrees = |record: &&[u8]| copy.read(record) == length.read(record);
            length.width > 1 && records.iter().all(agrees)
        };
        let places = [
            length_end as i32,
            length.at - length.width as i32,
            -(length.width as i32),
        ];
        let length_copy = places
            .into_iter()
            .map(|at| Field { at, ..length })
            .filter(|_| checksum.is_none())
            .find(repeats_length);
        for field in length_copy.into_iter().chain([sum_field]) {
            match usize::try_from(field.at) {
                Ok(at) => header = header.max(at + field.width as usize),
                Err(_) => trailer = field.width as usize,
            }
        }
        tag = tag.filter(|tag| length_copy.is_none_or(|copy| copy.at != i32::from(tag.at)));
        let spare = overhead.saturating_sub(header + trailer);
        if length.is_variable() {
            trailer += spare;
        } else {
            header += spare;
        }
        let bias = header + trailer - overhead;
        (bias.is_multiple_of(align) && header + trailer <= shortest).then(|| RecordsSpec {
            start: self.chain.start as u32,
            header: header as u32,
            length,
            bias: bias as i32,
            length_copy,
            tag,
            align: (align > 1).then_some(align as u32),
            trailer: trailer as u32,
            checksums: checksum.into_iter().collect(),
            ..RecordsSpec::default()
        })
    }

    fn sequence_bits(&mut self, bytes: &[u8], spans: &[Range<usize>], depth: usize) -> f32 {
        let Some(last) = spans.last() else {
            return 0.0;
        };
        let mut bits = 0.0;
        let mut has_new_record = false;
        for (place, span) in spans.iter().take(MAX_SEQUENCE_RECORDS).enumerate() {
            if self.counted.insert((depth, Some(place), span.len())) {
                has_new_record = true;
                // Zeros parse as a run of equal sizes, so a repeated size is no evidence.
                if place == 0 || spans[place - 1].len() != span.len() {
                    bits += self.baseline.fit_bits(last.end - span.start);
                }
                let record = &bytes[span.clone()];
                if self.name_at.is_some_and(|at| Self::is_named(record, at)) {
                    bits += 4.0 * self.letter_bits;
                }
            }
        }
        // Different chains of one-byte lengths often converge on the same last record, so for them
        // new records before a known ending do not make the ending new evidence.
        let is_new_ending = self.counted.insert((depth, None, last.len()))
            || has_new_record && self.chain.length.width > 1;
        if is_new_ending {
            bits += self.chain.landing_bits(spans) - 1.0;
        }
        bits
    }

    /// Finds, level by level, the types whose payloads are records, and gives their evidence.
    fn find_containers(&mut self, spec: &RecordsSpec, mut level: Vec<&'a [u8]>) -> f32 {
        let Some(tag) = spec.tag.map(TagSpec::field) else {
            return 0.0;
        };
        let mut total = 0.0;
        for depth in 1..=MAX_DEPTH {
            let mut by_tag: BTreeMap<&[u8], BTreeSet<&[u8]>> = BTreeMap::new();
            for record in level.drain(..).take(4 * MAX_SEQUENCE_RECORDS) {
                if let Some(span) = tag.span(record.len()) {
                    by_tag.entry(&record[span]).or_default().insert(record);
                }
            }
            for (name, records) in by_tag {
                for prefix in [0, 4, 8] {
                    let nested: Vec<_> = records
                        .iter()
                        .filter_map(|&record| Some((record, self.children(spec, record, prefix)?)))
                        .collect();
                    if 3 * nested.len() < 2 * records.len() {
                        continue;
                    }
                    let bits: f32 = nested
                        .iter()
                        .map(|(record, spans)| self.sequence_bits(record, spans, depth))
                        .sum();
                    if bits >= MIN_CONTAINER_BITS || self.containers.get(name) == Some(&prefix) {
                        let is_new = self.containers.insert(name, prefix).is_none();
                        total += bits
                            - if is_new {
                                MIN_CONTAINER_BITS / 2.0
                            } else {
                                0.0
                            };
                        level.extend(nested.iter().flat_map(|&(record, ref spans)| {
                            spans.iter().map(move |span| &record[span.clone()])
                        }));
                        break;
                    }
                }
            }
        }
        total
    }

    fn children(
        &self,
        spec: &RecordsSpec,
        record: &[u8],
        prefix: u16,
    ) -> Option<Vec<Range<usize>>> {
        let (length, width) = spec.length.decode(&record[spec.length.at as usize..])?;
        let start = spec.header as usize + width - spec.length.width as usize;
        let end = start + (length as usize).checked_sub(spec.bias as usize)?;
        let spans = self.chain.split(record, start + usize::from(prefix)..end)?;
        let is_plausible = |span: &Range<usize>| match self.name_at {
            Some(at) => Self::is_named(&record[span.clone()], at),
            None => record[span.clone()].iter().any(|&byte| byte != 0),
        };
        spans.iter().all(is_plausible).then_some(spans)
    }
}

/// The type of an empty record that ends the seeds and appears nowhere else in them.
fn find_last<'a>(
    sequences: &[(&'a [u8], Vec<Range<usize>>)],
    spec: &RecordsSpec,
    tag: TagSpec,
) -> Option<&'a [u8]> {
    let name = |sample: &'a [u8], span: &Range<usize>| {
        sample
            .get(span.start + usize::from(tag.at)..)?
            .get(..tag.width.into())
    };
    let (sample, spans) = sequences.first()?;
    let last = name(sample, spans.last()?)?;
    let ends_only = |(sample, spans): &(&'a [u8], Vec<Range<usize>>)| {
        let first = spans
            .iter()
            .position(|span| name(sample, span) == Some(last));
        first.is_some_and(|index| {
            index + 1 == spans.len() && spans[index].len() == (spec.header + spec.trailer) as usize
        })
    };
    sequences.iter().take(SEEDS).all(ends_only).then_some(last)
}
