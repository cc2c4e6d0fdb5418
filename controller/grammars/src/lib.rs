//! Recipes from a format's grammar or specification, or from its samples.

mod definition;
mod error;
mod explorer;
mod grammar;
mod import;
pub mod kaitai;
pub mod syntax;

pub use error::ImportError;
pub use explorer::{Explorer, Tally};
pub use grammar::Grammar;
pub use import::{Files, MAX_FILE_BYTES, import, is_grammar, is_grammar_or_lexer};

use fuzzpilot_engine::recipe::Recipe;
use std::path::Path;

/// Whether the file's name is one that [`import_file`] reads.
pub fn is_importable(path: &Path) -> bool {
    is_grammar(path) || kaitai::is_spec(path)
}

/// Makes a recipe from a grammar or spec, whose lexer and imports are sought in its folder.
pub fn import_file(path: &Path) -> Result<Recipe, ImportError> {
    if kaitai::is_spec(path) {
        return kaitai::import_file(path);
    }
    import::import_from_folder(path)?.recipe()
}
