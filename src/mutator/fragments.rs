//! Remembers which fragments have run, so that an edited recipe runs only its new ones.

const SLOTS: usize = 1 << 16;

/// A direct-mapped cache of checksums. A collision at worst runs a fragment twice.
pub(super) struct SeenFragments(Vec<u32>);

impl SeenFragments {
    pub fn new() -> Self {
        Self(vec![0; SLOTS])
    }

    /// Whether `fragment` is new.
    pub fn insert(&mut self, fragment: &[u8]) -> bool {
        let checksum = crc32fast::hash(fragment);
        std::mem::replace(&mut self.0[checksum as usize % SLOTS], checksum | 1) != checksum | 1
    }
}
