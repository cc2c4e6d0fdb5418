//! Reads the YAML file into a flat list of settings.

use super::{keys, shortened};
use serde_norway::Value;
use std::fs;
use std::path::Path;

pub(super) const MAX_FILE_BYTES: u64 = 256 << 10;
/// The YAML scanner's time grows with the square of the nesting, so this is checked first.
const MAX_BRACKETS: usize = 1000;

/// A lower-case `section.key` and its value.
pub(super) type Setting = (String, Value);

pub(super) fn read(path: &Path) -> Result<Vec<Setting>, String> {
    let file = fs::metadata(path).map_err(|cause| cause.to_string())?;
    if !file.is_file() {
        return Err("it is not a regular file".into());
    }
    if file.len() > MAX_FILE_BYTES {
        return Err(format!("it is larger than {} KiB", MAX_FILE_BYTES >> 10));
    }
    let text = fs::read_to_string(path).map_err(|cause| cause.to_string())?;
    if text.matches(['[', '{']).count() > MAX_BRACKETS {
        return Err(format!("it opens more than {MAX_BRACKETS} brackets"));
    }
    let mut document: Value = serde_norway::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|cause| cause.to_string())?;
    document.apply_merge().map_err(|cause| cause.to_string())?;

    let mut settings = Vec::new();
    for (name, value) in entries(document, "the file")? {
        if keys::sections().any(|section| section == name) {
            let inner = entries(value, &name)?.into_iter();
            settings.extend(inner.map(|(key, value)| (format!("{name}.{key}"), value)));
        } else {
            settings.push((name, value));
        }
    }
    Ok(settings)
}

fn entries(value: Value, place: &str) -> Result<Vec<Setting>, String> {
    let misshapen = || format!("{place} must hold `key: value` lines");
    match value {
        Value::Null => Ok(Vec::new()),
        Value::Mapping(mapping) => mapping
            .into_iter()
            .map(|(key, value)| {
                let key = scalar(&key).ok_or_else(misshapen)?;
                Ok((shortened(&key).to_lowercase(), value))
            })
            .collect(),
        _ => Err(misshapen()),
    }
}

/// A single value as text, so that quoting it makes no difference.
pub(super) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some(String::new()),
        Value::Bool(flag) => Some(flag.to_string()),
        Value::Number(number) => Some(number.to_string()),
        Value::String(text) => Some(text.trim().to_owned()),
        _ => None,
    }
}
