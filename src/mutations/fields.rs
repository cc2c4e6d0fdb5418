//! Operators for terse formats, whose structure lies in single bytes rather than in words.

use super::Job;
use crate::playbook::{Donors, Section};
use crate::rng::Rng;
use std::ops::Range;

/// How far a search for a delimiter goes.
const MAX_SEARCH_BYTES: usize = 128;

/// A field near `from`: from an opening delimiter through the closing one that matches it. A
/// separator is its own closer, and stays with the next field.
fn field_near(text: &[u8], from: usize, [open, close]: [u8; 2]) -> Option<Range<usize>> {
    let ahead = &text[from..text.len().min(from + MAX_SEARCH_BYTES)];
    let behind = from.saturating_sub(MAX_SEARCH_BYTES);
    let start = (memchr::memchr(open, ahead).map(|at| from + at))
        .or_else(|| memchr::memrchr(open, &text[behind..from]).map(|at| behind + at))?;
    let rest = &text[start + 1..text.len().min(start + MAX_SEARCH_BYTES)];
    if open == close {
        return Some(start..start + 1 + memchr::memchr(close, rest).unwrap_or(rest.len()));
    }
    let mut depth = 1;
    let len = memchr::memchr2_iter(open, close, rest).find(|&at| {
        depth += if rest[at] == open { 1 } else { -1 };
        depth == 0
    })?;
    Some(start..start + len + 2)
}

fn any_field<'a>(text: &'a [u8], delimiters: [u8; 2], rng: &mut Rng) -> Option<&'a [u8]> {
    field_near(text, rng.below(text.len()), delimiters).map(|field| &text[field])
}

/// Drops, repeats, nests or swaps a field between the recipe's delimiters.
pub(super) fn edit_field(job: &mut Job<'_>) -> Option<()> {
    let pairs = job.recipe.section::<[u8; 2]>(Section::Delimiters);
    let delimiters = *job.rng.pick(pairs)?;
    let gap = job.gap();
    let donor = job.whole_donor().unwrap_or(job.partner);
    let foreign = any_field(donor, delimiters, job.rng).unwrap_or(&delimiters);
    let field =
        field_near(job.input, gap.start, delimiters).filter(|field| job.is_in_focus(field.start));
    let Some(field) = field else {
        job.write(foreign);
        return job.replace(gap);
    };
    let (old, new) = match job.rng.below(6) {
        0 => (field, &[][..]),
        1 => (field.end..field.end, &job.input[field]),
        2 => (field.start + 1..field.start + 1, foreign),
        3 => (field.end..field.end, foreign),
        _ => (field, foreign),
    };
    job.write(new);
    job.replace(old)
}

/// Writes bytes that follow the preceding two bytes somewhere in the recipe's samples.
pub(super) fn markov(job: &mut Job<'_>) -> Option<()> {
    let (recipe, gap) = (job.recipe, job.gap());
    let mut key = Donors::markov_key(job.input, gap.start);
    for _ in 0..job.rng.small(4) {
        let Some(from) = recipe.look_up(Section::MarkovIndex, key, job.rng) else {
            break;
        };
        let end = recipe.text().len().min(from + job.rng.small(6));
        job.write(&recipe.text()[from..end]);
        key = Donors::markov_key(recipe.text(), end);
    }
    let written = Some(job.draft.written()).filter(|&written| written > 0)?;
    let overwritten = if job.rng.one_in(2) {
        0
    } else {
        job.rng.small(written)
    };
    job.replace(gap.start..job.input.len().min(gap.start + overwritten))
}
