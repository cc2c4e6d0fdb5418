//! Grammars: their form in a recipe, their flat tables, and generation from those.

mod anchors;
mod compile;
mod generate;
mod import;
mod mistakes;
mod prune;

pub(crate) use anchors::{Anchor, Sampling, sample_grammar};
pub(crate) use compile::{Tables, compile};
pub(crate) use generate::{Grammar, Sink};
pub(crate) use import::{import, is_grammar_mutator};
pub(crate) use mistakes::warnings;
pub(crate) use prune::retain_alternatives;

use crate::blob::{Blob, BlobVisitor};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::collections::BTreeMap;
use std::fmt;

/// The rule that gives a whole input.
pub const START: &str = "start";
pub const MAX_RULES: usize = 8192;
pub const MAX_SYMBOLS: usize = 262_144;
/// How deep the shortest expansion of a rule may nest.
pub const MAX_SHORTEST_DEPTH: u32 = 64;
/// How many bytes and steps the shortest expansion of an alternative may take.
pub const MAX_SHORTEST_BYTES: u32 = 64 << 10;

/// The rules of a grammar map each name to its alternatives.
pub type Rules = BTreeMap<String, Vec<Alternative>>;

/// An alternative is a list of parts that are expanded one after the other.
#[derive(Clone, Debug, PartialEq)]
pub struct Alternative(pub Vec<Part>);

/// A part is one piece of an alternative.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Part {
    /// Text in which `<name>` expands if `name` is a rule.
    Text(String),
    /// Bytes that are always literal.
    Bytes(#[serde(serialize_with = "Blob::serialize_as_hex")] Blob),
}

/// This error says why a grammar was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GrammarError {
    #[error("there is no rule named `{START}`")]
    NoStart,
    #[error("rule {0:?} has no alternatives")]
    Empty(String),
    #[error("rule {0:?} can never end; give it an alternative that doesn't lead back to it")]
    Endless(String),
    #[error("even the shortest expansion of rule {0:?} nests deeper than {MAX_SHORTEST_DEPTH}")]
    TooDeep(String),
    #[error("an alternative of rule {0:?} always expands to more than {MAX_SHORTEST_BYTES} bytes")]
    TooLong(String),
    #[error("it has more than {MAX_RULES} rules or {MAX_SYMBOLS} symbols")]
    TooLarge,
    #[error("`names` mentions {0:?}, which is not a rule")]
    UnknownName(String),
}

/// Splits text that ends in `<name>` into what comes before and the name.
fn split_reference(text: &str) -> Option<(&str, &str)> {
    text.strip_suffix('>')?.rsplit_once('<')
}

impl Serialize for Alternative {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.as_slice() {
            [only] => only.serialize(serializer),
            parts => parts.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Alternative {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AlternativeVisitor)
    }
}

struct AlternativeVisitor;

impl<'de> Visitor<'de> for AlternativeVisitor {
    type Value = Alternative;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"a string, {"hex": "..."} or a list of those"#)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Alternative, E> {
        Ok(Alternative(vec![Part::Text(text.to_owned())]))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Alternative, A::Error> {
        Ok(Alternative(vec![Part::Bytes(BlobVisitor.visit_map(map)?)]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Alternative, A::Error> {
        let mut parts = Vec::new();
        while let Some(Alternative(more)) = list.next_element()? {
            parts.extend(more);
        }
        Ok(Alternative(parts))
    }
}
