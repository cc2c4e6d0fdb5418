//! Recovers constants and inlined strings from a function's tests for equality.
//!
//! A string test compiles to comparisons at rising displacements. They are joined by following
//! each one's "equal" branch, so coverage counters and the order of blocks do not matter.

use fuzzpilot_engine::boundary::is_limit;
use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use super::text;

const ASAN_SHADOW_OFFSET: u32 = 0x7fff_8000;
const MAX_CHAIN_BYTES: usize = 64;
/// Bounds the search from one comparison, which can branch at every byte.
const MAX_CHAIN_STEPS: usize = 256;

pub(super) enum Literal {
    Number {
        value: u64,
        width: usize,
    },
    Text(Box<[u8]>),
    /// Text whose first character was tested out of sight, as by a jump table.
    Tail(Box<[u8]>),
}

impl Literal {
    /// The word that the literal spells, if it spells one.
    pub fn text(&self) -> Option<Box<[u8]>> {
        match *self {
            Self::Text(ref bytes) | Self::Tail(ref bytes) => Some(bytes.clone()),
            Self::Number { value, width } => {
                let bytes = &value.to_le_bytes()[..width];
                let word = bytes.strip_suffix(&[0]).unwrap_or(bytes);
                word.iter()
                    .all(u8::is_ascii_alphabetic)
                    .then(|| word.into())
            }
        }
    }
}

/// What is known of an operand.
#[derive(Clone, Copy, Default)]
enum Value {
    #[default]
    Unknown,
    Constant(u64),
    /// An address this far past another.
    Offset(i32),
    /// A load from memory: its displacement, and its width in bytes.
    Loaded(i64, usize),
}

#[derive(Clone, Copy)]
struct Test {
    at: u64,
    value: u64,
    width: usize,
    displacement: Option<i64>,
    if_equal: u64,
    if_unequal: Option<u64>,
}

impl Test {
    fn bytes(&self) -> impl Iterator<Item = u8> + use<> {
        self.value.to_le_bytes().into_iter().take(self.width)
    }
}

#[derive(Clone, Copy)]
enum Event {
    Test(usize),
    Jump(u64),
    Branch,
    Exit,
}

#[derive(Default)]
pub(super) struct Comparisons {
    registers: [Value; 16],
    /// A comparison whose flags have not been read yet.
    pending: Option<Test>,
    tests: Vec<Test>,
    /// In order of address.
    events: Vec<(u64, Event)>,
    tags: Vec<(u64, u64)>,
    /// The constants that a number is tested to be above or below.
    pub limits: Vec<u32>,
    pub is_sanitized: bool,
}

impl Comparisons {
    pub fn step(&mut self, instruction: &Instruction) {
        use Mnemonic::*;
        let (at, next) = (instruction.ip(), instruction.next_ip());
        let mut result = Value::Unknown;
        self.is_sanitized |= instruction.memory_displacement32() == ASAN_SHADOW_OFFSET;
        match instruction.mnemonic() {
            Cmp => return self.pending = self.test(instruction),
            Test | Bt => return self.pending = None,
            Push | Nop => return,
            Je => return self.branch(at, instruction.near_branch64(), next),
            Jne => return self.branch(at, next, instruction.near_branch64()),
            Jmp if instruction.op0_kind() == OpKind::NearBranch64 => {
                self.pending = None;
                let jump = Event::Jump(instruction.near_branch64());
                return self.events.push((at, jump));
            }
            Call | Ret | Jmp => {
                self.pending = None;
                // The registers that a callee may change.
                for number in [0, 1, 2, 6, 7, 8, 9, 10, 11] {
                    self.registers[number] = Value::Unknown;
                }
                return self.events.push((at, Event::Exit));
            }
            _ if instruction.op0_kind() == OpKind::NearBranch64 => {
                // Bytes are tested for classes of characters, and by the sanitizer.
                let bound = self.pending.filter(|test| test.width > 1);
                let bound = bound.and_then(|test| u32::try_from(test.value).ok());
                self.limits.extend(bound.filter(|&bound| is_limit(bound)));
                return self.events.push((at, Event::Branch));
            }
            Sete | Setne | Cmove | Cmovne => self.settle(at, next, None),
            // An inlined memcmp XORs each part with the expected bytes. So do hash functions.
            Xor => {
                self.pending = self.test(instruction).filter(|test| {
                    test.displacement.is_some() && test.bytes().all(|b| b == 0 || text::is_text(b))
                });
                self.settle(at, next, None);
            }
            // Unoptimised switches subtract and branch.
            Sub => self.pending = self.test(instruction),
            Mov | Movzx | Movsx | Movsxd => {
                result = self.operand(instruction, 1);
                if let Value::Constant(value) = result
                    && instruction.op0_kind() == OpKind::Register
                    && u32::try_from(value).is_ok_and(|tag| text::is_tag(&tag.to_le_bytes()))
                {
                    self.tags.push((value, at));
                }
            }
            // Unoptimised code reloads a pointer and steps it before each load.
            Add => {
                self.pending = None;
                if let (Value::Loaded(_, 8), Value::Constant(step @ 1..64)) =
                    (self.operand(instruction, 0), self.operand(instruction, 1))
                {
                    result = Value::Offset(step as i32);
                }
            }
            Lea if !self.is_sanitized || instruction.memory_base() == Register::RIP => {}
            Lea => result = Value::Offset(instruction.memory_displacement32() as i32),
            _ => self.pending = None,
        }
        if let Some(number) = register_number(instruction.op0_register()) {
            self.registers[number] = result;
        }
    }

    fn operand(&self, instruction: &Instruction, index: u32) -> Value {
        match instruction.op_kind(index) {
            OpKind::Register => register_number(instruction.op_register(index))
                .map_or(Value::Unknown, |number| self.registers[number]),
            OpKind::Memory if instruction.memory_base() == Register::RIP => {
                let displacement = instruction.memory_displacement64() as i64;
                Value::Loaded(displacement, memory_width(instruction))
            }
            OpKind::Memory => {
                let base =
                    register_number(instruction.memory_base()).map(|number| self.registers[number]);
                let displacement = match (instruction.memory_displacement32() as i32, base) {
                    (0, Some(Value::Offset(offset))) => offset,
                    (displacement, _) => displacement,
                };
                Value::Loaded(displacement.into(), memory_width(instruction))
            }
            _ => instruction
                .try_immediate(index)
                .map_or(Value::Unknown, Value::Constant),
        }
    }

    fn test(&self, instruction: &Instruction) -> Option<Test> {
        let (value, other) = match (self.operand(instruction, 0), self.operand(instruction, 1)) {
            (other, Value::Constant(value)) => (value, other),
            (Value::Constant(value), other @ Value::Loaded(..)) => (value, other),
            (Value::Constant(value), other) if value > u32::MAX.into() => (value, other),
            _ => return None,
        };
        let operand_width = match instruction.op0_kind() {
            OpKind::Register => instruction.op0_register().size().clamp(1, 8),
            _ => memory_width(instruction),
        };
        let (displacement, width) = match other {
            Value::Loaded(displacement, width) => (Some(displacement), width.min(operand_width)),
            _ => (None, operand_width),
        };
        let value = value & (u64::MAX >> (64 - 8 * width));
        let at = instruction.ip();
        Some(Test {
            at,
            value,
            width,
            displacement,
            if_equal: at,
            if_unequal: None,
        })
    }

    fn branch(&mut self, at: u64, if_equal: u64, if_unequal: u64) {
        match self.pending {
            Some(_) => self.settle(at, if_equal, Some(if_unequal)),
            None => self.events.push((at, Event::Branch)),
        }
    }

    fn settle(&mut self, at: u64, if_equal: u64, if_unequal: Option<u64>) {
        if let Some(test) = self.pending.take() {
            self.events.push((at, Event::Test(self.tests.len())));
            self.tests.push(Test {
                if_equal,
                if_unequal,
                ..test
            });
        }
    }

    /// The first test that runs from `place` on, past jumps and a few bounds checks.
    fn test_from(&self, mut place: u64) -> Option<usize> {
        for _ in 0..4 {
            let next = self.events.partition_point(|event| event.0 < place);
            match *self.events.get(next)? {
                (_, Event::Test(index)) => return Some(index),
                (_, Event::Jump(target)) => place = target,
                (at, Event::Branch) => place = at + 1,
                (_, Event::Exit) => return None,
            }
        }
        None
    }

    /// The tests that can extend `test`, each with the count of leading bytes that it repeats.
    fn continuations(&self, test: &Test) -> Vec<(usize, usize)> {
        let mut found: Vec<(usize, usize)> = Vec::new();
        let mut place = Some(test.if_equal);
        while let Some(index) = place.and_then(|place| self.test_from(place)) {
            let next = &self.tests[index];
            let Some((from, to)) = test.displacement.zip(next.displacement) else {
                break;
            };
            let step = to.wrapping_sub(from) as usize;
            if step == 0 || step > test.width || found.len() == 16 {
                break;
            }
            let overlap = test.width - step;
            if overlap >= next.width || !test.bytes().skip(step).eq(next.bytes().take(overlap)) {
                break;
            }
            found.push((index, overlap));
            place = next.if_unequal;
        }
        found
    }

    /// A switch loads the first character far from its cases, so its origin may have been lost.
    /// A character test that leads to a test of the second byte must be on the first.
    fn place_first_characters(&mut self) {
        for index in 0..self.tests.len() {
            let test = self.tests[index];
            let leads_on = || {
                self.test_from(test.if_equal).is_some_and(|next| {
                    let next = &self.tests[next];
                    next.displacement == Some(1) && next.value != test.value
                })
            };
            if (0x21..0x7f).contains(&test.value)
                && !matches!(test.displacement, Some(0 | 1))
                && leads_on()
            {
                self.tests[index].displacement = Some(0);
                self.tests[index].width = 1;
            }
        }
    }

    /// Every literal, with the place that the code reaches when it matches.
    pub fn literals(mut self) -> Vec<(Literal, u64)> {
        self.place_first_characters();
        let tests = self.tests.iter();
        let links: Vec<_> = tests.map(|test| self.continuations(test)).collect();
        let mut continues_another = vec![false; links.len()];
        for (test, next) in self.tests.iter().zip(&links) {
            for &(index, _) in next.iter().filter(|_| test.bytes().all(is_signature_byte)) {
                continues_another[index] = true;
            }
        }
        let mut literals = Vec::new();
        let mut in_text = vec![false; links.len()];
        for first in (0..links.len()).filter(|&i| !continues_another[i] && !links[i].is_empty()) {
            self.spell(first, &links, &mut in_text, &mut literals);
        }
        let tests = self.tests.iter().zip(in_text);
        for (test, _) in tests.filter(|(_, in_text)| !in_text) {
            let place = test.if_unequal.map_or(test.at, |_| test.if_equal);
            literals.extend(number(test).map(|literal| (literal, place)));
        }
        let tags = self.tags.iter();
        literals.extend(tags.map(|&(value, at)| (Literal::Number { value, width: 4 }, at)));
        literals
    }

    fn spell(
        &self,
        first: usize,
        links: &[Vec<(usize, usize)>],
        in_text: &mut [bool],
        literals: &mut Vec<(Literal, u64)>,
    ) {
        let mut open = vec![(vec![first], self.tests[first].bytes().collect::<Vec<u8>>())];
        for _ in 0..MAX_CHAIN_STEPS {
            let Some((path, mut bytes)) = open.pop() else {
                break;
            };
            let last = path[path.len() - 1];
            let mut taken: Vec<Vec<u8>> = Vec::new();
            for &(index, overlap) in &links[last] {
                let more: Vec<u8> = self.tests[index].bytes().skip(overlap).collect();
                let is_new = !taken.iter().any(|other| other.eq_ignore_ascii_case(&more));
                // Blanks after a word are the test for its end.
                let is_end = more.len() == 1 && more[0] <= b' ' && links[index].is_empty();
                if is_new && !is_end && bytes.len() < MAX_CHAIN_BYTES {
                    open.push(([&path[..], &[index]].concat(), [&bytes[..], &more].concat()));
                    taken.push(more);
                }
            }
            if !taken.is_empty() {
                continue;
            }
            bytes.pop_if(|byte| *byte == 0);
            let is_text = bytes.len() >= 2 && bytes.iter().all(|&byte| text::is_text(byte));
            if is_text || bytes.len() >= 3 && bytes.iter().copied().all(is_signature_byte) {
                // Four-character tags in a row are worth having alone as well.
                let is_tag_list = bytes.len() == 4 * path.len()
                    && path.iter().all(|&index| self.tests[index].width == 4);
                for index in path {
                    in_text[index] = !is_tag_list;
                }
                let literal = match self.tests[first].displacement {
                    Some(1) if is_text => Literal::Tail(bytes.into()),
                    _ => Literal::Text(bytes.into()),
                };
                literals.push((literal, self.tests[last].if_equal));
            }
        }
    }
}

/// Tiny values in neighbouring fields are a program's own flags rather than a file's signature.
fn is_signature_byte(byte: u8) -> bool {
    byte >= b'\t'
}

fn number(test: &Test) -> Option<Literal> {
    let value = test.value;
    let negated = (u64::MAX >> (64 - 8 * test.width)) - value;
    // AFL++ finds one-byte values by itself, and small negative ones are error codes.
    if value < 256 || negated < if test.width == 2 { 1 } else { 4096 } {
        return None;
    }
    if test.width == 8 {
        let bytes: Vec<u8> = test.bytes().take_while(|&b| text::is_text(b)).collect();
        if bytes.len() == 8 || bytes.len() == 7 && value >> 56 == 0 {
            return Some(Literal::Text(bytes.into()));
        }
    }
    let width = match value {
        0..=0xffff if test.displacement.is_none() || test.width == 2 => 2,
        0..=0xffff_ffff => 4,
        _ => 8,
    };
    Some(Literal::Number { value, width })
}

fn register_number(register: Register) -> Option<usize> {
    register.is_gpr().then(|| register.full_register().number())
}

fn memory_width(instruction: &Instruction) -> usize {
    instruction.memory_size().size().clamp(1, 8)
}
