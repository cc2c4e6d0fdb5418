//! Operators that rearrange balanced spans of the input itself.

use super::Job;
use super::words::write_any_operand;
use crate::lexer::{self, Kind, Token, is_quote};
use crate::statements;
use std::ops::Range;

/// Repeats and nests stop at this many new bytes.
const MAX_GROWTH_BYTES: usize = 2048;

fn is_inner(token: &Token) -> bool {
    !token.ends_group()
}

/// The end of a short run of siblings from `first`. The run often stops before the next token with
/// the key of `first`, so that it is one whole item of a list.
pub(super) fn run_end(job: &mut Job<'_>, first: usize) -> usize {
    let tokens = job.tokens;
    if job.rng.one_in(2) {
        return lexer::skip_siblings(tokens, first, job.rng.small(8));
    }
    let mut end = lexer::next_sibling(tokens, first);
    for _ in 0..32 {
        if tokens[end].ends_group() || tokens[end].key == tokens[first].key {
            break;
        }
        end = lexer::next_sibling(tokens, end);
    }
    end
}

/// A count that is usually 1 or 2, but sometimes enough to pass a parser's buffer or depth limit.
fn repeat_count(job: &mut Job<'_>, unit: usize) -> usize {
    let most = if job.rng.one_in(6) { 512 } else { 2 };
    job.rng.small(most.min(MAX_GROWTH_BYTES / unit.max(1)))
}

pub(super) fn delete_span(job: &mut Job<'_>) -> Option<()> {
    let first = job.site(is_inner)?;
    let end = run_end(job, first);
    job.replace_text(lexer::bytes_of(job.tokens, first, end))
}

/// Deletes one statement or several, or else a group.
pub(super) fn delete_statement(job: &mut Job<'_>) -> Option<()> {
    let tokens = job.tokens;
    let before = job.site(Token::bounds_statement).unwrap_or(0);
    let first = if tokens[before + 1].ends_group() {
        1
    } else {
        before + 1
    };
    let mut end = first;
    for _ in 0..job.rng.small(1 + tokens.len() / 32) {
        if !tokens[end].ends_group() {
            end = statements::end_of(tokens, end);
            end += usize::from(tokens[end].bounds_statement() && !tokens[end].ends_group());
        }
    }
    let is_everything = first == 1 && end == tokens.len() - 1;
    if is_everything || job.rng.one_in(4) {
        let open = job.site(|token| token.is(Kind::Open))?;
        let end = run_end(job, open);
        return job.replace_text(lexer::bytes_of(tokens, open, end));
    }
    let old = tokens[first].start()..tokens[end].start();
    job.is_in_focus(old.start).then(|| job.replace_text(old))?
}

pub(super) fn repeat_span(job: &mut Job<'_>) -> Option<()> {
    let first = job.site(is_inner)?;
    let span = job.tokens[first].start()..job.tokens[run_end(job, first)].start();
    let count = repeat_count(job, span.len());
    job.write(&job.input[span.clone()]);
    job.draft.repeat_to(count * span.len());
    job.replace(span.start..span.start)
}

/// Replaces an operand by another of the input's, or inserts a run somewhere else.
pub(super) fn copy_span(job: &mut Job<'_>) -> Option<()> {
    if job.rng.one_in(2) {
        let at = job.site(Token::starts_operand)?;
        let operand = job.own_operand()?;
        job.write(operand);
        return job.replace_text(job.operand_at(at));
    }
    let first = job.source(is_inner)?;
    let end = run_end(job, first);
    let like = job.tokens[first].key;
    let at = job
        .site(|token| token.key == like && token.is(Kind::Separator))
        .or_else(|| job.site(|_| true))?;
    job.write(&job.input[lexer::bytes_of(job.tokens, first, end)]);
    let at = job.tokens[at].start();
    job.replace_text(at..at)
}

/// A nest is what one level of nesting writes before and after some bytes of the input.
pub(super) struct Nest<'a> {
    pub before: &'a [u8],
    pub hole: Range<usize>,
    pub after: &'a [u8],
}

impl<'a> Nest<'a> {
    /// The opener of a group that is no string.
    pub fn site(job: &mut Job<'_>) -> Option<usize> {
        let input = job.input;
        job.site(|token| token.is(Kind::Open) && !is_quote(input[token.start()]))
    }

    /// Puts the group inside itself, in place of one of its operands, as a recursive rule would.
    pub fn of_group(job: &mut Job<'a>, open: usize) -> Self {
        let (input, tokens) = (job.input, job.tokens);
        let (close, name) = (open + tokens[open].reach(), &tokens[open - 1]);
        let is_call = name.is(Kind::Word) && name.end() == tokens[open].start();
        let outer = lexer::bytes_of(tokens, open - usize::from(is_call), close + 1);
        let inner = job.rng.between(open + 1, close);
        let hole = match (inner..close).take(8).find(|&at| tokens[at].starts_value()) {
            Some(at) => job.operand_at(at),
            None => tokens[close].start()..tokens[close].start(),
        };
        Self {
            before: &input[outer.start..hole.start],
            after: &input[hole.end..outer.end],
            hole,
        }
    }

    pub fn level_bytes(&self) -> usize {
        self.before.len() + self.after.len()
    }

    pub fn write(self, job: &mut Job<'_>, levels: usize) -> Option<()> {
        job.draft.write_repeated(self.before, levels);
        job.write(&job.input[self.hole.clone()]);
        job.draft.write_repeated(self.after, levels);
        job.replace(self.hole)
    }
}

pub(super) fn nest_span(job: &mut Job<'_>) -> Option<()> {
    let open = Nest::site(job)?;
    let nest = Nest::of_group(job, open);
    let levels = repeat_count(job, nest.level_bytes());
    nest.write(job, levels)
}

pub(super) fn add_argument(job: &mut Job<'_>) -> Option<()> {
    let input = job.input;
    let ends_item = |token: &Token| {
        token.is(Kind::Comma) || (token.is(Kind::Close) && b")]}".contains(&input[token.start()]))
    };
    let before = job.site(ends_item)?;
    if !job.tokens[before - 1].is(Kind::Open) {
        job.write(b",");
    }
    write_any_operand(job);
    let at = job.tokens[before].start();
    job.replace(at..at)
}
