//! What `fpctl build` records about the tree from which it built a program.

use fuzzpilot_base::files::read_head;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

/// Marks an output folder of `fpctl build`, and is locked while it is in use.
pub const MARKER: &str = ".fpctl-build";
/// The same for `fpctl launch`.
pub const LAUNCH_MARKER: &str = ".fpctl-launch";
/// The extension of the file beside a copy of a tree that holds the original's path.
pub const ORIGIN: &str = "origin";
const MAX_PATH_BYTES: u64 = 4096;

/// The user's tree from which `fpctl build` made `program`, if it is still there.
pub fn tree_of(program: &Path) -> Option<PathBuf> {
    let program = program.canonicalize().ok()?;
    let copy = (program.ancestors()).find(|copy| copy.with_file_name(MARKER).is_file())?;
    let note = Some(copy.with_extension(ORIGIN)).filter(|note| note.is_file())?;
    let tree = PathBuf::from(OsString::from_vec(read_head(&note, MAX_PATH_BYTES)?));
    tree.canonicalize().ok().filter(|tree| tree.is_dir())
}
