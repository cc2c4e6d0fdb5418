//! Remembers which fragments have run, so that an edited recipe runs only its new ones.

const SLOTS: usize = 1 << 16;

/// This cache holds checksums of fragments that have run; a collision at worst runs one twice.
pub(super) struct SeenFragments(Vec<u32>);

impl SeenFragments {
    pub fn new() -> Self {
        Self(vec![0; SLOTS])
    }

    /// Records `fragment`, and returns whether it is new.
    pub fn insert(&mut self, fragment: &[u8]) -> bool {
        let checksum = crc32fast::hash(fragment);
        std::mem::replace(&mut self.0[checksum as usize % SLOTS], checksum | 1) != checksum | 1
    }
}
