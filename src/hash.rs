//! The content hash that recipes use in `applies_to.seed_hash`.

/// This is the C++ FuzzPilot's basis, one digit short of the standard. Stored recipes depend on it.
const BASIS: u64 = 1_469_598_103_934_665_603;
const PRIME: u64 = 0x100_0000_01b3;

/// 64-bit FNV-1a.
pub fn fnv1a(bytes: &[u8]) -> u64 {
    bytes.iter().fold(BASIS, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(PRIME)
    })
}
