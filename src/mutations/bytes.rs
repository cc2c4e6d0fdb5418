//! Operators that treat the input as bytes and binary numbers.

use super::Job;
use crate::rng::Rng;

const MAX_BLOCK_BYTES: usize = 256;
const MAX_RUN_BYTES: usize = 1024;
/// Nearly all fixed headers, and the signatures in them, end within this many bytes.
const HEADER_BYTES: usize = 2048;
/// Repeated, these make every field zero, or one in some width and byte order.
const BLANKS: [&[u8]; 8] = [
    b"\0",
    b"\0",
    b"\0",
    b"\x01",
    b"\x01\0",
    b"\0\x01",
    b"\x01\0\0\0",
    b"\0\0\0\x01",
];

pub(super) fn bit_flip(job: &mut Job<'_>) -> Option<()> {
    let field = job.field(1)?;
    let flipped = job.input[field.start] ^ 1 << job.rng.below(8);
    job.write(&[flipped]);
    job.replace(field)
}

/// Overwrites a short run with random bytes, one repeated byte or another part of the input.
pub(super) fn overwrite_range(job: &mut Job<'_>) -> Option<()> {
    let way = job.rng.below(4);
    let block = job.block(if way < 2 { 4 } else { 32 })?;
    let random = job.rng.bits().to_le_bytes();
    let from = job.rng.below(job.input.len() - block.len() + 1);
    match way {
        0 | 1 => job.draft.write_prefix(random, block.len()),
        2 => job.draft.write_prefix([random[0]; 32], block.len()),
        _ => job.write(&job.input[from..from + block.len()]),
    }
    job.replace(block)
}

pub(super) fn interesting(job: &mut Job<'_>) -> Option<()> {
    let input_len = job.input.len() as u64;
    change_integer(job, |_, bits, rng| {
        let near = rng.below(3) as u64;
        let small = rng.below(17) as u64;
        let values = [
            small,
            small,
            (1_u64 << rng.below(bits))
                .wrapping_add(near)
                .wrapping_sub(1),
            (1_u64 << (bits - 1)).wrapping_add(near).wrapping_sub(1),
            u64::MAX - near,
            input_len.wrapping_sub(small),
        ];
        values[rng.below(values.len())]
    })
}

pub(super) fn arith(job: &mut Job<'_>) -> Option<()> {
    change_integer(job, |value, _, rng| {
        let step = rng.small(35) as u64;
        if rng.one_in(2) {
            value.wrapping_add(step)
        } else {
            value.wrapping_sub(step)
        }
    })
}

/// Rewrites an integer of 1, 2, 4 or 8 bytes in either order. `change` gets its value and bit
/// width.
fn change_integer(
    job: &mut Job<'_>,
    change: impl FnOnce(u64, usize, &mut Rng) -> u64,
) -> Option<()> {
    let width = [1, 1, 1, 2, 2, 4, 4, 8][job.rng.below(8)];
    let field = job.field(width).or_else(|| job.field(1))?;
    let (bits, is_big_endian) = (field.len() * 8, job.rng.one_in(2));
    let in_order = |value: u64| {
        if is_big_endian {
            value.swap_bytes() >> (64 - bits)
        } else {
            value
        }
    };
    let old = match job.input[field.start..].first_chunk() {
        Some(&bytes) => u64::from_le_bytes(bytes) & u64::MAX >> (64 - bits),
        None => job.input[field.clone()]
            .iter()
            .rfold(0, |value, &byte| value << 8 | u64::from(byte)),
    };
    let new = in_order(change(in_order(old), bits, job.rng));
    job.draft.write_prefix(new.to_le_bytes(), field.len());
    job.replace(field)
}

fn piece_of<'a>(bytes: &'a [u8], rng: &mut Rng) -> Option<&'a [u8]> {
    let start = rng.below(bytes.len());
    bytes.get(start..start + rng.small(MAX_BLOCK_BYTES.min(bytes.len() - start)))
}

pub(super) fn clone_block(job: &mut Job<'_>) -> Option<()> {
    let piece = piece_of(job.input, job.rng)?;
    let gap = job.gap();
    job.write(piece);
    job.replace(gap)
}

pub(super) fn delete_block(job: &mut Job<'_>) -> Option<()> {
    let block = job.block(MAX_BLOCK_BYTES.min(job.input.len() / 2))?;
    job.replace(block)
}

/// Inserts one byte many times: a zero, the next input byte, a small number or a random one.
pub(super) fn insert_run(job: &mut Job<'_>) -> Option<()> {
    let gap = job.gap();
    let neighbor = *job.input.get(gap.start).unwrap_or(&b' ');
    let random = job.rng.bits() as u8;
    let byte = [0, neighbor, random % 8, random][job.rng.below(4)];
    let longest = if job.rng.one_in(4) { MAX_RUN_BYTES } else { 16 };
    let len = job.rng.small(longest);
    job.draft.write_prefix([byte; 32], len.min(32));
    job.draft.repeat_to(len);
    job.replace(gap)
}

/// Makes all fields before or after some place zero or one, and often adds more of them. A decoder
/// may check many counts at once, so that no edit of a single one shows any progress.
pub(super) fn blank_block(job: &mut Job<'_>) -> Option<()> {
    let (window, at) = (job.window(), job.gap().start);
    let at = at.clamp(window.start, window.end);
    let (old, added) = match job.rng.below(6) {
        0 => (window.start..at, 0),
        1 => (at..window.end.min(at + job.rng.small(MAX_BLOCK_BYTES)), 0),
        2 => (at..window.end, 0),
        _ => (
            at..window.end,
            job.rng
                .below(HEADER_BYTES.saturating_sub(job.input.len()) + 1),
        ),
    };
    job.draft.write(BLANKS[job.rng.below(BLANKS.len())]);
    let len = old.len() + added.min(job.draft.room());
    job.draft.repeat_to(len);
    job.draft.truncate(len);
    job.replace(old)
}

/// Puts a blank header with a token in place of the input. The token comes first, or else at every
/// offset, since some formats have their signature far into the file.
pub(super) fn tile_token(job: &mut Job<'_>) -> Option<()> {
    let (token, window) = (job.token()?, job.window());
    let len = HEADER_BYTES.min(window.len() + job.draft.room());
    job.write(token);
    if job.rng.one_in(2) {
        job.draft.write_repeated(b"\0", len);
    }
    job.draft.repeat_to(len);
    job.draft.truncate(len);
    job.replace(window)
}

/// Takes bytes from the partner, or from the input itself if there is none.
pub(super) fn splice(job: &mut Job<'_>) -> Option<()> {
    let donor = if job.partner.is_empty() {
        job.input
    } else {
        job.partner
    };
    let piece = piece_of(donor, job.rng)?;
    let (old, new) = match job.rng.below(3) {
        0 => (job.gap(), piece),
        1 => (job.field(piece.len()).unwrap_or_else(|| job.gap()), piece),
        _ => {
            // Copy from the same offset, because a fixed header has the same fields there.
            let block = job.block(MAX_BLOCK_BYTES)?;
            (block.clone(), donor.get(block).unwrap_or(piece))
        }
    };
    job.write(new);
    job.replace(old)
}

pub(super) fn insert_token(job: &mut Job<'_>) -> Option<()> {
    let token = job.token()?;
    let gap = job.gap();
    job.write(token);
    job.replace(gap)
}

pub(super) fn overwrite_token(job: &mut Job<'_>) -> Option<()> {
    let token = job.token()?;
    let old = job.field(token.len()).unwrap_or_else(|| job.window());
    job.write(token);
    job.replace(old)
}
