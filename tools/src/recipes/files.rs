//! Finds and reads recipes, and saves what the converters make.

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use fuzzpilot_base::files;
use fuzzpilot_base::text::printable_json;
use fuzzpilot_engine::packs::Pack;
use fuzzpilot_engine::playbook::CompiledRecipe;
use fuzzpilot_engine::recipe::{Recipe, recipe_files};
use std::path::{Path, PathBuf};

/// A file or, if there is none of that name, a pack.
pub fn load(source: &Path) -> Result<(Recipe, CompiledRecipe)> {
    let name = source.to_str().filter(|_| !source.is_file());
    let pack = name.and_then(Pack::named);
    let recipe = pack.map_or_else(|| Recipe::load(source), Pack::recipe);
    let loaded =
        recipe.and_then(|recipe| CompiledRecipe::new(&recipe).map(|compiled| (recipe, compiled)));
    let is_like_a_pack = pack.is_none() && source.extension().is_none() && !source.exists();
    let hint = match is_like_a_pack {
        true => "; `fpctl recipe list` names the packs",
        false => "",
    };
    loaded.map_err(|cause| anyhow!("{}: {cause}{hint}", source.display()))
}

pub fn expand_folders(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            let found =
                recipe_files(path).with_context(|| format!("cannot read {}", path.display()))?;
            ensure!(!found.is_empty(), "{} has no *.json file", path.display());
            files.extend(found);
        } else {
            files.push(path.clone());
        }
    }
    Ok(files)
}

/// The text of a recipe's file, once it is certain that a campaign would load it.
pub fn checked_json(recipe: &Recipe) -> Result<String> {
    let json = printable_json(&serde_json::to_string_pretty(recipe)?) + "\n";
    CompiledRecipe::new(&Recipe::parse(json.as_bytes())?)?;
    Ok(json)
}

/// Writes the whole file or nothing, since a campaign may be watching its folder.
pub fn save(path: &Path, text: &str, may_replace: bool) -> Result<()> {
    let name = path.display();
    match path.symlink_metadata() {
        Ok(old) if !old.is_file() => bail!("{name} is not a regular file; name another"),
        Ok(_) if !may_replace => {
            bail!("{name} exists; name another file, or replace it with --overwrite")
        }
        _ => {}
    }
    std::fs::create_dir_all(path.with_file_name(""))
        .with_context(|| format!("cannot write {name}"))?;
    match may_replace {
        true => Ok(files::replace(path, text)?),
        false => Ok(files::create(path, text)?),
    }
}
