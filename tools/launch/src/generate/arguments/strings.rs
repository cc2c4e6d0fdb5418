//! Arguments that are strings, versions, or the standard library's files and streams.

use super::{Draft, Obstacle, Style};
use crate::api::{Parameter, Preset, Standard};
use crate::names::{self, has_word};

/// A macro with such a word is one number of a version, and no string.
const NUMBER_WORDS: &str = "major minor micro patch";

impl Draft<'_, '_> {
    pub(super) fn string(&mut self, at: usize, parameter: &Parameter) -> Result<String, Obstacle> {
        let name = &parameter.name;
        if has_word(name, "fmt format") {
            return Err("it takes a format string");
        } else if has_word(name, "ver version")
            && let Ok(version) = self.version(at)
            && !has_word(&version, NUMBER_WORDS)
        {
            return Ok(version);
        } else if has_word(name, "mode") && self.input.is_some() {
            return Ok("\"rb\"".into());
        }
        let usual = match &parameter.default {
            Some(Preset::Text(literal)) => Some(literal.clone()),
            _ => self.usual(at, |it| it == "NULL" || it.starts_with('"')),
        };
        let is_optional = usual.as_deref() == Some("NULL") || self.input.is_some();
        let usual = usual.unwrap_or("\"a\"".into());
        match self.style {
            Style::Null if is_optional && parameter.kind.is_pointer() => Ok("NULL".into()),
            _ if self.opens_files => Err("it may take the name of a file"),
            Style::Varied => Ok(self.cast(&format!("word_or({usual})"), &parameter.kind)),
            _ => Ok(self.cast(&usual, &parameter.kind)),
        }
    }

    /// The macro with the version that the caller was compiled for.
    pub(super) fn version(&self, at: usize) -> Result<String, Obstacle> {
        let macros = self.caller.api.constants.iter();
        let versions = macros.filter(|it| it.ends_with("_VERSION") || it.ends_with("_VER_STRING"));
        let nearest = versions.max_by_key(|it| {
            (
                names::shared_words(it, &self.function.name),
                std::cmp::Reverse(it.len()),
            )
        });
        let usual = self.usual(at, |it| it.contains("VER"));
        usual
            .or(nearest.cloned())
            .ok_or("it takes an unknown version")
    }

    pub(super) fn standard(
        &mut self,
        at: usize,
        parameter: &Parameter,
        standard: Standard,
    ) -> Result<String, Obstacle> {
        let (kind, is_input) = (&parameter.kind, self.input == Some(at));
        let (class, arguments) = match standard {
            Standard::File => {
                self.call.may_only_attach |= is_input;
                return Ok(if is_input { "file" } else { "sink" }.into());
            }
            Standard::String if is_input => ("std::string", "text, size".into()),
            Standard::String if kind.target().is_some() && !kind.is_to_const() => {
                ("std::string", String::new())
            }
            Standard::String if self.opens_files => return Err("it may take the name of a file"),
            Standard::String => ("std::string", "word_or(\"a\")".into()),
            Standard::InputStream if is_input => {
                ("std::istringstream", "std::string(text, size)".into())
            }
            Standard::InputStream => return Err("it takes a second stream"),
            Standard::OutputStream => ("std::ostringstream", String::new()),
            Standard::Bytes => {
                let range = if is_input { "data, data + size" } else { "" };
                (kind.target().unwrap_or(kind).plain.as_str(), range.into())
            }
        };
        let name = self.local_name(at);
        self.call.preparations.push(match arguments.as_str() {
            "" => format!("{class} {name};"),
            arguments => format!("{class} {name}({arguments});"),
        });
        Ok(if kind.is_pointer() {
            format!("&{name}")
        } else {
            name
        })
    }
}
