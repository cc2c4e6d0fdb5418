//! Keeps what is served within its folder. A fuzzed program can plant links and pipes there.

use rustix::fs::{Mode, OFlags};
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::Path;

const MAX_WHOLE_BYTES: u64 = 64 << 20;

/// Opens a regular file, if it lies below the canonical `root` once links are followed.
pub fn open(root: &Path, path: &Path) -> Option<File> {
    is_file(root, path).then_some(())?;
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    // The path may have changed since it was checked, but the open file cannot.
    let real = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()?;
    (real.starts_with(root) && file.metadata().ok()?.is_file()).then_some(file)
}

pub fn is_file(root: &Path, path: &Path) -> bool {
    (path.canonicalize()).is_ok_and(|real| real.starts_with(root) && real.is_file())
}

/// Whether a reader that follows links may be given this path: it is missing, or a file within.
/// A file that is read whole must also be of a size that we can hold.
pub fn is_harmless(root: &Path, path: &Path) -> bool {
    let is_streamed = path.ends_with("plot_data")
        || path
            .extension()
            .is_some_and(|it| it == "csv" || it == "jsonl");
    (path.metadata().ok())
        .is_none_or(|file| is_file(root, path) && (is_streamed || file.len() <= MAX_WHOLE_BYTES))
}
