//! Finds a file that the running target writes under an absolute name. No scratch folder keeps a
//! second copy of the target away from such a file, and the two would make each other crash.

use fuzzpilot_base::files::read_up_to;
use fuzzpilot_campaign::afl::setup;
use fuzzpilot_campaign::target::Target;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

/// A program's strings come before its debug information.
const MAX_SCANNED_BYTES: u64 = 64 << 20;
const MAX_NAMES: usize = 4096;
/// A harness may remove its file after each input, so a missing one is looked for repeatedly.
const LOOKS: usize = 50;
const LOOK_INTERVAL: Duration = Duration::from_millis(1);

/// A file that the target's program or arguments name, and that has changed since `instance` began.
pub(super) fn find(target: &Target, instance: &Path) -> Option<PathBuf> {
    // afl-fuzz writes this file just before it first runs the target.
    let began = instance
        .join(setup::FILE_NAME)
        .metadata()
        .ok()?
        .modified()
        .ok()?;
    let has_changed = |path: &Path| {
        let changed = path.metadata().and_then(|file| file.modified());
        changed.is_ok_and(|time| time >= began)
    };
    let program = read_up_to(&target.path, MAX_SCANNED_BYTES).unwrap_or_default();
    let strings = program
        .split(|&byte| byte == 0)
        .filter(|bytes| bytes.starts_with(b"/"));
    let strings = strings.filter_map(|bytes| std::str::from_utf8(bytes).ok());
    let arguments = target.args.iter().flat_map(|word| word.split('='));
    let names = arguments.chain(strings).map(Path::new).filter(|name| {
        name.is_absolute() && !name.starts_with("/proc") && !name.starts_with("/sys")
    });
    let mut names: BTreeSet<&Path> = names.take(MAX_NAMES).collect();
    for _ in 0..LOOKS {
        if let Some(name) = names
            .iter()
            .find(|name| name.is_file() && has_changed(name))
        {
            return Some(name.into());
        }
        names.retain(|name| {
            name.parent().is_some_and(has_changed) && (name.is_file() || !name.exists())
        });
        if names.is_empty() {
            break;
        }
        thread::sleep(LOOK_INTERVAL);
    }
    None
}
