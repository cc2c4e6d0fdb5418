//! Reads recipes from JSON text and files.

use super::{Recipe, RecipeError, limits};
use crate::grammar;
use serde_json::{Map, Value};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

impl Recipe {
    /// Reads a recipe, or a Grammar-Mutator grammar as one. Compiling it does the deeper checks.
    pub fn parse(json: &[u8]) -> Result<Self, RecipeError> {
        limits::within("the size in bytes", json.len(), limits::FILE_BYTES)?;
        let text = std::str::from_utf8(json)?.trim_start_matches('\u{feff}');
        let Value::Object(fields) = serde_json::from_str(text)? else {
            return Err(RecipeError::NotAnObject);
        };
        if grammar::is_foreign(&fields) {
            let grammar =
                grammar::import(serde_path_to_error::deserialize(Value::Object(fields))?)?;
            return Ok(Self {
                grammar,
                ..Self::default()
            });
        }
        let mut fields = with_lowercase_keys(fields)?;
        if let Some(Value::Object(selector)) = fields.get_mut("applies_to") {
            *selector = with_lowercase_keys(std::mem::take(selector))?;
        }
        // A later format's new fields must not hide the real cause.
        if let Some(version) = fields.get("version").and_then(Value::as_u64)
            && version > u64::from(super::FORMAT_VERSION)
        {
            return Err(RecipeError::Version(version.try_into().unwrap_or(u32::MAX)));
        }
        fields.retain(|_, value| !value.is_null());
        Ok(serde_path_to_error::deserialize(Value::Object(fields))?)
    }

    /// Reads a file. A recipe with no name takes the file's.
    pub fn load(path: &Path) -> Result<Self, RecipeError> {
        let file = File::open(path)?;
        limits::within(
            "the size in bytes",
            file.metadata()?.len() as usize,
            limits::FILE_BYTES,
        )?;
        let mut json = Vec::new();
        file.take(limits::FILE_BYTES as u64 + 1)
            .read_to_end(&mut json)?;
        let mut recipe = Self::parse(&json)?;
        if recipe.name.is_empty() {
            recipe.name = path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
        }
        Ok(recipe)
    }
}

fn with_lowercase_keys(fields: Map<String, Value>) -> Result<Map<String, Value>, RecipeError> {
    let mut lowered = Map::new();
    for (key, value) in fields {
        if lowered.insert(key.to_lowercase(), value).is_some() {
            return Err(RecipeError::RepeatedField(key));
        }
    }
    Ok(lowered)
}

/// The `*.json` files of a folder, sorted. Hidden files are editors' scratch copies.
pub fn recipe_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let is_json = path
            .extension()
            .is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
        if is_json && !entry.file_name().as_encoded_bytes().starts_with(b".") && path.is_file() {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}
