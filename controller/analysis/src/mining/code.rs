//! Decodes one x86-64 function into the data, literals, guards and functions that it uses.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};

use super::comparisons::{Comparisons, Literal};
use super::functions::{Function, Functions, Role};
use super::image::Image;
use super::system_calls::SystemCall;
use super::text;
use super::ubsan::{Exit, Exits};

/// A guard slot, counted from the start of its module's guard section.
pub(super) type Slot = u32;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    /// A value is loaded from the address, so it is not handed on as a string.
    Load,
    Address,
    /// The address is indexed at once, as a table of numbers would be.
    Indexed,
    /// The address is an argument of a function that compares strings.
    Compared,
    /// Sixteen bytes at the address are compared at once.
    Vector,
}

pub(super) struct Reference {
    pub address: u64,
    pub access: Access,
    /// The guard that is hit once this has been used, or has matched.
    pub guard: Option<Slot>,
}

pub(super) struct GuardRead {
    pub slot: Slot,
    /// From the function's entry.
    pub offset: u32,
}

/// A word that the code compares its input with.
pub(super) struct Match {
    pub word: Box<[u8]>,
    /// Where the code goes on if the input has the word.
    pub place: u64,
}

#[derive(Default)]
pub(super) struct Facts {
    pub references: Vec<Reference>,
    /// Data that goes only to calls which have nothing to do with the input.
    pub unrelated: Vec<u64>,
    pub literals: Vec<(Literal, Option<Slot>)>,
    pub matches: Vec<Match>,
    pub limits: Vec<u32>,
    pub is_sanitized: bool,
    pub callees: Vec<u32>,
    /// The functions whose addresses it takes.
    pub named_functions: Vec<u32>,
    /// Whether it calls, or takes the address of, a function that can change the machine.
    pub has_system_call: bool,
    pub guards: Range<Slot>,
    pub guard_reads: Vec<GuardRead>,
    /// The guards that are hit only when one of UBSan's checks fails.
    pub ubsan_guards: Vec<Slot>,
    pub writes_map: bool,
}

impl Facts {
    pub fn is_instrumented(&self) -> bool {
        self.writes_map || !self.guards.is_empty()
    }
}

/// A reference whose guard is not known yet: it will be the first guard that is read after `place`.
struct PendingReference {
    address: u64,
    access: Option<Access>,
    place: u64,
}

struct Scan<'a> {
    image: &'a Image,
    functions: &'a Functions,
    facts: Facts,
    guard_reads: Vec<(u64, Slot)>,
    exits: Exits,
    pending: Vec<PendingReference>,
    block_start: u64,
    /// The first reference that can be an argument of the next call.
    arguments: usize,
    /// Arguments of a comparing call whose result has not been branched on yet.
    undecided: Range<usize>,
    matches_on_zero: bool,
    /// The register that the previous instruction pointed at the latest reference.
    fresh_pointer: Option<Register>,
}

pub(super) fn scan(
    image: &Image,
    functions: &Functions,
    function: &Function,
    code: &[u8],
) -> Facts {
    let mut scan = Scan {
        image,
        functions,
        facts: Facts::default(),
        guard_reads: Vec::new(),
        exits: Exits::default(),
        pending: Vec::new(),
        block_start: function.addresses.start,
        arguments: 0,
        undecided: 0..0,
        matches_on_zero: true,
        fresh_pointer: None,
    };
    let mut comparisons = Comparisons::default();
    let mut decoder = Decoder::with_ip(64, code, function.addresses.start, DecoderOptions::NONE);
    let mut instruction = Instruction::default();
    while decoder.can_decode() {
        decoder.decode_out(&mut instruction);
        comparisons.step(&instruction);
        match instruction.mnemonic() {
            Mnemonic::Call => scan.call(&instruction),
            Mnemonic::Jmp if instruction.op0_kind() == OpKind::NearBranch64 => {
                if !function.addresses.contains(&instruction.near_branch64()) {
                    scan.call(&instruction);
                }
                scan.end_block(&instruction);
            }
            Mnemonic::Ud1 => scan.exits.add(instruction.ip(), Exit::Report),
            Mnemonic::Ret => scan.end_block(&instruction),
            _ if instruction.op0_kind() == OpKind::NearBranch64 => scan.end_block(&instruction),
            _ => scan.operands(&instruction),
        }
    }
    let located = |&(address, slot): &(u64, Slot)| GuardRead {
        slot,
        offset: (address - function.addresses.start) as u32,
    };
    scan.facts.guard_reads = scan.guard_reads.iter().map(located).collect();
    scan.facts.ubsan_guards = scan.exits.guards_before_reports(&scan.guard_reads);
    scan.finish(comparisons)
}

impl Scan<'_> {
    fn call(&mut self, instruction: &Instruction) {
        let target = match instruction.is_ip_rel_memory_operand() {
            // Rust calls even its own functions through the offset table.
            true => (self.image.memory).through_offset_table(instruction.ip_rel_memory_address()),
            false => instruction.near_branch_target(),
        };
        let (callee, role) = self.functions.callee(target);
        self.facts.callees.extend(callee);
        self.note_system_call(target);
        if role == Role::ReportsUndefined {
            self.exits.add(instruction.ip(), Exit::Report);
        }
        let arguments = self.arguments..self.pending.len();
        for reference in &mut self.pending[arguments.clone()] {
            match (role, reference.access) {
                (Role::Unrelated | Role::ReportsUndefined, _) => reference.access = None,
                (Role::Compares | Role::Matches, Some(Access::Address)) => {
                    reference.access = Some(Access::Compared)
                }
                _ => {}
            }
        }
        self.arguments = arguments.end;
        self.undecided = if role == Role::Other { 0..0 } else { arguments };
        self.matches_on_zero = role == Role::Compares;
    }

    fn note_system_call(&mut self, address: u64) {
        let call = self.functions.system_call(address);
        self.facts.has_system_call |= call.is_some_and(|call| call != SystemCall::NeverReturns);
    }

    fn end_block(&mut self, branch: &Instruction) {
        let exit = match branch.mnemonic() {
            Mnemonic::Jmp => Exit::Jump(branch.near_branch64()),
            _ => Exit::Other,
        };
        self.exits.add(branch.ip(), exit);
        let on_match = match (branch.mnemonic(), self.matches_on_zero) {
            (Mnemonic::Je, true) | (Mnemonic::Jne, false) => branch.near_branch64(),
            _ => branch.next_ip(),
        };
        for reference in &mut self.pending[std::mem::take(&mut self.undecided)] {
            reference.place = on_match;
        }
        self.block_start = branch.next_ip();
        self.arguments = self.pending.len();
    }

    fn operands(&mut self, instruction: &Instruction) {
        let access = match instruction.mnemonic() {
            Mnemonic::Lea => Access::Address,
            Mnemonic::Pcmpeqb | Mnemonic::Vpcmpeqb | Mnemonic::Pxor => Access::Vector,
            _ => Access::Load,
        };
        let registers = [instruction.memory_base(), instruction.memory_index()];
        if let Some(pointer) = self.fresh_pointer.take()
            && access == Access::Load
            && pointer != Register::None
            && registers.contains(&pointer)
            && registers[1] != Register::None
            && let Some(reference) = self.pending.last_mut()
        {
            reference.access = Some(Access::Indexed);
        }
        if instruction.memory_base() == Register::RIP {
            let known = self.pending.len();
            self.refer(instruction, instruction.memory_displacement64(), access);
            self.fresh_pointer = (self.pending.len() > known).then(|| instruction.op0_register());
        } else if self.image.is_fixed {
            self.refer(instruction, instruction.memory_displacement64(), access);
            let is_immediate = matches!(
                instruction.op1_kind(),
                OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::Immediate64
            );
            if is_immediate && instruction.mnemonic() == Mnemonic::Mov {
                self.refer(instruction, instruction.immediate(1), Access::Address);
            }
        }
    }

    fn refer(&mut self, instruction: &Instruction, operand: u64, access: Access) {
        let image = self.image;
        if image.guards.contains(&operand) {
            let slot = ((operand - image.guards.start) / 4) as Slot;
            self.guard_reads.push((instruction.ip(), slot));
            self.exits.add(instruction.ip(), Exit::Other);
            return;
        }
        let address = image.memory.through_offset_table(operand);
        if Some(address) == image.map_pointer {
            self.facts.writes_map = true;
        } else if !image.memory.from(address).is_empty() {
            let is_direct = address == operand;
            let access = Some(if is_direct { access } else { Access::Address });
            self.pending.push(PendingReference {
                address,
                access,
                place: self.block_start,
            });
        } else if access == Access::Address || image.memory.offset_table.contains(&operand) {
            self.note_system_call(address);
            let (function, _) = self.functions.callee(address);
            self.facts.named_functions.extend(function);
        }
    }

    fn finish(mut self, mut comparisons: Comparisons) -> Facts {
        self.facts.limits = std::mem::take(&mut comparisons.limits);
        self.facts.is_sanitized = comparisons.is_sanitized;
        let reads = &self.guard_reads;
        let guard_after = |place: u64| {
            let next = reads.partition_point(|read| read.0 < place);
            reads.get(next).or(reads.last()).map(|read| read.1)
        };
        let slots = || reads.iter().map(|read| read.1);
        if let Some((first, last)) = slots().min().zip(slots().max()) {
            self.facts.guards = first..last.saturating_add(1);
        }
        for reference in &self.pending {
            match reference.access {
                Some(access) => self.facts.references.push(Reference {
                    address: reference.address,
                    access,
                    guard: guard_after(reference.place),
                }),
                None => self.facts.unrelated.push(reference.address),
            }
        }
        self.facts.references.shrink_to_fit();
        let literals = comparisons.literals();
        let compared = (self.pending.iter()).filter(|it| it.access == Some(Access::Compared));
        let strings = compared.filter_map(|reference| {
            let word = text::c_string(self.image.memory.from(reference.address))?;
            Some((word.into(), reference.place))
        });
        let spelled = (literals.iter()).filter_map(|(found, place)| Some((found.text()?, *place)));
        let matches = strings.chain(spelled);
        self.facts.matches = matches.map(|(word, place)| Match { word, place }).collect();
        self.facts.literals = literals
            .into_iter()
            .map(|(found, at)| (found, guard_after(at)))
            .collect();
        self.facts.callees.sort_unstable();
        self.facts.callees.dedup();
        self.facts.callees.shrink_to_fit();
        self.facts
    }
}
