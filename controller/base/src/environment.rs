//! Environment variables as a value.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

/// A copy of an environment. The real one is shared by all threads, and afl-fuzz changes it.
pub type Environment = BTreeMap<OsString, OsString>;

/// A variable's text without the space around it. A blank variable counts as unset.
pub fn variable(environment: &Environment, name: &str) -> Option<String> {
    let value = environment.get(OsStr::new(name))?.to_string_lossy();
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Whether a shell can set a variable with this name.
pub fn is_variable_name(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Removes the variables whose names begin with any of `prefixes`.
pub fn remove_prefixed(environment: &mut Environment, prefixes: &[&str]) {
    let has = |name: &OsStr, prefix: &str| name.as_encoded_bytes().starts_with(prefix.as_bytes());
    environment.retain(|name, _| !prefixes.iter().any(|prefix| has(name, prefix)));
}
