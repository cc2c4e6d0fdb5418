//! For each function, the words that an input which has just reached it may need next.

use super::{CodeMap, Coverage, FIRST_ENTRIES, MappedFunction, WordPool};
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::recipe::{EdgeTokens, limits};

const MAX_WORDS_PER_FUNCTION: usize = 96;
/// A function with this many words of its own and its callees' takes none from deeper calls.
const ENOUGH_WORDS: usize = 12;
const MAX_CALL_DEPTH: usize = 3;
const MAX_VISITED_FUNCTIONS: usize = 64;
/// A function with more callers is a utility, whose words say nothing about any one of them.
const MAX_CALLERS: u32 = 8;

impl CodeMap {
    /// The words of each function and of what it calls, by its entries in the map. `None` if the
    /// map does not fit the binary's guards.
    pub fn words_by_edge(
        &self,
        reached: &[u8],
        total_edges: Option<usize>,
        pool: &WordPool,
    ) -> Option<Vec<EdgeTokens>> {
        let slots: usize = self.modules.iter().map(|module| module.slots).sum();
        let coverage = Coverage::new(&reached[..reached.len().min(slots + FIRST_ENTRIES.end())]);
        let first_entry = self.first_entry(&coverage, slots, total_edges)?;
        let (mut lists, mut room) = (Vec::new(), limits::MAX_TOKENS);
        for placed in self.place(&coverage, first_entry) {
            let functions = &placed.module.functions;
            let mut callers = vec![0; functions.len()];
            for &callee in functions.iter().flat_map(|function| &function.callees) {
                callers[callee as usize] += 1;
            }
            for (number, function) in functions.iter().enumerate() {
                let words = words_from(number as u32, functions, &callers, pool);
                let Some(left) = room.checked_sub(words.len()).filter(|_| !words.is_empty()) else {
                    continue;
                };
                room = left;
                let entry = |slot: u32| placed.first_entry as u32 + slot;
                lists.push(EdgeTokens {
                    edges: entry(function.guards.start)..entry(function.guards.end),
                    tokens: words.into_iter().map(Blob::from).collect(),
                });
            }
        }
        Some(lists)
    }
}

/// The nearest words come first.
fn words_from<'a>(
    start: u32,
    functions: &[MappedFunction],
    callers: &[u32],
    pool: &'a WordPool,
) -> Vec<&'a [u8]> {
    let (mut words, mut visited, mut done) = (Vec::new(), vec![start], 0);
    for depth in 0..=MAX_CALL_DEPTH {
        if depth > 1 && words.len() >= ENOUGH_WORDS {
            break;
        }
        for at in std::mem::replace(&mut done, visited.len())..done {
            let function = &functions[visited[at] as usize];
            for word in function
                .words
                .iter()
                .map(|word_use| pool.get(word_use.word))
            {
                if words.len() == MAX_WORDS_PER_FUNCTION {
                    return words;
                }
                if (1..=limits::MAX_TOKEN_BYTES).contains(&word.len()) && !words.contains(&word) {
                    words.push(word);
                }
            }
            for &callee in &function.callees {
                if visited.len() < MAX_VISITED_FUNCTIONS
                    && callers[callee as usize] <= MAX_CALLERS
                    && !visited.contains(&callee)
                {
                    visited.push(callee);
                }
            }
        }
    }
    words
}
