//! `fuzz_bitmap`: an instance's coverage, up to a minute old.

use std::path::Path;

/// AFL++'s bitmap marks a map entry that was never hit with this.
pub(crate) const VIRGIN: u8 = 0xff;

/// An instance's coverage as AFL++ last wrote it: 1 for each map entry that was reached.
pub fn read(instance: &Path) -> Vec<u8> {
    let bitmap = std::fs::read(instance.join("fuzz_bitmap")).unwrap_or_default();
    let is_reached = |mark| u8::from(mark != VIRGIN);
    bitmap.into_iter().map(is_reached).collect()
}
