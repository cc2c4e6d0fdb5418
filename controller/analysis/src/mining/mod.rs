//! What the target's binary knows about its input: words, constants, and the code that uses them.

mod code;
mod comparisons;
mod data;
mod embedded;
mod error;
mod frontier;
mod functions;
mod harm;
mod harvest;
mod image;
mod keywords;
mod knowledge;
mod libraries;
#[cfg(test)]
pub(crate) mod project;
mod script;
mod system_calls;
#[cfg(test)]
mod tests;
mod text;
mod ubsan;
mod vocabulary;

use error::check_cancel;
use frontier::CodeMap;
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_engine::harm::Effects;
use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use vocabulary::Vocabulary;

pub use error::MiningError;
pub use frontier::FrontierFunction;
pub use functions::{Function, Functions};
pub use image::{Image, MAX_NAME_BYTES};
pub use knowledge::Knowledge;

const MAX_LIBRARIES: usize = 64;
const MAX_SYSTEM_LIBRARIES: usize = 6;

/// Mines the ELF file or script at `path`, and the shared libraries that belong to it.
///
/// `library_path` stands for `LD_LIBRARY_PATH`. Setting `cancel` ends the work with
/// [`MiningError::Stopped`].
pub fn mine(
    path: &Path,
    library_path: &[PathBuf],
    cancel: &Cancel,
) -> Result<Knowledge, MiningError> {
    check_cancel(cancel)?;
    let mut vocabulary = Vocabulary::default();
    let mut code_map = CodeMap::default();
    if let Some(source) = script::read(path)? {
        script::harvest(&source, &mut vocabulary);
        vocabulary.hazards.effects = Effects::ALL;
        let note = "the target is a script: only its quoted strings were mined".to_owned();
        return Ok(Knowledge::new(vocabulary, code_map, Some(note)));
    }

    let image = Image::load(path, cancel)?;
    let inherited = libraries::inherited_paths(path, &image.links);
    let mut pending = VecDeque::from(libraries::needed(path, &image.links, &[], library_path));
    // A program without any instrumentation is traced together with its libraries, which often
    // hold all of its parser. The first few are its own, and the rest are those of libraries.
    let is_bare = image.guards.is_empty() && image.map_pointer.is_none() && !image.has_counters;
    let mut system_libraries = if is_bare { MAX_SYSTEM_LIBRARIES } else { 0 };
    let mut notes = harvest::harvest(image, &mut vocabulary, &mut code_map, cancel)?;

    let mut seen = HashSet::new();
    while let Some(library) = pending.pop_front() {
        if seen.len() == MAX_LIBRARIES || !seen.insert(library.clone()) {
            continue;
        }
        let is_traced = system_libraries > 0;
        system_libraries = system_libraries.saturating_sub(1);
        let mined = libraries::load_own(&library, is_traced, cancel).and_then(|image| {
            let Some(image) = image else {
                let hazards = &mut vocabulary.hazards;
                hazards.effects = hazards.effects | libraries::imported_effects(&library);
                return Ok(());
            };
            let links = &image.links;
            pending.extend(libraries::needed(&library, links, &inherited, library_path));
            harvest::harvest(image, &mut vocabulary, &mut code_map, cancel).map(drop)
        });
        match mined {
            Ok(()) => {}
            Err(MiningError::Stopped) => return Err(MiningError::Stopped),
            Err(error) => {
                vocabulary.hazards.effects = Effects::ALL;
                notes.push(format!("skipped a library: {error}"));
            }
        }
    }
    if code_map.is_empty() {
        notes.push("no coverage guards were found, so there is no frontier".to_owned());
    }
    check_cancel(cancel)?;
    let note = (!notes.is_empty()).then(|| notes.join("; ").replace(char::is_control, " "));
    Ok(Knowledge::new(vocabulary, code_map, note))
}
