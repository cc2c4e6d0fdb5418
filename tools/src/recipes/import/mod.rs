//! Converts grammars, format specifications and the C++ FuzzPilot's recipes.

mod cpp_recipe;

use super::files::{checked_json, expand_folders, save};
use crate::Context;
use anyhow::{Result, anyhow};
use fuzzpilot_engine::recipe::Recipe;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// Which files to convert.
pub struct Request {
    /// Grammars, specifications, old recipes, or folders of old recipes.
    pub files: Vec<PathBuf>,
    /// The folder for the new recipes, which keep their file names.
    pub output: PathBuf,
    pub overwrite: bool,
}

/// What became of one file.
pub struct Conversion {
    pub file: PathBuf,
    pub destination: PathBuf,
    /// What was not carried over, or why nothing was.
    pub losses: Result<Vec<String>>,
}

pub fn run(request: &Request, _: &Context) -> Result<Vec<Conversion>> {
    let mut written = HashSet::new();
    let convert = |file: PathBuf| {
        let name = [file.file_stem().unwrap_or_default(), ".json".as_ref()].join(OsStr::new(""));
        let destination = request.output.join(name);
        let losses = match written.contains(&destination) {
            true => Err(anyhow!(
                "another file of this name became {}; rename one",
                destination.display()
            )),
            false => import(&file, &destination, request.overwrite),
        };
        written.extend(losses.is_ok().then(|| destination.clone()));
        Conversion {
            file,
            destination,
            losses,
        }
    };
    let files = expand_folders(&request.files)?;
    Ok(files.into_iter().map(convert).collect())
}

fn import(file: &Path, destination: &Path, may_replace: bool) -> Result<Vec<String>> {
    let (recipe, losses) = match convert_old_recipe(file) {
        // An old recipe may be called `grammar.json` too, so that reading comes first.
        Err(_) if fuzzpilot_grammars::is_importable(file) => (convert_grammar(file)?, Vec::new()),
        converted => converted?,
    };
    save(destination, &checked_json(&recipe)?, may_replace).map(|()| losses)
}

fn convert_old_recipe(file: &Path) -> Result<(Recipe, Vec<String>)> {
    let fields = Recipe::load_fields(file).map_err(|cause| anyhow!("{cause}"))?;
    cpp_recipe::convert(fields)
}

/// The caller names `file`, so an error does that only if its fault lies in another.
fn convert_grammar(file: &Path) -> Result<Recipe> {
    fuzzpilot_grammars::import_file(file).map_err(|error| match error.line {
        _ if error.path.file_name() != file.file_name() => error.into(),
        Some(line) => anyhow!("line {line}: {}", error.cause),
        None => anyhow!(error.cause),
    })
}
