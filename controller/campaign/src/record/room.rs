//! Leaves the end of a disk to AFL++, which saves finds and crashes as empty files once it is full.

use std::io;
use std::path::Path;

const RESERVED_MIB: u64 = 16;

/// Fails if writing `bytes` in `folder`, which need not exist yet, would cut into AFL++'s reserve.
pub fn check_room(folder: &Path, bytes: u64) -> io::Result<()> {
    let folder = std::path::absolute(folder)?;
    let disk = (folder.ancestors()).find_map(|path| rustix::fs::statvfs(path).ok());
    // Some file systems report no size at all.
    let free = (disk.filter(|disk| disk.f_blocks > 0))
        .map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
    if free.saturating_sub(bytes) < RESERVED_MIB << 20 {
        let cause = format!("the disk is nearly full, and its last {RESERVED_MIB} MiB are AFL++'s");
        return Err(io::Error::new(io::ErrorKind::StorageFull, cause));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_that_fits_only_by_using_the_reserve_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let disk = rustix::fs::statvfs(folder.path()).unwrap();
        let unmade = folder.path().join("not/yet");
        assert!(check_room(&unmade, 1).is_ok());
        let refusal = check_room(&unmade, disk.f_blocks * disk.f_frsize - (1 << 20)).unwrap_err();
        assert_eq!(refusal.kind(), io::ErrorKind::StorageFull);
    }
}
