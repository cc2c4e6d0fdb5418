//! Expands a rule from flat tables, within a budget and without allocating.

use crate::rng::Rng;
use crate::span::Span;
use bytemuck::{Pod, Zeroable};
use std::ops::Range;

/// Past this depth every rule takes its shortest alternative.
const MAX_RANDOM_DEPTH: u32 = 24;
/// How often a whole input is drawn in search of one that took more than a single choice.
const MAX_DRAWS: u32 = 6;

/// A compiled rule lists its alternatives, called choices, and knows the shortest one.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Rule {
    pub choices: Span,
    /// Keys of the words after which an input defines a name for this rule.
    pub definers: Span,
    pub shortest: u32,
}

/// A choice is one compiled alternative of a rule.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Choice {
    pub symbols: Span,
    /// The least that this choice costs beyond the rule's shortest choice.
    pub extra: u32,
}

/// A symbol is a literal followed by a rule, either of which may be absent.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Symbol {
    pub literal: Span,
    pub rule: u32,
}

impl Symbol {
    pub const NO_RULE: u32 = u32::MAX;
}

/// A sink receives the bytes that a grammar generates.
pub(crate) trait Sink {
    /// Writes `literals[range]`, which may be empty.
    fn write(&mut self, literals: &[u8], range: Range<usize>);

    fn written(&self) -> usize;

    /// Takes back all but the first `len` bytes.
    fn truncate(&mut self, len: usize);

    /// Writes a name that the input defines after one of `definers`, if there is one.
    fn write_defined_name(&mut self, _definers: &[u32], _rng: &mut Rng) -> bool {
        false
    }

    /// Is called once `rule` has produced everything from `start` on.
    fn expanded(&mut self, _rule: u32, _start: usize) {}
}

/// A grammar borrows the compiled tables and generates text from them.
#[derive(Clone, Copy)]
pub(crate) struct Grammar<'a> {
    pub rules: &'a [Rule],
    pub choices: &'a [Choice],
    pub symbols: &'a [Symbol],
    pub definers: &'a [u32],
    pub literals: &'a [u8],
}

/// How far one expansion has come.
struct Progress {
    /// The bytes and steps that it may still spend.
    budget: i32,
    /// How often it had several alternatives to pick from.
    choices: u32,
}

impl Grammar<'_> {
    /// An input that a single choice decides is drawn again. Otherwise a grammar whose program is
    /// "a statement and a program, or nothing" would give the empty program half of the time.
    pub fn generate_input(&self, rng: &mut Rng, sink: &mut impl Sink) {
        let (start, budget) = (sink.written(), 80 << rng.below(4));
        for _ in 0..MAX_DRAWS {
            sink.truncate(start);
            let mut progress = Progress { budget, choices: 0 };
            self.expand(0, 0, &mut progress, rng, sink);
            if progress.choices != 1 {
                break;
            }
        }
    }

    /// Expands `rule`, spending about `budget` bytes and steps beyond its shortest expansion at
    /// most.
    pub fn generate(&self, rule: u32, budget: i32, rng: &mut Rng, sink: &mut impl Sink) {
        self.expand(rule, 0, &mut Progress { budget, choices: 0 }, rng, sink);
    }

    fn expand(
        &self,
        number: u32,
        depth: u32,
        progress: &mut Progress,
        rng: &mut Rng,
        sink: &mut impl Sink,
    ) {
        let Some(rule) = self.rules.get(number as usize) else {
            return;
        };
        if rule.definers.len > 0
            && !rng.one_in(4)
            && sink.write_defined_name(&self.definers[rule.definers.range()], rng)
        {
            return;
        }
        let mut choice =
            &self.choices[rule.choices.start as usize + rng.below(rule.choices.len as usize)];
        if progress.budget <= 0 || depth >= MAX_RANDOM_DEPTH {
            choice = &self.choices[rule.shortest as usize];
        }
        progress.budget -= choice.extra as i32;
        progress.choices += u32::from(rule.choices.len > 1);
        let start = sink.written();
        for symbol in &self.symbols[choice.symbols.range()] {
            sink.write(self.literals, symbol.literal.range());
            if symbol.rule != Symbol::NO_RULE {
                self.expand(symbol.rule, depth + 1, progress, rng, sink);
            }
        }
        sink.expanded(number, start);
    }
}

impl Sink for Vec<u8> {
    fn write(&mut self, literals: &[u8], range: Range<usize>) {
        self.extend_from_slice(&literals[range]);
    }

    fn written(&self) -> usize {
        self.len()
    }

    fn truncate(&mut self, len: usize) {
        Vec::truncate(self, len);
    }
}
