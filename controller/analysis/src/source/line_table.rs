//! Finds the source lines of a few addresses in an ELF file's DWARF line tables.
//!
//! Units are read one at a time and nothing is indexed, because each look-up is the only one.

use fuzzpilot_base::cancel::Cancel;
use gimli::{EndianSlice, RunTimeEndian, SectionId};
use object::{CompressionFormat, Object, ObjectSection, ReadCache};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const MAX_DEBUG_BYTES: u64 = 192 << 20;
const MAX_PATH_BYTES: usize = 4096;
const NEEDED_SECTIONS: [SectionId; 9] = [
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
];

type Bytes<'a> = EndianSlice<'a, RunTimeEndian>;
type Unit<'a> = gimli::UnitRef<'a, Bytes<'a>>;
type Sections = Vec<(SectionId, Vec<u8>)>;

pub(super) struct Place {
    pub file: PathBuf,
    pub line: u32,
}

pub(super) fn locate(
    binary: &Path,
    addresses: &BTreeSet<u64>,
    cancel: &Cancel,
) -> BTreeMap<u64, Place> {
    let mut places = BTreeMap::new();
    if addresses.is_empty() {
        return places;
    }
    each_unit(binary, cancel, |unit| search(unit, addresses, &mut places));
    places
}

/// The files that the program's line tables name, as they were when it was compiled.
pub fn files(binary: &Path, cancel: &Cancel) -> BTreeSet<PathBuf> {
    let mut files = BTreeSet::new();
    each_unit(binary, cancel, |unit| {
        if let Some(header) = unit.line_program.as_ref().map(|program| program.header()) {
            files.extend(
                (header.file_names().iter()).filter_map(|file| path_of(unit, header, file)),
            );
        }
        Ok(())
    });
    files
}

/// Adds to `counts` how many rows each file has in the line tables, which measures its code.
/// A unit whose name `is_foreign` is left out, with all the headers that it includes.
pub(super) fn count_rows(
    binary: &Path,
    is_foreign: fn(&Path) -> bool,
    cancel: &Cancel,
    counts: &mut BTreeMap<PathBuf, u64>,
) {
    each_unit(binary, cancel, |unit| {
        let parts = unit.comp_dir.into_iter().chain(unit.name);
        let name: PathBuf = parts.map(|part| OsStr::from_bytes(part.slice())).collect();
        let Some(program) = unit.line_program.clone().filter(|_| !is_foreign(&name)) else {
            return Ok(());
        };
        // DWARF 4 numbers its files from 1, and DWARF 5 from 0.
        let mut by_index = vec![0; program.header().file_names().len() + 1];
        let mut rows = program.rows();
        while let Some((_, row)) = rows.next_row()? {
            if let Some(count) = by_index.get_mut(row.file_index() as usize) {
                *count += 1;
            }
        }
        let header = rows.header();
        for (index, count) in (0..).zip(by_index).filter(|&(_, count)| count > 0) {
            if let Some(path) = (header.file(index)).and_then(|file| path_of(unit, header, file)) {
                *counts.entry(path).or_default() += count;
            }
        }
        Ok(())
    });
}

fn each_unit(binary: &Path, cancel: &Cancel, mut visit: impl FnMut(Unit) -> gimli::Result<()>) {
    let Some((sections, endian)) = read_sections(binary) else {
        return;
    };
    let Ok(dwarf) = gimli::Dwarf::load(|wanted| {
        let section = sections.iter().find(|(id, _)| *id == wanted);
        let bytes = section.map_or(&[][..], |(_, bytes)| bytes);
        Ok::<_, std::convert::Infallible>(Bytes::new(bytes, endian))
    });
    let mut headers = dwarf.units();
    while let Ok(Some(header)) = headers.next()
        && !cancel.is_cancelled()
    {
        // A damaged unit costs only its own lines.
        let _ = (dwarf.unit(header)).and_then(|unit| visit(unit.unit_ref(&dwarf)));
    }
}

fn read_sections(binary: &Path) -> Option<(Sections, RunTimeEndian)> {
    let file = binary.is_file().then(|| File::open(binary))?.ok()?;
    let cache = ReadCache::new(&file);
    let elf = object::File::parse(&cache).ok()?;
    let mut extents = Vec::new();
    let mut room = MAX_DEBUG_BYTES.min(file.metadata().ok()?.len());
    for id in NEEDED_SECTIONS {
        if let Some(section) = elf.section_by_name(id.name()) {
            let extent = section.compressed_file_range().ok()?;
            if extent.format != CompressionFormat::None {
                return None;
            }
            room = room.checked_sub(extent.compressed_size)?;
            extents.push((id, extent.offset, extent.compressed_size));
        }
    }
    let read = |(id, offset, size): (SectionId, u64, u64)| {
        let mut bytes = vec![0; size as usize];
        file.read_exact_at(&mut bytes, offset).ok()?;
        Some((id, bytes))
    };
    let endian = match elf.is_little_endian() {
        true => RunTimeEndian::Little,
        false => RunTimeEndian::Big,
    };
    let sections = extents.into_iter().map(read).collect::<Option<_>>()?;
    Some((sections, endian))
}

fn search(
    unit: Unit,
    addresses: &BTreeSet<u64>,
    places: &mut BTreeMap<u64, Place>,
) -> gimli::Result<()> {
    if !covers_any(unit, addresses)? {
        return Ok(());
    }
    let Some(program) = unit.line_program.clone() else {
        return Ok(());
    };
    let mut rows = program.rows();
    let mut previous: Option<gimli::LineRow> = None;
    let mut is_discarded = false;
    while let Some((header, &row)) = rows.next_row()? {
        let next = (!row.end_sequence()).then_some(row);
        let Some(span) = std::mem::replace(&mut previous, next) else {
            // The linker moves the code that it drops to address 0, where it overlaps live code.
            is_discarded = row.address() == 0;
            continue;
        };
        let Some(line) = span.line().filter(|_| !is_discarded) else {
            continue;
        };
        // Of several rows at a function's entry, the first is the function's own.
        let last = row.address().saturating_sub(1).max(span.address());
        for &address in addresses.range(span.address()..=last) {
            if !places.contains_key(&address)
                && let Ok(line) = line.get().try_into()
                && let Some(file) = span
                    .file(header)
                    .and_then(|file| path_of(unit, header, file))
            {
                places.insert(address, Place { file, line });
            }
        }
    }
    Ok(())
}

fn covers_any(unit: Unit, addresses: &BTreeSet<u64>) -> gimli::Result<bool> {
    let mut ranges = unit.unit_ranges()?;
    while let Some(range) = ranges.next()? {
        let first = addresses.range(range.begin..).next();
        if first.is_some_and(|&address| address < range.end) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn path_of<'a>(
    unit: Unit<'a>,
    header: &gimli::LineProgramHeader<Bytes<'a>>,
    file: &gimli::FileEntry<Bytes<'a>>,
) -> Option<PathBuf> {
    // Folder 0 is the compiler's working folder, which is already the first part.
    let folder = (file.directory(header)).filter(|_| file.directory_index() != 0);
    let inner = folder.into_iter().chain([file.path_name()]);
    let parts =
        (unit.comp_dir.map(Some).into_iter()).chain(inner.map(|part| unit.attr_string(part).ok()));
    // An absolute part replaces those before it.
    parts
        .map(|part| {
            let part = part.filter(|part| part.len() <= MAX_PATH_BYTES)?;
            Some(OsStr::from_bytes(part.slice()))
        })
        .collect()
}
