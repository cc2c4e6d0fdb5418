//! Joins one module's code with its data, keeping only what the target's own functions use.

use super::code::{self, Access, Facts, Slot};
use super::comparisons::Literal;
use super::data::Data;
use super::error::{MiningError, check_cancel};
use super::frontier::{CodeMap, MappedFunction, WordUse};
use super::functions::Functions;
use super::image::Image;
use super::vocabulary::{EntryId, Evidence, Vocabulary};
use super::{embedded, harm, keywords, text};
use fuzzpilot_base::cancel::Cancel;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

const MAX_FACTS: usize = 2 << 20;
/// How many pointers deep tables are followed from the code.
const MAX_DEPTH: usize = 4;
const MAX_WORDS_PER_FUNCTION: usize = 512;
/// Bounds the search for packed keywords, which tries every pair of a function's arrays.
const MAX_UNPACKINGS: usize = 4096;

/// A word in a table, and the function that its row names.
type TableWord = (EntryId, Option<u32>);

struct Harvest<'a> {
    data: Data<'a>,
    functions: &'a Functions,
    symbol_names: HashSet<&'a [u8]>,
    vocabulary: &'a mut Vocabulary,
    /// The words reached through each variable, by its address.
    variables: HashMap<u64, Vec<TableWord>>,
    unpacked: HashMap<u64, Vec<EntryId>>,
    unpackings: usize,
    /// The addresses that have been searched for an embedded program.
    read_for_code: HashSet<u64>,
    /// Where the data points to functions that can do harm, sorted.
    harmful_pointers: Vec<u64>,
    cancel: &'a Cancel,
}

/// Mines `image`, and returns notes on what could not be had.
pub(super) fn harvest(
    mut image: Image,
    vocabulary: &mut Vocabulary,
    code_map: &mut CodeMap,
    cancel: &Cancel,
) -> Result<Vec<String>, MiningError> {
    if !image.is_x86_64 {
        image.code.clear();
        image.stubs.clear();
    }
    let names: Vec<Box<str>> = match image.is_x86_64 {
        true => Vec::new(),
        false => image.symbols.drain(..).map(|symbol| symbol.name).collect(),
    };
    let functions = Functions::find(&mut image, cancel)?;
    let (mut facts, anchors) = scan_all(&mut image, &functions, cancel)?;
    // Code that is not instrumented gives no words, but can do harm all the same.
    let harmful_pointers = harm::find(&image, &functions, &facts, &mut vocabulary.hazards, cancel)?;
    keep_own(&functions, &mut facts);

    let own_names = functions.list.iter().map(|function| &function.name);
    let names = own_names.chain(&names).map(|name| name.as_bytes());
    let mut harvest = Harvest {
        data: Data::new(&image.memory, anchors),
        functions: &functions,
        symbol_names: names.filter(|name| is_code_name(name)).collect(),
        vocabulary,
        variables: HashMap::new(),
        unpacked: HashMap::new(),
        unpackings: 0,
        read_for_code: HashSet::new(),
        harmful_pointers,
        cancel,
    };
    let mut module = code_map.start_module((image.guards.end - image.guards.start) / 4);
    for (index, function) in functions.list.iter().enumerate() {
        check_cancel(cancel)?;
        let (words, callees) = harvest.function(&function.name, &facts[index], &facts);
        if !facts[index].guards.is_empty() {
            let name = match &*function.name {
                "" => format!("sub_{:x}", function.addresses.start).into(),
                name => name.into(),
            };
            let mapped = MappedFunction {
                name,
                address: function.addresses.start,
                guards: facts[index].guards.clone(),
                ubsan_guards: facts[index].ubsan_guards.as_slice().into(),
                words,
                callees,
            };
            module.add(index as u32, mapped, &facts[index].guard_reads);
        }
    }
    module.finish();
    harvest.vocabulary.complete_tails();

    let mut notes = Vec::new();
    if !image.is_x86_64 {
        harvest.all_data()?;
        notes.push("the target is not x86-64: only its strings and tables were mined".to_owned());
    } else if image.is_stripped {
        notes.push("the target is stripped: functions are named by address".to_owned());
    }
    if image.is_cut {
        notes.push("the target passes a limit of size, so a part was not mined".to_owned());
    }
    Ok(notes)
}

/// The facts of every function, and every data address that any of them refers to.
fn scan_all(
    image: &mut Image,
    functions: &Functions,
    cancel: &Cancel,
) -> Result<(Vec<Facts>, Vec<u64>), MiningError> {
    let mut all = Vec::with_capacity(functions.list.len());
    let (mut anchors, mut count) = (HashSet::new(), 0);
    for function in &functions.list {
        check_cancel(cancel)?;
        if count > MAX_FACTS {
            image.is_cut = true;
            all.push(Facts::default());
            continue;
        }
        let size = function.addresses.end - function.addresses.start;
        let bytes = image.read(function.file_offset, size)?;
        let mut facts = code::scan(image, functions, function, &bytes);
        anchors.extend(facts.references.iter().map(|reference| reference.address));
        anchors.extend(std::mem::take(&mut facts.unrelated));
        count += facts.references.len()
            + 2 * facts.literals.len()
            + facts.matches.len()
            + facts.limits.len() / 4
            + facts.callees.len() / 4;
        all.push(facts);
    }
    Ok((all, anchors.into_iter().collect()))
}

/// Drops the facts of runtime libraries' functions, known by name or by not being instrumented.
fn keep_own(functions: &Functions, facts: &mut [Facts]) {
    let has_guards = facts.iter().any(|facts| !facts.guards.is_empty());
    let is_instrumented = facts.iter().any(Facts::is_instrumented);
    for (function, facts) in functions.list.iter().zip(facts) {
        let is_own = match has_guards {
            true => !facts.guards.is_empty(),
            false => facts.writes_map || !is_instrumented,
        };
        if !is_own || function.is_runtime() {
            *facts = Facts::default();
        }
    }
}

/// Whether a function's name is unlikely to be a keyword as well, as `sort` or `match` may be.
fn is_code_name(name: &[u8]) -> bool {
    name.len() >= 8 && name[1..].iter().any(u8::is_ascii_uppercase)
}

impl Harvest<'_> {
    /// The words of one function, best first, and the functions that it leads to.
    fn function(&mut self, name: &str, facts: &Facts, all: &[Facts]) -> (Vec<WordUse>, Vec<u32>) {
        let mut words: Vec<(EntryId, Option<Slot>)> = Vec::new();
        let mut callees = facts.callees.clone();
        for (literal, guard) in &facts.literals {
            let ids = match *literal {
                Literal::Text(ref bytes) => [self.vocabulary.add_spelled(bytes), None],
                Literal::Tail(ref bytes) => [self.vocabulary.add_tail(bytes), None],
                Literal::Number { value, width } => self.vocabulary.add_number(value, width),
            };
            words.extend(ids.into_iter().flatten().map(|id| (id, *guard)));
        }
        self.vocabulary.add_limits(&facts.limits);
        self.vocabulary.is_sanitized |= facts.is_sanitized;
        let mut seen = HashSet::new();
        let mut extents = Vec::new();
        for reference in &facts.references {
            let extent = self.data.extent(reference.address);
            if seen.insert(extent.start) {
                extents.push((extent, reference.guard));
            }
        }
        for (extent, guard) in &extents {
            let keywords = self.keywords(extent, &extents);
            words.extend(keywords.into_iter().map(|id| (id, *guard)));
            for (id, handler) in self.variable(extent, MAX_DEPTH) {
                let entry = handler.map(|index| &all[index as usize].guards);
                let entry = entry.filter(|guards| !guards.is_empty());
                words.push((id, entry.map(|guards| guards.start).or(*guard)));
                callees.extend(handler);
            }
        }
        // An unrolled loop refers to each tail of the string that it walks.
        let addresses: HashSet<u64> = facts.references.iter().map(|r| r.address).collect();
        let memory = self.data.memory;
        let is_tail = |before: u64| addresses.contains(&before) && memory.from(before)[0] != 0;
        for reference in &facts.references {
            if !is_tail(reference.address.wrapping_sub(1)) {
                let id = self.string(name, reference.address, reference.access);
                words.extend(id.map(|id| (id, reference.guard)));
            }
        }

        let entries = &self.vocabulary.entries;
        words.sort_unstable_by_key(|&(id, guard)| (-entries[id as usize].score, id, guard));
        words.dedup();
        callees.sort_unstable();
        callees.dedup();
        let guarded = |(word, guard): (_, Option<Slot>)| guard.map(|guard| WordUse { word, guard });
        let uses = words.into_iter().filter_map(guarded);
        (uses.take(MAX_WORDS_PER_FUNCTION).collect(), callees)
    }

    fn string(&mut self, user: &str, address: u64, access: Access) -> Option<EntryId> {
        let evidence = match access {
            Access::Load => return None,
            Access::Vector => {
                let bytes = self.data.memory.from(address).get(..16)?;
                let is_text = bytes.iter().all(|&byte| text::is_text(byte));
                return is_text.then(|| self.vocabulary.add_text(bytes, Evidence::Compared))?;
            }
            Access::Indexed if self.data.string(address).is_some_and(text::may_be_numbers) => {
                return None;
            }
            Access::Address | Access::Indexed => Evidence::Mentioned,
            Access::Compared => Evidence::Compared,
        };
        if self.unpacked.contains_key(&address) {
            return None;
        }
        let Some(string) = self.data.string(address) else {
            if self.read_for_code.insert(address) {
                let pieces = embedded::pieces(self.data.memory.from(address));
                self.vocabulary.add_samples(pieces);
            }
            return self.vocabulary.add_spelled(self.data.signature(address)?);
        };
        // An inlined function has no symbol, but shares its user's prefix.
        let is_sibling = is_code_name(string)
            && !string.contains(&b' ')
            && user.as_bytes().starts_with(&string[..6]);
        let is_symbol =
            is_sibling || string == user.as_bytes() || self.symbol_names.contains(string);
        if is_symbol && evidence == Evidence::Mentioned {
            return None;
        }
        self.vocabulary.add_text(string, evidence)
    }

    /// The keywords packed in `extent`, found with the other variables that its user refers to.
    fn keywords(
        &mut self,
        extent: &Range<u64>,
        all: &[(Range<u64>, Option<Slot>)],
    ) -> Vec<EntryId> {
        if let Some(known) = self.unpacked.get(&extent.start) {
            return known.clone();
        }
        let memory = self.data.memory;
        let Some(packed) = keywords::packed_text(memory.bytes(extent)) else {
            return Vec::new();
        };
        let is_path = packed.contains(&b'/');
        if is_path || self.unpackings == MAX_UNPACKINGS || self.cancel.is_cancelled() {
            return Vec::new();
        }
        let holds_numbers =
            |bytes: &&[u8]| bytes.iter().take(16).any(|&b| b != 0 && !text::is_text(b));
        let variables = all.iter().map(|other| memory.bytes(&other.0));
        let arrays: Vec<_> = variables.filter(holds_numbers).collect();
        self.unpackings += usize::from(!arrays.is_empty());
        self.vocabulary.add_searchable(packed);
        let Some(words) = keywords::unpack(packed, &arrays) else {
            return Vec::new();
        };
        let add = |word| self.vocabulary.add_text(word, Evidence::Keyword);
        let ids: Vec<_> = words.into_iter().filter_map(add).collect();
        self.vocabulary.add_table(ids.clone());
        self.unpacked.insert(extent.start, ids.clone());
        ids
    }

    /// The words in the variable at `extent` and in those that it points to.
    fn variable(&mut self, extent: &Range<u64>, depth: usize) -> Vec<TableWord> {
        if let Some(known) = self.variables.get(&extent.start) {
            return known.clone();
        }
        if self.cancel.is_cancelled() {
            return Vec::new();
        }
        // Marked at once, because variables can point to each other.
        self.variables.insert(extent.start, Vec::new());
        let mut words = Vec::new();
        for code in self.data.codes(extent) {
            self.vocabulary.add_number(code.into(), 4);
        }
        for column in self.data.columns(extent) {
            let is_spaced = |text: &[u8]| text.trim_ascii().contains(&b' ');
            let messages = column.iter().filter(|cell| is_spaced(cell.text)).count();
            let is_list = column.len() >= 2 && messages * 2 < column.len();
            let evidence = if is_list {
                Evidence::InTable
            } else {
                Evidence::Mentioned
            };
            let first = words.len();
            for cell in column {
                let handler = cell.neighbour.and_then(|at| self.functions.callee(at).0);
                if is_list || !self.symbol_names.contains(cell.text) {
                    let id = self.vocabulary.add_text(cell.text, evidence);
                    words.extend(id.map(|id| (id, handler)));
                    if id.is_some() && self.has_harmful_pointer(&cell.row) {
                        self.vocabulary.hazards.words.insert(cell.text.to_vec());
                    }
                }
            }
            if is_list {
                self.vocabulary
                    .add_table(words[first..].iter().map(|word| word.0).collect());
            }
        }
        words.truncate(MAX_WORDS_PER_FUNCTION);
        let pointers = self.data.memory.pointers_in(extent);
        for &(_, target) in pointers.iter().filter(|_| depth > 0) {
            if !self.data.memory.from(target).is_empty() && self.data.string(target).is_none() {
                words.extend(self.variable(&self.data.extent(target), depth - 1));
                words.truncate(MAX_WORDS_PER_FUNCTION);
            }
        }
        // Only code asks again, so the lists of inner variables need not be kept.
        if depth == MAX_DEPTH {
            self.variables.insert(extent.start, words.clone());
        }
        words
    }

    fn has_harmful_pointer(&self, row: &Range<u64>) -> bool {
        let pointers = &self.harmful_pointers;
        let next = pointers.get(pointers.partition_point(|&slot| slot < row.start));
        next.is_some_and(|slot| row.contains(slot))
    }

    /// With no code to say what is used, takes every table and whatever reads like a string.
    fn all_data(&mut self) -> Result<(), MiningError> {
        let memory = self.data.memory;
        for run in memory.pointers.chunk_by(|a, b| b.0 - a.0 <= 32) {
            let mut at = run[0].0;
            let end = run[run.len() - 1].0 + 1;
            while at < end {
                check_cancel(self.cancel)?;
                let extent = self.data.extent(at);
                self.variable(&(at..extent.end.clamp(at, end)), 0);
                at = if extent.end > at { extent.end } else { end };
            }
        }
        let blocks = memory.blocks.iter();
        for run in blocks.flat_map(|block| block.1.split(|&byte| byte == 0)) {
            check_cancel(self.cancel)?;
            if run.len() >= 3
                && run.iter().all(|&byte| text::is_text(byte))
                && text::count_letters(run) * 2 > run.len()
                && !self.symbol_names.contains(run)
            {
                self.vocabulary.add_text(run, Evidence::Mentioned);
            }
        }
        Ok(())
    }
}
