//! The numbers at which a program's checks and arithmetic most often go wrong.

use crate::rng::Rng;

/// The smallest power of two that serves as a count.
const MIN_COUNT_BITS: usize = 3;
/// Sizes of elements, by which programs multiply a count before they allocate.
const ELEMENT_BYTES: [u64; 8] = [2, 3, 4, 8, 12, 16, 24, 32];

/// Whether a number of the target is worth keeping as a limit. Powers of two are tried anyway.
pub fn is_limit(number: u32) -> bool {
    (10..1 << 20).contains(&number) && !(number - 1..=number + 1).any(u32::is_power_of_two)
}

/// This is what surrounds a binary field, and so what its value may be checked against.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings<'a> {
    pub old: u64,
    /// The field's largest value, which is a run of one bits.
    pub largest: u64,
    /// Numbers of the input that may bound it: a size, the bytes left or another field.
    pub neighbors: [u64; 3],
    /// Numbers that the target compares with.
    pub limits: &'a [u32],
}

/// A value for a field that is just inside or just outside what a decoder may expect.
pub(crate) fn value(around: &Surroundings<'_>, rng: &mut Rng) -> u64 {
    let Surroundings { old, largest, .. } = *around;
    let (bits, sign) = (largest.count_ones() as usize, largest / 2 + 1);
    let step = rng.below(3) as u64;
    let near = |edge: u64| edge.wrapping_add(step).wrapping_sub(1);
    let value = match rng.below(20) {
        0 | 1 => 0,
        2 | 3 => largest,
        4 => largest.wrapping_sub(rng.small(32) as u64),
        5 | 6 => near(sign),
        7 => sign.wrapping_sub(rng.small(32) as u64),
        8 => old.wrapping_add(1),
        9 => old.wrapping_sub(1),
        10 => old.wrapping_mul(2 << rng.below(4)),
        11..14 => near(around.neighbors[rng.below(3)]),
        // The product with the size of an element wraps around to a small number.
        14 => (largest / ELEMENT_BYTES[rng.below(ELEMENT_BYTES.len())]).wrapping_add(1 + step),
        // A narrower copy of this value is the old one, and so passes a check.
        15 => old | 1 << rng.between(bits / 2, bits - 1),
        16 | 17 if !around.limits.is_empty() => {
            near(around.limits[rng.below(around.limits.len())].into())
        }
        _ => near(1 << rng.below(bits)),
    };
    value & largest
}

/// How often to repeat something, from 1 to `most`: within two of a power of two or of one of the
/// target's `limits`. Large counts are rare, because their inputs are slow.
pub(crate) fn count(most: usize, limits: &[u32], rng: &mut Rng) -> usize {
    let limit = rng.pick(limits).map(|&limit| limit as usize);
    let edge = limit.filter(|&limit| limit <= most && rng.one_in(3));
    let edge = edge.unwrap_or_else(|| {
        let choices = (most.max(1).ilog2() as usize + 2).saturating_sub(MIN_COUNT_BITS);
        1 << (MIN_COUNT_BITS + rng.below(choices).min(rng.below(choices + choices / 2)))
    });
    ((edge + rng.below(5)).saturating_sub(2)).clamp(1, most.max(1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn values_fit_the_field_and_reach_each_boundary() {
        let around = Surroundings {
            old: 7,
            largest: 0xffff,
            neighbors: [500, 90, 33],
            limits: &[1234],
        };
        let mut rng = Rng::new(1);
        let values = BTreeSet::from_iter((0..5000).map(|_| value(&around, &mut rng)));
        let wraps_when_tripled = 0x1_0000 / 3 + 1;
        let expected = [0, 6, 8, 32, 34, 91, 501, 1233, 1235, 0x7fff, 0x8000, 0x107];
        assert!(expected.iter().all(|value| values.contains(value)));
        assert!(values.contains(&wraps_when_tripled));
        assert_eq!(values.last(), Some(&0xffff));
    }

    #[test]
    fn counts_lie_around_limits_and_are_mostly_small() {
        let mut rng = Rng::new(1);
        let counts = Vec::from_iter((0..5000).map(|_| count(100_000, &[200], &mut rng)));
        for expected in [199, 200, 201, 255, 257, 65_537, 100_000] {
            assert!(counts.contains(&expected), "{expected}");
        }
        assert!(counts.iter().filter(|&&count| count > 10_000).count() < 600);
        assert_eq!(count(0, &[200], &mut rng), 1);
    }
}
