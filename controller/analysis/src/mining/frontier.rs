//! Joins functions with the campaign's coverage to find where fuzzing is held up.

mod nearby;

use std::ops::{Range, RangeInclusive};

use super::code::{GuardRead, Slot};
use super::vocabulary::EntryId;

const MAX_FUNCTIONS: usize = 64;
const MAX_WORDS: usize = 64;
const MAX_CALLEES: usize = 16;
const MAX_UNREACHED_ADDRESSES: usize = 1024;
const MAX_RETAINED_BYTES: usize = 7 << 20;
/// The size of the largest coverage map that is joined.
const MAX_SLOTS: u64 = 1 << 24;
/// The places of later guards are not kept; they serve only to choose source lines.
const MAX_PLACED_SLOTS: usize = 1 << 19;
/// The map entry of the first guard: 1 in AFL++ 4.04c and 5 in 4.40c.
const FIRST_ENTRIES: RangeInclusive<usize> = 1..=8;

/// A function that the campaign has entered but not exhausted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FrontierFunction {
    pub name: String,
    /// Its entry, as the ELF file gives it. `None` outside the executable.
    pub address: Option<u64>,
    /// Where the code of its unreached edges lies. Empty outside the executable.
    pub unreached_addresses: Vec<u64>,
    /// The entries of the coverage map that are its edges.
    pub map_entries: Range<usize>,
    pub reached_edges: u32,
    pub unreached_edges: u32,
    /// Functions that it calls, or names in a table, and that never ran. Largest first.
    pub unreached_callees: Vec<String>,
    /// Its words and constants and those of its unreached callees; those of unreached code first.
    pub words: Vec<Vec<u8>>,
}

#[derive(Debug)]
pub(super) struct WordUse {
    pub word: EntryId,
    pub guard: Slot,
}

#[derive(Debug)]
pub(super) struct MappedFunction {
    pub name: Box<str>,
    pub address: u64,
    /// The first is the guard of the entry block.
    pub guards: Range<Slot>,
    /// Those among them that belong to UBSan's checks, sorted.
    pub ubsan_guards: Box<[Slot]>,
    pub words: Vec<WordUse>,
    pub callees: Vec<u32>,
}

impl MappedFunction {
    /// The number of edges without UBSan's.
    fn own_edges(&self) -> usize {
        self.guards.len() - self.ubsan_guards.len()
    }
}

#[derive(Debug)]
struct Module {
    slots: usize,
    functions: Vec<MappedFunction>,
    is_executable: bool,
    /// By slot, how far into its function each of the executable's guards is read.
    guard_offsets: Vec<u32>,
}

/// The instrumented modules in the order of loading, the executable first.
#[derive(Debug, Default)]
pub(super) struct CodeMap {
    modules: Vec<Module>,
    retained_bytes: usize,
    has_executable: bool,
}

pub(super) struct ModuleBuilder<'a> {
    map: &'a mut CodeMap,
    module: Module,
    /// The index that each added function had among all of the module's functions.
    indexes: Vec<u32>,
}

impl ModuleBuilder<'_> {
    /// Adds a function if there is room. `index` rises from call to call.
    pub fn add(&mut self, index: u32, mut function: MappedFunction, guard_reads: &[GuardRead]) {
        function.words.shrink_to_fit();
        let bytes = size_of::<MappedFunction>()
            + function.name.len()
            + size_of_val(&function.ubsan_guards[..])
            + size_of_val(&function.words[..])
            + size_of_val(&function.callees[..]);
        let is_mapped = function.guards.end as usize <= self.module.slots;
        if is_mapped && self.map.retained_bytes + bytes <= MAX_RETAINED_BYTES {
            self.map.retained_bytes += bytes;
            self.indexes.push(index);
            self.module.functions.push(function);
            for read in guard_reads {
                if let Some(offset) = self.module.guard_offsets.get_mut(read.slot as usize) {
                    *offset = read.offset;
                }
            }
        }
    }

    pub fn finish(mut self) {
        for function in &mut self.module.functions {
            let position = |index| Some(self.indexes.binary_search(index).ok()? as u32);
            function.callees = function.callees.iter().filter_map(position).collect();
            function.callees.shrink_to_fit();
        }
        self.module.functions.shrink_to_fit();
        if self.module.slots > 0 {
            self.map.modules.push(self.module);
        }
    }
}

/// Answers "how many entries of this range were hit" in constant time.
struct Coverage {
    hits_before: Vec<u32>,
}

impl Coverage {
    fn new(reached: &[u8]) -> Self {
        let mut hits_before = vec![0; reached.len() + 1];
        let mut hits = 0;
        for (before, &entry) in hits_before[1..].iter_mut().zip(reached) {
            hits += u32::from(entry != 0);
            *before = hits;
        }
        Self { hits_before }
    }

    fn hits(&self, entries: Range<usize>) -> u32 {
        let before = |entry: usize| self.hits_before[entry.min(self.hits_before.len() - 1)];
        before(entries.end) - before(entries.start)
    }
}

/// A module, and the place of its guards in the map.
#[derive(Clone, Copy)]
struct Placed<'a> {
    module: &'a Module,
    coverage: &'a Coverage,
    first_entry: usize,
}

impl<'a> Placed<'a> {
    fn hits(&self, slots: &Range<Slot>) -> u32 {
        let entry = |slot: Slot| self.first_entry + slot as usize;
        self.coverage.hits(entry(slots.start)..entry(slots.end))
    }

    fn is_hit(&self, slot: Slot) -> bool {
        self.hits(&(slot..slot + 1)) > 0
    }

    /// How many of the function's edges, without UBSan's, were reached.
    fn own_hits(&self, function: &MappedFunction) -> u32 {
        let failed_checks = function.ubsan_guards.iter().filter(|&&it| self.is_hit(it));
        self.hits(&function.guards) - failed_checks.count() as u32
    }

    fn unreached_callees(
        self,
        caller: &'a MappedFunction,
    ) -> impl Iterator<Item = &'a MappedFunction> {
        let functions = &self.module.functions;
        let callees = caller.callees.iter().map(|&at| &functions[at as usize]);
        callees.filter(move |callee| self.hits(&callee.guards) == 0)
    }

    /// How much there is to gain in `function`, if it is on the frontier.
    fn potential(&self, function: &'a MappedFunction) -> Option<f32> {
        let hits = self.own_hits(function);
        if hits == 0 {
            return None;
        }
        let mut edges = function.own_edges() - hits as usize;
        let is_unreached = |word: &&WordUse| !self.is_hit(word.guard);
        let mut words = function.words.iter().filter(is_unreached).count();
        for callee in self.unreached_callees(function) {
            edges += callee.own_edges();
            words += callee.words.len().min(4);
        }
        // Mutation can aim at a function only through its words, so one without any ranks low.
        (edges > 0).then(|| (edges as f32).sqrt() * (0.25 + (words.min(MAX_WORDS) as f32).sqrt()))
    }

    fn unreached_addresses(&self, function: &MappedFunction) -> Vec<u64> {
        let unreached = function.guards.clone().filter(|&slot| !self.is_hit(slot));
        unreached
            .filter(|slot| function.ubsan_guards.binary_search(slot).is_err())
            .map_while(|slot| self.module.guard_offsets.get(slot as usize))
            .map(|&offset| function.address + u64::from(offset))
            .take(MAX_UNREACHED_ADDRESSES)
            .collect()
    }

    fn describe(&self, function: &'a MappedFunction, pool: &WordPool) -> FrontierFunction {
        let mut callees: Vec<_> = self.unreached_callees(function).collect();
        callees.sort_by_key(|callee| std::cmp::Reverse(callee.own_edges()));
        callees.truncate(MAX_CALLEES);
        let own = |hit| (function.words.iter()).filter(move |word| self.is_hit(word.guard) == hit);
        let of_callees = callees
            .iter()
            .flat_map(|callee| callee.words.iter().take(MAX_WORDS / 4));
        let mut words: Vec<&[u8]> = Vec::with_capacity(MAX_WORDS);
        for word_use in own(false).chain(of_callees).chain(own(true)) {
            if words.len() == MAX_WORDS {
                break;
            }
            let word = pool.get(word_use.word);
            if !word.is_empty() && !words.contains(&word) {
                words.push(word);
            }
        }
        let entry = |slot: Slot| self.first_entry + slot as usize;
        let reached_edges = self.own_hits(function);
        FrontierFunction {
            name: function.name.to_string(),
            address: self.module.is_executable.then_some(function.address),
            unreached_addresses: self.unreached_addresses(function),
            map_entries: entry(function.guards.start)..entry(function.guards.end),
            reached_edges,
            unreached_edges: function.own_edges() as u32 - reached_edges,
            unreached_callees: callees.iter().map(|it| it.name.to_string()).collect(),
            words: words.into_iter().map(<[u8]>::to_vec).collect(),
        }
    }
}

/// The bytes of words and constants by id. An id that was not kept has none.
#[derive(Debug, Default)]
pub(super) struct WordPool {
    bytes: Vec<u8>,
    ends: Vec<u32>,
}

impl WordPool {
    const MAX_BYTES: usize = 1 << 20;

    pub fn push(&mut self, word: &[u8]) {
        if self.bytes.len() + word.len() <= Self::MAX_BYTES {
            self.bytes.extend_from_slice(word);
        }
        self.ends.push(self.bytes.len() as u32);
    }

    fn get(&self, id: EntryId) -> &[u8] {
        let start = self.ends[..id as usize].last().copied().unwrap_or(0);
        &self.bytes[start as usize..self.ends[id as usize] as usize]
    }
}

impl CodeMap {
    pub fn start_module(&mut self, slots: u64) -> ModuleBuilder<'_> {
        let slots = if slots <= MAX_SLOTS { slots } else { 0 } as usize;
        let is_executable = !std::mem::replace(&mut self.has_executable, true);
        let placed_slots = if is_executable { MAX_PLACED_SLOTS } else { 0 };
        let module = Module {
            slots,
            functions: Vec::new(),
            is_executable,
            guard_offsets: vec![0; slots.min(placed_slots)],
        };
        ModuleBuilder {
            map: self,
            module,
            indexes: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.modules
            .iter()
            .all(|module| module.functions.is_empty())
    }

    pub fn frontier(
        &self,
        reached: &[u8],
        total_edges: Option<usize>,
        pool: &WordPool,
    ) -> Vec<FrontierFunction> {
        let slots: usize = self.modules.iter().map(|module| module.slots).sum();
        let coverage = Coverage::new(&reached[..reached.len().min(slots + FIRST_ENTRIES.end())]);
        let Some(first_entry) = self.first_entry(&coverage, slots, total_edges) else {
            return Vec::new();
        };
        let mut candidates = Vec::new();
        for placed in self.place(&coverage, first_entry) {
            let rated = |function| Some((placed.potential(function)?, placed, function));
            candidates.extend(placed.module.functions.iter().filter_map(rated));
        }
        candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
        let best = candidates.iter().take(MAX_FUNCTIONS);
        best.map(|(_, placed, function)| placed.describe(function, pool))
            .collect()
    }

    /// Guards are numbered as constructors run, which is the reverse of the order of loading.
    fn place<'a>(
        &'a self,
        coverage: &'a Coverage,
        first_entry: usize,
    ) -> impl Iterator<Item = Placed<'a>> {
        let modules = self.modules.iter().rev();
        modules.scan(first_entry, move |next, module| {
            let first_entry = std::mem::replace(next, *next + module.slots);
            Some(Placed {
                module,
                coverage,
                first_entry,
            })
        })
    }

    /// The map entry of the first guard, if the coverage bears it out.
    ///
    /// No function runs without its entry block, so under a wrong mapping many seem to do so.
    fn first_entry(
        &self,
        coverage: &Coverage,
        slots: usize,
        total_edges: Option<usize>,
    ) -> Option<usize> {
        let fit = |first_entry: usize| {
            let strays =
                coverage.hits(1..first_entry) + coverage.hits(first_entry + slots..usize::MAX);
            let (mut entered, mut impossible) = (0, strays);
            for placed in self.place(coverage, first_entry) {
                for function in &placed.module.functions {
                    if placed.is_hit(function.guards.start) {
                        entered += 1;
                    } else if placed.hits(&function.guards) > 0 {
                        impossible += 1;
                    }
                }
            }
            // A persistent loop or a deferred start hides the entry of `main`.
            (entered > 0 && impossible <= 1 + entered / 16).then_some((impossible, first_entry))
        };
        if let Some(total_edges) = total_edges {
            let first_entry = total_edges
                .checked_sub(slots)
                .filter(|e| FIRST_ENTRIES.contains(e))?;
            return fit(first_entry).map(|fit| fit.1);
        }
        let mut fits: Vec<_> = FIRST_ENTRIES.filter_map(fit).collect();
        fits.sort_unstable();
        match fits[..] {
            [best, second, ..] if best.0 == second.0 => None,
            _ => fits.first().map(|best| best.1),
        }
    }
}
