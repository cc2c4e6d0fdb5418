//! Which functions the program could ever call. Whatever is in doubt counts as callable.

use super::build::Build;
use super::machine::{Machine, NameHash, name_hash};
use super::mapping::Function;
use anyhow::{Result, bail};
use std::collections::HashSet;

/// For each of `functions`, whether any path leads to it.
pub fn of(functions: &[Function], machine: &Machine, build: &Build) -> Result<Vec<bool>> {
    let routines = &machine.routines;
    // Code without counters is the runtime, the driver, or what the compiler wrote. The program
    // starts there, and its indirect calls cannot be followed, so all of it counts as callable.
    let mut pending: Vec<usize> = (0..routines.len())
        .filter(|&index| routines[index].increments.is_empty())
        .chain(machine.stored.iter().copied())
        .collect();
    pending.extend((build.foreign_names.iter()).flat_map(|name| machine.exported_as(name)));
    let mut is_any_export_open = !build.modules.contains(&build.program);
    let mut is_callable = vec![false; routines.len()];
    let mut has_opened_exports = false;
    loop {
        if is_any_export_open && !std::mem::replace(&mut has_opened_exports, true) {
            pending.extend(machine.exported());
        }
        let Some(index) = pending.pop() else { break };
        if !std::mem::replace(&mut is_callable[index], true) {
            let routine = &routines[index];
            pending.extend(routine.references.iter().map(|&(_, other)| other));
            // The sanitizers' runtimes look up only the C library's functions.
            is_any_export_open |= routine.looks_up_names && !routine.increments.is_empty();
        }
    }
    let counted: HashSet<NameHash> = (routines.iter().zip(is_callable))
        .filter(|(_, is_callable)| *is_callable)
        .flat_map(|(routine, _)| routine.increments.iter().map(|one| one.function))
        .collect();
    // llvm-cov exports a byte that is not UTF-8 as U+FFFD, so such a name's hash cannot match.
    let is_found = |name: &String| counted.contains(&name_hash(name)) || name.contains('\u{fffd}');
    let mut answers = Vec::new();
    for function in functions {
        let is_callable = function.names.iter().any(is_found);
        if function.has_run && !is_callable {
            // The analysis missed this path, so it may have missed others.
            bail!("{} ran, but no path to it was found", function.symbol());
        }
        answers.push(is_callable);
    }
    Ok(answers)
}
