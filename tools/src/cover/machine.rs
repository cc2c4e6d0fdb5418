//! The build's machine code: which counters each routine increments, and what it refers to.
//!
//! A source function's code is wherever its counters are incremented. Unlike its symbol, that
//! survives inlining and cloning, and tells static functions of one name apart.

use super::build::Build;
use super::module::{Module, addresses_in, decode, word};
use anyhow::{Result, ensure};
use fuzzpilot_analysis::mining::{Functions, Image, MAX_NAME_BYTES};
use fuzzpilot_base::cancel::Cancel;
use object::{Object, ObjectSection, ObjectSymbol, ReadCache, SectionKind};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::ops::Range;
use std::path::Path;

/// Instrumentation lists functions in sections with such names, but calls none through them.
const BOOKKEEPING: [&str; 2] = ["__llvm_", "__sancov_"];

/// How the profile knows a source function.
pub type NameHash = u64;

pub fn name_hash(name: &str) -> NameHash {
    word(&md5::compute(name).0)
}

/// A function as the linker has it.
#[derive(Default)]
pub struct Routine {
    /// Its place in [`Build::modules`].
    pub module: usize,
    pub name: Box<str>,
    pub increments: Vec<Increment>,
    /// An instruction's address, and a routine that it calls, takes the address of, or finds in
    /// a table.
    pub references: Vec<(u64, usize)>,
    /// It refers to `dlsym` or its like.
    pub looks_up_names: bool,
}

/// An instruction that touches a counter.
pub struct Increment {
    pub address: u64,
    pub function: NameHash,
    pub is_entry: bool,
}

/// The routines of all modules of a build, with the references between them.
#[derive(Default)]
pub struct Machine {
    pub routines: Vec<Routine>,
    /// Routines whose address is stored in data: tables, vtables, lists of constructors.
    pub stored: Vec<usize>,
    /// By name, cut to [`MAX_NAME_BYTES`].
    exports: HashMap<Vec<u8>, Vec<usize>>,
}

impl Machine {
    pub fn read(build: &Build, cancel: &Cancel) -> Result<Self> {
        let mut machine = Self::default();
        let mut modules = Vec::new();
        for (index, path) in build.modules.iter().enumerate() {
            modules.push(machine.declare(index, path, cancel)?);
        }
        for (mut module, path) in modules.into_iter().zip(&build.modules) {
            module.link(&machine)?;
            machine.scan(&module, path)?;
        }
        Ok(machine)
    }

    pub fn exported_as(&self, name: &[u8]) -> &[usize] {
        let name = &name[..name.len().min(MAX_NAME_BYTES)];
        self.exports.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn exported(&self) -> impl Iterator<Item = usize> {
        self.exports.values().flatten().copied()
    }

    fn declare(&mut self, index: usize, path: &Path, cancel: &Cancel) -> Result<Module> {
        let mut image = Image::load(path, cancel)?;
        ensure!(image.is_x86_64, "{path:?} is not for x86-64");
        ensure!(!image.is_stripped, "{path:?} is stripped");
        let functions = Functions::find(&mut image, cancel)?.list;
        ensure!(!image.is_cut, "{path:?} is too large");
        let (mut pieces, mut entries) = (Vec::new(), HashMap::new());
        for function in functions {
            if !function.name.is_empty() || pieces.is_empty() {
                entries.insert(function.addresses.start, vec![self.routines.len()]);
                self.routines.push(Routine {
                    module: index,
                    name: function.name.clone(),
                    ..Routine::default()
                });
            }
            pieces.push((function, self.routines.len() - 1));
        }
        let cache = ReadCache::new(File::open(path)?);
        for symbol in object::File::parse(&cache)?.dynamic_symbols() {
            if let Some(routines) = entries.get(&symbol.address()) {
                let name = symbol.name_bytes()?;
                let name = name[..name.len().min(MAX_NAME_BYTES)].to_vec();
                self.exports.entry(name).or_default().extend(routines);
            }
        }
        Ok(Module {
            image,
            pieces,
            entries,
            look_ups: HashSet::new(),
        })
    }

    fn scan(&mut self, module: &Module, path: &Path) -> Result<()> {
        let cache = ReadCache::new(File::open(path)?);
        let elf = object::File::parse(&cache)?;
        let extent = |name: &str| {
            let section = elf.section_by_name(name);
            section.map_or(0..0, |s| s.address()..s.address().saturating_add(s.size()))
        };
        let counters = extent("__llvm_prf_cnts");
        let mut owners = BTreeMap::new();
        for section in elf.sections() {
            let name = section.name()?;
            if name == "__llvm_prf_data" {
                owners = counter_owners(section.address(), section.data()?, &counters);
            }
            let holds_data = section.address() != 0
                && !matches!(section.kind(), SectionKind::Text | SectionKind::Metadata)
                && !BOOKKEEPING.iter().any(|start| name.starts_with(start));
            if holds_data {
                let is_relocated = !name.starts_with(".got");
                let stored = module.stored_in(section.address(), section.data()?, is_relocated);
                self.stored.extend(stored);
            }
        }
        for (piece, index) in &module.pieces {
            let Range { start, end } = piece.addresses;
            let bytes = module.image.read(piece.file_offset, end - start)?;
            let routine = &mut self.routines[*index];
            // The profile's runtime takes the address of the first counter, but increments none.
            let is_runtime = routine.name.starts_with("__llvm_profile_");
            let mut tables = HashSet::new();
            for instruction in decode(&bytes, start) {
                let at = instruction.ip();
                for address in addresses_in(instruction, module.image.is_fixed) {
                    let owner = owners.range(..=address).next_back();
                    if let Some((&first, &function)) = owner
                        && counters.contains(&address)
                    {
                        routine
                            .increments
                            .extend((!is_runtime).then_some(Increment {
                                address: at,
                                function,
                                is_entry: address == first,
                            }));
                    } else if !piece.addresses.contains(&address) {
                        routine.looks_up_names |= module.look_ups.contains(&address);
                        let others = module.routines_at(address, &mut tables);
                        (routine.references).extend(others.into_iter().map(|other| (at, other)));
                    }
                }
            }
        }
        self.stored.extend(module.referenced_between_routines()?);
        Ok(())
    }
}

/// The function that owns each run of counters, by the address of its first counter.
///
/// A record begins with the hash of the name, another hash, and the distance from the record to
/// its counters. Its size depends on LLVM's version, so every word is tried.
fn counter_owners(start: u64, records: &[u8], counters: &Range<u64>) -> BTreeMap<u64, NameHash> {
    let heads = records.windows(24).enumerate().step_by(8);
    let owner = |(at, head): (usize, &[u8])| {
        let first = (start.wrapping_add(at as u64)).wrapping_add(word(&head[16..]));
        counters.contains(&first).then(|| (first, word(head)))
    };
    heads.filter_map(owner).collect()
}
