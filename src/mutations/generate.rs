//! Operators that write new text from a recipe's grammar.

use super::splice::{add_whole, sibling_with_key};
use super::{Draft, Job};
use crate::grammar::Sink;
use crate::lexer::{self, Kind, Token, pair_key};
use crate::rng::Rng;
use std::ops::Range;

/// How many tokens a search for a defined name looks at.
const MAX_SEARCH_TOKENS: usize = 96;

/// Writes into the draft, taking names from the input that the new text will join.
struct Writer<'a> {
    draft: &'a mut Draft,
    input: &'a [u8],
    tokens: &'a [Token],
}

impl Sink for Writer<'_> {
    #[inline]
    fn write(&mut self, literals: &[u8], range: Range<usize>) {
        self.draft.write_short(literals, range);
    }

    fn written(&self) -> usize {
        self.draft.written()
    }

    fn truncate(&mut self, len: usize) {
        self.draft.truncate(len);
    }

    fn write_defined_name(&mut self, definers: &[u32], rng: &mut Rng) -> bool {
        let tokens = &self.tokens[..self.tokens.len().min(MAX_SEARCH_TOKENS)];
        let bit_of = |key: u32| 1_u64 << (key >> 26);
        let likely = definers.iter().fold(0, |bits, &key| bits | bit_of(key));
        let defines = |pair: &&[Token]| {
            likely & bit_of(pair[0].key) != 0
                && definers.contains(&pair[0].key)
                && pair[1].is(Kind::Word)
        };
        let definition = tokens
            .windows(2)
            .filter(defines)
            .take(rng.between(1, 4))
            .last();
        definition
            .inspect(|pair| self.draft.write(&self.input[pair[1].range()]))
            .is_some()
    }
}

/// Generates a whole input, in place of the current one or beside it.
pub(super) fn whole_input(job: &mut Job<'_>) -> Option<()> {
    let generate = |job: &mut Job<'_>| {
        let mut writer = Writer {
            draft: job.draft,
            input: job.input,
            tokens: &[],
        };
        job.recipe.grammar().generate_input(job.rng, &mut writer);
    };
    if job.rng.one_in(4) {
        return add_whole(job, generate);
    }
    generate(job);
    let window = job.window();
    job.replace(window)
}

/// Replaces a span by an expansion of a rule that the grammar has between the same two tokens.
pub(super) fn span(job: &mut Job<'_>) -> Option<()> {
    let (recipe, tokens) = (job.recipe, job.tokens);
    let (before, after, rule) = (0..4).find_map(|_| {
        let before = job.site(|_| true)?;
        let close = recipe.anchor_after(pair_key(tokens, before), job.rng);
        let anchor = close.or_else(|| recipe.anchor_after(tokens[before].key, job.rng))?;
        let after = sibling_with_key(job, before, anchor.after)?;
        Some((before, after, anchor.rule))
    })?;
    let budget = 10 << job.rng.below(5);
    let mut writer = Writer {
        draft: job.draft,
        input: job.input,
        tokens,
    };
    recipe
        .grammar()
        .generate(rule, budget, job.rng, &mut writer);
    job.replace_text(lexer::bytes_of(tokens, before + 1, after))
}
