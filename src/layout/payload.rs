//! Makes up the bytes that decoders are most likely to accept: zeros, small numbers, short text.

use super::deflate::Wrapper;
use super::field::{Encoding, Field};
use crate::rng::Rng;
use std::ops::Range;

/// Appends `len` bytes of one style.
pub fn fill(out: &mut Vec<u8>, len: usize, order: Encoding, rng: &mut Rng) {
    let start = out.len();
    out.resize(start + len, 0);
    let bytes = &mut out[start..];
    match rng.below(10) {
        0 => {}
        1 => bytes.fill(rng.small(256) as u8),
        2 | 3 => fill_masked(bytes, [1, 3, 3, 7][rng.below(4)], rng),
        4..7 => {
            let width = 2 << rng.below(2);
            let low = if order == Encoding::Le { 0 } else { width - 1 };
            let (mut bits, mask) = (rng.bits(), [1, 3, 15, 15][rng.below(4)]);
            for byte in bytes.iter_mut().skip(low).step_by(width) {
                bits = bits.rotate_right(5);
                *byte = bits as u8 & mask;
            }
        }
        7 => fill_text(bytes, rng),
        _ => fill_masked(bytes, 0xff, rng),
    }
}

fn fill_masked(bytes: &mut [u8], mask: u8, rng: &mut Rng) {
    for chunk in bytes.chunks_mut(8) {
        for (byte, random) in chunk.iter_mut().zip(rng.bits().to_le_bytes()) {
            *byte = random & mask;
        }
    }
}

/// Words or decimal numbers, separated by NULs.
fn fill_text(bytes: &mut [u8], rng: &mut Rng) {
    let alphabet = if rng.one_in(2) {
        b"abcdeXYZ01 -.\0\0\0"
    } else {
        b"0112345789.-e\0\0\0"
    };
    fill_masked(bytes, 15, rng);
    for byte in bytes {
        *byte = alphabet[usize::from(*byte)];
    }
}

/// Appends a short payload: perhaps a name and some flags, then data or a zlib stream.
pub fn generate_payload(
    out: &mut Vec<u8>,
    order: Encoding,
    deflate: Option<Wrapper>,
    rng: &mut Rng,
) {
    let len = match rng.below(16) {
        0 => rng.small(1024),
        1..8 => rng.below(10),
        _ => rng.below(41),
    };
    let is_named = rng.one_in(3);
    if is_named {
        out.extend_from_slice(&b"Name\0"[rng.below(4)..]);
        for _ in 0..rng.below(5) {
            out.push(rng.one_in(4).into());
        }
    }
    if deflate == Some(Wrapper::Zlib) && rng.one_in(if is_named { 2 } else { 16 }) {
        let mut plain = [0; 160];
        let plain = &mut plain[..(len * rng.between(1, 4)).min(160)];
        fill_text(plain, rng);
        out.extend_from_slice(&[0x78, 0x01]);
        Wrapper::Zlib.store(plain, out);
    } else {
        fill(out, len, order, rng);
    }
}

/// Chooses a field of 1, 2 or 4 bytes, usually early in `within`, and puts a small value for it in `out`.
pub fn small_field(
    within: Range<usize>,
    order: Encoding,
    out: &mut Vec<u8>,
    rng: &mut Rng,
) -> Option<Range<usize>> {
    let width = [1, 1, 2, 4][rng.below(4)].min(1 << within.len().checked_ilog2()?);
    let reach = if rng.one_in(4) {
        within.len()
    } else {
        within.len().min(64)
    };
    let mut at = rng.below(reach - width + 1);
    if !rng.one_in(4) {
        at -= at % width;
    }
    let field = Field::new(0, width, order);
    let value = match rng.below(16) {
        0 => field.largest() >> rng.below(2),
        1 | 2 => 1 << rng.below(8 * width),
        3..8 => rng.below(5) as u64,
        _ => rng.below(17) as u64,
    };
    out.clear();
    out.extend_from_slice(field.encode(value)?.bytes());
    Some(within.start + at..within.start + at + width)
}

/// A new value for `field` of `payload`: small, near the old one, on a boundary, or a size.
#[inline]
pub fn field_value(field: Field, payload: &[u8], rng: &mut Rng) -> Option<u64> {
    let (old, bits) = (field.read(payload)?, 8 * field.width as usize);
    let value = match rng.below(16) {
        0 => field.largest() >> rng.below(2),
        1 => old ^ 1 << rng.below(bits),
        2 | 3 => old.wrapping_add(rng.small(16) as u64),
        4 => old.wrapping_sub(rng.small(16) as u64),
        5..8 => rng.below(5) as u64,
        8..11 => rng.below(17) as u64,
        // A single byte may be an instruction, of which every value has its own code.
        _ if field.width == 1 => rng.bits(),
        11 | 12 => rng.below(payload.len() + 1) as u64,
        13 => (payload.len() - field.at as usize).saturating_sub(rng.below(5)) as u64,
        14 => 1 << rng.below(bits),
        _ => (rng.below(5) as u64) << (bits / 2),
    };
    Some(value & field.largest())
}

/// Makes `out` a longer, repeated or refilled `plain` of at most `limit` bytes.
pub fn regrow(plain: &[u8], limit: usize, order: Encoding, out: &mut Vec<u8>, rng: &mut Rng) {
    let len = match rng.below(8) {
        0 => plain.len(),
        1 => plain.len() + rng.small(16 << 10),
        2..5 => plain.len() + rng.small(512),
        _ => plain.len() * rng.between(2, 8),
    }
    .min(limit);
    out.clear();
    if !rng.one_in(3) {
        out.extend_from_slice(&plain[..plain.len().min(len)]);
    }
    if !out.is_empty() && rng.one_in(3) {
        while out.len() < len {
            out.extend_from_within(..out.len().min(len - out.len()));
        }
    } else if rng.one_in(3) {
        out.resize(len, 0);
    } else {
        fill(out, len - out.len(), order, rng);
    }
}
