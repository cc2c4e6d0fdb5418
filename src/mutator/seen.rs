//! Remembers which inputs have run lately, so that they need not run again.

const SLOTS: usize = 1 << 16;

/// This cache holds checksums of inputs that have run; a collision at worst runs one twice.
pub(super) struct Seen(Vec<u32>);

impl Seen {
    pub fn new() -> Self {
        Self(vec![0; SLOTS])
    }

    /// Records `input`, and returns whether it is new.
    pub fn insert(&mut self, input: &[u8]) -> bool {
        let checksum = crc32fast::hash(input);
        std::mem::replace(&mut self.0[checksum as usize % SLOTS], checksum | 1) != checksum | 1
    }
}
