//! A library's public functions and their types, as far as a harness needs to know them.

use std::path::PathBuf;

/// A C or C++ type.
#[derive(Clone, Debug)]
pub struct Type {
    /// How to write it in a cast or a declaration.
    pub spelling: String,
    /// Without typedefs, and without a leading `const`.
    pub plain: String,
    pub is_const: bool,
    pub shape: Shape,
}

/// What kind of value a type holds.
#[derive(Clone, Debug)]
pub enum Shape {
    Void,
    Bool,
    /// `char`, with or without a sign.
    Byte,
    Integer,
    Float,
    /// The enumerators, as they are written, with their values.
    Enum(Vec<(String, i64)>),
    /// The key of a [`Record`].
    Record(String),
    Standard(Standard),
    Pointer(Box<Type>),
    Reference(Box<Type>),
    /// The result, and then the parameters.
    Function(Box<Type>, Vec<Type>),
    Other,
}

/// A type of the standard library through which data can go in or out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standard {
    File,
    String,
    Bytes,
    InputStream,
    OutputStream,
}

/// A struct, union or class, or a `void *` that has a name of its own.
#[derive(Clone, Debug, Default)]
pub struct Record {
    /// How to write a pointer to it.
    pub pointer: String,
    pub is_complete: bool,
    pub is_class: bool,
    pub fields: Vec<(String, Type)>,
    /// Its public bases, direct or not.
    pub bases: Vec<String>,
}

/// The default value of a C++ parameter.
#[derive(Clone, Debug, PartialEq)]
pub enum Preset {
    Number(i64),
    /// As a literal.
    Text(String),
    Unknown,
}

/// A parameter. Its name is empty if the header gives none.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub kind: Type,
    pub default: Option<Preset>,
}

/// How a function is called.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Free,
    /// Its first parameter is `this`.
    Method,
    /// It returns a pointer to its class.
    Constructor,
}

/// A public function.
#[derive(Clone, Debug)]
pub struct Function {
    /// With its namespaces and class.
    pub name: String,
    /// `None` if its code is in the header.
    pub symbol: Option<String>,
    pub form: Form,
    pub parameters: Vec<Parameter>,
    pub result: Type,
    /// Its declaration, with its comment.
    pub declaration: String,
    pub header: PathBuf,
    /// Why no harness may call it.
    pub objection: Option<&'static str>,
}

impl Function {
    /// Without namespaces and class.
    pub fn short_name(&self) -> &str {
        self.name.rsplit("::").next().unwrap_or_default()
    }
}

impl Type {
    pub fn pointer_to(target: Self) -> Self {
        let qualifier = if target.is_const && !target.is_pointer() {
            "const "
        } else {
            ""
        };
        Self {
            spelling: declare(&target.spelling, "*"),
            plain: declare(&format!("{qualifier}{}", target.plain), "*"),
            is_const: false,
            shape: Shape::Pointer(target.into()),
        }
    }

    /// What a pointer or reference leads to.
    pub fn target(&self) -> Option<&Type> {
        match &self.shape {
            Shape::Pointer(target) | Shape::Reference(target) => Some(target),
            _ => None,
        }
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self.shape, Shape::Pointer(_))
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.shape, Shape::Integer)
    }

    /// Whether it can be a status, a count or a flag.
    pub fn is_number(&self) -> bool {
        matches!(
            self.shape,
            Shape::Bool | Shape::Byte | Shape::Integer | Shape::Enum(_)
        )
    }

    /// The record that it is, or leads to.
    pub fn record(&self) -> Option<&str> {
        match &self.target().unwrap_or(self).shape {
            Shape::Record(name) => Some(name),
            _ => None,
        }
    }

    /// The standard type that it is, or leads to.
    pub fn standard(&self) -> Option<Standard> {
        match self.target().unwrap_or(self).shape {
            Shape::Standard(standard) => Some(standard),
            _ => None,
        }
    }

    /// A pointer to bytes, or to `void`.
    pub fn is_buffer(&self) -> bool {
        let target = self.target().filter(|_| self.is_pointer());
        target.is_some_and(|target| matches!(target.shape, Shape::Byte | Shape::Void))
    }

    pub fn is_to_void(&self) -> bool {
        (self.target()).is_some_and(|target| matches!(target.shape, Shape::Void))
    }

    pub fn is_to_const(&self) -> bool {
        self.target().is_some_and(|target| target.is_const)
    }

    /// The result and parameters of a pointer to a function.
    pub fn callback(&self) -> Option<(&Type, &[Type])> {
        match &self.target()?.shape {
            Shape::Function(result, parameters) => Some((result, parameters)),
            _ => None,
        }
    }

    /// Declares `name` with this type.
    pub fn declare(&self, name: &str) -> String {
        declare(&self.spelling, name)
    }
}

/// Declares `name` with the type that `spelling` writes.
pub fn declare(spelling: &str, name: &str) -> String {
    match spelling {
        _ if spelling.contains(['(', '[']) => format!("__typeof__({spelling}) {name}"),
        _ if spelling.ends_with(['*', '&']) => format!("{spelling}{name}"),
        _ => format!("{spelling} {name}"),
    }
}
