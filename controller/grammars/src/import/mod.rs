//! Reads grammar files, together with the lexers and keyword tables that spell their tokens.

mod antlr;
mod cursor;
mod files;
mod guess;
mod lemon;
mod lexer;
mod regex;
mod scanner;
mod spelling;
#[cfg(test)]
mod tests;
mod tree_sitter;
mod yacc;

pub use files::{Files, MAX_FILE_BYTES};

use crate::ImportError;
use crate::definition::Definition;
use crate::grammar::Grammar;
use cursor::Fault;
use files::{MAX_TEXT_BYTES, has_extension, plain_name};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

const ANTLR_EXTENSIONS: [&str; 1] = ["g4"];
const YACC_EXTENSIONS: [&str; 7] = ["y", "yy", "ypp", "yxx", "yacc", "lemon", "lem"];
const TREE_SITTER_NAME: &str = "grammar.json";
const MAX_NEIGHBOURS: usize = 65_536;

/// Whether the file's name is that of a grammar which [`import`] reads.
pub fn is_grammar(path: &Path) -> bool {
    has_extension(path, &ANTLR_EXTENSIONS)
        || has_extension(path, &YACC_EXTENSIONS)
        || plain_name(path) == TREE_SITTER_NAME
}

/// Whether [`import`] may want the file, as a grammar or to spell a grammar's tokens.
pub fn is_grammar_or_lexer(path: &Path) -> bool {
    is_grammar(path) || spelling::is_scanner(path) || spelling::may_list_keywords(path)
}

/// Imports the grammar at `place` in `files`.
pub fn import(files: &Files, place: usize) -> Result<Grammar, ImportError> {
    let is_json = has_extension(files.paths[place], &["json"]);
    let source = files.source(
        place,
        if is_json {
            MAX_FILE_BYTES
        } else {
            MAX_TEXT_BYTES
        },
    )?;
    let path = &source.path;
    let mut name = plain_name(path).split('.').next().unwrap_or("").to_owned();
    let mut warning = None;
    let parser = if has_extension(path, &ANTLR_EXTENSIONS) {
        antlr::read(&source, files)?
    } else if is_json {
        let (own_name, parser) = tree_sitter::read(&source)?;
        name = own_name;
        parser
    } else {
        let parser = match lemon::is_lemon(&source.text) {
            true => lemon::read(&source.text),
            false => yacc::read(&source.text),
        };
        let mut parser = parser.map_err(|fault| source.error(fault))?;
        warning = parser.spell_from_lexers(&source, files).err();
        parser
    };
    let definition = parser
        .guess_spellings()
        .map_err(|cause| ImportError::new(path, None, cause))?;
    let mut grammar = Grammar::new(&definition, &name, path)?;
    grammar.warning = warning;
    Ok(grammar)
}

/// Imports a grammar with the help of the files in its folder.
pub(crate) fn import_from_folder(path: &Path) -> Result<Grammar, ImportError> {
    let folder = path.parent().unwrap_or(Path::new(""));
    let entries = fs::read_dir(Path::new(".").join(folder))
        .into_iter()
        .flatten();
    let entries = entries.flatten().take(MAX_NEIGHBOURS);
    let mut paths: Vec<PathBuf> = entries
        .map(|entry| folder.join(entry.file_name()))
        .collect();
    paths.retain(|other| other != path && is_grammar_or_lexer(other));
    paths.sort();
    paths.insert(0, path.to_owned());
    let read = |place: usize| {
        // Opening a pipe would wait for ever.
        if !fs::metadata(&paths[place])?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut bytes = Vec::new();
        let mut head = File::open(&paths[place])?.take(MAX_FILE_BYTES as u64 + 1);
        head.read_to_end(&mut bytes).map(|_| bytes)
    };
    let paths = paths.iter().map(PathBuf::as_path).collect();
    import(&Files { paths, read: &read }, 0)
}

/// `uses` holds names that must be rules, each with the offset at which it is used.
fn check_defined(uses: &[(impl AsRef<str>, usize)], definition: &Definition) -> Result<(), Fault> {
    let mut uses = uses.iter().map(|(name, at)| (name.as_ref(), *at));
    match uses.find(|(name, _)| !definition.rules.contains_key(*name)) {
        Some((name, at)) => Err(Fault {
            at,
            cause: format!("nothing defines `{name}`"),
        }),
        None => Ok(()),
    }
}
