//! Reads the YAML file into a flat list of settings.

use super::wording::{looks_like_key, shortened};
use fuzzpilot_base::files::read_text;
use serde::de::{Deserialize, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_norway::{Deserializer, Value};
use std::fmt;
use std::path::Path;

pub(super) const MAX_FILE_BYTES: u64 = 256 << 10;
/// The YAML scanner's time grows with the square of the nesting, so this is checked first.
const MAX_BRACKETS: usize = 1000;

/// A lower-case `section.key` and its value, in which numbers and flags are text.
pub(super) type Setting = (String, Value);

pub(super) fn read(path: &Path, sections: &[&str]) -> Result<Vec<Setting>, String> {
    let text = &read_text(path, MAX_FILE_BYTES >> 10)?;
    if text.matches(['[', '{']).count() > MAX_BRACKETS {
        return Err(format!("it opens more than {MAX_BRACKETS} brackets"));
    }
    super::aliases::check(text)?;
    let document = parse(text).map_err(|cause| explain(&cause, text))?;

    let mut settings = Vec::new();
    for (name, value) in entries(document, "the file")? {
        if sections.contains(&name.as_str()) {
            let inner = entries(value, &name)?.into_iter();
            settings.extend(inner.map(|(key, value)| (format!("{name}.{key}"), value)));
        } else {
            settings.push((name, value));
        }
    }
    Ok(settings)
}

fn parse(text: &str) -> serde_norway::Result<Value> {
    let mut document: Value = serde_norway::from_str(text)?;
    if document.is_mapping() {
        AsWritten(&mut document).deserialize(Deserializer::from_str(text))?;
    }
    document.apply_merge()?;
    Ok(document)
}

fn explain(error: &serde_norway::Error, text: &str) -> String {
    let rest = error.location().and_then(|at| text.get(at.index()..));
    match rest.and_then(|rest| rest.chars().next()) {
        Some('@') => format!("{error}; put @@ in quotes"),
        Some('\t') => format!("{error}; indent with spaces, not tabs"),
        _ => error.to_string(),
    }
}

/// A second pass that restores the spelling of numbers and flags, so that an argument such as
/// `1.10` or `0x20` reaches the target unchanged.
struct AsWritten<'a>(&'a mut Value);

impl<'de> DeserializeSeed<'de> for AsWritten<'_> {
    type Value = ();

    fn deserialize<D: serde::Deserializer<'de>>(self, source: D) -> Result<(), D::Error> {
        match self.0 {
            Value::Number(_) | Value::Bool(_) => {
                String::deserialize(source).map(|text| *self.0 = Value::String(text))
            }
            Value::Sequence(_) => source.deserialize_seq(self),
            Value::Mapping(_) => source.deserialize_map(self),
            _ => IgnoredAny::deserialize(source).map(drop),
        }
    }
}

impl<'de> Visitor<'de> for AsWritten<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list or a map")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<(), A::Error> {
        for item in self.0.as_sequence_mut().into_iter().flatten() {
            source.next_element_seed(AsWritten(item))?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<(), A::Error> {
        for (_, value) in self.0.as_mapping_mut().into_iter().flatten() {
            source.next_entry_seed(std::marker::PhantomData::<IgnoredAny>, AsWritten(value))?;
        }
        Ok(())
    }
}

fn entries(value: Value, place: &str) -> Result<Vec<Setting>, String> {
    let misshapen =
        || format!("{place} must hold `key: value` lines, with a space after the colon");
    let setting = |(key, value)| match scalar(&key).filter(|key| !key.contains(':')) {
        None => Err(misshapen()),
        Some(key) if looks_like_key(&key) => Ok(("(perhaps a secret)".to_owned(), value)),
        Some(key) => Ok((shortened(&key).to_lowercase(), value)),
    };
    match value {
        Value::Null => Ok(Vec::new()),
        Value::Mapping(mapping) => mapping.into_iter().map(setting).collect(),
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
