//! Operators that take well-formed pieces from donors: fragments, samples and generated inputs.

use super::Job;
use super::job::{between, operand_end};
use super::repair::write_piece;
use crate::lexer::{self, Kind, Token};
use crate::playbook::{Donors, OPERAND_KEY};
use crate::statements;
use std::ops::Range;

/// How many siblings a search for the end of a span passes.
const MAX_SPAN_SIBLINGS: usize = 16;

pub(super) fn write_tokens(
    job: &mut Job<'_>,
    donors: &Donors<'_>,
    piece: Range<usize>,
    site: usize,
) {
    let bytes = lexer::bytes_of(donors.tokens, piece.start, piece.end);
    write_piece(job, donors, bytes, piece, site);
}

/// Writes what lies between two of the donors' tokens, spaces included.
fn write_between(job: &mut Job<'_>, donors: &Donors<'_>, before: usize, after: usize, site: usize) {
    let bytes = between(donors.tokens, before, after);
    write_piece(job, donors, bytes, before + 1..after, site);
}

/// Replaces a group's content by that of a similar donor group, or adds the donor group after it.
pub(super) fn tree(job: &mut Job<'_>) -> Option<()> {
    let (tokens, donors) = (job.tokens, job.donors());
    let open = job.site(|token| token.is(Kind::Open))?;
    let donor = donors
        .find_like(tokens, open, job.rng)
        .filter(|&at| donors.tokens[at].is(Kind::Open))?;
    let close = open + tokens[open].reach();
    let donor_close = donor + donors.tokens[donor].reach();
    if !job.rng.one_in(3) {
        write_between(job, &donors, donor, donor_close, open);
        return job.replace(between(tokens, open, close));
    }
    if tokens[open - 1].is(Kind::Comma) || tokens[close + 1].is(Kind::Comma) {
        job.write(b",");
    }
    write_tokens(job, &donors, donor..donor_close + 1, open);
    job.replace(tokens[close].end()..tokens[close].end())
}

/// Inserts a donor's statement, or a few, between two of the input's or in place of one.
pub(super) fn statement(job: &mut Job<'_>) -> Option<()> {
    let (tokens, donors) = (job.tokens, job.donors());
    let mut piece = job.rng.pick(donors.statements)?.range();
    // The statements after it probably use what it defines.
    for _ in 0..[0, 0, 0, 0, 1, 2][job.rng.below(6)] {
        if donors.tokens[piece.end].is(Kind::Separator)
            && !donors.tokens[piece.end + 1].ends_group()
        {
            piece.end = statements::end_of(donors.tokens, piece.end + 1);
        }
    }
    let separator = if donors.tokens[piece.end].is(Kind::Separator) {
        donors.bytes(piece.end, piece.end + 1)
    } else {
        b"\n"
    };
    let after = job
        .site(Token::bounds_statement)
        .or(job.focus.is_empty().then_some(0))?;
    let own_end = statements::end_of(tokens, after + 1);
    let (front, back) = (tokens[after].end(), tokens[own_end].start());
    // Inserting after a statement can reach the end of the input, where most names are defined.
    let (old, site, [prefix, suffix]): (_, _, [&[u8]; 2]) = match job.rng.below(4) {
        0 => (front..back, after, [b"", b""]),
        1 => (front..front, after, [b"", separator]),
        _ if own_end == after + 1 => (back..back, own_end, [b"", separator]),
        _ => (back..back, own_end, [separator, b""]),
    };
    job.write(prefix);
    write_tokens(job, &donors, piece, site);
    job.write(suffix);
    job.replace_text(old)
}

/// Replaces a span, perhaps an empty one, by a donor's span with the same token before and after.
pub(super) fn context(job: &mut Job<'_>) -> Option<()> {
    let (tokens, donors) = (job.tokens, job.donors());
    let before = job.site(|_| true)?;
    let donor_before = donors.find_like(tokens, before, job.rng)?;
    let bit_of = |token: &Token| 1_u128 << (token.key.wrapping_mul(0x9e37_79b1) >> 25);
    let own_keys = siblings_from(tokens, before + 1).fold(0, |keys, at| keys | bit_of(&tokens[at]));

    let shortest = lexer::skip_siblings(donors.tokens, donor_before + 1, job.rng.small(8));
    let (after, donor_after) = siblings_from(donors.tokens, shortest)
        .filter(|&at| own_keys & bit_of(&donors.tokens[at]) != 0)
        .find_map(|at| Some((sibling_with_key(job, before, donors.tokens[at].key)?, at)))?;
    write_between(job, &donors, donor_before, donor_after, before);
    job.replace_text(between(tokens, before, after))
}

/// The siblings from `first` on, including the token that ends their group.
fn siblings_from(tokens: &[Token], first: usize) -> impl Iterator<Item = usize> {
    let next = |&at: &usize| (!tokens[at].ends_group()).then(|| lexer::next_sibling(tokens, at));
    std::iter::successors(Some(first), next).take(MAX_SPAN_SIBLINGS)
}

/// The first sibling after `before` with this key, or sometimes the second.
pub(super) fn sibling_with_key(job: &mut Job<'_>, before: usize, key: u32) -> Option<usize> {
    let tokens = job.tokens;
    let matches = siblings_from(tokens, before + 1).filter(|&at| tokens[at].key == key);
    matches.take(1 + usize::from(job.rng.one_in(8))).last()
}

/// Replaces a word, number, call or group by a donor's.
pub(super) fn operand(job: &mut Job<'_>) -> Option<()> {
    let (tokens, donors) = (job.tokens, job.donors());
    // A word that follows another is usually a keyword or a declared name, not a value.
    let mut at = job.site(Token::starts_value)?;
    if tokens[at].is(Kind::Word)
        && (tokens[at - 1].is(Kind::Word) || tokens[at - 1].bounds_statement())
    {
        at = job.site(Token::starts_value)?;
    }
    let first = donors.find(OPERAND_KEY, job.rng, Token::starts_operand)?;
    write_tokens(job, &donors, first..operand_end(donors.tokens, first), at);
    job.replace_text(job.operand_at(at))
}

/// Replaces a token by the one that a donor has after the same tokens.
pub(super) fn word(job: &mut Job<'_>) -> Option<()> {
    let (tokens, donors) = (job.tokens, job.donors());
    let is_single = |token: &Token| !token.ends_group() && !token.is(Kind::Open);
    let at = job.site(is_single)?;
    let donor = (0..3).find_map(|_| {
        let donor = donors.find_like(tokens, at - 1, job.rng)? + 1;
        let token = &donors.tokens[donor];
        (is_single(token) && (token.key != tokens[at].key || token.is(Kind::Number)))
            .then_some(donor)
    })?;
    write_tokens(job, &donors, donor..donor + 1, at);
    job.replace_text(tokens[at].range())
}

/// Adds a whole donor before or after the input.
pub(super) fn join(job: &mut Job<'_>) -> Option<()> {
    let donor = job.whole_donor()?;
    add_whole(job, |job| job.write(donor))
}

/// Lets `write` add a whole input at either end of the window, on a line of its own in text.
pub(super) fn add_whole(job: &mut Job<'_>, write: impl FnOnce(&mut Job<'_>)) -> Option<()> {
    let window = job.window();
    let is_text = lexer::looks_like_text(&job.input[..job.input.len().min(32)]);
    let line_break: &[u8] = if is_text { b"\n" } else { b"" };
    if job.rng.one_in(3) {
        write(job);
        job.write(line_break);
        job.replace(window.start..window.start)
    } else {
        job.write(line_break);
        write(job);
        job.replace(window.end..window.end)
    }
}

/// Replaces the input by a whole donor.
pub(super) fn whole_donor(job: &mut Job<'_>) -> Option<()> {
    let donor = job.whole_donor()?;
    job.write(donor);
    job.replace(0..job.input.len())
}
