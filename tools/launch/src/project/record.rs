//! Records each call of a compiler during a project's own build, and tells which made a library.
//!
//! The stand-in for the compiler leaves the name of its record in each object. That note survives
//! archiving and linking, so any library shows which calls went into it, whatever built it.

use super::Unit;
use crate::folder::{files_below, write_if_changed};
use crate::names;
use anyhow::{Context as _, Result};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::process::find_program;
use fuzzpilot_base::{files, shell};
use memchr::memmem;
use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const NOTE: &str = "fpctl-unit-";
const NAME_BYTES: usize = 10;
/// Makefiles often name their compiler outright.
const COMPILERS: [(&str, &str); 2] = [("clang", "cc gcc clang"), ("clang++", "c++ g++ clang++")];
const MAX_RECORD_BYTES: u64 = 4 << 20;

/// What a build compiled.
#[derive(Default)]
pub struct Recorded {
    /// The units that went into a library.
    pub members: Vec<Unit>,
    /// All units, those of programs too. A source may be there with several sets of flags.
    pub all: Vec<Unit>,
    /// The system's libraries that were linked.
    pub link_flags: Vec<String>,
}

/// Writes the stand-ins into `folder`. They do not optimise, as only their records are used.
pub fn write_compilers(folder: &Path, records: &Path, environment: &Environment) -> Result<()> {
    let template = shell::quote(records.join("X".repeat(NAME_BYTES)));
    for (compiler, aliases) in COMPILERS {
        let real = find_program(compiler, environment).context("install the package clang")?;
        let script = format!(
            "#!/bin/sh\nrecord=$(mktemp {template})\n\
             printf '%s\\0' \"$PWD\" {compiler} \"$@\" >\"$record\"\n\
             exec {} \"$@\" -O0 -g0 -fno-lto -fcommon -Wno-error -Qunused-arguments \
             -Xclang -record-command-line -Xclang \"{NOTE}${{record##*/}}\"\n",
            shell::quote(real)
        );
        for alias in aliases.split(' ').map(|alias| folder.join(alias)) {
            write_if_changed(&alias, &script)?;
            fs::set_permissions(alias, Permissions::from_mode(0o755))?;
        }
    }
    Ok(())
}

/// Reads the records, the latest first. `work` holds the source's copy and all that was built.
pub fn read(records: &Path, work: &Path) -> Recorded {
    let is_library = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        names::has_extension(path, "a so") || name.contains(".so.")
    };
    let libraries = Vec::from_iter(files_below(work).filter(is_library));
    let noted = BTreeSet::from_iter(libraries.iter().flat_map(|library| notes_in(library)));
    let mut files = Vec::from_iter(files::children(records));
    files.sort_by_cached_key(|file| file.metadata().and_then(|it| it.modified()).ok());
    let mut recorded = Recorded::default();
    for file in files.iter().rev() {
        let bytes = files::read_head(file, MAX_RECORD_BYTES).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let words = Vec::from_iter(text.split_terminator('\0').map(String::from));
        let [folder, compiler, arguments @ ..] = &words[..] else {
            continue;
        };
        let is_probe = |word: &String| {
            let probes = "conftest cmaketmp cmakescratch compilerid meson-private cmakeccompiler";
            names::has_part(
                word.strip_prefix(&*work.to_string_lossy()).unwrap_or(word),
                probes,
            )
        };
        if words.iter().any(|word| is_probe(word) || word == "-E") {
            continue;
        }
        let is_member = noted.contains(&*file.file_name().unwrap_or_default().to_string_lossy());
        for unit in Unit::of_command(folder.as_ref(), arguments, compiler == "clang++") {
            // An assembler takes no note.
            if is_member || names::has_extension(&unit.source, "s S") {
                recorded.members.push(unit.clone());
            }
            recorded.all.push(unit);
        }
        for word in arguments {
            if is_foreign_library(word, &libraries, work) && !recorded.link_flags.contains(word) {
                recorded.link_flags.push(word.clone());
            }
        }
    }
    recorded
}

fn notes_in(library: &Path) -> Vec<String> {
    let bytes = fs::read(library).unwrap_or_default();
    let name_at = |at: usize| bytes.get(at + NOTE.len()..)?.get(..NAME_BYTES);
    let names = memmem::find_iter(&bytes, NOTE).filter_map(name_at);
    (names.map(|name| String::from_utf8_lossy(name).into_owned())).collect()
}

fn is_foreign_library(word: &str, own: &[PathBuf], work: &Path) -> bool {
    let path = Path::new(word.strip_prefix("-L").unwrap_or(word));
    if let Some(name) = word.strip_prefix("-l") {
        let stem = format!("lib{name}.");
        let is_it = |file: &PathBuf| {
            (file.file_name()).is_some_and(|file| file.to_string_lossy().starts_with(&stem))
        };
        return !name.is_empty() && name != "FuzzingEngine" && !own.iter().any(is_it);
    }
    let is_for_linker = word.starts_with("-L") || names::has_extension(path, "a so");
    is_for_linker && path.is_absolute() && !path.starts_with(work) && path.exists()
}
