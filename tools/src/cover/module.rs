//! One ELF file of the build, and the routines that the addresses in it lead to.

use super::machine::Machine;
use anyhow::Result;
use fuzzpilot_analysis::mining::{Function, Image};
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind};
use std::collections::{HashMap, HashSet};

const LOOK_UPS: [&str; 4] = ["dlopen", "dlmopen", "dlsym", "dlvsym"];

/// One ELF file, with the routine behind each address that code may call.
pub struct Module {
    pub image: Image,
    /// Each with its place in [`Machine::routines`]. A long routine is in several pieces.
    pub pieces: Vec<(Function, usize)>,
    /// The routines that a start, a stub or an import's slot leads to.
    pub entries: HashMap<u64, Vec<usize>>,
    /// The stubs and slots of [`LOOK_UPS`].
    pub look_ups: HashSet<u64>,
}

impl Module {
    /// Follows slots and stubs as the loader would, to every module that has the name.
    pub fn link(&mut self, machine: &Machine) -> Result<()> {
        let image = &self.image;
        for &(slot, target) in image.memory.pointers_in(&image.memory.offset_table) {
            let routines = self.entries.get(&target).cloned();
            self.entries.extend(routines.map(|found| (slot, found)));
        }
        for (&slot, name) in &image.imports {
            let routines = machine.exported_as(name.as_bytes());
            self.entries.entry(slot).or_default().extend(routines);
            (self.look_ups).extend(LOOK_UPS.contains(&&**name).then_some(slot));
        }
        for region in &image.stubs {
            let bytes = image.read(region.offset, region.size)?;
            for jump in decode(&bytes, region.address).filter(|i| i.mnemonic() == Mnemonic::Jmp) {
                let slot = jump.ip_rel_memory_address();
                // A stub begins with its jump, or with the four bytes of `endbr64`.
                for start in [jump.ip(), jump.ip().wrapping_sub(4)] {
                    let routines = self.entries.get(&slot).cloned();
                    self.entries.extend(routines.map(|found| (start, found)));
                    if self.look_ups.contains(&slot) {
                        self.look_ups.insert(start);
                    }
                }
            }
        }
        Ok(())
    }

    /// The routine at `address`, or those in the table there, unless that is among `tables` already.
    pub fn routines_at(&self, address: u64, tables: &mut HashSet<u64>) -> Vec<usize> {
        let memory = &self.image.memory;
        let address_of_table = memory.through_offset_table(address);
        let before = (memory.variables).partition_point(|one| one.start <= address_of_table);
        let table = memory.variables[..before].last();
        let mut routines = self.entry(address).to_vec();
        if let Some(table) = table.filter(|table| table.contains(&address_of_table))
            && tables.insert(table.start)
        {
            let pointers = memory.pointers_in(table).iter();
            routines.extend(pointers.flat_map(|&(_, target)| self.entry(target)));
        }
        routines
    }

    /// The routines whose address is in a section's bytes or, if `is_relocated`, will be put there.
    pub fn stored_in(&self, start: u64, bytes: &[u8], is_relocated: bool) -> Vec<usize> {
        let image = &self.image;
        let regions = || image.code.iter().chain(&image.stubs);
        let lowest = regions().map(|region| region.address).min();
        let highest = regions().map(|region| region.addresses().end).max();
        let span = lowest.unwrap_or(0)..highest.unwrap_or(0);
        // At any offset, as a structure may be packed.
        let mut addresses: Vec<u64> = (bytes.windows(8).map(word))
            .filter(|address| span.contains(address))
            .collect();
        if is_relocated {
            let section = start..start.saturating_add(bytes.len() as u64);
            let pointers = image.memory.pointers_in(&section);
            addresses.extend(pointers.iter().map(|&(_, target)| target));
            addresses.extend(image.imports.keys().filter(|slot| section.contains(slot)));
        }
        let routines = addresses.iter().flat_map(|&address| self.entry(address));
        routines.copied().collect()
    }

    /// The routines that code without a sized symbol refers to. Assembly often has no such symbols.
    pub fn referenced_between_routines(&self) -> Result<Vec<usize>> {
        let mut routines = Vec::new();
        for region in &self.image.code {
            let whole = region.addresses();
            let pieces = self.pieces.iter().map(|(piece, _)| piece.addresses.clone());
            let mut from = whole.start;
            let inside = pieces.filter(|piece| whole.contains(&piece.start));
            for piece in inside.chain(std::iter::once(whole.end..whole.end)) {
                let offset = region.offset + (from - whole.start);
                let bytes = self.image.read(offset, piece.start.saturating_sub(from))?;
                let addresses = decode(&bytes, from)
                    .flat_map(|instruction| addresses_in(instruction, self.image.is_fixed));
                routines.extend(addresses.flat_map(|address| self.entry(address)));
                from = piece.end;
            }
        }
        Ok(routines)
    }

    fn entry(&self, address: u64) -> &[usize] {
        self.entries.get(&address).map_or(&[], Vec::as_slice)
    }
}

pub fn decode(code: &[u8], address: u64) -> impl Iterator<Item = Instruction> {
    Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter()
}

/// Every operand that may be an address. In a program without PIE (`is_fixed`), any number may be.
pub fn addresses_in(instruction: Instruction, is_fixed: bool) -> impl Iterator<Item = u64> {
    (0..instruction.op_count()).filter_map(move |operand| match instruction.op_kind(operand) {
        OpKind::NearBranch64 => Some(instruction.near_branch64()),
        OpKind::Memory if is_fixed || instruction.is_ip_rel_memory_operand() => {
            Some(instruction.memory_displacement64())
        }
        OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::Immediate64 if is_fixed => {
            Some(instruction.immediate(operand))
        }
        _ => None,
    })
}

/// The first eight bytes, as a little-endian number.
pub fn word(bytes: &[u8]) -> u64 {
    bytes.first_chunk().copied().map_or(0, u64::from_le_bytes)
}
