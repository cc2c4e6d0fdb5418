//! Refuses a YAML file that is small as written, but large once its aliases are expanded.

use serde::de::{
    self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor,
};
use std::cell::Cell;
use std::fmt;

const MAX_EXPANDED_BYTES: usize = 1 << 20;
/// What each value counts as beyond its text, so that many empty ones add up too.
const VALUE_BYTES: usize = 4;

/// Walks the document without building it, and stops at the limit. Syntax errors are left for the
/// real parse to report.
pub(super) fn check(text: &str) -> Result<(), String> {
    // The directive's prefix is copied into each tag that uses it, before any visitor is called.
    let mut lines = text.split(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']);
    if lines.any(|line| line.trim_start_matches('\u{feff}').starts_with("%TAG")) {
        return Err("it has a %TAG directive".into());
    }
    if !text.contains('&') || !text.contains('*') {
        return Ok(());
    }
    let is_part_of_number =
        |c: char| c.is_ascii_hexdigit() || c.is_whitespace() || "xXoOuU._+-\\".contains(c);
    let spellings = text.split(|c| !is_part_of_number(c)).map(str::len);
    let meter = Meter {
        bytes: Cell::new(0),
        number_bytes: spellings.max().unwrap_or(0),
    };
    let _ = (&meter).deserialize(serde_norway::Deserializer::from_str(text));
    match meter.bytes.get() > MAX_EXPANDED_BYTES {
        true => Err("its aliases expand to more than 1 MiB".into()),
        false => Ok(()),
    }
}

struct Meter {
    bytes: Cell<usize>,
    /// A visitor never sees how a number was spelled, so each counts as the longest that it can be.
    number_bytes: usize,
}

impl Meter {
    fn add<E: de::Error>(&self, bytes: usize) -> Result<(), E> {
        self.bytes.set(self.bytes.get() + VALUE_BYTES + bytes);
        match self.bytes.get() > MAX_EXPANDED_BYTES {
            true => Err(E::custom("past the limit")),
            false => Ok(()),
        }
    }
}

impl<'de> DeserializeSeed<'de> for &Meter {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<(), D::Error> {
        source.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &Meter {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.add(0)
    }

    fn visit_bool<E: de::Error>(self, _: bool) -> Result<(), E> {
        self.add(0)
    }

    fn visit_i64<E: de::Error>(self, _: i64) -> Result<(), E> {
        self.add(self.number_bytes)
    }

    fn visit_u64<E: de::Error>(self, _: u64) -> Result<(), E> {
        self.add(self.number_bytes)
    }

    fn visit_f64<E: de::Error>(self, _: f64) -> Result<(), E> {
        self.add(self.number_bytes)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.add(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        self.add(0)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_entry_seed(self, self)?.is_some() {}
        self.add(0)
    }

    /// A value with a tag.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        let ((), value) = tagged.variant_seed(self)?;
        value.newtype_variant_seed(self)
    }
}
