//! Fields that hold positions in the file, and the tables they point to.

use super::field::{Field, overlap};
use super::spec::Entries;
use crate::rng::Rng;
use bytemuck::{CheckedBitPattern, NoUninit};
use std::ops::Range;

/// An offset is a field that holds a position in the file, perhaps that of a table.
#[derive(Clone, Copy, NoUninit, CheckedBitPattern)]
#[repr(C)]
pub struct Offset {
    pub field: Field,
    /// A stride of 0 means no table.
    pub entries: Entries,
}

/// The position in `field`, unless it is zero or outside the file.
fn target(field: &Field, data: &[u8]) -> Option<usize> {
    usize::try_from(field.read(data)?)
        .ok()
        .filter(|at| (1..=data.len()).contains(at))
}

impl Offset {
    /// The start of the table pointed to, and how many of its entries lie within the file.
    fn table(&self, data: &[u8]) -> Option<(usize, usize)> {
        let start = target(&self.field, data)?;
        let room = (data.len() - start).checked_div(self.entries.stride as usize)?;
        let count = self.entries.count.read(data)?.min(room as u64);
        Some((start, count as usize))
    }

    /// The offset field of each table entry, then the field that points to the table.
    fn fields(self, data: &[u8]) -> impl Iterator<Item = Field> + use<> {
        let (start, count) = self.table(data).unwrap_or_default();
        let Entries {
            stride, offset_at, ..
        } = self.entries;
        let entry = move |index: usize| Field {
            at: (start + index * stride as usize + offset_at as usize) as i32,
            ..self.field
        };
        (0..count).map(entry).chain([self.field])
    }

    /// Updates the offsets before the bytes move. `moved` maps an old position to the new one.
    pub fn relocate(&self, data: &mut [u8], moved: impl Fn(usize) -> usize) {
        for field in self.fields(data) {
            if let Some(at) = target(&field, data) {
                field.write(data, moved(at) as u64);
            }
        }
    }

    /// Whether replacing `range` by `new_len` bytes would damage an offset or shift part of the
    /// table.
    pub fn forbids(&self, data: &[u8], range: &Range<usize>, new_len: usize) -> bool {
        let touches = |span| overlap(&span, range);
        let hits = |field: Field| field.span(data.len()).is_some_and(touches);
        let splits = |(start, count)| touches(start..start + count * self.entries.stride as usize);
        hits(self.entries.count)
            || self.fields(data).any(hits)
            || new_len != range.len() && self.table(data).is_some_and(splits)
    }

    /// A random place where a structure starts: the offset's target, an entry, or an entry's
    /// target.
    pub fn structure_start(&self, data: &[u8], rng: &mut Rng) -> Option<usize> {
        let Some((start, count)) = self.table(data) else {
            return target(&self.field, data);
        };
        let index = rng.below(count);
        if rng.one_in(2) {
            Some(start + index * self.entries.stride as usize)
        } else {
            target(&self.fields(data).nth(index)?, data)
        }
    }
}
