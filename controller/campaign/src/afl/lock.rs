//! The lock that afl-fuzz takes on its instance's folder.
//!
//! Every copy of the target inherits it. One that outlives afl-fuzz, such as a daemon or a stopped
//! cmplog child, keeps the folder locked although nothing is fuzzed there.

use fuzzpilot_base::files::children;
use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// afl-fuzz sets this for its targets.
const TARGET_VARIABLE: &[u8] = b"__AFL_SHM_ID=";

pub fn is_held(folder: &Path) -> bool {
    let lock = File::open(folder).map(|folder| folder.try_lock_shared());
    matches!(lock, Ok(Err(TryLockError::WouldBlock)))
}

/// The processes that hold the lock, if they are the targets of an afl-fuzz that has ended.
pub fn leftovers(folder: &Path) -> Vec<i32> {
    let is_target = |pid: &i32| {
        let variables = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        let mut variables = variables.split(|&byte| byte == 0);
        variables.any(|variable| variable.starts_with(TARGET_VARIABLE))
    };
    let heirs = heirs(folder);
    match heirs.iter().any(is_target) {
        true => heirs,
        // A shell that has used `flock` holds a lock in the same way.
        false => Vec::new(),
    }
}

/// The processes that have inherited the lock from one that has ended.
pub fn heirs(folder: &Path) -> Vec<i32> {
    let (Ok(real), Ok(wanted)) = (folder.canonicalize(), folder.metadata()) else {
        return Vec::new();
    };
    // The name is compared first, as a look at a file on a stalled network mount would block.
    let is_folder = |link: &PathBuf| {
        let is_same = |file: fs::Metadata| (file.dev(), file.ino()) == (wanted.dev(), wanted.ino());
        fs::read_link(link).is_ok_and(|path| path == real) && link.metadata().is_ok_and(is_same)
    };
    let is_heir = |pid: &i32| {
        let process = PathBuf::from(format!("/proc/{pid}"));
        let links = children(&process.join("fd")).filter(is_folder);
        let facts =
            |link: PathBuf| fs::read_to_string(process.join("fdinfo").join(link.file_name()?)).ok();
        let mut owners = links.filter_map(facts).filter_map(|facts| owner(&facts));
        owners.any(has_ended)
    };
    let number = |path: PathBuf| path.file_name()?.to_str()?.parse().ok();
    let pids = children(Path::new("/proc")).filter_map(number);
    pids.filter(is_heir).collect()
}

/// From a line such as `lock: 1: FLOCK ADVISORY WRITE 4711 08:01:1234 0 EOF`.
fn owner(descriptor_facts: &str) -> Option<i32> {
    let line = (descriptor_facts.lines()).find(|line| line.starts_with("lock:"))?;
    let mut words = line.split_whitespace().skip_while(|&word| word != "WRITE");
    words.nth(1)?.parse().ok()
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
