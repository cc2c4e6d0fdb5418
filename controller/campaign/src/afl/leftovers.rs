//! Finds the copies of the target that have outlived their afl-fuzz, and keep its folder locked.
//!
//! afl-fuzz closes the locked descriptor in its main fork server, but not in the one for cmplog.

use fuzzpilot_base::files::children;
use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// afl-fuzz sets this for its targets.
const TARGET_VARIABLE: &[u8] = b"__AFL_SHM_ID=";

/// Whether any process has the folder's lock.
pub fn is_locked(folder: &Path) -> bool {
    let lock = File::open(folder).map(|folder| folder.try_lock_shared());
    matches!(lock, Ok(Err(TryLockError::WouldBlock)))
}

/// The processes that have the lock of an afl-fuzz that has ended.
pub fn with_lock(instance: &Path) -> Vec<i32> {
    let is_target = |pid: &i32| {
        let variables = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        let mut variables = variables.split(|&byte| byte == 0);
        variables.any(|variable| variable.starts_with(TARGET_VARIABLE))
    };
    let heirs = heirs(instance);
    // A shell that has used `flock` also has the lock of a process that has ended.
    match heirs.iter().any(is_target) {
        true => heirs,
        false => Vec::new(),
    }
}

/// The processes that have inherited the folder's lock from one that has ended.
fn heirs(folder: &Path) -> Vec<i32> {
    let (Ok(real), Ok(wanted)) = (folder.canonicalize(), folder.metadata()) else {
        return Vec::new();
    };
    // The name is compared first, as a look at a file on a stalled network mount would block.
    let is_wanted = |link: &PathBuf| {
        let is_same = |file: fs::Metadata| (file.dev(), file.ino()) == (wanted.dev(), wanted.ino());
        fs::read_link(link).is_ok_and(|path| path == real) && link.metadata().is_ok_and(is_same)
    };
    let is_holder = |pid: &i32| {
        let process = PathBuf::from(format!("/proc/{pid}"));
        let facts =
            |link: PathBuf| fs::read_to_string(process.join("fdinfo").join(link.file_name()?)).ok();
        let links = children(&process.join("fd")).filter(is_wanted);
        links
            .filter_map(facts)
            .any(|facts| lock_owner(&facts).is_some_and(has_ended))
    };
    let number = |path: PathBuf| path.file_name()?.to_str()?.parse().ok();
    let pids = children(Path::new("/proc")).filter_map(number);
    pids.filter(is_holder).collect()
}

/// From a line such as `lock: 1: FLOCK ADVISORY WRITE 4711 08:01:1234 0 EOF`.
fn lock_owner(facts: &str) -> Option<i32> {
    let line = facts.lines().find(|line| line.starts_with("lock:"))?;
    let words = line.split_whitespace();
    words
        .skip_while(|&word| word != "WRITE")
        .nth(1)?
        .parse()
        .ok()
}

fn has_ended(pid: i32) -> bool {
    let state = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
    // The state follows the program's name, which is in brackets and may hold any byte.
    let after_name = state
        .rsplit(|&byte| byte == b')')
        .next()
        .unwrap_or_default();
    after_name.is_empty() || after_name.starts_with(b" Z")
}
