//! Reads YAML into a tree of bounded size, and finds the line of a key.

use super::MAX_SPEC_BYTES;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use std::cell::Cell;
use std::fmt;

/// Aliases can make the tree far larger than its file.
const MAX_TREE_BYTES: usize = 32 * MAX_SPEC_BYTES;
/// The YAML library's time for each token grows with the number of open brackets.
const MAX_OPEN_BRACKETS: usize = 128;
/// This also bounds the open brackets if closing ones hide in strings.
const MAX_BRACKETS: usize = 8192;

/// This is a node of a YAML document. Booleans, fractions and keys are kept as text.
#[derive(Debug)]
pub enum Yaml {
    Null,
    Number(i128),
    Text(String),
    List(Vec<Yaml>),
    Map(Vec<(String, Yaml)>),
}

impl Yaml {
    /// An error is a line and a cause.
    pub fn parse(text: &str) -> Result<Self, (usize, String)> {
        check_characters(text)?;
        let room = Cell::new(MAX_TREE_BYTES);
        let tree = Reader(&room).deserialize(serde_norway::Deserializer::from_str(text));
        tree.map_err(|cause| {
            (
                cause.location().map_or(1, |at| at.line()),
                cause.to_string(),
            )
        })
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let entry = self.entries().iter().find(|(name, _)| name == key);
        let value = entry.map(|(_, value)| value);
        value.filter(|value| !matches!(value, Self::Null))
    }

    pub fn entries(&self) -> &[(String, Self)] {
        match self {
            Self::Map(entries) => entries,
            _ => &[],
        }
    }

    /// A single value counts as a list of one.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            single => std::slice::from_ref(single),
        }
    }

    pub fn text(&self) -> Option<String> {
        match self {
            Self::Number(number) => Some(number.to_string()),
            Self::Text(text) => Some(text.clone()),
            _ => None,
        }
    }

    /// The node as the text of an expression, in which a list needs no quotes.
    pub fn source(&self) -> String {
        match self {
            Self::List(items) => {
                let items: Vec<String> = items.iter().map(Self::source).collect();
                format!("[{}]", items.join(", "))
            }
            other => other.text().unwrap_or_default(),
        }
    }

    pub fn text_of(&self, key: &str) -> Option<String> {
        self.get(key)?.text()
    }
}

/// The line reached by seeking each of `trail` in turn, such as `types:` and then `id: name`.
/// The YAML library keeps no positions in a document that it accepts.
pub fn line_of(text: &str, trail: &[String]) -> usize {
    let lines: Vec<&str> = text.lines().collect();
    let mut found = 0;
    for step in trail {
        let is_here = |line: &&str| {
            let rest = line.trim_start_matches([' ', '-']).strip_prefix(step);
            rest.is_some_and(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
        };
        found += lines[found..].iter().position(is_here).unwrap_or(0);
    }
    found + 1
}

/// Refuses what the YAML library would be slow on, or would refuse without naming the line.
fn check_characters(text: &str) -> Result<(), (usize, String)> {
    let (mut open, mut all) = (0_usize, 0);
    for (index, line) in text.lines().enumerate() {
        for byte in line.bytes() {
            match byte {
                b'[' | b'{' => (open, all) = (open + 1, all + 1),
                b']' | b'}' => open = open.saturating_sub(1),
                b'\t' | b'\r' => continue,
                _ if byte.is_ascii_control() => {
                    return Err((
                        index + 1,
                        format!("the control character {byte:#04x} is not allowed"),
                    ));
                }
                _ => continue,
            }
            if open > MAX_OPEN_BRACKETS || all > MAX_BRACKETS {
                let cause = format!("over {MAX_BRACKETS} brackets, or {MAX_OPEN_BRACKETS} open");
                return Err((index + 1, cause));
            }
        }
    }
    Ok(())
}

/// The reader holds the number of bytes by which the tree may still grow.
#[derive(Clone, Copy)]
struct Reader<'a>(&'a Cell<usize>);

impl Reader<'_> {
    fn charge<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        let room = self.0.get().checked_sub(bytes);
        self.0
            .set(room.ok_or_else(|| E::custom("aliases make the document too large"))?);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Yaml;

    fn deserialize<D: de::Deserializer<'de>>(self, source: D) -> Result<Yaml, D::Error> {
        self.charge(size_of::<Yaml>())?;
        source.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Yaml;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value without a tag, or a number of up to 64 bits")
    }

    fn visit_unit<E>(self) -> Result<Yaml, E> {
        Ok(Yaml::Null)
    }

    fn visit_none<E>(self) -> Result<Yaml, E> {
        Ok(Yaml::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Yaml, E> {
        Ok(Yaml::Text(value.to_string()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Yaml, E> {
        Ok(Yaml::Number(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Yaml, E> {
        Ok(Yaml::Number(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Yaml, E> {
        Ok(Yaml::Text(format!("{value:?}")))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Yaml, E> {
        self.charge(text.len())?;
        Ok(Yaml::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Yaml, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Yaml::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Yaml, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, value)) = map.next_entry_seed(self, self)? {
            entries.push((key.source(), value));
        }
        Ok(Yaml::Map(entries))
    }
}
