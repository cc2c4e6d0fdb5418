//! Chooses the numbers that a harness passes: small ones from the options, or else constants.

use super::prelude::OPTION_COUNT;
use crate::api::{Shape, Type};
use crate::names::{self, has_part, has_word};

const MAX_ENUMERATORS: usize = 32;
/// Enumerators that end in these only mark the bounds of their enumeration.
const BOUND_WORDS: &str = "max last count num end invalid sentinel dword";

/// Hands out the bytes of the options in turn. Byte 0 is the size of the output buffer.
#[derive(Default)]
pub struct Options(usize);

impl Options {
    pub fn next_place(&mut self) -> usize {
        self.0 = self.0 % (OPTION_COUNT - 1) + 1;
        self.0
    }

    /// An expression that the options decide, and that is `usual` without options. The table of
    /// an enumeration's values is added to `definitions`.
    pub fn value(
        &mut self,
        name: &str,
        kind: &Type,
        usual: Option<&str>,
        definitions: &mut Vec<String>,
    ) -> Option<String> {
        let at = self.next_place();
        let is_flags = has_part(name, "flag option opts mask transforms");
        let is_switch = names::words(name)
            .first()
            .is_some_and(|word| names::is_in(word, "is has do use enable allow with"));
        let is_usually_on = usual.map_or(is_final(name), |usual| usual != "0");
        Some(match (&kind.shape, usual) {
            (Shape::Enum(enumerators), _) => {
                let table = names::words(&kind.plain).join("_").replace("enum_", "") + "_values";
                let values = usable(enumerators);
                let (list, count) = (values.join(", "), Some(values.len()).filter(|&it| it > 0)?);
                definitions.push(format!(
                    "static const {} {table}[] = {{{list}}};",
                    kind.plain
                ));
                match usual {
                    Some(usual) => {
                        format!("option[{at}] ? {table}[option[{at}] % {count}] : {usual}")
                    }
                    None => format!("{table}[option[{at}] % {count}]"),
                }
            }
            (Shape::Float, _) => format!("1 + option[{at}] / 16.0"),
            (shape, _) if is_switch || matches!(shape, Shape::Bool) => {
                format!("option[{at}] % 2 == {}", u8::from(!is_usually_on))
            }
            (_, None | Some("0")) if is_flags => format!("flags_at({at})"),
            (_, Some(usual)) if is_flags => format!("flags_at({at}) ^ ({usual})"),
            (_, None | Some("0")) => format!("option[{at}]"),
            (_, Some(usual)) => format!("option[{at}] ? option[{at}] : {usual}"),
        })
    }
}

/// The value for a parameter of which nothing more is known.
pub fn neutral(name: &str, kind: &Type) -> String {
    match &kind.shape {
        Shape::Enum(flags) if flags.len() > 2 && flags.iter().all(|it| it.1.count_ones() == 1) => {
            format!("({})0", kind.plain)
        }
        Shape::Enum(enumerators) if !enumerators.is_empty() => enumerators[0].0.clone(),
        Shape::Float => "1.0".into(),
        _ => u8::from(is_final(name)).to_string(),
    }
}

fn is_final(name: &str) -> bool {
    has_word(name, "final last finish eof terminate")
}

fn usable(enumerators: &[(String, i64)]) -> Vec<&str> {
    let is_bound = |name: &str| {
        names::words(name)
            .last()
            .is_some_and(|it| names::is_in(it, BOUND_WORDS))
    };
    let names = enumerators.iter().map(|(name, _)| name.as_str());
    names
        .filter(|name| !is_bound(name))
        .take(MAX_ENUMERATORS)
        .collect()
}
