//! Writes one call of a function, with an argument for each parameter.
//!
//! The input only ever decides the content of a buffer, or a small number. A pointer always leads
//! to memory of ours or to a handle that the library made, and a length is always its buffer's.

use super::buffers::{self, Role};
use super::handles::{self, Handles};
use super::scalars::{self, Options};
use super::stubs;
use crate::api::{Api, Form, Function, Parameter, Preset, Shape, Standard, Type, declare};
use crate::names::{self, has_part, has_word};

/// In an expression, this stands for the address at which the function leaves its product.
pub const PRODUCT: &str = "@product";
const PRODUCING_WORDS: &str = "parse load read scan next decode";
const INDEX_WORDS: &str = "index idx ind which nth i";

/// How the arguments that are not the input are chosen, from the boldest way to the most modest.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// By the options.
    Varied,
    Constant,
    /// Like constants, but with null for all that may be optional.
    Null,
}

/// How a function hands over the object that it makes.
#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    Returned,
    /// Through a `T **`.
    Pointer,
    /// In a `T` of the caller's.
    Filled,
}

/// An object that a function makes, and that may have to be released.
#[derive(Clone)]
pub struct Product {
    pub delivery: Delivery,
    /// The type of a pointer to it.
    pub kind: Type,
}

/// A call, with all that it needs around it.
#[derive(Clone, Default)]
pub struct Call {
    /// Statements that come before it.
    pub preparations: Vec<String>,
    pub expression: String,
    /// Callbacks and tables.
    pub definitions: Vec<String>,
    /// The records of the handles that it takes.
    pub needs: Vec<String>,
    pub product: Option<Product>,
    pub has_callback: bool,
    /// It only tells a handle where the input is, for a later call to read.
    pub may_only_attach: bool,
}

/// Why a function cannot be called.
pub type Obstacle = &'static str;

/// Writes calls of the functions of one library.
pub struct Caller<'a> {
    pub api: &'a Api,
    pub handles: &'a Handles,
    pub options: Options,
}

/// One call that is being written.
struct Draft<'a, 'b> {
    caller: &'b mut Caller<'a>,
    function: &'a Function,
    roles: Vec<Role>,
    input: Option<usize>,
    style: Style,
    opens_files: bool,
    call: Call,
}

impl<'a> Caller<'a> {
    /// With `takes_input`, the call gets the input, and there is none if the function cannot take it.
    pub fn call(
        &mut self,
        number: usize,
        style: Style,
        takes_input: bool,
    ) -> Result<Call, Obstacle> {
        let function = &self.api.functions[number];
        function.objection.map_or(Ok(()), Err)?;
        let roles = buffers::roles(function);
        let mut draft = Draft {
            input: buffers::input_place(function, &roles).filter(|_| takes_input),
            opens_files: self.api.reaches[number].opens_files,
            caller: self,
            function,
            roles,
            style,
            call: Call::default(),
        };
        let result = &function.result;
        let is_class = result
            .record()
            .is_some_and(|it| draft.caller.api.records[it].is_class);
        let is_message = result.is_buffer() && result.is_to_const();
        if result.is_pointer() && !is_message || is_class && result.target().is_none() {
            draft.produce(Delivery::Returned, result);
        }
        let mut arguments = Vec::new();
        for (at, parameter) in function.parameters.iter().enumerate() {
            let is_past_input = draft.input.is_none_or(|input| at > input);
            let may_omit = parameter.default.is_some() && is_past_input;
            let is_length = matches!(draft.roles[at], Role::LengthOf(_));
            if may_omit && style != Style::Varied && !is_length {
                break;
            }
            match draft.argument(at, parameter) {
                Err(_) if may_omit => break,
                argument => arguments.push(argument?),
            }
        }
        if takes_input && draft.input.is_none() {
            draft.attach_stream()?;
        }
        draft.call.expression = match (function.form, function.name.rsplit_once("::")) {
            (Form::Method, _) => {
                let this = arguments.remove(0);
                format!(
                    "{this}->{}({})",
                    function.short_name(),
                    arguments.join(", ")
                )
            }
            (Form::Constructor, Some((class, _))) => {
                format!("new {class}({})", arguments.join(", "))
            }
            _ => format!("{}({})", function.name, arguments.join(", ")),
        };
        Ok(draft.call)
    }
}

impl Draft<'_, '_> {
    fn argument(&mut self, at: usize, parameter: &Parameter) -> Result<String, Obstacle> {
        let (kind, is_input) = (&parameter.kind, self.input == Some(at));
        let value = kind.target().unwrap_or(kind);
        match (self.roles[at], &value.shape) {
            (Role::Buffer, _) => Ok(self.cast(&self.buffer(at).0, kind)),
            (Role::EndOf(buffer), _) => {
                let (start, length) = self.buffer(buffer);
                Ok(self.cast(&format!("({start} + {length})"), kind))
            }
            (Role::LengthOf(buffer), _) => {
                let length = self.buffer(buffer).1;
                Ok(match kind.target() {
                    Some(_) => self.local(at, value, &length),
                    None => self.cast(&length, kind),
                })
            }
            (Role::Path, _) if is_input => Ok("path".into()),
            (Role::Path, _) if self.input.is_some() && kind.is_pointer() => Ok("NULL".into()),
            (Role::Path, _) => Err("it takes the name of a file"),
            (Role::String, _) if is_input => Ok(self.cast("text", kind)),
            (Role::String, Shape::Void) => self.user_data(at, parameter),
            (Role::String, _) if value.is_const => self.string(at, parameter),
            (Role::String, _) => Err("it takes a buffer without a length"),
            (_, &Shape::Standard(standard)) => self.standard(at, parameter, standard),
            (_, Shape::Function(..)) => self.callback(at, parameter),
            (_, Shape::Record(record)) => self.record(at, parameter, record),
            (_, Shape::Pointer(_)) => self.pointer_to_pointer(at, parameter, value),
            (_, Shape::Other | Shape::Void) => self.optional(at, parameter),
            _ if kind.is_pointer() && value.is_const => self.optional(at, parameter),
            _ if kind.target().is_some() && !value.is_const => Ok(self.local(at, value, "")),
            _ => self.number(at, parameter),
        }
    }

    /// The start and the length of a buffer.
    fn buffer(&self, at: usize) -> (String, String) {
        let (start, length) = match &self.function.parameters[at].kind {
            _ if self.input == Some(at) => ("data", "size"),
            kind if kind.is_to_const() => ("word_or(\"a\")", "strlen(word_or(\"a\"))"),
            _ => ("out", "out_size"),
        };
        (start.into(), length.into())
    }

    fn cast(&self, expression: &str, kind: &Type) -> String {
        let is_text = ["text", "out", "NULL"].contains(&expression)
            || expression.starts_with("word_or")
            || expression.starts_with('"');
        let plain = unqualified(&kind.plain);
        let fits = match plain.trim_start_matches("const ") {
            _ if self.caller.api.is_cxx => is_text && plain == "const char *",
            "char *" => is_text,
            "unsigned char *" => expression == "data",
            plain => plain == "void *" || unqualified(&kind.spelling) == "size_t",
        };
        if fits {
            expression.into()
        } else {
            format!("({}){expression}", unqualified(&kind.spelling))
        }
    }

    /// Declares a variable for the parameter to point to, and returns the argument. Without a
    /// `value`, the variable is zeroed.
    fn local(&mut self, at: usize, kind: &Type, value: &str) -> String {
        let (name, parameter) = (self.local_name(at), &self.function.parameters[at]);
        let value = match value {
            "" if self.caller.api.is_cxx => "{}",
            "" if kind.record().is_some() && !kind.is_pointer() => "{0}",
            "" => "0",
            value => value,
        };
        let spelling = if kind.is_const {
            &kind.plain
        } else {
            &kind.spelling
        };
        self.call
            .preparations
            .push(format!("{} = {value};", declare(spelling, &name)));
        if parameter.kind.is_pointer() {
            format!("&{name}")
        } else {
            name
        }
    }

    fn local_name(&self, at: usize) -> String {
        match names::words(&self.function.parameters[at].name).join("_") {
            none if none.is_empty() => format!("arg{at}"),
            name => format!("{name}_arg"),
        }
    }

    /// What the project's own callers most often pass here.
    fn usual(&self, at: usize, fits: fn(&str) -> bool) -> Option<String> {
        let place = at.checked_sub(usize::from(self.function.form == Form::Method))?;
        (self.caller.api.usage).constant(self.function.short_name(), place, fits)
    }

    /// Null for a pointer that we cannot make, if that is known to be allowed.
    fn optional(&self, at: usize, parameter: &Parameter) -> Result<String, Obstacle> {
        let is_allowed = self.usual(at, |it| it == "NULL").is_some() || parameter.default.is_some();
        let null = (is_allowed && parameter.kind.is_pointer()).then(|| "NULL".into());
        null.ok_or("it takes an array, or a type that no harness can make")
    }

    fn user_data(&self, at: usize, parameter: &Parameter) -> Result<String, Obstacle> {
        let mut parameters = self.function.parameters.iter();
        let is_ours = parameters.any(|it| it.kind.callback().is_some())
            || has_part(&parameter.name, "user opaque param priv");
        if is_ours {
            Ok("NULL".into())
        } else {
            self.optional(at, parameter)
        }
    }

    fn string(&mut self, at: usize, parameter: &Parameter) -> Result<String, Obstacle> {
        let name = &parameter.name;
        if has_word(name, "fmt format") {
            return Err("it takes a format string");
        } else if has_word(name, "ver version") {
            return self.version(at);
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
    fn version(&self, at: usize) -> Result<String, Obstacle> {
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

    fn standard(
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

    fn callback(&mut self, at: usize, parameter: &Parameter) -> Result<String, Obstacle> {
        let own_name = names::words(&format!(
            "{} {}",
            self.function.short_name(),
            self.local_name(at)
        ));
        let prefix = if self.input == Some(at) {
            "read_for"
        } else {
            "on"
        };
        let name = format!("{prefix}_{}", own_name.join("_").replace("_arg", ""));
        let is_for_memory = has_part(
            &format!("{} {}", parameter.name, parameter.kind.spelling),
            "alloc free",
        );
        let stub = match self.input == Some(at) {
            true => stubs::reader(&name, &parameter.kind),
            false if is_for_memory && self.call.needs.is_empty() && self.call.product.is_none() => {
                return Err("it replaces the allocator");
            }
            false if is_for_memory || self.style == Style::Null => None,
            false => stubs::idle(&name, &parameter.kind),
        };
        let Some(stub) = stub else {
            return Ok("NULL".into());
        };
        self.call.definitions.push(stub);
        self.call.has_callback = true;
        self.call.may_only_attach |= self.input == Some(at);
        Ok(name)
    }

    fn record(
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
        let is_produced = at > 0 && has_word(self.function.short_name(), PRODUCING_WORDS)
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

    fn pointer_to_pointer(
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

    fn produce(&mut self, delivery: Delivery, kind: &Type) -> String {
        let kind = kind.clone();
        self.call.product = Some(Product { delivery, kind });
        PRODUCT.into()
    }

    fn number(&mut self, at: usize, parameter: &Parameter) -> Result<String, Obstacle> {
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

    /// Gives the input to a stream in the manner of zlib, which has fields for its buffers.
    fn attach_stream(&mut self) -> Result<(), Obstacle> {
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

/// A type without the qualifiers that mean nothing in a cast.
fn unqualified(spelling: &str) -> &str {
    match spelling.rfind('*') {
        Some(star) if !spelling.contains('(') => &spelling[..=star],
        _ => spelling.trim_start_matches("const "),
    }
}
