//! One function's flow of control, with the constant arguments of its calls.

use crate::mining::functions::Functions;
use crate::mining::image::Image;
use crate::mining::system_calls::SystemCall;
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};
use std::collections::HashSet;

const MAX_STEPS_TO_BRANCH: usize = 12;
const ARGUMENT_REGISTERS: [Register; 6] = [
    Register::RDI,
    Register::RSI,
    Register::RDX,
    Register::RCX,
    Register::R8,
    Register::R9,
];

/// The value of each general register, where it is known.
type Registers = [Option<u64>; 16];

/// A call, or an instruction that takes a function's address in order to call it later.
pub(super) struct Call {
    step: usize,
    pub target: u64,
    pub arguments: [Option<u64>; 6],
}

struct Step {
    address: u64,
    mnemonic: Mnemonic,
    jump: Option<u64>,
    goes_on: bool,
}

pub(super) struct Listing {
    steps: Vec<Step>,
    jump_targets: HashSet<u64>,
    pub calls: Vec<Call>,
}

impl Listing {
    pub fn new(image: &Image, functions: &Functions, start: u64, code: &[u8]) -> Self {
        let decode = || Decoder::with_ip(64, code, start, DecoderOptions::NONE).into_iter();
        let addresses = start..start + code.len() as u64;
        let jump_of = |instruction: &Instruction| {
            let target = Some(instruction.near_branch_target());
            target.filter(|at| addresses.contains(at) && instruction.mnemonic() != Mnemonic::Call)
        };
        let jump_targets: HashSet<u64> = decode().filter_map(|one| jump_of(&one)).collect();
        let (mut steps, mut calls, mut registers) = (Vec::new(), Vec::new(), Registers::default());
        for instruction in decode() {
            // Another path may arrive with other values.
            if jump_targets.contains(&instruction.ip()) {
                registers = Registers::default();
            }
            // Nothing jumps to padding, which would make it look like a way into the next block.
            if matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3) {
                continue;
            }
            let (step, jump) = (steps.len(), jump_of(&instruction));
            let mut goes_on = !matches!(
                instruction.flow_control(),
                FlowControl::UnconditionalBranch
                    | FlowControl::IndirectBranch
                    | FlowControl::Return
                    | FlowControl::Exception
            );
            let slot = instruction.is_ip_rel_memory_operand();
            let slot = slot.then(|| instruction.ip_rel_memory_address());
            if instruction.flow_control() == FlowControl::Next {
                track(&instruction, image, &mut registers);
                let is_system = |address: &u64| functions.system_call(*address).is_some();
                calls.extend(slot.filter(is_system).map(|target| Call {
                    step,
                    target,
                    arguments: [None; 6],
                }));
            } else if jump.is_none() {
                let target = slot.unwrap_or(instruction.near_branch_target());
                goes_on &= functions.system_call(target) != Some(SystemCall::NeverReturns);
                calls.push(Call {
                    step,
                    target: image.memory.through_offset_table(target),
                    arguments: ARGUMENT_REGISTERS.map(|register| registers[register.number()]),
                });
                registers = Registers::default();
            }
            steps.push(Step {
                address: instruction.ip(),
                mnemonic: instruction.mnemonic(),
                jump,
                goes_on,
            });
        }
        Self {
            steps,
            jump_targets,
            calls,
        }
    }

    /// The block that runs if the comparison at `place` finds its operands equal. An inlined
    /// comparison may turn its result into a number before the code branches on it.
    pub fn block_on_match(&self, place: u64) -> Option<u64> {
        let (before, steps) = self.steps.split_at(self.step_at(place));
        if self.jump_targets.contains(&place) || before.last()?.jump.is_some() {
            return Some(place);
        }
        let mut branch_on_match = Mnemonic::Je;
        for (step, next) in steps.iter().zip(steps.get(1..)?).take(MAX_STEPS_TO_BRANCH) {
            match step.mnemonic {
                Mnemonic::Sete => branch_on_match = Mnemonic::Jne,
                branch if branch == branch_on_match => return step.jump,
                Mnemonic::Je | Mnemonic::Jne => return Some(next.address),
                _ if step.jump.is_some() || !step.goes_on => break,
                _ => {}
            }
        }
        None
    }

    /// Those of `places` that are the last on a way to one of `calls` through the fewest places.
    /// So a command's name counts, but not an option that may follow it.
    pub fn places_before(&self, calls: &[&Call], places: &HashSet<u64>) -> HashSet<u64> {
        let mut is_place = vec![false; self.steps.len() + 1];
        for &place in places {
            is_place[self.step_at(place)] = true;
        }
        // Code that nothing leads to is a case of a jump table, or handles an exception.
        let is_entry = |&step: &usize| {
            step == 0
                || !self.steps[step - 1].goes_on
                    && !self.jump_targets.contains(&self.steps[step].address)
        };
        let entries = (0..self.steps.len()).filter(is_entry).collect();
        let calls: HashSet<usize> = calls.iter().map(|call| call.step).collect();
        let mut known = HashSet::new();
        let mut newest = self.reach(entries, &is_place, &known);
        let mut guards = HashSet::new();
        // Each round goes past one more place.
        while !newest.is_empty() {
            known.extend(&newest);
            for place in std::mem::take(&mut newest)
                .into_iter()
                .filter(|&step| is_place[step])
            {
                let reached = self.reach(self.successors(place).collect(), &is_place, &known);
                let is_call = |step: &usize| !is_place[*step] && calls.contains(step);
                if calls.contains(&place) || reached.iter().any(is_call) {
                    guards.insert(place);
                }
                newest.extend(reached);
            }
        }
        let is_guard = |place: &u64| guards.contains(&self.step_at(*place));
        places.iter().copied().filter(is_guard).collect()
    }

    fn step_at(&self, address: u64) -> usize {
        self.steps.partition_point(|step| step.address < address)
    }

    fn successors(&self, number: usize) -> impl Iterator<Item = usize> {
        let step = self.steps.get(number);
        let next = step.filter(|step| step.goes_on).map(|_| number + 1);
        let jump = step.and_then(|step| step.jump);
        next.into_iter().chain(jump.map(|at| self.step_at(at)))
    }

    /// The steps that `open` leads to and that are not known yet, up to and with the next places.
    fn reach(
        &self,
        mut open: Vec<usize>,
        is_place: &[bool],
        known: &HashSet<usize>,
    ) -> HashSet<usize> {
        let mut reached = HashSet::new();
        while let Some(step) = open.pop() {
            if !known.contains(&step) && reached.insert(step) && !is_place[step] {
                open.extend(self.successors(step));
            }
        }
        reached
    }
}

fn track(instruction: &Instruction, image: &Image, registers: &mut Registers) {
    let (to, from) = (instruction.op0_register(), instruction.op1_register());
    let only_reads = [Mnemonic::Cmp, Mnemonic::Test, Mnemonic::Push];
    if !to.is_gpr() || only_reads.contains(&instruction.mnemonic()) {
        return;
    }
    let slot = instruction.is_ip_rel_memory_operand();
    let slot = slot.then(|| instruction.ip_rel_memory_address());
    let memory = &image.memory;
    registers[to.full_register().number()] = match (instruction.mnemonic(), instruction.op1_kind())
    {
        (Mnemonic::Lea, _) => slot,
        (Mnemonic::Xor, _) if to == from => Some(0),
        (Mnemonic::Mov, OpKind::Memory) => slot
            .filter(|slot| memory.offset_table.contains(slot))
            .map(|slot| memory.through_offset_table(slot)),
        (Mnemonic::Mov, _) if from.is_gpr() => registers[from.full_register().number()],
        (Mnemonic::Mov, _) => instruction.try_immediate(1).ok(),
        _ => None,
    };
}
