//! Arguments that are handles, structs, or places for what the function makes.

use super::{Delivery, Draft, Obstacle, Style};
use crate::api::{Parameter, Shape, Type};
use crate::generate::{buffers, handles};
use crate::names::{has_part, has_word};

const PRODUCING_WORDS: &str = "parse load read scan next decode";

impl Draft<'_, '_> {
    pub(super) fn record(
        &mut self,
        at: usize,
        parameter: &Parameter,
        record: &str,
    ) -> Result<String, Obstacle> {
        let kind = &parameter.kind;
        // Libraries often offer ready objects under the names of macros.
        let ready = self.usual(at, |it| it != "NULL" && it.starts_with(char::is_uppercase));
        if let Some(ready) = ready.filter(|_| at > 0 && kind.is_pointer()) {
            return Ok(ready);
        }
        let Some(handle) = self.caller.handles.get(record) else {
            return self.plain_struct(at, parameter, record);
        };
        let is_produced = (at > 0 || !handle.has_creator && self.input.is_some())
            && has_word(self.function.short_name(), PRODUCING_WORDS)
            || at == 0 && handles::initialised_by(self.function).is_some();
        let can_fill = handle.storage.is_some() && kind.is_pointer() && !kind.is_to_const();
        if is_produced && can_fill && self.call.product.is_none() {
            return Ok(self.produce(Delivery::Filled, kind));
        }
        let is_made_here =
            (self.call.product.as_ref()).is_some_and(|it| it.kind.record() == Some(record));
        // Any other call would reach only its check for null.
        let is_vital = self.input.is_some() || self.call.product.is_some();
        let may_be_null = at > 0 && (self.style == Style::Null && is_vital || is_made_here);
        if (may_be_null || parameter.default.is_some())
            && let null @ Ok(_) = self.optional(at, parameter)
        {
            return null;
        }
        let is_changed =
            |it: &Parameter| it.kind.record() == Some(record) && !it.kind.is_to_const();
        if !self.call.needs.iter().any(|needed| needed == record) {
            self.call.needs.push(record.into());
        } else if self.function.parameters.iter().any(is_changed) {
            return Err("it takes two objects of one type, and may change them");
        }
        Ok(format!(
            "{}{}",
            if kind.is_pointer() { "" } else { "*" },
            handle.variable
        ))
    }

    /// A struct of settings is filled from the options, and any other starts as zeros.
    fn plain_struct(
        &mut self,
        at: usize,
        parameter: &Parameter,
        record: &str,
    ) -> Result<String, Obstacle> {
        let (kind, fields) = (&parameter.kind, &self.caller.api.records[record].fields);
        let is_read = kind.is_to_const() || kind.target().is_none();
        let has_pointers = fields.iter().any(|(_, field)| field.is_pointer());
        if has_pointers && (at == 0 || is_read) {
            return self.optional(at, parameter);
        } else if self.style == Style::Null && kind.is_pointer() && at > 0 {
            return Ok("NULL".into());
        }
        let argument = self.local(at, kind.target().unwrap_or(kind), "");
        if is_read && self.style == Style::Varied {
            self.fill(&self.local_name(at), record);
        }
        Ok(argument)
    }

    fn fill(&mut self, variable: &str, record: &str) {
        for (field, kind) in &self.caller.api.records[record].fields {
            let path = format!("{variable}.{field}");
            let is_length = buffers::is_length_name(field) && !matches!(kind.shape, Shape::Enum(_));
            if let Shape::Record(inner) = &kind.shape {
                self.fill(&path, inner);
            } else if kind.is_number() && !is_length && !has_part(field, "reserved version") {
                let value =
                    (self.caller.options).value(field, kind, None, &mut self.call.definitions);
                (self.call.preparations).extend(value.map(|value| format!("{path} = {value};")));
            }
        }
    }

    pub(super) fn pointer_to_pointer(
        &mut self,
        at: usize,
        parameter: &Parameter,
        inner: &Type,
    ) -> Result<String, Obstacle> {
        let is_output = !inner.is_const && !inner.is_to_const() && parameter.kind.is_pointer();
        if inner.is_const || has_word(&parameter.name, "argv rows array list") {
            self.optional(at, parameter)
        } else if is_output && self.call.product.is_none() {
            Ok(self.produce(Delivery::Pointer, inner))
        } else if (self.style == Style::Null || is_output && self.input.is_some())
            && parameter.kind.is_pointer()
        {
            // An entry's second product would never be released, and its leak would look like a bug.
            Ok("NULL".into())
        } else {
            Ok(self.local(at, inner, "NULL"))
        }
    }

    /// Gives the input to a stream in the manner of zlib, which has fields for its buffers.
    pub(super) fn attach_stream(&mut self) -> Result<(), Obstacle> {
        const FIELDS: [(&str, &str); 4] = [
            ("next_in", "data"),
            ("avail_in", "size"),
            ("next_out", "out"),
            ("avail_out", "out_size"),
        ];
        let record = self.call.needs.first().ok_or("it takes no input")?;
        let (fields, handle) = (
            &self.caller.api.records[record].fields,
            &self.caller.handles[record],
        );
        for (name, value) in FIELDS {
            let (_, kind) = fields
                .iter()
                .find(|it| it.0 == name)
                .ok_or("it takes no input")?;
            let value = self.cast(value, kind);
            (self.call.preparations).push(format!("{}->{name} = {value};", handle.variable));
        }
        Ok(())
    }
}
