//! Tells the harness's source files from those of the code under test.

use crate::fault::{Fault, Frame, HARNESS_ENTRY, is_runtime_source, names};
use fuzzpilot_analysis::source;
use fuzzpilot_base::cancel::Cancel;
use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

const ENTRIES: [&str; 4] = [
    HARNESS_ENTRY,
    "LLVMFuzzerInitialize",
    "rust_fuzzer_test_input",
    "__libfuzzer_sys_run",
];
const HARNESS_WORDS: [&str; 6] = [
    "fuzz",
    "fuzzer",
    "fuzzers",
    "fuzzing",
    "harness",
    "harnesses",
];
/// A header from elsewhere does not show that the code under test is there.
const UNIT_EXTENSIONS: [&str; 6] = ["c", "cc", "cpp", "cxx", "c++", "rs"];
const TEST_FOLDERS: [&str; 2] = ["test", "tests"];

/// The source files that are the harness's alone.
pub struct Harness(BTreeSet<PathBuf>);

impl Harness {
    /// No name counts unless the code under test is known to be in other files: a small target may
    /// share one file with its harness, and a whole project may lie in a folder called `fuzz`.
    pub fn of<'a>(faults: impl Iterator<Item = &'a Fault>, cancel: &Cancel) -> Self {
        let [mut entries, mut callers, mut drivers, mut files] = [const { BTreeSet::new() }; 4];
        let mut modules = BTreeSet::new();
        for fault in faults {
            let own = || fault.own_frames().filter(|frame| frame.has_source());
            files.extend(own().map(file_of));
            drivers.extend(
                fault
                    .stack
                    .iter()
                    .filter(|frame| frame.function == "main")
                    .map(file_of),
            );
            modules.extend(own().map(|frame| &frame.module));
            if let Some(entry) = own().find(|frame| is_entry(frame)) {
                entries.insert(file_of(entry));
                if own().next().is_some_and(|site| site.file != entry.file) {
                    callers.insert(file_of(entry));
                }
            }
        }
        let compiled = modules
            .into_iter()
            .flat_map(|module| source::files(module.as_ref(), cancel));
        let is_own = |file: &PathBuf| {
            let is_unit = file
                .extension()
                .is_some_and(|end| UNIT_EXTENSIONS.iter().any(|one| end == *one));
            is_unit && file.is_absolute() && !is_runtime_source(&file.to_string_lossy())
        };
        files.extend(compiled.filter(is_own).map(|file| direct(&file)));

        let is_tested = |file: &&PathBuf| {
            !(entries.contains(*file) || drivers.contains(*file) || is_named_so(file))
        };
        let tested: Vec<&PathBuf> = files.iter().filter(is_tested).collect();
        // Without an entry point, as with a plain `main`, the folder of that function is meant.
        let folders = entries
            .iter()
            .chain(&drivers)
            .filter_map(|file| file.parent())
            .filter(|folder| {
                let is_for_tests = TEST_FOLDERS.iter().any(|name| folder.ends_with(name));
                (is_named_so(folder) || is_for_tests)
                    && tested.iter().any(|file| !file.starts_with(folder))
            });
        let folders: BTreeSet<&Path> = folders.collect();
        let is_harness = |file: &&PathBuf| {
            let is_apart = !tested.is_empty() || !entries.is_empty() && !entries.contains(*file);
            is_named_so(file) && is_apart
                || file.parent().is_some_and(|folder| folders.contains(folder))
        };
        callers.extend(files.iter().filter(is_harness).cloned());
        Self(callers)
    }

    pub fn holds(&self, frame: &Frame) -> bool {
        is_entry(frame) || self.0.contains(&file_of(frame))
    }
}

fn is_entry(frame: &Frame) -> bool {
    ENTRIES.contains(&names::short(&frame.function))
        || frame.function == "main" && is_named_so(frame.file.as_ref())
}

/// Whole words only, so `fuzzy.c` is not meant.
fn is_named_so(path: &Path) -> bool {
    let words = names::words(&path.file_stem().unwrap_or_default().to_string_lossy());
    let is_telling = |word: &String| {
        HARNESS_WORDS.iter().any(|end| word.ends_with(end))
            || word.starts_with("fuzz") && !word.starts_with("fuzzy")
    };
    words.iter().any(is_telling)
}

fn file_of(frame: &Frame) -> PathBuf {
    direct(frame.file.as_ref())
}

/// A build in another folder names its sources like `build/../fuzz/input.c`.
fn direct(path: &Path) -> PathBuf {
    let mut direct = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(direct.pop()),
            _ => direct.push(part),
        }
    }
    direct
}
