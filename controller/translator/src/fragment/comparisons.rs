//! Hands the operands of comparisons to the tracer, which logs them for AFL++'s cmplog.

use super::Fragment;
use crate::assembler::{FRAME_BYTES, can_load};
use crate::protocol::request;
use iced_x86::{ConditionCode, Instruction, Mnemonic, OpKind};

impl Fragment<'_> {
    pub(super) fn log_comparison(&mut self, instruction: &Instruction) {
        if self.surroundings.addresses.logs_comparisons == 0 || !self.module.is_counted {
            return;
        }
        let site = (self.module.site_hash(instruction.ip(), 0) as u32) << 16;
        if instruction.mnemonic() == Mnemonic::Call {
            // A stripped program does not tell which of its functions compare strings.
            self.code.enter_frame(0);
            self.code.put(&[0x48, 0x89, 0xf8, 0x48, 0x89, 0xf2]); // mov rax, rdi; mov rdx, rsi
            self.call_tracer(request::CALL | site);
            return self.code.leave_frame();
        }
        let Some((kind, bytes)) = self.comparison(instruction) else {
            return;
        };
        self.code.enter_frame(0);
        self.code.load(instruction, 0, bytes, FRAME_BYTES);
        // The second operand may need the program's rdx, which the frame has.
        self.code.put(&[0x52, 0x48, 0x8b, 0x54, 0x24, 16]); // push rdx; mov rdx, [rsp+16]
        self.code.load(instruction, 1, bytes, FRAME_BYTES + 8);
        self.code.put(&[0x58]); // pop rax
        self.call_tracer(kind | (bytes as u32) << 8 | site);
        self.code.leave_frame();
    }

    /// The request for an instruction that compares, and the size of its operands.
    fn comparison(&self, instruction: &Instruction) -> Option<(u32, usize)> {
        let mnemonic = instruction.mnemonic();
        matches!(mnemonic, Mnemonic::Cmp | Mnemonic::Sub | Mnemonic::Xor).then_some(())?;
        let kind = match self.decode(instruction.next_ip()).condition_code() {
            ConditionCode::None if mnemonic != Mnemonic::Cmp => return None,
            ConditionCode::None | ConditionCode::e | ConditionCode::ne => request::EQUALITY,
            _ => request::ORDER,
        };
        let bytes = match instruction.op0_kind() {
            OpKind::Register => instruction.op0_register().size(),
            _ => instruction.memory_size().size(),
        };
        // Mutation finds a single byte sooner than cmplog would.
        (bytes > 1 && can_load(instruction, 0) && can_load(instruction, 1)).then_some((kind, bytes))
    }
}
