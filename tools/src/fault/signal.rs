//! Names a fatal signal, from what the probe or gdb saw.

use super::{Access, Fault, Symbolizer, sanitizer};
use anyhow::Result;
use signal_hook::consts::{SIGBUS, SIGSEGV};
use signal_hook::low_level::signal_name;

/// Begins the probe's line of the signal's number, code, address, stack pointer and direction.
const HEADER: &str = "@signal ";
/// The code of a fault at an address that no memory can have. The address then reads as 0.
const SI_KERNEL: i64 = 0x80;
/// A fault this near the stack pointer means that the stack could not grow.
const STACK_REACH: u64 = 64 << 10;

/// A fault of which only the signal is known.
pub fn named(number: i32) -> Fault {
    Fault {
        kind: signal_name(number).map_or_else(|| format!("signal-{number}"), String::from),
        ..Fault::default()
    }
}

pub fn parse(log: &str, symbolizer: &Symbolizer) -> Result<Option<Fault>> {
    let Some(start) = log.find(HEADER) else {
        return Ok(None);
    };
    let report = &log[start + HEADER.len()..];
    let report = report.split(HEADER).next().unwrap_or(report);
    let fields: Vec<&str> = (report.lines().take(1).flat_map(|line| line.split(' '))).collect();
    let decimal = |index: usize| fields.get(index)?.parse::<i64>().ok();
    let hexadecimal = |index: usize| u64::from_str_radix(fields.get(index)?, 16).ok();
    let (number, code) = (decimal(0).unwrap_or(0) as i32, decimal(1).unwrap_or(0));
    let mut fault = Fault {
        stack: sanitizer::with_stacks(report, symbolizer)?.stack,
        ..named(number)
    };
    if [SIGSEGV, SIGBUS].contains(&number) && (1..SI_KERNEL).contains(&code) {
        fault.address = hexadecimal(2);
        fault.access = match fields.get(4) {
            Some(&"READ") => Some(Access::Read),
            Some(&"WRITE") => Some(Access::Write),
            Some(&"EXECUTE") => Some(Access::Execute),
            _ => None,
        };
        let distance = fault.address.zip(hexadecimal(3));
        let is_at_stack = distance.is_some_and(|(at, top)| at.abs_diff(top) < STACK_REACH);
        if is_at_stack && fault.access != Some(Access::Execute) && is_deep(&fault) {
            fault.kind = "stack-overflow".into();
        }
        // gdb tells no direction, but finds no frame only if the target was running in no module.
        if fault.stack.is_empty() && fields.get(4).is_none() {
            fault.access = Some(Access::Execute);
        }
        if fault.is_return_to_zeros() {
            fault.kind = "stack-smashing".into();
        }
    }
    if number == SIGSEGV && code == SI_KERNEL {
        fault.has_impossible_address = true;
        let jump = fields.get(4).filter(|jump| !jump.is_empty());
        fault.access = jump.map(|_| Access::Execute);
        if jump == Some(&"RETURN") {
            fault.kind = "stack-smashing".into();
        }
    }
    let mut runtime = fault.stack.iter().take_while(|frame| !frame.is_own);
    let is_allocator = |name: &str| name.ends_with("alloc") || name.ends_with("free");
    if fault.kind == "SIGSEGV" && runtime.any(|frame| is_allocator(&frame.function)) {
        fault.kind = "heap-corruption".into();
    }
    Ok(Some(fault))
}

/// A write that runs off the stack's other end is near the pointer too, but in a shallow stack.
fn is_deep(fault: &Fault) -> bool {
    fault.stack.len() >= 32 || !fault.address.is_some_and(|at| at.is_multiple_of(4096))
}
