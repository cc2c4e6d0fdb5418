//! A layout compiled to one flat run of words: a `Shape`, then counted sections of rows.

use super::check::LayoutError;
use super::checksum::Checksum;
use super::deflate::Wrapper;
use super::directory::Directory;
use super::field::{Encoding, Field, big_endian, is_signature};
use super::offsets::Offset;
use super::parse::{Record, parse};
use super::spec::{ChecksumSpec, LayoutSpec, Size, TagSpec};
use crate::blob::Blob;
use bytemuck::{CheckedBitPattern, NoUninit, Pod, Zeroable, checked};
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const MAX_DONOR_BYTES: usize = 256 << 10;
const MAX_DONORS: usize = 4096;
const MAX_TOKEN_TAGS: usize = 1024;

/// The shape holds a compiled layout's fixed sizes and field positions.
#[derive(Clone, Copy, Default, NoUninit, CheckedBitPattern)]
#[repr(C)]
pub struct Shape {
    /// Bytes of the file before its body, which is the records or else the bytes that may move.
    pub lead: u32,
    /// Bytes of the file after its body.
    pub footer: u32,
    /// 0 unless records follow each other.
    pub header: u32,
    pub trailer: u32,
    pub align: u32,
    pub bias: i32,
    pub length: Field,
    pub length_copy: Field,
    pub tag: Field,
    /// `container_bits`, shifted to the tag's first byte.
    pub container_mask: Tag,
    /// The field of the file that counts its top-level records, or its directory's entries.
    pub count: Field,
    pub directory: Directory,
}

/// A tag is a record's type, read as a big-endian number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C, packed(4))]
pub struct Tag(pub u64);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Container {
    tag: Tag,
    prefix: u32,
}

/// A donor is a record taken from a fragment, kept for copying into inputs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Donor {
    pub parent: Tag,
    start: u32,
    end: u32,
}

/// A group holds the donors of one record type.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct DonorGroup {
    pub tag: Tag,
    first: u32,
    end: u32,
}

/// A layout gives typed access to a compiled table without copying it.
pub struct Layout<'a> {
    /// The words of the table that come from the layout itself, and so decide how inputs parse.
    pub framing: &'a [u32],
    pub shape: &'a Shape,
    pub deflate: Option<Wrapper>,
    pub record_checksums: &'a [Checksum],
    pub file_checksums: &'a [Checksum],
    pub sizes: &'a [Size],
    pub offsets: &'a [Offset],
    containers: &'a [Container],
    last: &'a [Tag],
    /// The recipe's tokens that could be record types, best first.
    pub token_tags: &'a [Tag],
    /// The recipe's tokens that are four-character codes, which payloads may hold too.
    pub signatures: &'a [[u8; 4]],
    pub groups: &'a [DonorGroup],
    donors: &'a [Donor],
    donor_bytes: &'a [u8],
}

impl<'a> Layout<'a> {
    #[inline]
    pub fn view(mut table: &'a [u32]) -> Option<Self> {
        let (whole, table) = (table, &mut table);
        Some(Self {
            shape: take(table)?.first()?,
            deflate: take(table)?.first().copied(),
            record_checksums: take(table)?,
            file_checksums: take(table)?,
            sizes: take(table)?,
            offsets: take(table)?,
            containers: take(table)?,
            last: take(table)?,
            framing: &whole[..whole.len() - table.len()],
            token_tags: take(table).unwrap_or_default(),
            signatures: take(table).unwrap_or_default(),
            groups: take(table).unwrap_or_default(),
            donors: take(table).unwrap_or_default(),
            donor_bytes: take(table).unwrap_or_default(),
        })
    }

    pub fn has_records(&self) -> bool {
        self.shape.header != 0 || self.has_directory()
    }

    pub fn has_directory(&self) -> bool {
        self.shape.directory.stride != 0
    }

    /// The byte order that the format's numbers probably have.
    pub fn order(&self) -> Encoding {
        let size = self.sizes.first().map(|size| size.field);
        let offset = self.offsets.first().map(|offset| offset.field);
        match size.or(offset).unwrap_or(self.shape.length).encoding {
            Encoding::Le | Encoding::Leb128 => Encoding::Le,
            _ => Encoding::Be,
        }
    }

    /// The body of a file of `len` bytes, unless it is too short for its fields.
    pub fn body(&self, len: usize) -> Option<Range<usize>> {
        let body = self.shape.lead as usize..len.checked_sub(self.shape.footer as usize)?;
        (body.start <= body.end).then_some(body)
    }

    #[inline]
    pub fn padding(&self, payload_len: usize) -> usize {
        match self.shape.align as usize {
            0 | 1 => 0,
            align => payload_len.next_multiple_of(align) - payload_len,
        }
    }

    /// The bytes before the children, if the type is a container.
    #[inline]
    pub fn prefix(&self, tag: Tag) -> Option<usize> {
        match self.containers.iter().find(|listed| listed.tag == tag) {
            Some(container) => Some(container.prefix as usize),
            None => (tag.0 & self.shape.container_mask.0 != 0).then_some(0),
        }
    }

    #[inline]
    pub fn is_last(&self, tag: Tag) -> bool {
        self.last.contains(&tag)
    }

    pub fn donors(&self, group: &DonorGroup) -> &'a [Donor] {
        &self.donors[group.first as usize..group.end as usize]
    }

    /// A donor's bytes, and where its parts lie in them.
    pub fn record_of(&self, donor: &Donor) -> Option<(&'a [u8], Record)> {
        let bytes = &self.donor_bytes[donor.start as usize..donor.end as usize];
        let record = match self.shape.directory.stride as usize {
            0 => Record::at(self, bytes, 0)?,
            stride => Record::of_entry(self, bytes, 0..stride, stride..bytes.len())?,
        };
        Some((bytes, record))
    }
}

#[inline]
fn take<'a, T: CheckedBitPattern>(table: &mut &'a [u32]) -> Option<&'a [T]> {
    let (&words, rest) = table.split_first()?;
    let (rows, rest) = rest.split_at_checked(words as usize)?;
    *table = rest;
    checked::try_cast_slice(rows).ok()
}

fn put<T: NoUninit>(table: &mut Vec<u32>, rows: impl IntoIterator<Item = T>) {
    let rows: Vec<T> = rows.into_iter().collect();
    let bytes: &[u8] = bytemuck::cast_slice(&rows);
    let words = bytes.len().div_ceil(4);
    table.push(words as u32);
    let start = table.len();
    table.resize(start + words, 0);
    bytemuck::cast_slice_mut(&mut table[start..])[..bytes.len()].copy_from_slice(bytes);
}

impl LayoutSpec {
    /// Builds the table for `RecordEditor` from this layout, the records of `fragments`, and the
    /// `tokens` (best first) that could be record types.
    pub fn compile(&self, fragments: &[Blob], tokens: &[Blob]) -> Result<Vec<u32>, LayoutError> {
        self.check()?;
        let records = self.records.clone().unwrap_or_default();
        let shape = self.shape();
        let tag_of = |name: &Blob| Tag(big_endian(name));
        let mut table = Vec::new();
        put(&mut table, [shape]);
        put(&mut table, self.deflate);
        put(&mut table, records.checksums.iter().map(ChecksumSpec::row));
        put(&mut table, self.checksums.iter().map(ChecksumSpec::row));
        put(&mut table, self.sizes.iter().copied());
        let offsets = self.offsets.iter().map(|offset| Offset {
            field: offset.field,
            entries: offset.table.unwrap_or_default(),
        });
        put(&mut table, offsets);
        let containers = records.containers.iter().map(|container| Container {
            tag: tag_of(&container.tag),
            prefix: container.prefix.into(),
        });
        put(&mut table, containers);
        put(&mut table, records.last.iter().map(tag_of));

        let layout = Layout::view(&table).expect("the layout's own sections are written");
        let donors = collect_donors(&layout, fragments);
        let mut seen = BTreeSet::new();
        let distinct = tokens
            .iter()
            .filter(|&token| token.len() <= 8 && seen.insert(token));
        let distinct: Vec<&Blob> = distinct.collect();
        let tags = distinct
            .iter()
            .filter(|token| token.len() == shape.tag.width as usize);
        put(&mut table, tags.map(|tag| tag_of(tag)).take(MAX_TOKEN_TAGS));
        let signatures = distinct.iter().filter(|token| is_signature(token));
        let signatures = signatures.filter_map(|token| token.first_chunk::<4>().copied());
        put(&mut table, signatures.take(MAX_TOKEN_TAGS));
        put_donors(&mut table, donors);
        Ok(table)
    }

    fn shape(&self) -> Shape {
        let mut shape = Shape::default();
        for (_, field) in self.file_fields() {
            match u32::try_from(field.at) {
                Ok(at) => shape.lead = shape.lead.max(at + field.width),
                Err(_) => shape.footer = shape.footer.max(field.at.unsigned_abs()),
            }
        }
        if let Some(directory) = self.directory {
            return Shape {
                align: directory.align.unwrap_or(1),
                length: directory.length,
                tag: directory.tag.map(TagSpec::field).unwrap_or_default(),
                count: directory.count,
                directory: Directory {
                    start: directory.start,
                    pointer: directory.pointer.unwrap_or_default(),
                    stride: directory.stride,
                    offset: directory.offset,
                },
                ..shape
            };
        }
        let Some(records) = &self.records else {
            return shape;
        };
        let tag = records.tag.map(TagSpec::field).unwrap_or_default();
        Shape {
            lead: records.start,
            footer: shape.footer,
            header: records.header,
            trailer: records.trailer,
            align: records.align.unwrap_or(1),
            bias: records.bias,
            length: records.length,
            length_copy: records.length_copy.unwrap_or_default(),
            tag,
            container_mask: Tag(
                u64::from(records.container_bits) << (8 * tag.width.saturating_sub(1))
            ),
            count: records.count.unwrap_or_default(),
            directory: Directory::default(),
        }
    }
}

/// For each type, its distinct records and their parents' types.
type DonorsByTag<'a> = BTreeMap<Tag, BTreeMap<Cow<'a, [u8]>, Tag>>;

fn collect_donors<'a>(layout: &Layout<'_>, fragments: &'a [Blob]) -> DonorsByTag<'a> {
    let mut donors = DonorsByTag::new();
    let mut records: Vec<Record> = Vec::new();
    let (mut payloads, mut room) = (BTreeSet::new(), 16 * MAX_DONOR_BYTES);
    for fragment in fragments {
        parse(layout, fragment, &mut records);
        for record in &records {
            let of_type = donors.entry(record.tag).or_default();
            let mut bytes = Cow::from(&fragment[record.span()]);
            if layout.has_directory() {
                // Entries may all share one large payload, so the copies need a bound of their own.
                let Some(left) = room.checked_sub(record.payload().len()) else {
                    continue;
                };
                room = left;
                // The entry's offset and checksum would make equal payloads look different.
                if !payloads.insert((record.tag, &fragment[record.payload()])) {
                    continue;
                }
                bytes
                    .to_mut()
                    .extend_from_slice(&fragment[record.payload()]);
            }
            of_type.insert(bytes, record.parent_tag(&records));
        }
    }
    donors
}

fn put_donors(table: &mut Vec<u32>, donors: DonorsByTag<'_>) {
    // Take each type's smallest record before any type's second, so the limits leave no type out.
    let mut ranked = Vec::new();
    for (tag, of_type) in donors {
        let mut of_type: Vec<_> = of_type.into_iter().collect();
        of_type.sort_by_key(|(record, _)| record.len());
        for (rank, (record, parent)) in of_type.into_iter().enumerate() {
            ranked.push((rank, tag, record, parent));
        }
    }
    ranked.sort_by_key(|(rank, _, record, _)| (*rank, record.len()));
    let mut room = MAX_DONOR_BYTES;
    ranked.retain(|(_, _, record, _)| {
        room.checked_sub(record.len())
            .map(|left| room = left)
            .is_some()
    });
    ranked.truncate(MAX_DONORS);
    ranked.sort_by_key(|&(_, tag, ..)| tag);

    let (mut groups, mut rows, mut bytes) = (Vec::new(), Vec::new(), Vec::new());
    for group in ranked.chunk_by(|a, b| a.1 == b.1) {
        let (tag, first) = (group[0].1, rows.len() as u32);
        for &(_, _, ref record, parent) in group {
            let start = bytes.len() as u32;
            bytes.extend_from_slice(record);
            let end = bytes.len() as u32;
            rows.push(Donor { parent, start, end });
        }
        let end = rows.len() as u32;
        groups.push(DonorGroup { tag, first, end });
    }
    put(table, groups);
    put(table, rows);
    put(table, bytes);
}
