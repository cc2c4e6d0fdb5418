//! A recipe's `layout`, as it is written in JSON.

use super::checksum::{Checksum, ChecksumKind};
use super::deflate::Wrapper;
use super::field::Field;
use crate::blob::Blob;
use crate::is_default;
use bytemuck::{CheckedBitPattern, NoUninit};
use serde::{Deserialize, Serialize};

/// A layout describes the records, sizes, offsets and checksums of a binary format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LayoutSpec {
    #[serde(skip_serializing_if = "is_default")]
    pub records: Option<RecordsSpec>,
    #[serde(skip_serializing_if = "is_default")]
    pub directory: Option<DirectorySpec>,
    #[serde(skip_serializing_if = "is_default")]
    pub deflate: Option<Wrapper>,
    #[serde(skip_serializing_if = "is_default")]
    pub sizes: Vec<Size>,
    #[serde(skip_serializing_if = "is_default")]
    pub offsets: Vec<OffsetSpec>,
    #[serde(skip_serializing_if = "is_default")]
    pub checksums: Vec<ChecksumSpec>,
}

/// This part of a layout says how each record is framed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordsSpec {
    #[serde(default, skip_serializing_if = "is_default")]
    pub start: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub count: Option<Field>,
    pub header: u32,
    pub length: Field,
    #[serde(default, skip_serializing_if = "is_default")]
    pub bias: i32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub length_copy: Option<Field>,
    #[serde(default, rename = "type", skip_serializing_if = "is_default")]
    pub tag: Option<TagSpec>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub align: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub trailer: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub checksums: Vec<ChecksumSpec>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub containers: Vec<ContainerSpec>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub container_bits: u8,
    #[serde(default, skip_serializing_if = "is_default")]
    pub last: Vec<Blob>,
}

/// A directory is a table whose entries each give the position and length of a record's payload.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DirectorySpec {
    /// The first entry's position, to which the value of `pointer` is added.
    #[serde(default, skip_serializing_if = "is_default")]
    pub start: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pointer: Option<Field>,
    pub count: Field,
    pub stride: u32,
    #[serde(default, rename = "type", skip_serializing_if = "is_default")]
    pub tag: Option<TagSpec>,
    pub offset: Field,
    pub length: Field,
    #[serde(default, skip_serializing_if = "is_default")]
    pub align: Option<u32>,
}

/// This says where a header holds the record's type, which the code calls its tag.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TagSpec {
    pub at: u16,
    pub width: u8,
}

/// A container is a type of record whose payload holds further records after `prefix` bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ContainerSpec {
    #[serde(rename = "type")]
    pub tag: Blob,
    #[serde(default, skip_serializing_if = "is_default")]
    pub prefix: u16,
}

/// This says where a checksum is stored, how it is computed and which bytes it covers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChecksumSpec {
    pub kind: ChecksumKind,
    pub field: Field,
    #[serde(default, skip_serializing_if = "is_default")]
    pub from: i32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub to: Option<i32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub blank: u8,
}

/// A size is a field that holds the length of the file plus `bias`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, NoUninit, CheckedBitPattern)]
#[serde(deny_unknown_fields)]
#[repr(C)]
pub struct Size {
    pub field: Field,
    #[serde(default, skip_serializing_if = "is_default")]
    pub bias: i32,
}

/// This describes a field that holds a position in the file, perhaps that of a table.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OffsetSpec {
    pub field: Field,
    #[serde(default, skip_serializing_if = "is_default")]
    pub table: Option<Entries>,
}

/// This describes a table in the file whose entries each hold an offset.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, NoUninit, CheckedBitPattern,
)]
#[serde(deny_unknown_fields)]
#[repr(C)]
pub struct Entries {
    pub count: Field,
    pub stride: u32,
    pub offset_at: u32,
}

impl LayoutSpec {
    /// The fields outside records.
    pub(super) fn file_fields(&self) -> Vec<(&'static str, Field)> {
        let mut fields = Vec::new();
        let tables = self.offsets.iter().filter_map(|offset| offset.table);
        fields.extend(self.sizes.iter().map(|size| ("sizes", size.field)));
        fields.extend(self.offsets.iter().map(|offset| ("offsets", offset.field)));
        fields.extend(tables.map(|table| ("offsets.table.count", table.count)));
        fields.extend(self.checksums.iter().map(|sum| ("checksums", sum.field)));
        let count = self.records.as_ref().and_then(|records| records.count);
        fields.extend(count.map(|count| ("records.count", count)));
        if let Some(directory) = self.directory {
            fields.push(("directory.count", directory.count));
            fields.extend(directory.pointer.map(|field| ("directory.pointer", field)));
        }
        fields
    }
}

impl TagSpec {
    pub(super) fn field(self) -> Field {
        Field::new(self.at.into(), self.width.into(), Default::default())
    }
}

impl ChecksumSpec {
    pub(super) fn row(&self) -> Checksum {
        Checksum {
            kind: self.kind,
            field: self.field,
            from: self.from,
            to: self.to.unwrap_or(self.field.at),
            blank: self.blank.into(),
        }
    }
}
