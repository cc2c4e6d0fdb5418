//! Source lines of frontier functions, where the target's debug information leads to them.

mod line_table;
mod passages;
mod root;
#[cfg(test)]
mod tests;

use crate::mining::FrontierFunction;
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::files::read_up_to;
use line_table::Place;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

pub use line_table::files;
pub(crate) use passages::squeeze;
pub use root::{holds_many_projects, project_root};

/// How many functions a prompt has room for.
pub const MAX_FUNCTIONS: usize = 16;
const MAX_SOURCE_BYTES: u64 = 32 << 20;
const SOURCE_EXTENSIONS: [&str; 24] = [
    "c", "h", "cc", "cpp", "cxx", "c++", "hh", "hpp", "hxx", "inc", "inl", "ipp", "tcc", "m", "mm",
    "rs", "go", "zig", "swift", "y", "yy", "l", "ll", "rl",
];

/// The source lines of one function that go into a prompt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    /// The base name only: folders would give away the user's name.
    pub file: String,
    /// Where the function begins.
    pub line: u32,
    /// Its first lines and those around its unreached code. `...` stands for lines left out.
    pub text: String,
}

/// Excerpts, by name, for the first 16 of `functions` that lie in `binary`.
///
/// A function whose debug information or source is missing, damaged or too large has none.
pub fn excerpts(
    binary: &Path,
    functions: &[FrontierFunction],
    cancel: &Cancel,
) -> BTreeMap<String, Excerpt> {
    let chosen = in_executable(functions);
    let addresses = (chosen.iter())
        .flat_map(|(entry, function)| function.unreached_addresses.iter().chain([entry]));
    let places = line_table::locate(binary, &addresses.copied().collect(), cancel);

    let mut by_file: BTreeMap<&Path, Vec<(&Place, &FrontierFunction)>> = BTreeMap::new();
    for (entry, function) in chosen {
        if let Some(start) = places.get(&entry) {
            let in_file = by_file.entry(&start.file).or_default();
            in_file.push((start, function));
        }
    }
    let mut excerpts = BTreeMap::new();
    for (path, functions) in by_file {
        if cancel.is_cancelled() {
            break;
        }
        let (Some(source), Some(name)) = (read_source(path), path.file_name()) else {
            continue;
        };
        for (start, function) in functions {
            // Code inlined from other files is mostly the standard library's.
            let unreached = (function.unreached_addresses.iter())
                .filter_map(|address| places.get(address))
                .filter(|place| place.file == start.file)
                .map(|place| place.line);
            let excerpt = Excerpt {
                file: name.to_string_lossy().replace(char::is_control, "?"),
                line: start.line,
                text: passages::select(&source, start.line, unreached.collect()),
            };
            if !excerpt.text.is_empty() {
                excerpts.entry(function.name.clone()).or_insert(excerpt);
            }
        }
    }
    excerpts
}

/// The first functions that have an entry in the executable, each with that address.
pub(crate) fn in_executable(functions: &[FrontierFunction]) -> Vec<(u64, &FrontierFunction)> {
    (functions.iter())
        .filter_map(|function| Some((function.address?, function)))
        .take(MAX_FUNCTIONS)
        .collect()
}

/// The target chooses this path and the text may leave the machine, so it must be source code
/// once links are followed.
pub fn read_source(path: &Path) -> Option<Vec<u8>> {
    let path = fs::canonicalize(path).ok()?;
    let file = fs::metadata(&path).ok()?;
    if !has_source_extension(&path) || !file.is_file() || file.len() > MAX_SOURCE_BYTES {
        return None;
    }
    read_up_to(&path, file.len()).ok()
}

fn has_source_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    (SOURCE_EXTENSIONS.iter()).any(|known| extension.eq_ignore_ascii_case(known))
}
