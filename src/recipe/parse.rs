//! Reads recipes from JSON text and files.

use super::{Recipe, RecipeError, limits};
use crate::grammar;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// Fields whose keys are the user's own names, in which letter case matters.
const FIELDS_OF_NAMES: [&str; 2] = ["grammar", "names"];
/// Fields that only the C++ FuzzPilot's recipes have.
const CPP_FIELDS: [&str; 3] = ["seed_selector", "operator_weights", "dictionary_tokens"];
/// No field may have a longer list, and refusing one here saves the memory to hold it.
const MAX_LIST_ITEMS: usize = grammar::MAX_SYMBOLS;

impl Recipe {
    /// Reads a recipe, or converts a Grammar-Mutator grammar to one. Limits are checked on
    /// compiling.
    pub fn parse(json: &[u8]) -> Result<Self, RecipeError> {
        let fields = parse_object(json)?;
        if grammar::is_grammar_mutator(&fields) {
            let grammar =
                grammar::import(serde_path_to_error::deserialize(Value::Object(fields))?)?;
            return Ok(Self {
                grammar,
                ..Self::default()
            });
        }
        let fields = normalise_fields(fields)?;
        // Check the version first, or a newer format would be reported as unknown fields.
        if let Some(version) = fields.get("version").and_then(Value::as_u64)
            && version > u64::from(super::FORMAT_VERSION)
        {
            return Err(RecipeError::Version(version.try_into().unwrap_or(u32::MAX)));
        }
        if CPP_FIELDS.iter().any(|&field| fields.contains_key(field)) {
            return Err(RecipeError::NeedsImport);
        }
        Ok(serde_path_to_error::deserialize(Value::Object(fields))?)
    }

    /// Reads a file. A recipe with no name takes the file's.
    pub fn load(path: &Path) -> Result<Self, RecipeError> {
        let mut recipe = Self::parse(&read(path)?)?;
        if recipe.name.is_empty() {
            let stem = path.file_stem().unwrap_or_default();
            recipe.name = stem.to_string_lossy().into_owned();
        }
        Ok(recipe)
    }

    /// For importers: a file's JSON object, read by the same rules, whatever its fields are.
    pub fn load_fields(path: &Path) -> Result<Map<String, Value>, RecipeError> {
        normalise_fields(parse_object(&read(path)?)?)
    }
}

fn check_size(bytes: usize) -> Result<(), RecipeError> {
    limits::within("the size in bytes", bytes, limits::MAX_FILE_BYTES)
}

fn read(path: &Path) -> Result<Vec<u8>, RecipeError> {
    let file = File::open(path)?;
    check_size(file.metadata()?.len() as usize)?;
    let mut json = Vec::new();
    file.take(limits::MAX_FILE_BYTES as u64 + 1)
        .read_to_end(&mut json)?;
    Ok(json)
}

fn parse_object(json: &[u8]) -> Result<Map<String, Value>, RecipeError> {
    check_size(json.len())?;
    let text = std::str::from_utf8(json)?.trim_start_matches('\u{feff}');
    match serde_json::from_str(text).map_err(|cause| RecipeError::of_syntax(cause, text))? {
        WithUniqueKeys(Value::Object(fields)) => Ok(fields),
        _ => Err(RecipeError::NotAnObject),
    }
}

/// Puts the names of fields in lower case and drops those that are null, at every depth.
fn normalise_fields(fields: Map<String, Value>) -> Result<Map<String, Value>, RecipeError> {
    let mut normalised = Map::new();
    for (key, mut value) in fields.into_iter().filter(|(_, value)| !value.is_null()) {
        let name = key.trim().to_lowercase();
        match &mut value {
            Value::Object(named) if FIELDS_OF_NAMES.contains(&name.as_str()) => {
                named.values_mut().try_for_each(normalise)?
            }
            value => normalise(value)?,
        }
        if normalised.insert(name, value).is_some() {
            return Err(RecipeError::RepeatedField(key));
        }
    }
    Ok(normalised)
}

fn normalise(value: &mut Value) -> Result<(), RecipeError> {
    match value {
        Value::Object(fields) => *fields = normalise_fields(std::mem::take(fields))?,
        Value::Array(items) => items.iter_mut().try_for_each(normalise)?,
        _ => {}
    }
    Ok(())
}

/// `Value` alone would keep the last of two equal keys, and silently lose tokens or a rule.
struct WithUniqueKeys(Value);

impl<'de> Deserialize<'de> for WithUniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor).map(Self)
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    /// JSON has one kind of number, so `50.0` may stand for a whole one.
    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        let whole = number as i64;
        Ok(if whole as f64 == number {
            whole.into()
        } else {
            number.into()
        })
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(WithUniqueKeys(item)) = list.next_element()? {
            if items.len() == MAX_LIST_ITEMS {
                let message = format_args!("a list is past the limit of {MAX_LIST_ITEMS} items");
                return Err(de::Error::custom(message));
            }
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = object.next_key::<String>()? {
            if fields.contains_key(&key) {
                return Err(de::Error::custom(format_args!("{key:?} is given twice")));
            }
            fields.insert(key, object.next_value::<WithUniqueKeys>()?.0);
        }
        Ok(fields.into())
    }
}

/// The `*.json` files of a folder, sorted. Hidden files are skipped as editors' scratch copies.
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
