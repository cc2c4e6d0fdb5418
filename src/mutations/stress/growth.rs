//! Takes one part of a text to a limit: a long token, a long list or deep nesting.

use crate::boundary;
use crate::lexer::{self, Kind, Token, pair_key};
use crate::mutations::Job;
use crate::mutations::spans::{Nest, run_end};
use crate::operators::Operator;
use crate::statements;
use std::ops::Range;

const MAX_TOKEN_BYTES: usize = 70_000;
/// This passes 65,536 items of a list.
const MAX_ITEMS: usize = 70_000;
/// This overflows a stack of 8 MiB even with frames of 32 bytes.
const MAX_LEVELS: usize = 300_000;
/// A count from here on is slow to run, so it is tried once for each kind of token.
const LARGE_COUNT: usize = 2000;
/// Stretching every mention of a name stops after this many.
const MAX_MENTIONS: usize = 6;
const WIDE_LETTERS: [&str; 3] = ["é", "中", "𐐀"];
const WRAPPERS: [[&[u8]; 2]; 6] = [
    [b"(", b")"],
    [b"[", b"]"],
    [b"{", b"}"],
    [b"- ", b""],
    [b"!", b""],
    [b"~", b""],
];

/// A place from `draw`, which also names a token, where a count of this size is new.
fn untried_place<T>(
    job: &mut Job<'_>,
    (operator, way): (Operator, usize),
    count: usize,
    draw: impl Fn(&mut Job<'_>) -> Option<(T, usize)>,
) -> Option<T> {
    let is_large = count >= LARGE_COUNT;
    let size = if is_large {
        count.ilog2() as usize / 2
    } else {
        16 + count
    };
    job.untried(operator, size * 8 + way, |job| {
        let (place, at) = draw(job)?;
        let token = &job.tokens[at];
        let context = match is_large {
            true if token.is(Kind::Word) && !job.keywords.has(token) => job.tokens[at - 1].key,
            true => token.key,
            false => pair_key(job.tokens, at),
        };
        Some((place, context))
    })
}

/// Makes a name, a number, a string or a run of one symbol as long as a limit.
pub(in crate::mutations) fn stretch_token(job: &mut Job<'_>) -> Option<()> {
    let len = boundary::count(MAX_TOKEN_BYTES.min(job.draft.room()), job.limits, job.rng);
    let (keywords, way) = (job.keywords, job.rng.below(4));
    let is_name = |token: &Token| token.is(Kind::Word) && !keywords.has(token);
    let fits = |token: &Token| match way {
        0 => !token.is(Kind::Edge),
        _ => token.is_quoted() || token.is(Kind::Number) || is_name(token),
    };
    let draw = |job: &mut Job<'_>| job.site(fits).map(|at| (at, at));
    let at = untried_place(job, (Operator::StretchToken, way), len, draw)?;
    let (token, text) = (job.tokens[at], job.text_of(at));
    let unit = match job.rng.below(12) {
        wide @ 0..3 if !token.is(Kind::Number) => WIDE_LETTERS[wide].as_bytes(),
        _ if token.is(Kind::Symbol) => text,
        _ => &text[text.len() - 1..],
    };
    let count = len.saturating_sub(text.len()).div_ceil(unit.len());
    // A name stays defined only if all of its mentions change.
    let is_everywhere = token.is(Kind::Word) && way >= 2;
    let is_mention = |other: &&Token| match is_everywhere {
        true => other.word_key() == token.word_key(),
        false => other.start() == token.start() && !other.is(Kind::Edge),
    };
    let mut stretched = None;
    for mention in job.tokens.iter().filter(is_mention).take(MAX_MENTIONS) {
        job.draft.write_repeated(unit, count);
        stretched = job.replace(mention.end()..mention.end()).or(stretched);
    }
    stretched
}

/// Tokens that can be repeated, and what to write after each copy.
type Item = (Range<usize>, &'static [u8]);

fn draw_item(job: &mut Job<'_>, way: usize) -> Option<Item> {
    let tokens = job.tokens;
    let (first, end, separator): (usize, usize, &[u8]) = match way {
        0 => {
            let first = 1 + job.site(Token::bounds_statement)?;
            let end = statements::end_of(tokens, first);
            let has_semicolon = job.text_of(end) == b";";
            (first, end, if has_semicolon { b";" } else { b"\n" })
        }
        1 => {
            let first = 1 + job.site(|token| token.is_any(&[Kind::Open, Kind::Comma]))?;
            let mut end = first;
            while !tokens[end].ends_group() && !tokens[end].is(Kind::Comma) && end < first + 32 {
                end = lexer::next_sibling(tokens, end);
            }
            (first, end, b",")
        }
        _ => {
            let first = job.site(|token| !token.ends_group())?;
            let end = run_end(job, first);
            let is_spaced = tokens[end].start() > tokens[end - 1].end();
            (first, end, if is_spaced { b" " } else { b"" })
        }
    };
    (first < end).then_some((first..end, separator))
}

/// Repeats a statement, an item of a list or any run up to a limit, often with a new name each time.
pub(in crate::mutations) fn multiply_span(job: &mut Job<'_>) -> Option<()> {
    let (input, tokens) = (job.input, job.tokens);
    let (count, way) = (
        boundary::count(MAX_ITEMS.min(job.draft.room() / 4), job.limits, job.rng),
        job.rng.below(3),
    );
    let draw = |job: &mut Job<'_>| draw_item(job, way).map(|item| (item.clone(), item.0.start));
    let (item, separator) = untried_place(job, (Operator::MultiplySpan, way), count, draw)?;
    let bytes = lexer::bytes_of(tokens, item.start, item.end);
    let count = count.min(job.draft.room() / (bytes.len() + 6));
    // A second definition of one name is an error, and equal constants are stored once.
    let is_varied =
        |token: &&Token| token.is(Kind::Number) || token.is(Kind::Word) && !job.keywords.has(token);
    let varied = tokens[item].iter().find(is_varied).copied();
    match varied.filter(|_| !job.rng.one_in(3)) {
        Some(token) => {
            for number in 0..count {
                job.write(&input[bytes.start..token.end()]);
                job.write(itoa::Buffer::new().format(number).as_bytes());
                job.write(&input[token.end()..bytes.end]);
                job.write(separator);
            }
        }
        None => {
            job.write(&input[bytes.clone()]);
            job.write(separator);
            job.draft.repeat_to(count * job.draft.written());
        }
    }
    job.replace(bytes.start..bytes.start)
}

/// Nests a group in itself, or an operand in brackets or signs, up to a limit or without any.
pub(in crate::mutations) fn deepen_span(job: &mut Job<'_>) -> Option<()> {
    let levels = match job.rng.one_in(3) {
        true => MAX_LEVELS,
        false => boundary::count(LARGE_COUNT * 4, job.limits, job.rng),
    };
    let way = job.rng.below(2 * WRAPPERS.len()).min(WRAPPERS.len());
    let draw = |job: &mut Job<'_>| match WRAPPERS.get(way) {
        Some(_) => job.site(Token::starts_value).map(|at| (at, at - 1)),
        None => Nest::site(job).map(|open| (open, open + 1)),
    };
    let at = untried_place(job, (Operator::DeepenSpan, way), levels, draw)?;
    let mut nest = match WRAPPERS.get(way) {
        Some(&[before, after]) => Nest {
            before,
            hole: job.operand_at(at),
            after,
        },
        None => Nest::of_group(job, at),
    };
    // A parser overflows its stack before it misses the closers, so they would only take room.
    if levels == MAX_LEVELS && !job.rng.one_in(4) {
        nest.after = b"";
    }
    let room = job.draft.room().saturating_sub(nest.hole.len()) / nest.level_bytes().max(1);
    nest.write(job, levels.min(room))
}
