//! Whether the program still needs the processor's status flags, which a quick counter destroys.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, RflagsBits};

const STATUS: u32 = RflagsBits::OF
    | RflagsBits::SF
    | RflagsBits::ZF
    | RflagsBits::AF
    | RflagsBits::CF
    | RflagsBits::PF;
const MAX_INSTRUCTIONS: usize = 24;

/// The instruction at `address`, which is invalid if `code` does not hold all of one.
pub fn decode(code: &[u8], address: u64) -> Instruction {
    Decoder::with_ip(64, code, address, DecoderOptions::NONE).decode()
}

/// True only if each flag is certain to be written before it is read. Hand-written code may pass
/// flags across calls and returns, so no calling convention is assumed.
pub fn are_dead<'a>(mut address: u64, code_at: impl Fn(u64) -> &'a [u8]) -> bool {
    let mut live = STATUS;
    for _ in 0..MAX_INSTRUCTIONS {
        let instruction = decode(code_at(address), address);
        if instruction.rflags_read() & live != 0 {
            return false;
        }
        if !may_keep_flags(&instruction) {
            live &= !instruction.rflags_modified();
        }
        address = match instruction.flow_control() {
            _ if live == 0 => return true,
            FlowControl::Next => instruction.next_ip(),
            _ if instruction.is_jmp_short_or_near() || instruction.is_call_near() => {
                instruction.near_branch_target()
            }
            _ => return false,
        };
    }
    false
}

/// A count of zero makes these leave the flags alone, and a system call restores them.
fn may_keep_flags(instruction: &Instruction) -> bool {
    use Mnemonic::{Rcl, Rcr, Rol, Ror, Sal, Sar, Shl, Shld, Shr, Shrd, Syscall};
    instruction.is_string_instruction()
        || matches!(
            instruction.mnemonic(),
            Rcl | Rcr | Rol | Ror | Sal | Sar | Shl | Shld | Shr | Shrd | Syscall
        )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_are_dead_only_if_all_are_written_first() {
        const CMP: &[u8] = &[0x39, 0xc8];
        let cases: [(&str, &[&[u8]], bool); 7] = [
            ("mov, cmp", &[&[0x89, 0xc8], CMP], true),
            (
                "jmp over a setz",
                &[&[0xeb, 3, 0x0f, 0x94, 0xc0], CMP],
                true,
            ),
            ("setz, cmp", &[&[0x0f, 0x94, 0xc0], CMP], false),
            ("inc, adc", &[&[0xff, 0xc0, 0x11, 0xc8], CMP], false),
            ("shl by cl, jz", &[&[0xd3, 0xe0, 0x74, 0], CMP], false),
            ("ret", &[&[0xc3], CMP], false),
            ("the module's end", &[&[0x90]], false),
        ];
        for (name, pieces, expected) in cases {
            let code = pieces.concat();
            let code_at = |address: u64| code.get(address as usize..).unwrap_or_default();
            assert_eq!(are_dead(0, code_at), expected, "{name}");
        }
    }
}
