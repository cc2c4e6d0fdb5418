//! Finds the shared libraries that belong to a target, in the loader's search order.

use super::MiningError;
use super::image::{self, Image, Links};
use super::system_calls::SystemCall;
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_engine::harm::Effects;
use object::{Object, ObjectSymbol, ReadCache};
use std::fs::File;
use std::path::{Path, PathBuf};

const SYSTEM_DIRECTORIES: [&str; 9] = [
    "/usr/local/lib",
    "/usr/lib/x86_64-linux-gnu",
    "/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/lib/aarch64-linux-gnu",
    "/usr/lib64",
    "/lib64",
    "/usr/lib",
    "/lib",
];

/// Language and sanitizer runtimes, which toolchains often ship in a directory of their own.
const RUNTIMES: [&str; 12] = [
    "ld-linux",
    "libc.so",
    "libm.so",
    "libgcc_s.",
    "libstdc++.",
    "libc++",
    "libunwind.",
    "libclang_rt.",
    "libasan.",
    "libubsan.",
    "libtsan.",
    "libpthread.",
];

/// The directories that `owner` passes on to its libraries: RPATH does that, RUNPATH does not.
pub(super) fn inherited_paths(owner: &Path, links: &Links) -> Vec<PathBuf> {
    match links.runpath {
        Some(_) => Vec::new(),
        None => expand(owner, links.rpath.as_deref()),
    }
}

/// The files that the loader would pick for the `DT_NEEDED` entries of `owner`.
pub(super) fn needed(
    owner: &Path,
    links: &Links,
    inherited: &[PathBuf],
    library_path: &[PathBuf],
) -> Vec<PathBuf> {
    let mut directories = inherited_paths(owner, links);
    if links.runpath.is_none() {
        directories.extend_from_slice(inherited);
    }
    directories.extend_from_slice(library_path);
    directories.extend(expand(owner, links.runpath.as_deref()));
    directories.extend(SYSTEM_DIRECTORIES.map(PathBuf::from));
    let locate = |name: &String| {
        let found = if name.contains('/') {
            Some(PathBuf::from(name)).filter(|path| path.is_file())
        } else {
            let mut candidates = directories.iter().map(|directory| directory.join(name));
            candidates.find(|path| path.is_file())
        };
        found?.canonicalize().ok()
    };
    let is_runtime = |name: &String| RUNTIMES.iter().any(|runtime| name.starts_with(runtime));
    let names = links.needed.iter().filter(|name| !is_runtime(name));
    names.filter_map(locate).collect()
}

/// Loads `library` unless it is an uninstrumented part of the system that is not traced.
pub(super) fn load_own(
    library: &Path,
    is_traced: bool,
    cancel: &Cancel,
) -> Result<Option<Image>, MiningError> {
    let is_system = SYSTEM_DIRECTORIES
        .iter()
        .any(|directory| library.parent() == Some(Path::new(directory)));
    if is_system && !is_traced && !image::is_instrumented(library)? {
        return Ok(None);
    }
    Image::load(library, cancel).map(Some)
}

/// What a library that is not mined can do, judged by the functions that it imports.
pub(super) fn imported_effects(library: &Path) -> Effects {
    let judge = || {
        let cache = ReadCache::new(File::open(library).ok()?);
        let file = object::File::parse(&cache).ok()?;
        let imports = file.dynamic_symbols().filter(ObjectSymbol::is_undefined);
        let calls = imports.filter_map(|symbol| SystemCall::named(symbol.name().ok()?));
        Some(calls.fold(Effects::NONE, |all, call| all | call.effects()))
    };
    judge().unwrap_or(Effects::ALL)
}

fn expand(owner: &Path, list: Option<&str>) -> Vec<PathBuf> {
    let owner = owner.canonicalize().unwrap_or_else(|_| owner.to_owned());
    let origin = owner.parent().unwrap_or(&owner).to_string_lossy();
    let entries = list.into_iter().flat_map(|list| list.split(':'));
    entries
        .map(|entry| entry.replace("${ORIGIN}", "$ORIGIN"))
        .map(|entry| entry.replace("$ORIGIN", &origin).into())
        .collect()
}
