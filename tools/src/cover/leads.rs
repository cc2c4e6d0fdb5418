//! Where in the source each function mentions one that never ran.

use super::build::Build;
use super::machine::{Machine, NameHash, Routine, name_hash};
use super::mapping::{Function, Position, symbol_of};
use super::tools::Tools;
use anyhow::{Context as _, Result};
use serde::Deserialize;
use std::collections::{HashMap, HashSet};

/// A place in a function's source that calls, or takes the address of, a function that never ran.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lead {
    /// Line 0 without debug information.
    pub position: Position,
    pub callee: usize,
}

/// An instruction that leads to `callee`, or that begins an inlined copy of it.
struct Site {
    address: u64,
    routine: usize,
    callee: usize,
}

#[derive(Deserialize)]
struct Answer {
    /// From the innermost inlined function outwards.
    #[serde(rename = "Symbol", default)]
    frames: Vec<Frame>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Frame {
    function_name: String,
    line: u32,
    column: u32,
}

/// The leads of each of `functions`, in the order of its text.
pub fn of(
    functions: &[Function],
    machine: &Machine,
    build: &Build,
    tools: &Tools,
) -> Result<Vec<Vec<Lead>>> {
    let mut known: HashMap<NameHash, (usize, &str)> = HashMap::new();
    for (index, function) in functions.iter().enumerate() {
        let names = function.names.iter();
        known.extend(names.map(|name| (name_hash(name), (index, symbol_of(name)))));
    }
    // By symbol, the source functions that each routine holds.
    let held_by = |routine: &Routine| -> HashMap<&str, usize> {
        let found = (routine.increments.iter()).filter_map(|one| known.get(&one.function));
        found.map(|&(index, symbol)| (symbol, index)).collect()
    };
    let held: Vec<_> = machine.routines.iter().map(held_by).collect();
    // The symbol may be an alias or cut short. The first counter then tells, as a function begins
    // by incrementing its own.
    let owner_of = |(routine, held): (&Routine, &HashMap<&str, usize>)| {
        let first = || Some(known.get(&routine.increments.first()?.function)?.0);
        held.get(&*routine.name).copied().or_else(first)
    };
    let owners: Vec<Option<usize>> = machine.routines.iter().zip(&held).map(owner_of).collect();

    let mut sites: Vec<Vec<Site>> = build.modules.iter().map(|_| Vec::new()).collect();
    for (index, routine) in machine.routines.iter().enumerate() {
        if held[index].is_empty() {
            continue;
        }
        let inlined = (routine.increments.iter().filter(|one| one.is_entry))
            .filter_map(|one| Some((one.address, known.get(&one.function)?.0)))
            .filter(|&(_, callee)| Some(callee) != owners[index]);
        let called = routine.references.iter().flat_map(|&(address, other)| {
            let callees = owners_behind(other, machine, &owners).into_iter();
            callees.map(move |callee| (address, callee))
        });
        let unreached = (inlined.chain(called)).filter(|&(_, callee)| !functions[callee].has_run);
        sites[routine.module].extend(unreached.map(|(address, callee)| Site {
            address,
            routine: index,
            callee,
        }));
    }

    let mut leads = vec![Vec::new(); functions.len()];
    for (module, sites) in build.modules.iter().zip(&sites) {
        let answers = tools.symbolize(module, sites.iter().map(|site| site.address))?;
        let answers = serde_json::Deserializer::from_slice(&answers).into_iter();
        for (site, answer) in sites.iter().zip(answers) {
            let Answer { frames } = answer.context("cannot read llvm-symbolizer's answer")?;
            let caller_in = |(depth, frame): (usize, &Frame)| {
                let named = held[site.routine].get(&*frame.function_name).copied();
                let owner = owners[site.routine].filter(|_| depth + 1 == frames.len());
                let caller = named.or(owner).filter(|&caller| caller != site.callee)?;
                Some((caller, (frame.line, frame.column)))
            };
            if let Some((caller, position)) = frames.iter().enumerate().find_map(caller_in) {
                let callee = site.callee;
                leads[caller].push(Lead { position, callee });
            }
        }
    }
    for leads in &mut leads {
        leads.sort_unstable();
        leads.dedup();
    }
    Ok(leads)
}

/// The source function of a routine. A thunk or a template of the standard library has none, and
/// gives those that it leads to.
fn owners_behind(routine: usize, machine: &Machine, owners: &[Option<usize>]) -> Vec<usize> {
    /// Enough for `std::sort` to reach its comparison, without a walk through a whole runtime.
    const MAX_ROUTINES: usize = 64;
    let (mut found, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![routine]);
    while let Some(next) = pending.pop().filter(|_| seen.len() < MAX_ROUTINES) {
        match owners[next] {
            Some(owner) => found.push(owner),
            None if seen.insert(next) => {
                let references = machine.routines[next].references.iter();
                pending.extend(references.map(|&(_, other)| other));
            }
            None => {}
        }
    }
    found
}
