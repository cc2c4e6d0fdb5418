//! Which sources a program was built from, and how.

use super::source;
use crate::triage::Bug;
use crate::{Context, build};
use fuzzpilot_base::git;
use fuzzpilot_base::shell;
use fuzzpilot_campaign::target::Target;
use object::{Object, ObjectSection};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

const GIT_TIME_LIMIT: Duration = Duration::from_secs(10);
/// How a compiler's name begins in the debug information. gcc adds its flags.
const PRODUCERS: [&str; 3] = ["GNU C", "clang version ", "rustc version "];
const MAX_PRODUCERS: usize = 4;

/// Where the code that has a bug came from, as far as that is known.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Build {
    /// `None` outside a checkout, and if sources have changed since the build.
    pub commit: Option<String>,
    pub has_uncommitted_changes: bool,
    pub is_older_than_sources: bool,
    /// Known for a program from `fpctl build`.
    pub command: Option<String>,
    pub compiler: Option<String>,
}

/// Gives each bug the build of the program or library that it is in, and warns of stale ones.
pub fn describe(bugs: &mut [Bug], targets: &[Target], context: &Context) {
    let mut builds = BTreeMap::new();
    let mut build_of = |module: &Path| {
        let entry = builds.entry(module.canonicalize().unwrap_or_else(|_| module.to_owned()));
        entry.or_insert_with(|| Build::of(module, context)).clone()
    };
    // A stale build matters most when it shows no bug.
    for target in targets {
        let libraries = target
            .libraries(&context.environment, &context.cancel)
            .files;
        let own = libraries.iter().filter(|library| !is_of_system(library));
        own.chain([&target.path])
            .for_each(|module| _ = build_of(module));
    }
    for bug in bugs {
        let module = bug
            .fault
            .own_frames()
            .next()
            .map(|frame| Path::new(&frame.module));
        let module = module
            .filter(|module| module.is_file())
            .or(bug.program.as_deref());
        bug.details.build = Some(build_of(module.unwrap_or(&targets[0].path)));
    }
}

/// An upgrade of the system's headers and libraries is not the user's change.
fn is_of_system(file: &Path) -> bool {
    ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/include"]
        .iter()
        .any(|folder| file.starts_with(folder))
}

impl Build {
    fn of(module: &Path, context: &Context) -> Self {
        let files = fuzzpilot_analysis::source::files(module, &context.cancel);
        let changed: Vec<PathBuf> =
            (files.iter().filter_map(|file| changed_since(file, module))).collect();
        if let Some(file) = changed.first() {
            context.warn(&format!(
                "{module:?} is older than {} of its sources, such as {file:?}: rebuild it, or the results are those of the old code",
                changed.len()
            ));
        }
        let checkout = checkout_of(&files, module).filter(|_| changed.is_empty());
        let state = checkout.map(|root| git::state(&root, &context.environment, GIT_TIME_LIMIT));
        let (commit, is_dirty) = state.unwrap_or_default();
        let quoted = |words: Vec<String>| Vec::from_iter(words.iter().map(shell::quote)).join(" ");
        Self {
            commit,
            has_uncommitted_changes: is_dirty == Some(true),
            is_older_than_sources: !changed.is_empty(),
            command: build::command_of(module).map(quoted),
            compiler: compiler_of(module),
        }
    }
}

/// The user's file behind a compiled one, if it has changed since `module` was made.
fn changed_since(file: &Path, module: &Path) -> Option<PathBuf> {
    if is_of_system(file) {
        return None;
    }
    match build::origin_of(file).filter(|original| original.is_file()) {
        // Only the date differs after a switch to another branch and back.
        Some(original) => (source::is_newer(&original, module)
            && fs::read(&original).ok() != fs::read(file).ok())
        .then_some(original),
        None => source::is_newer(file, module).then(|| file.to_owned()),
    }
}

/// The checkout that holds most of the sources, or with no debug information the program.
fn checkout_of(files: &BTreeSet<PathBuf>, module: &Path) -> Option<PathBuf> {
    let mut counts: BTreeMap<PathBuf, usize> = BTreeMap::new();
    let stand_in = files.is_empty().then_some(module);
    for file in files
        .iter()
        .map(PathBuf::as_path)
        .chain(stand_in)
        .filter(|file| file.is_file())
    {
        let file = build::origin_of(file).unwrap_or_else(|| file.to_owned());
        if let Some(root) = file.ancestors().find(|folder| folder.join(".git").exists()) {
            *counts.entry(root.to_owned()).or_default() += 1;
        }
    }
    let most = counts.into_iter().max_by_key(|(_, count)| *count);
    most.map(|(root, _)| root)
}

fn compiler_of(module: &Path) -> Option<String> {
    let file = fs::read(module).ok()?;
    let elf = object::File::parse(&*file).ok()?;
    let strings = elf.section_by_name(".debug_str")?.data().ok()?;
    let strings = strings.split(|&byte| byte == 0).flat_map(str::from_utf8);
    // AFL++'s runtime is linked in with its own compiler's name, so the first may not be the user's.
    let producers = strings.filter(|text| PRODUCERS.iter().any(|name| text.contains(name)));
    let producers: Vec<&str> = producers.take(MAX_PRODUCERS).collect();
    (!producers.is_empty()).then(|| producers.join("; "))
}
