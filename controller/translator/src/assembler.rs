//! The few sequences of machine code that the translator adds to a program.
//!
//! None of them changes a register, the flags or the 128 bytes below the stack pointer that a
//! function may use, unless it says so. Those that need registers work in a *frame*: the stack
//! pointer is moved past those bytes, and rax, rdx and rcx are pushed.

use iced_x86::{Instruction, OpKind, Register};

const RED_ZONE: i32 = 128;
/// How far below the program's stack pointer a frame ends.
pub const FRAME_BYTES: i32 = RED_ZONE + 24;

/// Code for a known address.
pub struct Assembler {
    start: u64,
    bytes: Vec<u8>,
}

/// The places in an entry that other code refers to.
pub struct Entry {
    pub start: u64,
    /// The displacement of its jump to the next entry of the chain.
    pub next_site: u64,
    /// Its 64-bit constant. For a return, that is the return address.
    pub constant: u64,
}

impl Assembler {
    pub fn at(start: u64) -> Self {
        Self {
            start,
            bytes: Vec::new(),
        }
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn here(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn put(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// An instruction whose displacement, between `opcode` and `immediate`, leads to `address`.
    pub fn put_relative(&mut self, opcode: &[u8], address: u64, immediate: &[u8]) {
        self.put(opcode);
        let end = self.here() + 4 + immediate.len() as u64;
        self.put(&(address.wrapping_sub(end) as u32).to_le_bytes());
        self.put(immediate);
    }

    /// Points an earlier displacement, which ends its instruction, to `address`.
    pub fn fill(&mut self, site: u64, address: u64) {
        let at = (site - self.start) as usize;
        let displacement = address.wrapping_sub(site + 4) as u32;
        self.bytes[at..at + 4].copy_from_slice(&displacement.to_le_bytes());
    }

    /// A jump that is linked later. Returns the address of its displacement, which is kept within
    /// one word so that a single store can change it.
    pub fn open_jump(&mut self, opcode: &[u8]) -> u64 {
        self.put(match (self.here() + opcode.len() as u64) % 8 {
            5 => &[0x0f, 0x1f, 0x00],
            6 => &[0x66, 0x90],
            7 => &[0x90],
            _ => &[],
        });
        self.put(opcode);
        self.put(&[0; 4]);
        self.here() - 4
    }

    /// A short jump, which [`Self::land`] points to later code.
    pub fn skip(&mut self, opcode: &[u8]) -> usize {
        self.put(opcode);
        self.put(&[0]);
        self.bytes.len()
    }

    pub fn land(&mut self, skip: usize) {
        let distance = i8::try_from(self.bytes.len() - skip);
        self.bytes[skip - 1] = distance.expect("only a counter and a jump are skipped") as u8;
    }

    /// Leaves the cache for good, and goes on in the program's own code.
    pub fn jump_out(&mut self, address: u64) {
        self.put(&[0xff, 0x25, 0, 0, 0, 0]); // jmp [rip]
        self.put(&address.to_le_bytes());
    }

    pub fn move_stack(&mut self, bytes: i32) {
        match i8::try_from(bytes) {
            Ok(short) => self.put(&[0x48, 0x8d, 0x64, 0x24, short as u8]), // lea rsp, [rsp+n]
            Err(_) => {
                self.put(&[0x48, 0x8d, 0xa4, 0x24]);
                self.put(&bytes.to_le_bytes());
            }
        }
    }

    /// `shift` is added to the program's stack pointer, as a call or a return would.
    pub fn enter_frame(&mut self, shift: i32) {
        self.move_stack(shift - RED_ZONE);
        self.put(&[0x50, 0x52, 0x51]); // push rax; push rdx; push rcx
    }

    pub fn leave_frame(&mut self) {
        self.put(&[0x59, 0x5a, 0x58]); // pop rcx; pop rdx; pop rax
        self.move_stack(RED_ZONE);
    }

    /// Leaves the frame, and jumps to the address that was in rax.
    pub fn leave_frame_to_rax(&mut self) {
        self.put(&[0x59, 0x5a, 0x48, 0x87, 0x04, 0x24]); // pop rcx; pop rdx; xchg rax, [rsp]
        self.put(&[0xc2, RED_ZONE as u8, 0]); // ret 128
    }

    /// Runs `body` with `register` free for its use.
    pub fn with_spare(&mut self, register: Register, body: impl FnOnce(&mut Self)) {
        let number = register.number() as u8;
        self.move_stack(-RED_ZONE);
        self.put(&[0x40 | number >> 3, 0x50 | number & 7]); // push
        body(self);
        self.put(&[0x40 | number >> 3, 0x58 | number & 7]); // pop
        self.move_stack(RED_ZONE);
    }

    pub fn set(&mut self, register: Register, value: u64) {
        let number = register.number() as u8;
        self.put(&[0x48 | number >> 3, 0xb8 | number & 7]);
        self.put(&value.to_le_bytes());
    }

    /// Adds one to a byte of the coverage map.
    pub fn count(&mut self, counter: u64, may_change_flags: bool) {
        if may_change_flags {
            // The carry is added too, so that an edge with 256 hits does not look unreached.
            self.put_relative(&[0x80, 0x05], counter, &[1]); // add byte [counter], 1
            return self.put_relative(&[0x80, 0x15], counter, &[0]); // adc byte [counter], 0
        }
        self.with_spare(Register::RAX, |code| {
            code.put_relative(&[0x0f, 0xb6, 0x05], counter, &[]); // movzx eax, byte [counter]
            code.put(&[0x8d, 0x40, 0x01]); // lea eax, [rax+1]
            code.put_relative(&[0x88, 0x05], counter, &[]); // mov [counter], al
        });
    }

    /// In a frame: calls the tracer through the pointer at `slot`, with `request` in ecx.
    pub fn call_tracer(&mut self, slot: u64, request: u32) {
        self.put(&[0xb9]); // mov ecx, request
        self.put(&request.to_le_bytes());
        self.put_relative(&[0xff, 0x15], slot, &[]); // call [slot]
    }

    /// In a frame: jumps to the first entry of the chain for the key in rdx.
    pub fn look_up(&mut self, table: u64) {
        self.put(&[0x0f, 0xb7, 0xca]); // movzx ecx, dx
        self.put_relative(&[0x48, 0x8d, 0x05], table, &[]); // lea rax, [table]
        self.put(&[0x8b, 0x0c, 0x88]); // mov ecx, [rax+rcx*4]
        self.put(&[0x48, 0x8d, 0x04, 0x08, 0xff, 0xe0]); // lea rax, [rax+rcx]; jmp rax
    }

    /// An *entry* is where [`Self::look_up`] arrives. If rdx is `key`, and the byte at `flag` is
    /// set, it leaves the frame and goes on. If not, it jumps to the next entry.
    pub fn entry(&mut self, key: u64, flag: Option<u64>) -> Entry {
        let start = self.here();
        let unloaded = flag.map(|flag| {
            self.put_relative(&[0x0f, 0xb6, 0x0d], flag, &[]); // movzx ecx, byte [flag]
            self.skip(&[0xe3]) // jrcxz
        });
        // A number, its complement and one add up to zero. Unlike `cmp`, this sets no flag.
        self.set(Register::RCX, !key);
        let constant = self.here() - 8;
        self.put(&[0x48, 0x8d, 0x4c, 0x11, 0x01]); // lea rcx, [rcx+rdx+1]
        let matched = self.skip(&[0xe3]); // jrcxz
        unloaded.into_iter().for_each(|skip| self.land(skip));
        let next_site = self.open_jump(&[0xe9]);
        self.land(matched);
        self.leave_frame();
        Entry {
            start,
            next_site,
            constant,
        }
    }

    /// Loads an operand of 2, 4 or 8 `bytes` into rdx. Its higher bits are unspecified. The stack
    /// pointer is `depth` below the program's. The operand must pass [`can_load`].
    pub fn load(&mut self, instruction: &Instruction, operand: u32, bytes: usize, depth: i32) {
        match instruction.op_kind(operand) {
            OpKind::Register => {
                let number = instruction.op_register(operand).full_register().number() as u8;
                self.put(&[0x48 | number >> 3, 0x8b, 0xd0 | number & 7]); // mov rdx, register
            }
            OpKind::Memory => self.load_memory(instruction, bytes, depth),
            _ => self.set(Register::RDX, instruction.immediate(operand)),
        }
    }

    fn load_memory(&mut self, instruction: &Instruction, bytes: usize, depth: i32) {
        /// In the byte after ModRM, these numbers stand for no register.
        const NO_INDEX: u8 = 4;
        const NO_BASE: u8 = 5;
        let (mut base, index) = (instruction.memory_base(), instruction.memory_index());
        let mut displacement = instruction.memory_displacement32() as i32;
        if base == Register::RIP {
            self.set(Register::RDX, instruction.ip_rel_memory_address());
            (base, displacement) = (Register::RDX, 0);
        } else if base == Register::RSP {
            displacement = displacement.wrapping_add(depth);
        }
        match instruction.segment_prefix() {
            Register::FS => self.put(&[0x64]),
            Register::GS => self.put(&[0x65]),
            _ => {}
        }
        let number = |register: Register, none: u8| match register {
            Register::None => none,
            _ => register.number() as u8,
        };
        let (base_number, index_number) = (number(base, NO_BASE), number(index, NO_INDEX));
        let is_wide = u8::from(bytes == 8);
        self.put(&[0x40 | is_wide << 3 | index_number >> 3 << 1 | base_number >> 3]);
        self.put(if bytes == 2 { &[0x0f, 0xb7] } else { &[0x8b] }); // movzx or mov
        let scale = instruction.memory_index_scale().ilog2() as u8;
        self.put(&[
            if base == Register::None { 0x14 } else { 0x94 },
            scale << 6 | (index_number & 7) << 3 | base_number & 7,
        ]);
        self.put(&displacement.to_le_bytes());
    }
}

/// False for the stack pointer itself, and for 32-bit addressing.
pub fn can_load(instruction: &Instruction, operand: u32) -> bool {
    let is_wide = |register: Register| register == Register::None || register.size() == 8;
    match instruction.op_kind(operand) {
        OpKind::Register => instruction.op_register(operand).full_register() != Register::RSP,
        OpKind::Memory => is_wide(instruction.memory_base()) && is_wide(instruction.memory_index()),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::flags::decode;

    #[test]
    fn a_load_has_the_address_of_every_form_of_operand() {
        let address = |instruction: &Instruction, depth: u64| {
            instruction.virtual_address(instruction.op_count() - 1, 0, |register, _, _| {
                Some(match register {
                    Register::RSP => 0x7000_0000 - depth,
                    _ if register.is_segment_register() => 0,
                    _ => 0x1_0003 * register as u64,
                })
            })
        };
        // Each of these is `jmp [...]`, with every base, index, scale and size of displacement.
        for (rex, modrm) in (0x40..0x44).flat_map(|rex| [0x24, 0x64, 0xa4].map(|it| (rex, it))) {
            for sib in 0..=255 {
                let jump = decode(&[rex, 0xff, modrm, sib, 0xf0, 0xff, 0xff, 0xff], 0);
                let mut code = Assembler::at(0);
                code.load(&jump, 0, 8, FRAME_BYTES);
                let load = decode(code.bytes(), 0);
                assert_eq!(load.op0_register(), Register::RDX);
                assert_eq!(address(&load, FRAME_BYTES as u64), address(&jump, 0));
            }
        }
    }
}
