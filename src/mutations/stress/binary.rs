//! Breaks one number of a binary input, or its length.

use crate::boundary::{self, Surroundings};
use crate::layout::{Encoding, Field};
use crate::mutations::Job;
use std::ops::Range;

const WIDTHS: [usize; 8] = [1, 1, 1, 2, 2, 4, 4, 4];
/// How many places are drawn in search of one that looks like a length, count or offset.
const MAX_DRAWS: usize = 4;
const MAX_MULTIPLIED_BYTES: usize = 70_000;

/// A number of the input, in the byte order that makes it smaller, since most fields are small.
fn number_at(input: &[u8], at: usize, width: usize) -> Option<(Field, u64)> {
    let read = |order: Encoding| {
        let field = Field::new(at as i32, width, order);
        Some((field, field.read(input)?))
    };
    let (little, big) = (read(Encoding::Le)?, read(Encoding::Be)?);
    Some(if big.1 < little.1 { big } else { little })
}

/// A field of any width, which is often aligned.
fn draw_field(job: &mut Job<'_>) -> Option<Range<usize>> {
    let width = WIDTHS[job.rng.below(WIDTHS.len())];
    let mut start = job.field(width)?.start;
    if job.focus.is_empty() && job.rng.one_in(2) {
        start -= start % width;
    }
    Some(start..start + width)
}

/// Gives one number a value at a boundary of its width, its neighbours or the target's limits.
pub(in crate::mutations) fn break_field(job: &mut Job<'_>) -> Option<()> {
    let input = job.input;
    let looks_like_size = |bytes: &Range<usize>| {
        number_at(input, bytes.start, bytes.len())
            .is_some_and(|(_, value)| (1..=input.len().max(64) as u64).contains(&value))
    };
    let mut bytes = draw_field(job)?;
    for _ in 1..job.rng.between(1, MAX_DRAWS) {
        if !looks_like_size(&bytes) {
            bytes = draw_field(job)?;
        }
    }
    let (mut field, old) = number_at(input, bytes.start, bytes.len())?;
    // Zero reads alike in both orders, and a small byte may be a number of variable length.
    match (job.rng.below(8), field.width) {
        (0, 1) if old < 0x80 => field.encoding = Encoding::Leb128,
        (0..4, _) if old == 0 => field.encoding = Encoding::Be,
        _ => {}
    }
    let beside = (bytes.start + bytes.len() * job.rng.below(5)).saturating_sub(2 * bytes.len());
    let beside = number_at(input, beside, bytes.len()).map_or(0, |(_, value)| value);
    let around = Surroundings {
        old,
        largest: field.largest(),
        neighbors: [input.len() as u64, (input.len() - bytes.end) as u64, beside],
        limits: job.limits,
    };
    let new = field.encode(boundary::value(&around, job.rng))?;
    job.write(new.bytes());
    // A width and a height overflow only together.
    let pair = bytes.start..bytes.end + bytes.len();
    if job.rng.one_in(10) && pair.end <= input.len() {
        job.write(new.bytes());
        return job.replace(pair);
    }
    job.replace(bytes)
}

/// Ends the input early: anywhere, near its end, or just behind its last change, since the code that
/// this change reached reads what follows it.
pub(in crate::mutations) fn truncate(job: &mut Job<'_>) -> Option<()> {
    let len = job.input.len();
    let end = match (job.rng.below(4), &job.near) {
        _ if !job.focus.is_empty() => job.field(1)?.start,
        (0, _) => len.checked_sub(job.rng.small(16))?,
        (1 | 2, Some(near)) => job.rng.between(near.start + 1, near.end + 2),
        _ => job.field(1)?.start,
    };
    job.replace(end.max(1).min(len)..len)
}

/// Repeats a few bytes up to a limit, in their place or over what follows them.
pub(in crate::mutations) fn multiply_block(job: &mut Job<'_>) -> Option<()> {
    let block = job.block(16)?;
    let most = MAX_MULTIPLIED_BYTES.min(job.draft.room()) / block.len();
    let count = boundary::count(most, job.limits, job.rng);
    // A run without a zero leaves a string with no end.
    let unit: &[u8] = match job.rng.below(8) {
        0 => b"\xff",
        1 => b"A",
        _ => &job.input[block.clone()],
    };
    job.draft.write_repeated(unit, count);
    let overwritten = job.draft.written() * usize::from(job.rng.one_in(3));
    job.replace(block.start..job.input.len().min(block.start + overwritten))
}
