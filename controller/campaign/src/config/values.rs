//! Turns the text of a setting into its value. An error says what was expected.

use super::HarnessSettings;
use super::file::scalar;
use super::wording::{looks_like_key, quoted};
use crate::engine::EngineChoice;
use fuzzpilot_base::environment::is_variable_name;
use serde_norway::Value;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

/// Three years: far from any overflow when it is added to a time.
const MAX_SECONDS: f64 = 1e8;

pub(super) fn flag(text: &str) -> Result<bool, String> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err(expected("true or false", text)),
    }
}

pub(super) fn whole<T>(text: &str, range: RangeInclusive<T>) -> Result<T, String>
where
    T: FromStr + PartialOrd + Display,
{
    within("a whole number", text, range)
}

pub(super) fn temperature(text: &str) -> Result<f32, String> {
    within("a number", text, 0.0..=2.0)
}

pub(super) fn seconds(text: &str) -> Result<Duration, String> {
    within("seconds", text, 0.001..=MAX_SECONDS).map(Duration::from_secs_f64)
}

/// `None` for 0, which stands for no limit.
pub(super) fn limit<T>(
    text: &str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, String> {
    if text.parse() == Ok(0.0) {
        return Ok(None);
    }
    parse(text)
        .map(Some)
        .map_err(|cause| format!("{cause} (0 is no limit)"))
}

fn within<T>(kind: &str, text: &str, range: RangeInclusive<T>) -> Result<T, String>
where
    T: FromStr + PartialOrd + Display,
{
    match text.replace('_', "").parse() {
        Ok(number) if range.contains(&number) => Ok(number),
        _ => {
            let (least, most) = range.into_inner();
            Err(expected(&format!("{kind} from {least} to {most}"), text))
        }
    }
}

/// Whether the provider is a server.
pub(super) fn provider(text: &str) -> Result<bool, String> {
    match text.to_lowercase().as_str() {
        "openai-compatible" | "openai_compatible" => Ok(true),
        "fake" => Ok(false),
        _ => Err(expected("openai-compatible or fake", text)),
    }
}

pub(super) fn endpoint(text: &str) -> Result<String, String> {
    match text.to_lowercase().split_once("://") {
        Some(("http" | "https", address)) if !address.is_empty() => Ok(text.to_owned()),
        _ => Err("expected a URL that starts with http:// or https://".into()),
    }
}

pub(super) fn key_variable(text: &str) -> Result<String, String> {
    if !is_variable_name(text) || looks_like_key(text) {
        return Err("expected the name of a variable, such as MY_API_KEY, not the key".into());
    }
    Ok(text.to_owned())
}

/// A list, or one string that is split as a shell would.
pub(super) fn arguments(value: &Value) -> Result<Vec<String>, String> {
    let arguments = match value {
        Value::String(line) => shlex::split(line).ok_or("a quote is not closed")?,
        Value::Sequence(items) => (items.iter())
            .map(|item| item.as_str().map(str::to_owned))
            .collect::<Option<_>>()
            .ok_or("an argument is not text; put it in quotes")?,
        _ => return Err("expected a list, such as [\"-x\", \"@@\"]".into()),
    };
    if arguments.iter().any(|argument| argument.contains('\0')) {
        return Err("an argument holds a zero byte".into());
    }
    Ok(arguments)
}

/// Names keep their letter case.
pub(super) fn variables(value: &Value) -> Result<BTreeMap<String, String>, String> {
    let misshapen = || "expected `NAME: value` lines".to_owned();
    let variable = |(name, value): (&Value, &Value)| {
        let (name, value) = scalar(name).zip(scalar(value))?;
        let is_valid = !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0');
        is_valid.then_some((name, value))
    };
    let lines = value.as_mapping().ok_or_else(misshapen)?;
    let variables: Option<_> = lines.iter().map(variable).collect();
    variables.ok_or_else(misshapen)
}

/// Names keep their letter case.
pub(super) fn harnesses(value: &Value) -> Result<BTreeMap<String, HarnessSettings>, String> {
    let misshapen = "expected a section for each harness, with `binary`, `input_dir` and `dict`";
    let mut all = BTreeMap::new();
    for (name, section) in value.as_mapping().ok_or(misshapen)? {
        let (name, mut harness) = (scalar(name).ok_or(misshapen)?, HarnessSettings::default());
        for (key, value) in section.as_mapping().ok_or(misshapen)? {
            let (key, text) = scalar(key).zip(scalar(value)).ok_or(misshapen)?;
            let path = (!text.is_empty()).then(|| text.into());
            match key.to_lowercase().as_str() {
                "binary" => harness.binary = path.unwrap_or_default(),
                "input_dir" => harness.input_dir = path,
                "dict" | "dictionary" => harness.dictionary = path,
                _ => return Err(expected("binary, input_dir or dict", &key)),
            }
        }
        if harness.binary.as_os_str().is_empty() {
            return Err(format!("{} has no binary", quoted(&name)));
        }
        all.insert(name, harness);
    }
    Ok(all)
}

fn expected(kind: &str, text: &str) -> String {
    format!("expected {kind}, found {}", quoted(text))
}

/// A list, or one text with commas between the engines.
pub(super) fn engines(value: &Value) -> Result<Vec<EngineChoice>, String> {
    let items = match value.as_str() {
        Some(text) => text.split(',').map(String::from).collect(),
        None => arguments(value)?,
    };
    items.iter().map(|item| item.parse()).collect()
}
