//! Reads strings and tables of strings out of a program's data.

use std::collections::BTreeMap;
use std::ops::Range;

use super::image::Memory;
use super::text;

/// Only the start of a longer variable is searched for inline text.
const MAX_INLINE_BYTES: usize = 256 << 10;
const MAX_CELLS: usize = 1 << 14;

/// A string in a table.
pub(super) struct Cell<'a> {
    pub text: &'a [u8],
    /// The pointer stored after it, which is often the function that the string names.
    pub neighbour: Option<u64>,
    /// The addresses of its row. Empty in a table of nothing but strings.
    pub row: Range<u64>,
}

pub(super) struct Data<'a> {
    pub memory: &'a Memory,
    /// Every address that something refers to, sorted. They bound variables that have no symbol.
    anchors: Vec<u64>,
}

impl<'a> Data<'a> {
    pub fn new(memory: &'a Memory, mut anchors: Vec<u64>) -> Self {
        anchors.extend(memory.pointers.iter().map(|pointer| pointer.1));
        anchors.extend(memory.variables.iter().map(|variable| variable.start));
        anchors.sort_unstable();
        anchors.dedup();
        Self { memory, anchors }
    }

    fn variable(&self, address: u64) -> Option<Range<u64>> {
        let variables = &self.memory.variables;
        let before = &variables[..variables.partition_point(|v| v.start <= address)];
        before.last().filter(|v| v.contains(&address)).cloned()
    }

    /// The extent of the variable at `address`.
    pub fn extent(&self, address: u64) -> Range<u64> {
        self.variable(address).unwrap_or_else(|| {
            let section_end = address + self.memory.from(address).len() as u64;
            let after = self.anchors.partition_point(|&anchor| anchor <= address);
            let next = self.anchors.get(after);
            address..next.map_or(section_end, |&next| next.min(section_end))
        })
    }

    /// The string at `address`, unless it is only the printable start of a table of numbers.
    pub fn string(&self, address: u64) -> Option<&'a [u8]> {
        let string = text::c_string(self.memory.from(address))?;
        if !self.memory.pointers_in(&(address..address + 1)).is_empty() {
            return None;
        }
        let extent = self.memory.bytes(&(address..self.extent(address).end));
        let rest = extent.get(string.len()..).unwrap_or_default();
        let mut rest = rest.iter().take(32);
        let is_alone = rest.all(|&byte| byte == 0 || text::is_text(byte));
        let is_prose = |byte: &&u8| byte.is_ascii_lowercase() || **byte == b' ';
        let is_wordy = string.len() >= 6
            && self.variable(address).is_none()
            && string.iter().filter(is_prose).count() * 5 >= string.len() * 4;
        (is_alone || is_wordy).then_some(string)
    }

    /// A short named array that holds letters without being a C string, such as a file signature.
    pub fn signature(&self, address: u64) -> Option<&'a [u8]> {
        let bytes = self.memory.bytes(&self.variable(address)?);
        let has_letters = bytes
            .windows(3)
            .any(|w| w.iter().all(u8::is_ascii_uppercase));
        let is_signature = bytes.len() <= 12 && has_letters && text::c_string(bytes).is_none();
        is_signature.then_some(bytes)
    }

    /// The four-character codes of a variable whose large numbers are nearly all such codes.
    pub fn codes(&self, extent: &Range<u64>) -> Vec<u32> {
        let bytes = self.memory.bytes(extent);
        // Pieces of strings read as codes too, but have no symbol and no numbers among them.
        let is_number = |byte: &u8| *byte != 0 && !text::is_text(*byte);
        let has_numbers = bytes.iter().take(256).any(is_number);
        if text::c_string(bytes).is_some_and(|string| string.len() > 4)
            || !has_numbers && self.variable(extent.start).is_none()
        {
            return Vec::new();
        }
        let words = bytes.as_chunks::<4>().0.iter().take(MAX_CELLS);
        let large = words.filter(|word| !matches!(word[3], 0 | 0xff));
        let tags = large.clone().filter(|word| text::is_tag(*word));
        let codes: Vec<u32> = tags.map(|word| u32::from_le_bytes(*word)).collect();
        let is_table = codes.len() >= 3 && codes.len() * 5 >= large.count() * 4;
        if is_table { codes } else { Vec::new() }
    }

    /// The strings that a variable lists, with one list for each field of its rows.
    pub fn columns(&self, extent: &Range<u64>) -> Vec<Vec<Cell<'a>>> {
        let pointers = self.memory.pointers_in(extent);
        let cell = |(index, &(slot, target)): (usize, &(u64, u64))| {
            let neighbour = pointers.get(index + 1).map(|next| next.1);
            let text = self.string(target)?;
            Some((slot, text, neighbour))
        };
        let rows = pointers.iter().enumerate().take(MAX_CELLS);
        let cells: Vec<_> = rows.filter_map(cell).collect();
        if cells.is_empty() && !pointers.is_empty() {
            return Vec::new();
        }
        if cells.is_empty() {
            let mut texts = self.relative_table(extent);
            if texts.is_empty() {
                texts = inline_table(self.memory.bytes(extent));
            }
            let cells = texts.into_iter().map(|text| Cell {
                text,
                neighbour: None,
                row: 0..0,
            });
            return vec![cells.collect()];
        }
        let row_bytes = row_bytes(&cells.iter().take(64).map(|c| c.0).collect::<Vec<_>>());
        let mut columns: BTreeMap<u64, Vec<Cell>> = BTreeMap::new();
        for (slot, text, neighbour) in cells {
            let field = (slot - extent.start) % row_bytes;
            // Where no length of a row shows, the row is taken to be a name and one pointer.
            let row = slot - field..slot - field + if row_bytes > 1 { row_bytes } else { 16 };
            let cell = Cell {
                text,
                neighbour,
                row,
            };
            columns.entry(field).or_default().push(cell);
        }
        columns.into_values().collect()
    }

    /// Clang stores a constant table of strings as 32-bit offsets from the table itself.
    fn relative_table(&self, extent: &Range<u64>) -> Vec<&'a [u8]> {
        let offsets = self.memory.bytes(extent).as_chunks::<4>().0;
        let last_offsets = offsets.iter().rev().take(4);
        let padding = last_offsets.take_while(|offset| **offset == [0; 4]).count();
        let string = |offset: &[u8; 4]| {
            let offset = i32::from_le_bytes(*offset).into();
            let address = extent.start.checked_add_signed(offset)?;
            let bytes = self.memory.from(address);
            let is_empty = bytes.first() == Some(&0);
            let string = text::c_string(bytes).or(is_empty.then_some(&[]))?;
            (!extent.contains(&address)).then_some((address, string))
        };
        let offsets = offsets[..offsets.len() - padding].iter().take(MAX_CELLS);
        let Some(strings) = offsets.map(string).collect::<Option<Vec<_>>>() else {
            return Vec::new();
        };
        // Small integers also land in text, but seldom where a string starts.
        let starts = strings
            .iter()
            .filter(|s| self.memory.from(s.0.wrapping_sub(1)).first() == Some(&0));
        if strings.len() < 3 || starts.count() * 4 < strings.len() * 3 {
            return Vec::new();
        }
        strings.into_iter().map(|string| string.1).collect()
    }
}

/// The shortest distance at which nearly every slot is followed by another.
fn row_bytes(slots: &[u64]) -> u64 {
    let last = slots[slots.len() - 1];
    let repeats = |distance: &u64| {
        let inner = || slots.iter().filter(|&&slot| slot + distance <= last);
        let followed = inner().filter(|&&slot| slots.binary_search(&(slot + distance)).is_ok());
        followed.count() * 10 >= inner().count().max(1) * 8
    };
    (4..=256).step_by(4).find(repeats).unwrap_or(1)
}

/// Strings stored in the variable itself: back to back, or at the start of equal rows.
fn inline_table(bytes: &[u8]) -> Vec<&[u8]> {
    let bytes = &bytes[..bytes.len().min(MAX_INLINE_BYTES)];
    let is_name = |run: &[u8]| run.len() >= 2 && text::count_letters(run) * 2 > run.len();
    let pool = || bytes.split(|&byte| byte == 0).filter(|run| !run.is_empty());
    let is_table = |runs: &[&[u8]]| {
        runs.len() >= 3
            && runs.iter().filter(|run| is_name(run)).count() * 3 >= runs.len() * 2
            && runs.iter().any(|run| run.len() >= 3)
    };
    if bytes.iter().all(|&byte| byte == 0 || text::is_text(byte)) {
        let runs: Vec<_> = pool().collect();
        return if is_table(&runs) { runs } else { Vec::new() };
    }
    let rows_of = |row_bytes: usize| {
        let rows = bytes.chunks_exact(row_bytes);
        let names: Vec<_> = rows.clone().map_while(text::c_string).collect();
        (names.len() + 1 >= rows.len() && is_table(&names)).then_some(names)
    };
    if text::c_string(bytes).is_none() {
        return Vec::new();
    }
    (4..=128).find_map(rows_of).unwrap_or_default()
}
