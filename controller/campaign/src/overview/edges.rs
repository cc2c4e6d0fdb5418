//! The edges that several instances have reached between them.

use super::instance::Instance;
use crate::afl::bitmap::VIRGIN;
use std::fs::File;
use std::io::Read;

const MAX_MAP_BYTES: u32 = 64 << 20;

/// The edges in the joined bitmaps of the instances that run `best`'s build, and their count.
/// Another build of the target numbers its edges differently, so its bitmap is left out.
pub(super) fn union(instances: &[Instance], best: &Instance) -> Option<(u32, usize)> {
    let build = |instance: &Instance| (instance.summary.telemetry.total_edges, instance.target());
    let wanted = build(best);
    let length = wanted.0 as usize;
    if instances.len() < 2 || !(1..=MAX_MAP_BYTES).contains(&wanted.0) {
        return None;
    }
    let mut virgin = vec![[VIRGIN; 16]; length.div_ceil(16)];
    let mut bitmap = virgin.clone();
    let mut joined = 0;
    for instance in instances.iter().filter(|one| build(one) == wanted) {
        let path = instance.folder.join("fuzz_bitmap");
        let read = |mut file: File| file.read_exact(&mut bitmap.as_flattened_mut()[..length]);
        // AFL++ rewrites the file in place, so it may be short for a moment.
        if path.is_file() && File::open(path).and_then(read).is_ok() {
            joined += 1;
            for (all, one) in virgin.iter_mut().zip(&bitmap) {
                *all = (u128::from_ne_bytes(*all) & u128::from_ne_bytes(*one)).to_ne_bytes();
            }
        }
    }
    let edges = virgin.iter().flatten().filter(|&&entry| entry != VIRGIN);
    (joined > 1).then(|| (edges.count() as u32, joined))
}
