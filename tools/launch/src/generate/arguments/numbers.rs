//! Arguments that are numbers, of which only the harmless kinds may vary.

use super::{Draft, Obstacle, Style};
use crate::api::{Parameter, Preset, Shape};
use crate::generate::buffers::{self, Role};
use crate::generate::scalars;
use crate::names::has_word;

const INDEX_WORDS: &str = "index idx ind which nth i";

impl Draft<'_, '_> {
    pub(super) fn number(&mut self, at: usize, parameter: &Parameter) -> Result<String, Obstacle> {
        let (name, kind) = (
            &parameter.name,
            parameter.kind.target().unwrap_or(&parameter.kind),
        );
        let parameters = &self.function.parameters;
        let usual = match (&parameter.default, &kind.shape) {
            (Some(Preset::Number(value)), Shape::Enum(all)) => {
                all.iter().find(|it| it.1 == *value).map(|it| it.0.clone())
            }
            (Some(Preset::Number(value)), _) => Some(value.to_string()),
            (_, Shape::Enum(_)) => None,
            _ => self.usual(at, |it| it != "NULL" && !it.starts_with('"')),
        };
        let has_memory =
            (parameters.iter()).any(|it| it.kind.is_pointer() && it.kind.record().is_none());
        let is_length = kind.is_integer() && buffers::is_length_name(name);
        let may_be_array = |(place, it): (usize, &Parameter)| {
            let is_handle = it
                .kind
                .record()
                .is_some_and(|it| self.caller.handles.contains_key(it));
            let is_paired = matches!(self.roles[place], Role::Buffer | Role::LengthOf(_));
            it.kind.is_pointer() && !is_handle && !is_paired
        };
        let has_array = parameters.iter().enumerate().any(may_be_array);
        let is_guess = kind.is_integer() && usual.is_none() && self.input.is_none();
        let follows_version = at > 0 && has_word(&parameters[at - 1].name, "version");
        let value = if buffers::is_descriptor(parameter, self.function) {
            (self.input == Some(at))
                .then(|| "descriptor".into())
                .ok_or("it takes a file descriptor")?
        } else if has_word(name, "ver version") {
            self.version(at)?
        } else if has_memory && has_word(name, buffers::POSITION_WORDS) {
            "0".into()
        } else if let Some(record) = parameters[0]
            .kind
            .record()
            .filter(|_| is_length && follows_version)
        {
            format!("sizeof({record})")
        } else if is_length && (has_array || !self.call.needs.is_empty()) {
            // Beside a handle, it may count what that holds.
            return Err("it takes a length without its buffer");
        } else if self.style == Style::Varied {
            let definitions = &mut self.call.definitions;
            let value = self
                .caller
                .options
                .value(name, kind, usual.as_deref(), definitions);
            value.ok_or("it takes an empty enumeration")?
        } else if has_word(name, INDEX_WORDS) || is_guess && !self.call.needs.is_empty() {
            // If a varied number fails, it is unchecked, and even 0 may be out of range.
            return Err("it takes a number of unknown range");
        } else {
            usual.unwrap_or_else(|| scalars::neutral(name, kind))
        };
        // In C++, the type chooses among overloads.
        let needs_cast = self.caller.api.is_cxx
            && matches!(kind.shape, Shape::Integer | Shape::Float | Shape::Byte);
        Ok(if needs_cast {
            format!("({})({value})", kind.plain)
        } else {
            value
        })
    }
}
