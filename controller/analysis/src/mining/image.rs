//! The parts of one ELF file that mining needs. Data is held in memory; code is read on demand.

use super::error::{MiningError, check_cancel};
use fuzzpilot_base::cancel::Cancel;
use object::read::elf::{Dyn, FileHeader, ProgramHeader, Rela, SectionHeader, Sym};
use object::{Endianness, Object, ReadCache, elf, pod};
use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const MAX_DATA_BYTES: u64 = 64 << 20;
const MAX_TABLE_BYTES: u64 = 24 << 20;
const MAX_POINTERS: usize = 1 << 20;
const MAX_SECTIONS: usize = 4096;
const MAX_NEEDED: usize = 256;
/// The names of symbols are cut to this.
pub const MAX_NAME_BYTES: usize = 96;
/// No loader maps anything this high, and sums of lower addresses cannot overflow.
const ADDRESS_LIMIT: u64 = 1 << 56;
const GUARD_SECTION: &str = "__sancov_guards";

/// A stretch of the file and the address it is loaded at.
#[derive(Clone, Copy)]
pub struct Region {
    pub address: u64,
    pub offset: u64,
    pub size: u64,
}

impl Region {
    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.size
    }
}

/// A function in the symbol table.
pub struct Symbol {
    pub addresses: Range<u64>,
    pub name: Box<str>,
}

/// The libraries that a file needs, and where it tells the loader to look.
#[derive(Default)]
pub struct Links {
    pub needed: Vec<String>,
    pub rpath: Option<String>,
    pub runpath: Option<String>,
}

/// Initialised data, as the program sees it once it is loaded.
#[derive(Default)]
pub struct Memory {
    pub blocks: Vec<(u64, Vec<u8>)>,
    /// Where each pointer is stored and what it points to, sorted.
    pub pointers: Vec<(u64, u64)>,
    /// The extents of named variables, sorted.
    pub variables: Vec<Range<u64>>,
    pub offset_table: Range<u64>,
}

impl Memory {
    /// The bytes from `address` to the end of its section; empty outside data.
    pub fn from(&self, address: u64) -> &[u8] {
        let after = self.blocks.partition_point(|block| block.0 <= address);
        let block = self.blocks[..after].last();
        block
            .and_then(|(start, bytes)| bytes.get((address - start) as usize..))
            .unwrap_or_default()
    }

    pub fn bytes(&self, range: &Range<u64>) -> &[u8] {
        let bytes = self.from(range.start);
        &bytes[..bytes.len().min((range.end - range.start) as usize)]
    }

    pub fn pointers_in(&self, range: &Range<u64>) -> &[(u64, u64)] {
        let from = &self.pointers[self.pointers.partition_point(|p| p.0 < range.start)..];
        &from[..from.partition_point(|p| p.0 < range.end)]
    }

    /// What a slot of the global offset table stands for; any other address stands for itself.
    pub fn through_offset_table(&self, address: u64) -> u64 {
        if !self.offset_table.contains(&address) {
            return address;
        }
        let slot = self.pointers_in(&(address..address + 1)).first();
        slot.map_or(address, |pointer| pointer.1)
    }
}

/// One loaded ELF file: its data, its symbols and where its code lies.
pub struct Image {
    path: PathBuf,
    file: File,
    file_size: u64,
    pub is_x86_64: bool,
    /// Whether code holds absolute addresses, as it does without PIE.
    pub is_fixed: bool,
    pub is_stripped: bool,
    /// Whether a limit of size left something out.
    pub is_cut: bool,
    pub code: Vec<Region>,
    pub stubs: Vec<Region>,
    pub unwind_index: Option<Region>,
    pub guards: Range<u64>,
    /// Whether it is instrumented for libFuzzer.
    pub has_counters: bool,
    /// The address of `__afl_area_ptr`, or of the slot that it is imported through.
    pub map_pointer: Option<u64>,
    pub memory: Memory,
    pub symbols: Vec<Symbol>,
    /// Names of the symbols that the loader fills in, by the address of their slot.
    pub imports: HashMap<u64, Box<str>>,
    pub links: Links,
}

/// Whether AFL++ compiled the library at `path`, judged without loading it.
pub(super) fn is_instrumented(path: &Path) -> Result<bool, MiningError> {
    use object::ObjectSection;
    let file = File::open(path).map_err(|error| MiningError::unreadable(path, error))?;
    let cache = ReadCache::new(file);
    let elf = object::File::parse(&cache).map_err(|error| MiningError::malformed(path, error))?;
    let names = elf.section_by_name(".dynstr").and_then(|s| s.data().ok());
    Ok(elf.section_by_name(GUARD_SECTION).is_some()
        || memchr::memmem::find(names.unwrap_or_default(), b"__afl_area_ptr").is_some())
}

impl Image {
    pub fn load(path: &Path, cancel: &Cancel) -> Result<Self, MiningError> {
        let unreadable = |error| MiningError::unreadable(path, error);
        let file = File::open(path).map_err(unreadable)?;
        let cache = ReadCache::new(file.try_clone().map_err(unreadable)?);
        let mut image = Self {
            path: path.to_owned(),
            file_size: file.metadata().map_err(unreadable)?.len(),
            file,
            is_x86_64: false,
            is_fixed: false,
            is_stripped: true,
            is_cut: false,
            code: Vec::new(),
            stubs: Vec::new(),
            unwind_index: None,
            guards: 0..0,
            has_counters: false,
            map_pointer: None,
            memory: Memory::default(),
            symbols: Vec::new(),
            imports: HashMap::new(),
            links: Links::default(),
        };
        match image.read(4, 1)?[0] {
            elf::ELFCLASS32 => image.parse::<elf::FileHeader32<Endianness>>(&cache, cancel)?,
            _ => image.parse::<elf::FileHeader64<Endianness>>(&cache, cancel)?,
        }
        Ok(image)
    }

    pub fn read(&self, offset: u64, size: u64) -> Result<Vec<u8>, MiningError> {
        self.region(0, (offset, size))?;
        let mut bytes = vec![0; size as usize];
        self.file
            .read_exact_at(&mut bytes, offset)
            .map_err(|error| MiningError::unreadable(&self.path, error))?;
        Ok(bytes)
    }

    fn region(&self, address: u64, (offset, size): (u64, u64)) -> Result<Region, MiningError> {
        let cause = if offset.saturating_add(size) > self.file_size {
            format!("{size} bytes at offset {offset} lie past the end of the file")
        } else if address >= ADDRESS_LIMIT {
            format!("the address {address:#x} is out of range")
        } else {
            return Ok(Region {
                address,
                offset,
                size,
            });
        };
        Err(MiningError::malformed(&self.path, cause))
    }

    fn parse<Elf: FileHeader<Endian = Endianness>>(
        &mut self,
        cache: &ReadCache<File>,
        cancel: &Cancel,
    ) -> Result<(), MiningError> {
        let path = self.path.clone();
        let malformed = |error| MiningError::malformed(&path, error);
        let header = Elf::parse(cache).map_err(malformed)?;
        let endian = header.endian().map_err(malformed)?;
        self.is_x86_64 = header.e_machine(endian) == elf::EM_X86_64 && header.is_class_64();
        self.is_fixed = header.e_type(endian) == elf::ET_EXEC;
        let count = header.shnum(endian, cache).map_err(malformed)?;
        if count > MAX_SECTIONS {
            let cause = format!("it has {count} sections, and the limit is {MAX_SECTIONS}");
            return Err(MiningError::malformed(&path, cause));
        }
        let sections = header.sections(endian, cache).map_err(malformed)?;

        for segment in header.program_headers(endian, cache).map_err(malformed)? {
            let region = self.region(segment.p_vaddr(endian).into(), segment.file_range(endian));
            match segment.p_type(endian) {
                elf::PT_GNU_EH_FRAME => self.unwind_index = Some(region?),
                elf::PT_LOAD if sections.is_empty() => {
                    let region = region?;
                    if segment.p_flags(endian) & elf::PF_X != 0 {
                        self.code.push(region);
                    }
                    self.load_data(region, cancel)?;
                }
                _ => {}
            }
        }

        let mut pointers_are_in_place = self.is_fixed;
        for section in sections.iter() {
            check_cancel(cancel)?;
            let flags: u64 = section.sh_flags(endian).into();
            let Some(range) = section.file_range(endian) else {
                continue;
            };
            let kind = section.sh_type(endian);
            if flags & u64::from(elf::SHF_ALLOC) == 0 && kind != elf::SHT_SYMTAB {
                continue;
            }
            let region = self.region(section.sh_addr(endian).into(), range)?;
            let name = sections.section_name(endian, section).map_err(malformed)?;
            let linked = |section: &Elf::SectionHeader| {
                sections.section(section.link(endian)).map_err(malformed)
            };
            match kind {
                elf::SHT_PROGBITS => self.add_section(name, flags, region, cancel)?,
                elf::SHT_REL | elf::SHT_RELR => pointers_are_in_place = true,
                elf::SHT_SYMTAB | elf::SHT_DYNSYM => {
                    self.is_stripped &= kind != elf::SHT_SYMTAB;
                    self.read_symbols::<Elf>(endian, section, linked(section)?, cancel)?;
                }
                elf::SHT_DYNAMIC => self.read_links::<Elf>(endian, section, linked(section)?)?,
                elf::SHT_RELA => {
                    let symbols = linked(section).and_then(|table| Ok((table, linked(table)?)));
                    self.read_relocations::<Elf>(endian, section, symbols.ok())?;
                }
                _ => {}
            }
        }
        self.memory.blocks.sort_by_key(|block| block.0);
        if pointers_are_in_place {
            self.find_pointers(if header.is_class_64() { 8 } else { 4 }, endian, cancel)?;
        }
        self.memory.pointers.sort_unstable();
        self.memory.pointers.dedup_by_key(|pointer| pointer.0);
        check_cancel(cancel)?;
        self.memory
            .variables
            .sort_unstable_by_key(|v| (v.start, v.end));
        Ok(())
    }

    fn add_section(
        &mut self,
        name: &[u8],
        flags: u64,
        region: Region,
        cancel: &Cancel,
    ) -> Result<(), MiningError> {
        let is_code = flags & u64::from(elf::SHF_EXECINSTR) != 0;
        let data_prefixes = [".rodata", ".data", ".lrodata", ".ldata", ".sdata"];
        if is_code && name.starts_with(b".plt") {
            self.stubs.push(region);
        } else if is_code {
            self.code.push(region);
        } else if name == GUARD_SECTION.as_bytes() {
            self.guards = region.addresses();
        } else if name == b"__sancov_cntrs" {
            self.has_counters = true;
        } else if name == b".got" {
            self.memory.offset_table = region.addresses();
        } else if data_prefixes.iter().any(|p| name.starts_with(p.as_bytes())) {
            self.load_data(region, cancel)?;
        }
        Ok(())
    }

    fn load_data(&mut self, region: Region, cancel: &Cancel) -> Result<(), MiningError> {
        const STEP: usize = 4 << 20;
        let loaded: usize = self.memory.blocks.iter().map(|block| block.1.len()).sum();
        // A quarter of the room stays free, so that a huge section cannot crowd out the next.
        let size = region.size.min((MAX_DATA_BYTES - loaded as u64) / 4 * 3);
        self.is_cut |= size < region.size;
        let mut bytes = vec![0; size as usize];
        for (index, chunk) in bytes.chunks_mut(STEP).enumerate() {
            check_cancel(cancel)?;
            self.file
                .read_exact_at(chunk, region.offset + (index * STEP) as u64)
                .map_err(|error| MiningError::unreadable(&self.path, error))?;
        }
        self.memory.blocks.push((region.address, bytes));
        Ok(())
    }

    fn read_table(
        &mut self,
        endian: Endianness,
        section: &impl SectionHeader<Endian = Endianness>,
    ) -> Result<Vec<u8>, MiningError> {
        let (offset, size) = section.file_range(endian).unwrap_or_default();
        self.is_cut |= size > MAX_TABLE_BYTES;
        self.read(offset, size.min(MAX_TABLE_BYTES))
    }

    fn read_symbols<Elf: FileHeader<Endian = Endianness>>(
        &mut self,
        endian: Endianness,
        table: &Elf::SectionHeader,
        names: &Elf::SectionHeader,
        cancel: &Cancel,
    ) -> Result<(), MiningError> {
        let table = self.read_table(endian, table)?;
        let names = self.read_table(endian, names)?;
        for symbol in entries::<Elf::Sym>(&table) {
            check_cancel(cancel)?;
            let start: u64 = symbol.st_value(endian).into();
            let size: u64 = symbol.st_size(endian).into();
            if symbol.is_undefined(endian) || size == 0 || start.max(size) >= ADDRESS_LIMIT {
                continue;
            }
            let name = string_at(&names, symbol.st_name(endian).into(), MAX_NAME_BYTES);
            let addresses = start..start + size;
            match symbol.st_type() {
                elf::STT_FUNC => self.symbols.push(Symbol {
                    addresses,
                    name: name.into(),
                }),
                elf::STT_OBJECT if name == "__afl_area_ptr" => self.map_pointer = Some(start),
                elf::STT_OBJECT => self.memory.variables.push(addresses),
                _ => {}
            }
        }
        Ok(())
    }

    fn read_links<Elf: FileHeader<Endian = Endianness>>(
        &mut self,
        endian: Endianness,
        table: &Elf::SectionHeader,
        names: &Elf::SectionHeader,
    ) -> Result<(), MiningError> {
        let table = self.read_table(endian, table)?;
        let names = self.read_table(endian, names)?;
        for entry in entries::<Elf::Dyn>(&table).iter().take(MAX_NEEDED) {
            let text = || string_at(&names, entry.d_val(endian).into(), 4096);
            match entry.tag32(endian) {
                Some(elf::DT_NEEDED) => self.links.needed.push(text()),
                Some(elf::DT_RPATH) => self.links.rpath = Some(text()),
                Some(elf::DT_RUNPATH) => self.links.runpath = Some(text()),
                _ => {}
            }
        }
        Ok(())
    }

    fn read_relocations<Elf: FileHeader<Endian = Endianness>>(
        &mut self,
        endian: Endianness,
        table: &Elf::SectionHeader,
        symbols: Option<(&Elf::SectionHeader, &Elf::SectionHeader)>,
    ) -> Result<(), MiningError> {
        let table = self.read_table(endian, table)?;
        let (symbols, names) = match symbols {
            Some((table, names)) => (
                self.read_table(endian, table)?,
                self.read_table(endian, names)?,
            ),
            None => Default::default(),
        };
        let room = MAX_POINTERS.saturating_sub(self.memory.pointers.len());
        self.is_cut |= entries::<Elf::Rela>(&table).len() > room;
        for relocation in entries::<Elf::Rela>(&table).iter().take(room) {
            let slot: u64 = relocation.r_offset(endian).into();
            let addend: i64 = relocation.r_addend(endian).into();
            let mut target = addend as u64;
            let index = relocation.r_sym(endian, false) as usize;
            if index > 0
                && let Some(symbol) = entries::<Elf::Sym>(&symbols).get(index)
            {
                target = target.wrapping_add(symbol.st_value(endian).into());
                let name = string_at(&names, symbol.st_name(endian).into(), MAX_NAME_BYTES);
                if name == "__afl_area_ptr" && symbol.is_undefined(endian) {
                    self.map_pointer = Some(slot);
                }
                if addend == 0 && symbol.st_type() != elf::STT_OBJECT {
                    self.imports.insert(slot, name.into());
                }
            }
            if target != 0 && slot.max(target) < ADDRESS_LIMIT {
                self.memory.pointers.push((slot, target));
            }
        }
        Ok(())
    }

    /// Without relocations to list them, any aligned word that points into the image is a pointer.
    fn find_pointers(
        &mut self,
        width: usize,
        endian: Endianness,
        cancel: &Cancel,
    ) -> Result<(), MiningError> {
        let mut found = Vec::new();
        for (start, bytes) in &self.memory.blocks {
            let skip = (start.wrapping_neg() as usize % width).min(bytes.len());
            for (index, word) in bytes[skip..].chunks_exact(width).enumerate() {
                check_cancel(cancel)?;
                let append = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
                let target = match endian {
                    Endianness::Little => word.iter().rev().fold(0, append),
                    Endianness::Big => word.iter().fold(0, append),
                };
                let holds_target = |code: &Region| code.addresses().contains(&target);
                let is_mapped =
                    !self.memory.from(target).is_empty() || self.code.iter().any(holds_target);
                if target != 0 && is_mapped && found.len() < MAX_POINTERS {
                    found.push((start + (skip + index * width) as u64, target));
                }
            }
        }
        self.memory.pointers.append(&mut found);
        Ok(())
    }
}

fn entries<T: pod::Pod>(table: &[u8]) -> &[T] {
    pod::slice_from_bytes(table, table.len() / size_of::<T>()).map_or(&[], |(entries, _)| entries)
}

fn string_at(table: &[u8], offset: u64, limit: usize) -> String {
    let rest = table.get(offset as usize..).unwrap_or_default();
    let rest = &rest[..rest.len().min(limit)];
    String::from_utf8_lossy(&rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]).into_owned()
}
