//! Copies the code that one request reaches, and turns its branches into branches of the copy.

mod comparisons;
mod relocation;

use crate::assembler::{Assembler, Entry, FRAME_BYTES, can_load};
use crate::copies::Copies;
use crate::flags::{self, decode};
use crate::modules::Module;
use crate::protocol::{Addresses, request};
use iced_x86::{Code, ConditionCode, FlowControl, Instruction, Mnemonic, Register};

/// A request follows branches for about this long, which covers most functions. It follows no call,
/// as the cache would fill with code that never runs.
const MAX_INSTRUCTIONS: usize = 1000;

/// What an instruction did, of the things that have a counter.
#[derive(Clone, Copy)]
enum Outcome {
    ConditionFailed,
    ConditionHeld,
    ReachedIndirectly,
}

/// The addresses that every fragment refers to.
#[derive(Clone, Copy)]
pub struct Surroundings {
    pub addresses: Addresses,
    pub table: u64,
    /// Holds the address of the tracer's function.
    pub tracer_slot: u64,
}

/// The address of a jump's displacement, and the original address that it is to lead to.
pub type Jump = (u64, u64);

/// The translation for one request.
pub struct Fragment<'a> {
    code: Assembler,
    module: &'a Module,
    copies: &'a mut Copies,
    surroundings: Surroundings,
    jumps: Vec<Jump>,
    entries: Vec<(u64, Entry)>,
    /// The targets of branches, which are copied next.
    unvisited: Vec<u64>,
    instructions_left: usize,
}

impl<'a> Fragment<'a> {
    pub fn new(
        code: Assembler,
        module: &'a Module,
        copies: &'a mut Copies,
        surroundings: Surroundings,
    ) -> Self {
        Self {
            code,
            module,
            copies,
            surroundings,
            jumps: Vec::new(),
            entries: Vec::new(),
            unvisited: Vec::new(),
            instructions_left: MAX_INSTRUCTIONS,
        }
    }

    /// Copies from `address` on, behind an entry if there is a `key`.
    pub fn translate(&mut self, key: Option<u64>, address: u64) {
        if let Some(key) = key {
            self.add_entry(key);
            if key == address {
                self.count(address, Outcome::ReachedIndirectly, address);
            }
        }
        self.copy_from(address);
        while let Some(target) = self.unvisited.pop().filter(|_| self.instructions_left > 0) {
            if self.module.contains(target) && !self.copies.instructions.contains_key(&target) {
                self.copy_from(target);
            }
        }
    }

    /// The code, its direct jumps, which lead nowhere yet, and its entries by their keys.
    pub fn finish(self) -> (Assembler, Vec<Jump>, Vec<(u64, Entry)>) {
        (self.code, self.jumps, self.entries)
    }

    fn copy_from(&mut self, mut address: u64) {
        while self.instructions_left > 0 && !self.copies.instructions.contains_key(&address) {
            self.instructions_left -= 1;
            self.copies.instructions.insert(address, self.code.here());
            let instruction = self.decode(address);
            if !self.copy(&instruction) {
                return;
            }
            address = instruction.next_ip();
        }
        self.jump(&[0xe9], address);
    }

    fn decode(&self, address: u64) -> Instruction {
        decode(self.module.code_at(address), address)
    }

    /// Returns whether the next instruction's copy is to follow.
    fn copy(&mut self, instruction: &Instruction) -> bool {
        self.log_comparison(instruction);
        match instruction.code() {
            Code::Retnq => self.copy_return(),
            Code::Call_rel32_64 => return self.copy_call(instruction),
            Code::Call_rm64 if can_load(instruction, 0) => return self.copy_call(instruction),
            Code::Jmp_rm64 if can_load(instruction, 0) => {
                self.code.enter_frame(0);
                self.code.load(instruction, 0, 8, FRAME_BYTES);
                self.code.look_up(self.surroundings.table);
            }
            Code::Jmp_rel8_64 | Code::Jmp_rel32_64 => self.branch(&[0xe9], instruction),
            _ if instruction.flow_control() == FlowControl::ConditionalBranch => {
                self.copy_conditional_branch(instruction);
                return true;
            }
            _ if self.copy_plain(instruction) => return true,
            _ => self.code.jump_out(instruction.ip()),
        }
        false
    }

    /// Returns false, with nothing added that has an effect, if the instruction must run in place.
    fn copy_plain(&mut self, instruction: &Instruction) -> bool {
        let address = instruction.ip();
        match (instruction.mnemonic(), instruction.flow_control()) {
            (Mnemonic::Nop | Mnemonic::Endbr64, _) => return true,
            (Mnemonic::Syscall, _) if self.module.is_loader => {
                self.code.enter_frame(0);
                self.call_tracer(request::FORGET_MODULES);
                self.code.leave_frame();
            }
            (Mnemonic::Syscall, _) | (_, FlowControl::Next | FlowControl::Interrupt) => {}
            _ => return false,
        }
        // An optimiser turns many branches into `cmov` or `set`, and these are edges all the same.
        if let Some(condition) = condition_of(instruction).filter(|_| self.module.is_counted) {
            let skip = self.code.skip(&[0x70 | condition ^ 1]);
            self.count(address, Outcome::ConditionHeld, address);
            self.code.land(skip);
        }
        relocation::copy(instruction, self.module.code_at(address), &mut self.code)
    }

    fn copy_conditional_branch(&mut self, instruction: &Instruction) {
        let (address, target) = (instruction.ip(), instruction.near_branch_target());
        let not_taken = match condition_of(instruction) {
            Some(condition) if !self.module.is_counted => {
                return self.branch(&[0x0f, 0x80 | condition], instruction);
            }
            Some(condition) => self.code.skip(&[0x70 | condition ^ 1]),
            // `loop` and `jrcxz` have neither an opposite nor a long form.
            None => {
                let opcode = &self.module.code_at(address)[..instruction.len() - 1];
                let taken = self.code.skip(opcode);
                let not_taken = self.code.skip(&[0xeb]);
                self.code.land(taken);
                not_taken
            }
        };
        self.count(address, Outcome::ConditionHeld, target);
        self.branch(&[0xe9], instruction);
        self.code.land(not_taken);
        self.count(address, Outcome::ConditionFailed, instruction.next_ip());
    }

    fn copy_return(&mut self) {
        self.code.enter_frame(8);
        self.code.put(&[0x48, 0x8b, 0x94, 0x24]); // mov rdx, [rsp+n]
        self.code.put(&(FRAME_BYTES - 8).to_le_bytes());
        self.code.put(&[0x48, 0xf7, 0xd2]); // not rdx
        self.code.look_up(self.surroundings.table);
    }

    /// Pushes the original return address, and adds the entry that the return will find.
    fn copy_call(&mut self, instruction: &Instruction) -> bool {
        let next = instruction.next_ip();
        if instruction.is_call_near() {
            self.code.put(&[0xff, 0x35, 0, 0, 0, 0]); // push [constant]
            let site = self.code.here() - 4;
            self.jump(&[0xe9], instruction.near_branch_target());
            let constant = self.add_entry(!next);
            self.code.fill(site, constant);
        } else {
            self.code.enter_frame(-8);
            self.code.load(instruction, 0, 8, FRAME_BYTES + 8);
            self.code.set(Register::RAX, next);
            self.code.put(&[0x48, 0x89, 0x84, 0x24]); // mov [rsp+n], rax
            self.code.put(&FRAME_BYTES.to_le_bytes());
            self.code.look_up(self.surroundings.table);
            self.add_entry(!next);
        }
        // Padding mostly follows a call that never returns, and then comes another function.
        let is_padded = matches!(self.decode(next).mnemonic(), Mnemonic::Nop | Mnemonic::Int3);
        if is_padded {
            self.jump(&[0xe9], next);
        }
        !is_padded
    }

    /// Returns the address of the entry's constant.
    fn add_entry(&mut self, key: u64) -> u64 {
        let flag = self.surroundings.addresses.module_flags + self.module.flag;
        let entry = self.code.entry(key, (self.module.flag > 0).then_some(flag));
        let constant = entry.constant;
        self.copies.entries.insert(key, self.code.here());
        self.entries.push((key, entry));
        constant
    }

    fn jump(&mut self, opcode: &[u8], target: u64) {
        self.jumps.push((self.code.open_jump(opcode), target));
    }

    fn branch(&mut self, opcode: &[u8], instruction: &Instruction) {
        self.jump(opcode, instruction.near_branch_target());
        self.unvisited.push(instruction.near_branch_target());
    }

    /// Counts an `outcome` of the instruction at `address`, after which `next` runs.
    fn count(&mut self, address: u64, outcome: Outcome, next: u64) {
        if self.module.is_counted {
            let Addresses { map, map_bytes, .. } = self.surroundings.addresses;
            // afl-showmap takes the first byte for a sign of life, and not for an edge.
            let place = 1 + self.module.site_hash(address, outcome as u64) % (map_bytes - 1);
            let are_flags_dead = flags::are_dead(next, |at| self.module.code_at(at));
            self.code.count(map + place, are_flags_dead);
        }
    }

    fn call_tracer(&mut self, request: u32) {
        self.code
            .call_tracer(self.surroundings.tracer_slot, request);
    }
}

/// The low four bits of a `jcc` that has the instruction's condition.
fn condition_of(instruction: &Instruction) -> Option<u8> {
    let is_loop = instruction.is_loopcc();
    // The enumeration has the processor's order, after `None`.
    (instruction.condition_code() != ConditionCode::None && !is_loop)
        .then(|| instruction.condition_code() as u8 - 1)
}
