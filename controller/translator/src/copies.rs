//! The index from original addresses to their copies.

use std::collections::HashMap;

/// Where one module's code is in the cache.
#[derive(Default)]
pub struct Copies {
    /// By the address of each original instruction.
    pub instructions: HashMap<u64, u64>,
    /// By key, the code that follows each entry. A key is the address that a jump or call leads to,
    /// or the complement of a return address.
    pub entries: HashMap<u64, u64>,
    /// By the original address that they lead to, the jumps that are not linked yet.
    pub waiting: HashMap<u64, Vec<u64>>,
}
