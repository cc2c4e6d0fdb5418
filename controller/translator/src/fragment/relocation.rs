//! Copies an instruction that does not branch, so that it uses the same memory from its new place.

use crate::assembler::Assembler;
use crate::flags::decode;
use iced_x86::{Code, Decoder, DecoderOptions, Instruction, InstructionInfoFactory, Register};

/// ModRM's numbers for the registers that need no further byte as a base.
const BASES: [u8; 7] = [6, 7, 3, 5, 1, 2, 0];

/// `original` begins with the instruction. Returns false if it cannot be copied.
pub fn copy(instruction: &Instruction, original: &[u8], code: &mut Assembler) -> bool {
    let original = &original[..instruction.len()];
    if !instruction.is_ip_rel_memory_operand() {
        code.put(original);
        return true;
    }
    let address = instruction.ip_rel_memory_address();
    if instruction.code() == Code::Lea_r64_m {
        code.set(instruction.op0_register(), address);
        return true;
    }
    let mut decoder = Decoder::with_ip(64, original, instruction.ip(), DecoderOptions::NONE);
    let decoded = decoder.decode();
    let at = decoder.get_constant_offsets(&decoded).displacement_offset();
    let end = code.here() + original.len() as u64;
    if i32::try_from(address.wrapping_sub(end) as i64).is_ok() {
        code.put_relative(&original[..at], address, &original[at + 4..]);
        return true;
    }
    // The address is out of a displacement's reach, so a spare register has to hold it.
    let mut factory = InstructionInfoFactory::new();
    let used = factory.info(instruction).used_registers();
    let is_used = |wanted: Register| {
        used.iter()
            .any(|it| it.register().full_register() == wanted)
    };
    let with_base = |number: &u8| {
        let mut bytes = original.to_vec();
        bytes[at - 1] = bytes[at - 1] & 0x38 | 0x80 | number;
        bytes[at..at + 4].fill(0);
        // A prefix may turn the number into that of a higher register.
        let base = decode(&bytes, 0).memory_base().full_register();
        (!is_used(base) && !is_used(Register::RSP)).then_some((base, bytes))
    };
    let Some((base, bytes)) = BASES.iter().find_map(with_base) else {
        return false;
    };
    code.with_spare(base, |code| {
        code.set(base, address);
        code.put(&bytes);
    });
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The copy of an instruction at 0x1000, decoded.
    fn copied(original: &[u8], place: u64) -> Option<Vec<Instruction>> {
        let mut code = Assembler::at(place);
        copy(&decode(original, 0x1000), original, &mut code).then(|| {
            Vec::from_iter(Decoder::with_ip(
                64,
                code.bytes(),
                place,
                DecoderOptions::NONE,
            ))
        })
    }

    #[test]
    fn the_copy_uses_the_same_address_from_near_and_far() {
        // cmp dword [rip+0x10], 7 and mov rsi, [rip+0x10], which both end at 0x1007.
        for original in [
            [0x83, 0x3d, 0x10, 0, 0, 0, 7],
            [0x48, 0x8b, 0x35, 0x10, 0, 0, 0],
        ] {
            assert_eq!(
                copied(&original, 0x9000).unwrap()[0].ip_rel_memory_address(),
                0x1017
            );
            let far = copied(&original, 1 << 40).unwrap();
            let (set, access) = (far[2], far[3]);
            assert_eq!(
                (set.immediate64(), set.op0_register()),
                (0x1017, access.memory_base())
            );
            assert_eq!(access.code(), decode(&original, 0).code());
            assert_ne!(access.memory_base(), access.op0_register());
        }
    }

    #[test]
    fn a_far_use_of_the_stack_pointer_is_refused() {
        assert!(copied(&[0xff, 0x35, 0x10, 0, 0, 0], 1 << 40).is_none());
    }
}
