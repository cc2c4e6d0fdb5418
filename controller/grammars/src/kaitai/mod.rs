//! Recipes from Kaitai Struct specs (`.ksy`).
//!
//! A spec says how to read a format. To write one, `generate` follows the spec as a parser would,
//! but invents each field. Whenever an expression decides something, such as a size or a case,
//! `solve` changes the earlier fields that it reads until it gives the wanted result.

mod attribute;
mod draft;
mod eval;
mod expr;
mod fields;
mod generate;
mod instances;
mod layout;
mod load;
mod pass;
mod recipe;
mod repeats;
mod solve;
mod spec;
mod substreams;
mod template;
#[cfg(test)]
mod tests;
mod value;
mod yaml;

pub use spec::Spec;

use crate::ImportError;
use fuzzpilot_engine::recipe::Recipe;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The limit of one file. The largest public spec has a third of this.
pub const MAX_SPEC_BYTES: usize = 512 << 10;

/// Whether the file is named like a spec.
pub fn is_spec(path: &Path) -> bool {
    (path.extension()).is_some_and(|extension| extension.eq_ignore_ascii_case("ksy"))
}

/// Makes a recipe from a spec, whose imports lie beside it or in a folder above.
pub fn import_file(path: &Path) -> Result<Recipe, ImportError> {
    let refuse = |cause: io::Error| ImportError::new(path, None, cause);
    let text = read_file(path).map_err(refuse)?;
    // Imports are sought in the folders above, which a relative path does not name.
    let path = std::path::absolute(path).map_err(refuse)?;
    Spec::load(&path, &text, &|import| read_file(import).ok())?.recipe(&[])
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a named pipe would wait for a writer.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let mut bytes = Vec::new();
    let mut file = File::open(path)?.take(MAX_SPEC_BYTES as u64 + 1);
    file.read_to_end(&mut bytes).map(|_| bytes)
}
