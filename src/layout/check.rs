//! Refuses layouts that cannot be parsed or repaired.

use super::field::{Encoding, Field, overlap};
use super::spec::{ChecksumSpec, DirectorySpec, LayoutSpec, RecordsSpec, TagSpec};

const MAX_OFFSET: u32 = 1 << 16;
const MAX_FRAMING_BYTES: u32 = 1024;
/// Fields are checked in a file this long, so that offsets from its two ends cannot meet.
const PROBE_LEN: usize = 4 * MAX_OFFSET as usize;

/// This error says why a layout was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LayoutError {
    #[error("the layout is empty: give records, directory, deflate, sizes, offsets or checksums")]
    Empty,
    #[error("`{key}` is {value}, but must be from {min} to {max}")]
    OutOfRange {
        key: String,
        value: i64,
        min: i64,
        max: i64,
    },
    #[error("`{key}` has {count} entries, but at most {max} are allowed")]
    TooMany {
        key: &'static str,
        count: usize,
        max: usize,
    },
    #[error("`{0}` overlaps `{1}`")]
    Overlap(&'static str, &'static str),
    #[error("`{0}` {1}")]
    Invalid(&'static str, &'static str),
    #[error("the type \"{name}\" is not {width} bytes long, as `records.type` is")]
    TypeWidth { name: String, width: u8 },
}

type Checked = Result<(), LayoutError>;

impl LayoutSpec {
    pub fn check(&self) -> Result<(), LayoutError> {
        if *self == Self::default() {
            return Err(LayoutError::Empty);
        }
        at_most("sizes", self.sizes.len(), 8)?;
        at_most("offsets", self.offsets.len(), 8)?;
        at_most("checksums", self.checksums.len(), 2)?;
        let fields = self.file_fields();
        check_fields(&fields)?;
        check_checksums("checksums", &self.checksums)?;
        for offset in &self.offsets {
            let from_start = offset.field.at >= 0;
            require(
                from_start,
                "offsets",
                "must count from the start of the file",
            )?;
            if let Some(table) = offset.table {
                let width = offset.field.width;
                within("offsets.table.stride", table.stride, width, MAX_OFFSET)?;
                let max_at = table.stride - width;
                within("offsets.table.offset_at", table.offset_at, 0, max_at)?;
            }
        }
        let (start, complaint) = match (&self.records, &self.directory) {
            (None, None) => return Ok(()),
            (Some(_), Some(_)) => {
                return Err(LayoutError::Invalid("directory", "excludes `records`"));
            }
            (Some(records), None) => {
                check_records(records)?;
                let complaint = "must lie before `records.start` or count from the end";
                (records.start, complaint)
            }
            (None, Some(directory)) => {
                check_directory(directory)?;
                let complaint = "must lie before `directory.start` or count from the end";
                let start = directory.pointer.map_or(directory.start, |_| u32::MAX);
                (start, complaint)
            }
        };
        fields.iter().try_for_each(|(key, field)| {
            let outside = field.at < 0 || field.at as u32 + field.width <= start;
            require(outside, key, complaint)
        })
    }
}

fn check_directory(directory: &DirectorySpec) -> Checked {
    within("directory.start", directory.start, 0, MAX_OFFSET)?;
    within("directory.stride", directory.stride, 2, MAX_FRAMING_BYTES)?;
    let align = directory.align.unwrap_or(1);
    within("directory.align", align, 1, MAX_FRAMING_BYTES)?;
    let mut fields = vec![
        ("directory.offset", directory.offset),
        ("directory.length", directory.length),
    ];
    fields.extend(directory.tag.map(|tag| ("directory.type", tag.field())));
    check_fields(&fields)?;
    fields.into_iter().try_for_each(|(key, field)| {
        let fits = field.at >= 0 && field.at as u32 + field.width <= directory.stride;
        require(fits, key, "does not fit in an entry of `stride` bytes")
    })
}

fn check_records(records: &RecordsSpec) -> Checked {
    within("records.start", records.start, 0, MAX_OFFSET)?;
    within("records.header", records.header, 1, MAX_FRAMING_BYTES)?;
    within("records.trailer", records.trailer, 0, MAX_FRAMING_BYTES)?;
    within(
        "records.align",
        records.align.unwrap_or(1),
        1,
        MAX_FRAMING_BYTES,
    )?;
    within("records.bias", records.bias, -4096, 4096)?;
    at_most("records.checksums", records.checksums.len(), 2)?;
    at_most("records.containers", records.containers.len(), 64)?;
    at_most("records.last", records.last.len(), 64)?;

    let length = records.length;
    let mut fields = vec![("records.length", length)];
    fields.extend(records.tag.map(|tag| ("records.type", tag.field())));
    let (copy, sums) = (records.length_copy, records.checksums.iter());
    fields.extend(copy.map(|copy| ("records.length_copy", copy)));
    fields.extend(sums.map(|sum| ("records.checksums", sum.field)));
    check_fields(&fields)?;
    check_checksums("records.checksums", &records.checksums)?;
    require(length.at >= 0, "records.length", "must lie in the header")?;
    let ends_header = length.at as u32 + 1 == records.header;
    require(
        ends_header || !length.is_variable(),
        "records.length",
        "must be the header's last byte, as its size varies",
    )?;
    for (key, field) in fields {
        if field.at >= 0 {
            let fits = field.at as u32 + field.width <= records.header;
            require(fits, key, "does not fit in the header")?;
        } else {
            let fits = field.at.unsigned_abs() <= records.trailer;
            require(fits, key, "does not fit in the trailer")?;
        }
    }

    let containers = records.containers.iter().map(|container| &container.tag);
    let mut names = containers.chain(&records.last);
    let Some(TagSpec { width, .. }) = records.tag else {
        let unused = names.next().is_none() && records.container_bits == 0;
        return require(
            unused,
            "records.type",
            "is needed by containers, container_bits and last",
        );
    };
    match names.find(|name| name.len() != usize::from(width)) {
        Some(name) => Err(LayoutError::TypeWidth {
            name: name.escape_ascii().to_string(),
            width,
        }),
        None => Ok(()),
    }
}

fn check_fields(fields: &[(&'static str, Field)]) -> Checked {
    let mut taken: Vec<(&str, _)> = Vec::new();
    for &(key, field) in fields {
        let (narrowest, widest) = match field.encoding {
            Encoding::Be | Encoding::Le => (1, 8),
            Encoding::Octal => (2, 12),
            Encoding::Leb128 | Encoding::Vlq | Encoding::Ber => (1, 1),
        };
        let is_allowed = !field.is_variable() || key == "records.length";
        require(is_allowed, key, "cannot be leb128, vlq or ber")?;
        within(&format!("{key}.width"), field.width, narrowest, widest)?;
        let max_at = MAX_OFFSET as i32;
        within(&format!("{key}.at"), field.at, -max_at, max_at)?;
        let span = field
            .span(PROBE_LEN)
            .ok_or(LayoutError::Invalid(key, "runs past the end"))?;
        if let Some((other, _)) = taken.iter().find(|(_, other)| overlap(&span, other)) {
            return Err(LayoutError::Overlap(key, other));
        }
        taken.push((key, span));
    }
    Ok(())
}

fn check_checksums(key: &'static str, checksums: &[ChecksumSpec]) -> Checked {
    for (index, sum) in checksums.iter().enumerate() {
        let has_end = sum.to.is_some() || sum.field.at != 0;
        require(has_end, key, "needs `to` when its field is at 0")?;
        let covered = sum.row().covered(PROBE_LEN).unwrap_or_default();
        require(
            !covered.is_empty(),
            key,
            "covers no bytes: set `from` and `to`",
        )?;
        let is_covered = |span| overlap(&span, &covered);
        let mut later = checksums[index + 1..].iter();
        require(
            !later.any(|sum| sum.field.span(PROBE_LEN).is_some_and(is_covered)),
            key,
            "must list a checksum before one that covers it",
        )?;
    }
    Ok(())
}

fn require(holds: bool, key: &'static str, otherwise: &'static str) -> Checked {
    holds
        .then_some(())
        .ok_or(LayoutError::Invalid(key, otherwise))
}

fn at_most(key: &'static str, count: usize, max: usize) -> Checked {
    (count <= max)
        .then_some(())
        .ok_or(LayoutError::TooMany { key, count, max })
}

fn within<T: Into<i64>>(key: &str, value: T, min: T, max: T) -> Checked {
    let (value, min, max) = (value.into(), min.into(), max.into());
    let error = || LayoutError::OutOfRange {
        key: key.into(),
        value,
        min,
        max,
    };
    (min..=max).contains(&value).then_some(()).ok_or_else(error)
}
