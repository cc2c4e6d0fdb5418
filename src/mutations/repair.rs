//! Writes a donor's piece so that its names fit the input that it joins.
//!
//! A piece that uses a name defined elsewhere in its donor would die on it. It gets one of the
//! input's names of the same role instead, the same one at each use.

use super::Job;
use crate::names::Name;
use crate::playbook::Donors;
use std::ops::Range;

/// Names further into a piece stay as they are.
const MAX_REPAIRED_TOKENS: usize = 64;

/// What becomes of the names that a piece defines itself.
#[derive(Clone, Copy, PartialEq)]
enum Definitions {
    Kept,
    /// They get a suffix where the input has them too, since a second definition is often an error.
    MadeUnique,
    /// They become the input's names, so that the rest of the input uses what the piece defines.
    Adopted,
}

/// Writes the donors' `bytes`, which hold their tokens `piece`, for use after the input's token
/// `site`.
pub(super) fn write_piece(
    job: &mut Job<'_>,
    donors: &Donors<'_>,
    bytes: Range<usize>,
    piece: Range<usize>,
    site: usize,
) {
    let names = job.names;
    let dice = job.rng.bits();
    // A word may be a built-in that only looks like a name, so some pieces stay as they are.
    if names.is_empty() || dice.is_multiple_of(8) {
        return job.write(&donors.text[bytes]);
    }
    let definitions = match dice >> 3 & 3 {
        // Renaming only some mentions would part a definition from its uses.
        _ if piece.len() > MAX_REPAIRED_TOKENS => Definitions::Kept,
        0 => Definitions::MadeUnique,
        1 => Definitions::Adopted,
        _ => Definitions::Kept,
    };
    let mut copied = bytes.start;
    let (mentions, tokens) = (&donors.mentions[piece.clone()], &donors.tokens[piece]);
    let is_use = |offset: usize| usize::from(mentions[offset].back) > offset;
    // Marking the few words that matter first spares the processor a guess at every token.
    let mut marked = 0_u64;
    for (offset, mention) in mentions.iter().take(MAX_REPAIRED_TOKENS).enumerate() {
        let matters = (mention.role != 0) & (is_use(offset) | (definitions != Definitions::Kept));
        marked |= u64::from(matters) << offset;
    }
    while marked != 0 {
        let offset = marked.trailing_zeros() as usize;
        marked &= marked - 1;
        let (mention, token, is_use) = (mentions[offset], &tokens[offset], is_use(offset));
        if job.keywords.has(token) {
            continue;
        }
        let is_same = |name: &Name| (name.key == token.key) & (name.role == mention.role);
        let is_known = names.iter().any(is_same);
        if !is_use && definitions == Definitions::MadeUnique {
            if is_known {
                job.write(&donors.text[copied..token.end()]);
                job.write(&[b'0' + (dice >> 8) as u8 % 10]);
                copied = token.end();
            }
        } else if !is_known {
            let choice = ((dice >> 32) as u32 ^ token.key).wrapping_mul(0x9e37_79b1);
            let before = if is_use { site } else { usize::MAX };
            if let Some(name) = with_role(names, mention.role, before, choice) {
                job.write(&donors.text[copied..token.start()]);
                job.write(job.text_of(usize::from(name.token)));
                copied = token.end();
            }
        }
    }
    job.write(&donors.text[copied..bytes.end]);
}

/// A name of this role, if possible one that is defined by token `site`. Equal values of `choice`
/// give the same name.
fn with_role(names: &[Name], role: u16, site: usize, choice: u32) -> Option<&Name> {
    let (mut fitting, mut early) = (0_u64, 0_u64);
    for (at, name) in names.iter().enumerate() {
        fitting |= u64::from(name.role == role) << at;
        early |= u64::from(usize::from(name.token) <= site) << at;
    }
    if fitting & early != 0 {
        fitting &= early;
    }
    for _ in 0..(u64::from(choice) * u64::from(fitting.count_ones())) >> 32 {
        fitting &= fitting - 1;
    }
    names.get(fitting.trailing_zeros() as usize)
}
