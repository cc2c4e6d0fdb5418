//! Writes one call of a function, with an argument for each parameter.
//!
//! The input only ever decides the content of a buffer, or a small number. A pointer always leads
//! to memory of ours or to a handle that the library made, and a length is always its buffer's.

mod numbers;
mod records;
mod strings;

use super::buffers::{self, Role};
use super::handles::Handles;
use super::scalars::Options;
use super::stubs;
use crate::api::{Api, Form, Function, Parameter, Shape, Type, declare};
use crate::names::{self, has_part};

/// In an expression, this stands for the address at which the function leaves its product.
pub const PRODUCT: &str = "@product";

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
        if buffers::has_shaped_buffer(function, &roles) {
            return Err("the size of its buffer follows from other arguments");
        }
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
        if arguments
            .iter()
            .filter(|it| names::mentions(it, "out") && !it.contains('+'))
            .count()
            > 1
        {
            return Err("it writes to two buffers");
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

    fn produce(&mut self, delivery: Delivery, kind: &Type) -> String {
        let kind = kind.clone();
        self.call.product = Some(Product { delivery, kind });
        PRODUCT.into()
    }
}

/// A type without the qualifiers that mean nothing in a cast.
fn unqualified(spelling: &str) -> &str {
    match spelling.rfind('*') {
        Some(star) if !spelling.contains('(') => &spelling[..=star],
        _ => spelling.trim_start_matches("const "),
    }
}
