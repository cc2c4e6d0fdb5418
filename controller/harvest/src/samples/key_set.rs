//! A set of hashes in fixed memory.

/// A key set may take a new key for a known one, more often as it fills.
pub(super) struct KeySet {
    words: Vec<u64>,
    shift: u32,
}

/// Extends a hash by one value.
pub(super) fn mix(hash: u64, value: u64) -> u64 {
    (hash.rotate_left(23) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

pub(super) fn hash_of(bytes: &[u8]) -> u64 {
    let mut hasher = std::hash::DefaultHasher::new();
    std::hash::Hasher::write(&mut hasher, bytes);
    std::hash::Hasher::finish(&hasher)
}

impl KeySet {
    /// A set of `1 << log_bits` bits.
    pub fn new(log_bits: u32) -> Self {
        Self {
            words: vec![0; 1 << (log_bits - 6)],
            shift: 64 - log_bits,
        }
    }

    fn place(&self, key: u64) -> (usize, u64) {
        let bit = mix(0, key ^ (key >> 32)) >> self.shift;
        ((bit / 64) as usize, 1 << (bit % 64))
    }

    pub fn contains(&self, key: u64) -> bool {
        let (word, mask) = self.place(key);
        self.words[word] & mask != 0
    }

    pub fn remove(&mut self, key: u64) {
        let (word, mask) = self.place(key);
        self.words[word] &= !mask;
    }

    /// Returns whether the key is new.
    pub fn insert(&mut self, key: u64) -> bool {
        let (word, mask) = self.place(key);
        let is_new = self.words[word] & mask == 0;
        self.words[word] |= mask;
        is_new
    }
}
