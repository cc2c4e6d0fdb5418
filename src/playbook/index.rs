//! A flat multimap from keys to values that picks a random value in constant time.

use crate::rng::Rng;

/// An index stores its bucket count, then the buckets' bounds, then the values. Keys are not
/// stored, so callers check that the value they get fits.
#[derive(Clone, Copy)]
pub(crate) struct Index<'a>(pub &'a [u32]);

fn bucket_of(key: u32, buckets: usize) -> usize {
    ((u64::from(key.wrapping_mul(0x9e37_79b1)) * buckets as u64) >> 32) as usize
}

impl Index<'_> {
    pub fn build(entries: &[(u32, u32)]) -> Vec<u32> {
        if entries.is_empty() {
            return Vec::new();
        }
        let buckets = (entries.len() * 2).min(entries.len() / 4 + 4096);
        let mut words = vec![0; buckets + 2 + entries.len()];
        words[0] = buckets as u32;
        for &(key, _) in entries {
            words[1 + bucket_of(key, buckets)] += 1;
        }
        let mut end = buckets as u32 + 2;
        for bound in &mut words[1..buckets + 2] {
            end += *bound;
            *bound = end;
        }
        for &(key, value) in entries {
            let bound = 1 + bucket_of(key, buckets);
            words[bound] -= 1;
            let slot = words[bound] as usize;
            words[slot] = value;
        }
        words
    }

    #[inline]
    pub fn pick(self, key: u32, rng: &mut Rng) -> Option<usize> {
        let bound = 1 + bucket_of(key, *self.0.first()? as usize);
        let values = &self.0[self.0[bound] as usize..self.0[bound + 1] as usize];
        rng.pick(values).map(|&value| value as usize)
    }
}
