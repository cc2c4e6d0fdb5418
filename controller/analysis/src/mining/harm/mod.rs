//! Finds what a module can do to the machine, and which of its words lead there.
//!
//! A word leads to harm if it shares a table's row or a call's arguments with a harmful function,
//! or if such a function is called only once the word has matched.

mod listing;
#[cfg(test)]
mod tests;

use super::code::{Facts, Match};
use super::error::{MiningError, check_cancel};
use super::functions::Functions;
use super::image::Image;
use super::system_calls::{Mode, SystemCall};
use super::text;
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_engine::harm::{Effects, Hazards};
use listing::{Call, Listing};
use std::collections::HashSet;

/// How many calls may lie between a word's function and the harm.
const MAX_CALL_DEPTH: usize = 4;
/// A function with more callers is a service, such as reporting errors or evaluating code. Nearly
/// every word reaches one, so what it does says nothing about its callers.
const MAX_CALLERS: usize = 16;
/// Each compared word of a function costs a search of that function.
const MAX_MATCHES: usize = 1024;

struct Module<'a> {
    image: &'a Image,
    functions: &'a Functions,
    is_service: Vec<bool>,
    is_harmful: Vec<bool>,
}

/// Adds the module's effects to `hazards`, and the words that its code ties to them.
/// Returns the places in its data that point to harmful functions, sorted.
pub(super) fn find(
    image: &Image,
    functions: &Functions,
    facts: &[Facts],
    hazards: &mut Hazards,
    cancel: &Cancel,
) -> Result<Vec<u64>, MiningError> {
    // A static program makes its system calls through no import that would name them.
    if !image.is_x86_64 || image.is_cut || image.links.needed.is_empty() && image.imports.is_empty()
    {
        hazards.effects = Effects::ALL;
    }
    let mut callers = vec![0; facts.len()];
    for &callee in facts.iter().flat_map(|facts| &facts.callees) {
        callers[callee as usize] += 1;
    }
    let mut module = Module {
        image,
        functions,
        is_service: callers.iter().map(|&count| count > MAX_CALLERS).collect(),
        is_harmful: vec![false; facts.len()],
    };
    // AFL++'s own driver calls `system`, but never because of an input.
    let targets_own =
        || (facts.iter().enumerate()).filter(|(at, _)| !functions.list[*at].is_runtime());
    for (index, _) in targets_own().filter(|(_, facts)| facts.has_system_call) {
        check_cancel(cancel)?;
        for call in &module.listing(index)?.calls {
            let effects = module.effects_of(call);
            hazards.effects = hazards.effects | effects;
            module.is_harmful[index] |= effects != Effects::NONE;
        }
    }
    for _ in 0..MAX_CALL_DEPTH {
        let calls_harm = |facts: &Facts| facts.callees.iter().any(|&it| module.passes_harm_on(it));
        let found = targets_own().filter(|(_, facts)| calls_harm(facts));
        for index in Vec::from_iter(found.map(|(index, _)| index)) {
            module.is_harmful[index] = true;
        }
    }
    for (index, facts) in targets_own() {
        let is_harmful = |&function: &u32| module.is_harmful[function as usize];
        let may_guard = module.is_harmful[index] && !facts.matches.is_empty();
        if may_guard || facts.named_functions.iter().any(is_harmful) {
            check_cancel(cancel)?;
            let listing = module.listing(index)?;
            hazards.words.extend(module.guarding_words(&listing, facts));
            hazards.words.extend(module.registered_words(&listing));
        }
    }
    Ok(module.harmful_pointers(hazards))
}

impl Module<'_> {
    fn listing(&self, index: usize) -> Result<Listing, MiningError> {
        let function = &self.functions.list[index];
        let (start, end) = (function.addresses.start, function.addresses.end);
        let code = self.image.read(function.file_offset, end - start)?;
        Ok(Listing::new(self.image, self.functions, start, &code))
    }

    fn string(&self, address: Option<u64>) -> Option<&[u8]> {
        let bytes = self.image.memory.from(address?);
        Some(&bytes[..bytes.iter().take(256).position(|&byte| byte == 0)?])
    }

    /// What a call does by itself. A file with a fixed name is a log, which any input may write.
    fn effects_of(&self, call: &Call) -> Effects {
        let Some(system_call) = self.functions.system_call(call.target) else {
            return Effects::NONE;
        };
        let SystemCall::Opens { path, mode } = system_call else {
            return system_call.effects();
        };
        let given = call.arguments[path + 1];
        let only_reads = match mode {
            Mode::Letters => (self.string(given))
                .is_some_and(|letters| letters.starts_with(b"r") && !letters.contains(&b'+')),
            Mode::Flags(writing) => given.is_some_and(|flags| flags & writing == 0),
            Mode::AlwaysWrites => false,
        };
        let name = self.string(call.arguments[path]);
        match only_reads || name.is_some_and(|name| !name.is_empty()) {
            true => Effects::NONE,
            false => Effects::WRITE_FILES,
        }
    }

    fn passes_harm_on(&self, function: u32) -> bool {
        self.is_harmful[function as usize] && !self.is_service[function as usize]
    }

    fn is_harmful_function(&self, address: u64) -> bool {
        let (function, _) = self.functions.callee(address);
        let system_call = self.functions.system_call(address);
        function.is_some_and(|index| self.is_harmful[index as usize])
            || system_call.is_some_and(|call| call.effects() != Effects::NONE)
    }

    /// As in `if (!strcmp(name, "run")) system(argument)`.
    fn guarding_words(&self, listing: &Listing, facts: &Facts) -> Vec<Vec<u8>> {
        let is_harmful = |call: &&Call| {
            let (function, _) = self.functions.callee(call.target);
            self.effects_of(call) != Effects::NONE
                || function.is_some_and(|index| self.passes_harm_on(index))
        };
        let calls: Vec<&Call> = listing.calls.iter().filter(is_harmful).collect();
        let matches = facts.matches.iter().take(MAX_MATCHES);
        let placed =
            |found: &Match| Some((found.word.to_vec(), listing.block_on_match(found.place)?));
        let mut words: Vec<(Vec<u8>, u64)> = matches.filter_map(placed).collect();
        let places: HashSet<u64> = words.iter().map(|&(_, place)| place).collect();
        let places = listing.places_before(&calls, &places);
        words.retain(|(_, place)| places.contains(place));
        words.into_iter().map(|(word, _)| word).collect()
    }

    /// As in `define(vm, "run", run_command)`.
    fn registered_words(&self, listing: &Listing) -> Vec<Vec<u8>> {
        let arguments = |call: &Call| call.arguments.into_iter().flatten();
        let is_registration = |call: &&Call| arguments(call).any(|it| self.is_harmful_function(it));
        let values = listing.calls.iter().filter(is_registration);
        let strings = (values.flat_map(arguments))
            .filter_map(|address| text::c_string(self.image.memory.from(address)));
        let words = strings.filter(|string| !string.contains(&b' '));
        words.map(<[u8]>::to_vec).collect()
    }

    /// A program may call the system only through a table, so this adds to its effects too.
    fn harmful_pointers(&self, hazards: &mut Hazards) -> Vec<u64> {
        let memory = &self.image.memory;
        let imported = self.image.imports.keys().map(|&slot| (slot, slot));
        let mut slots = Vec::new();
        for (slot, target) in memory.pointers.iter().copied().chain(imported) {
            if !memory.from(slot).is_empty() && self.is_harmful_function(target) {
                let call = self.functions.system_call(target);
                hazards.effects = hazards.effects | call.map_or(Effects::NONE, SystemCall::effects);
                slots.push(slot);
            }
        }
        slots.sort_unstable();
        slots
    }
}
