//! The files whose code a process has mapped, from `/proc/PID/maps`.
#![allow(unsafe_code)]

use memmap2::MmapOptions;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The size of the tracer's array of flags. The first stands for every module of the start-up.
const MODULE_FLAGS: u64 = 1024;
const LOADER: &str = "ld-linux";
/// The starts of the names of runtime libraries. Their edges vary with alignments and lengths, and
/// would bury those of the program.
const RUNTIMES: [&str; 19] = [
    "[vdso]",
    LOADER,
    "ld-2.",
    "libasan.",
    "libc++",
    "libc-2.",
    "libc.so",
    "libdl.",
    "libfuzzpilot",
    "libgcc_s.",
    "libjemalloc.",
    "libm-2.",
    "libm.so",
    "libnss_",
    "libpthread",
    "libstdc++.",
    "libtcmalloc",
    "libubsan.",
    "libunwind.",
];

/// One mapping of a file's code.
pub struct Module {
    mapping: Mapping,
    bytes: &'static [u8],
    /// Whether its edges are counted.
    pub is_counted: bool,
    /// Whether it is the dynamic loader, which maps and unmaps the others.
    pub is_loader: bool,
    /// Zero if every run has it. One that a run loads later may give way to another at the same
    /// address, so its copy is used only while this flag of the process is set.
    pub flag: u64,
    name_hash: u64,
}

#[derive(Clone, PartialEq)]
struct Mapping {
    addresses: Range<u64>,
    file_offset: u64,
    inode: u64,
    path: Vec<u8>,
}

impl Mapping {
    /// Reads a line, unless it is of anything but read-only code from a file or the kernel.
    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut field = || str::from_utf8(fields.next()?).ok();
        let hex = |text: &str| u64::from_str_radix(text, 16).ok();
        let (start, end) = field()?.split_once('-')?;
        field().filter(|&access| access == "r-xp")?;
        let (file_offset, _device) = (hex(field()?)?, field()?);
        let mapping = Self {
            addresses: hex(start)?..hex(end)?,
            file_offset,
            inode: field()?.parse().ok()?,
            path: fields.next()?.trim_ascii_start().to_vec(),
        };
        (mapping.path.starts_with(b"/") || mapping.path == b"[vdso]").then_some(mapping)
    }

    fn all_in(maps: &[u8]) -> impl Iterator<Item = Self> {
        maps.split(|&byte| byte == b'\n').filter_map(Self::parse)
    }

    fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.path))
    }

    fn len(&self) -> usize {
        (self.addresses.end - self.addresses.start) as usize
    }
}

impl Module {
    fn new(mapping: Mapping, bytes: &'static [u8], flag: u64) -> Self {
        let name = mapping.path().file_name().unwrap_or_default().as_bytes();
        let is_runtime = |start: &&str| name.starts_with(start.as_bytes());
        Self {
            is_counted: !RUNTIMES.iter().any(is_runtime),
            is_loader: name.starts_with(LOADER.as_bytes()) || name.starts_with(b"ld-2."),
            name_hash: (name.iter()).fold(0, |hash, &byte| mix(hash ^ u64::from(byte))),
            mapping,
            bytes,
            flag,
        }
    }

    pub fn contains(&self, address: u64) -> bool {
        self.mapping.addresses.contains(&address)
    }

    /// The code from `address` to the module's end, which is none for an address outside it.
    pub fn code_at(&self, address: u64) -> &'static [u8] {
        let offset = address.wrapping_sub(self.mapping.addresses.start);
        self.bytes.get(offset as usize..).unwrap_or_default()
    }

    /// A number for one `outcome` of an instruction. It is the same wherever the file is loaded, so
    /// that instances, resumes and AFL++'s tools agree on each edge's place in the map.
    pub fn site_hash(&self, address: u64, outcome: u64) -> u64 {
        let offset = address - self.mapping.addresses.start + self.mapping.file_offset;
        mix(self.name_hash ^ (offset << 2 | outcome))
    }
}

/// SplitMix64's finaliser.
fn mix(value: u64) -> u64 {
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

/// The modules of the start-up, and those that any run has loaded since.
pub struct Modules {
    pub list: Vec<Module>,
    late_count: u64,
}

impl Modules {
    /// If one `function` is fuzzed, the program is only its harness and does not count. The function's
    /// library then counts even if it is a runtime.
    ///
    /// # Safety
    /// The code that `maps` lists is mapped in this process, and stays so, unchanged.
    pub unsafe fn at_startup(maps: &[u8], function: Option<u64>) -> io::Result<Self> {
        let program = fs::read_link("/proc/self/exe")?;
        let module = |mapping: Mapping| {
            let start = mapping.addresses.start as *const u8;
            // SAFETY: the caller's promise. Unlike the file, memory has the loader's relocations.
            let bytes = unsafe { std::slice::from_raw_parts(start, mapping.len()) };
            let mut module = Module::new(mapping, bytes, 0);
            if module.mapping.path() == program {
                module.is_counted = function.is_none();
            }
            module.is_counted |= function.is_some_and(|address| module.contains(address));
            module
        };
        Ok(Self {
            list: Mapping::all_in(maps).map(module).collect(),
            late_count: 0,
        })
    }

    pub fn counted_bytes(&self) -> u64 {
        let counted = self.list.iter().filter(|module| module.is_counted);
        counted.map(|module| module.bytes.len() as u64).sum()
    }

    /// The index of the module that `process` has at `address`.
    pub fn find(&mut self, address: u64, process: u32) -> Option<usize> {
        let is_there = |module: &Module| module.flag == 0 && module.contains(address);
        (self.list.iter().position(is_there)).or_else(|| self.find_late(address, process))
    }

    fn find_late(&mut self, address: u64, process: u32) -> Option<usize> {
        let maps = fs::read(format!("/proc/{process}/maps")).ok()?;
        let mapping = Mapping::all_in(&maps).find(|it| it.addresses.contains(&address))?;
        if let Some(known) = self.list.iter().position(|it| it.mapping == mapping) {
            return Some(known);
        }
        if self.late_count + 1 == MODULE_FLAGS {
            return None;
        }
        // A deleted file has " (deleted)" after its name, and so is not found.
        let file = File::open(mapping.path()).ok()?;
        let left = (file.metadata().ok()?.len()).checked_sub(mapping.file_offset)?;
        let mut options = MmapOptions::new();
        options.offset(mapping.file_offset);
        options.len(mapping.len().min(left as usize));
        // SAFETY: the run has this file mapped as its code, and would itself fail if it changed.
        let bytes = Box::leak(Box::new(unsafe { options.map(&file) }.ok()?));
        self.late_count += 1;
        self.list.push(Module::new(mapping, bytes, self.late_count));
        Some(self.list.len() - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_read_only_code_of_files_is_a_module() {
        let maps = b"1000-3000 r-xp 00002000 fe:00 12    /opt/my app/libz.so.1\n\
            3000-4000 rwxp 00000000 fe:00 12    /opt/patched\n\
            4000-5000 r-xp 00000000 00:00 0 \n\
            5000-6000 r-xs 00000000 00:01 7    /dev/zero (deleted)\n\
            6000-7000 r-xp 00000000 00:00 0    [vdso]\n";
        let modules = Vec::from_iter(Mapping::all_in(maps).map(|it| Module::new(it, &[], 0)));
        let facts = modules.iter().map(|it| (it.mapping.path(), it.is_counted));
        let expected = [("/opt/my app/libz.so.1", true), ("[vdso]", false)];
        assert!(facts.eq(expected.map(|(path, counts)| (Path::new(path), counts))));
    }

    #[test]
    fn an_edge_keeps_its_number_wherever_its_file_is_loaded() {
        let hash = |line: &[u8], address| {
            Module::new(Mapping::parse(line).unwrap(), &[], 0).site_hash(address, 1)
        };
        let here = hash(b"1000-3000 r-xp 00002000 fe:00 12 /a/libz.so", 0x1010);
        let there = hash(b"8000-a000 r-xp 00002000 fe:00 99 /b/libz.so", 0x8010);
        let other = hash(b"1000-3000 r-xp 00002000 fe:00 12 /a/liby.so", 0x1010);
        assert_eq!((here == there, here == other), (true, false));
    }
}
