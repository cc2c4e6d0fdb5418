//! A loaded spec: its types, their attributes, and its enums.

use super::expr::Expr;
use super::value::Value;
use super::yaml::line_of;
use crate::ImportError;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// A spec describes a binary format in Kaitai Struct's language, together with its imports.
#[derive(Default)]
pub struct Spec {
    pub(super) name: String,
    /// The first is the type of a whole input.
    pub(super) types: Vec<Type>,
    pub(super) enums: Vec<Enum>,
    /// The top-level type of each file, by its id.
    pub(super) roots: BTreeMap<String, usize>,
    /// Each file's path and text.
    pub(super) files: Vec<(PathBuf, String)>,
}

#[derive(Default)]
pub(super) struct Type {
    pub file: usize,
    /// Empty for the top-level type of a file.
    pub name: String,
    /// Whether an unknown type is one that the spec's users implement in code.
    pub allows_opaque_types: bool,
    /// The type inside which this one is declared.
    pub outer: Option<usize>,
    pub types: BTreeMap<String, usize>,
    pub enums: BTreeMap<String, usize>,
    pub endian: Endian,
    pub has_little_bits: bool,
    pub encoding: String,
    /// The attributes of `seq`, followed by the instances.
    pub attributes: Vec<Attribute>,
    pub seq_len: usize,
    pub members: BTreeMap<String, Member>,
    /// The size in bits, if every object of the type has the same.
    pub fixed_bits: Option<usize>,
}

#[derive(Clone, Copy)]
pub(super) enum Member {
    Attribute(usize),
    Parameter(usize),
}

#[derive(Default)]
pub(super) struct Enum {
    pub by_name: BTreeMap<String, i128>,
    /// In ascending order.
    pub values: Vec<i128>,
}

#[derive(Default)]
pub(super) enum Endian {
    Fixed {
        is_little: bool,
    },
    /// Each case says whether it is little-endian.
    Switch(Switch<bool>),
    /// That of the parent object.
    #[default]
    Inherited,
}

pub(super) struct Switch<T> {
    pub on: Expr,
    pub labels: Vec<Value>,
    /// One for each label, and then perhaps the default.
    pub cases: Vec<T>,
}

#[derive(Default)]
pub(super) struct Attribute {
    pub id: String,
    pub role: Role,
    pub kind: Kind,
    /// Chooses among other kinds, and leaves `kind` for a value that has no case.
    pub switch: Option<Switch<Kind>>,
    pub extent: Extent,
    pub terminator: Option<u8>,
    pub leaves_terminator: bool,
    pub pad: Option<u8>,
    pub process: Option<Process>,
    pub repeat: Option<Repeat>,
    pub condition: Option<Expr>,
    pub enumeration: Option<usize>,
    /// What must hold for the value, which is `_`.
    pub checks: Vec<Expr>,
    pub pos: Option<Expr>,
    pub io: Option<Expr>,
    /// Makes an instance a computed value, which takes no bytes.
    pub value: Option<Expr>,
}

#[derive(Default)]
pub(super) enum Kind {
    #[default]
    Bytes,
    Contents(Vec<u8>),
    /// For UTF-16, `wide` says whether it is little-endian.
    Text {
        wide: Option<bool>,
    },
    Number(Number),
    User(usize, Vec<Expr>),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Number {
    pub bits: usize,
    /// `None` leaves the order to the object.
    pub is_little: Option<bool>,
    pub is_signed: bool,
    pub is_float: bool,
    pub is_bit_field: bool,
}

#[derive(Default)]
pub(super) enum Extent {
    /// As far as the kind or the terminator says.
    #[default]
    Natural,
    Size(Expr),
    ToEnd,
}

pub(super) enum Process {
    Zlib,
    Xor(Expr),
    /// The reader rotates each byte left by this many bits.
    Rotate(Expr),
}

pub(super) enum Repeat {
    ToEnd,
    Count(Expr),
    Until(Expr),
}

/// A role is what a field's name suggests and the language cannot say.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Role {
    #[default]
    Plain,
    Reserved,
    Length,
    FileSize,
    Checksum,
}

/// This is a guess at the fields that a checksum covers, which a spec cannot say either.
#[derive(Clone, Copy)]
pub(super) enum Coverage {
    /// A tag and a payload that follow a length, or else all earlier fields.
    AfterLength,
    AllFields,
    LastField,
}

impl Coverage {
    /// The index of the first field that a checksum after the fields `earlier` covers.
    pub fn first_field(self, earlier: &[Attribute]) -> usize {
        match (self, earlier) {
            (Self::AfterLength, [.., length, _, _]) if length.role == Role::Length => {
                earlier.len() - 2
            }
            (Self::LastField, _) => earlier.len().saturating_sub(1),
            _ => 0,
        }
    }
}

impl Attribute {
    /// The likely algorithm, if this field holds a checksum.
    pub fn checksum(&self) -> Option<Algorithm> {
        let (Role::Checksum, Kind::Number(number), None) = (self.role, &self.kind, &self.repeat)
        else {
            return None;
        };
        let algorithm = match number.bits {
            32 if self.id.contains("adler") => Algorithm::Adler32,
            32 => Algorithm::Crc32,
            8 | 16 if !self.id.contains("crc") => Algorithm::Sum,
            _ => return None,
        };
        (!number.is_bit_field).then_some(algorithm)
    }
}

#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Algorithm {
    Crc32,
    Adler32,
    Sum,
}

impl Spec {
    /// Finds `name` or `outer::name`, as seen from inside the type `scope`.
    pub(super) fn find_type(&self, scope: usize, path: &str) -> Option<usize> {
        let descend = |start: usize, path: &str| {
            (path.split("::")).try_fold(start, |at, name| self.types[at].types.get(name).copied())
        };
        let nested = self.scopes(scope).find_map(|start| descend(start, path));
        nested.or_else(|| match path.split_once("::") {
            Some((root, rest)) => descend(*self.roots.get(root)?, rest),
            None => self.roots.get(path).copied(),
        })
    }

    pub(super) fn find_enum(&self, scope: usize, path: &str) -> Option<usize> {
        let within = |at: usize, name: &str| self.types[at].enums.get(name).copied();
        match path.rsplit_once("::") {
            Some((owner, name)) => within(self.find_type(scope, owner)?, name),
            None => self.scopes(scope).find_map(|at| within(at, path)),
        }
    }

    /// A type and those inside which it is declared.
    pub(super) fn scopes(&self, scope: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(scope), |&at| self.types[at].outer)
    }

    /// The size in bits of an attribute that always has the same.
    pub(super) fn fixed_bits(&self, attribute: &Attribute) -> Option<usize> {
        let constant = |expr: &Expr| usize::try_from(expr.int()?).ok();
        let one = match (&attribute.extent, &attribute.kind) {
            (Extent::Size(size), _) => constant(size)?.checked_mul(8)?,
            (Extent::Natural, Kind::Contents(bytes)) => bytes.len() * 8,
            (Extent::Natural, Kind::Number(number)) => number.bits,
            (Extent::Natural, Kind::User(id, _)) => self.types[*id].fixed_bits?,
            _ => return None,
        };
        let count = match &attribute.repeat {
            None => 1,
            Some(Repeat::Count(count)) => constant(count)?,
            Some(_) => return None,
        };
        // Sums of such sizes cannot overflow.
        let bits = one
            .checked_mul(count)
            .filter(|&bits| bits <= u32::MAX as usize);
        bits.filter(|_| attribute.condition.is_none())
    }

    /// An error at the place that `keys` lead to inside a type.
    pub(super) fn error(&self, scope: usize, keys: &[String], cause: String) -> ImportError {
        let (file, text) = &self.files[self.types[scope].file];
        let mut trail = Vec::new();
        for inner in self
            .scopes(scope)
            .map(|id| &self.types[id])
            .filter(|any| any.outer.is_some())
        {
            trail.extend([format!("{}:", inner.name), "types:".to_owned()]);
        }
        trail.reverse();
        let line = line_of(text, &[&trail, keys].concat());
        ImportError::new(file, Some(line), cause)
    }
}

/// The keys that lead from a type to one of its attributes.
pub(super) fn attribute_keys(id: &str, is_instance: bool) -> Vec<String> {
    match is_instance {
        true => vec!["instances:".to_owned(), format!("{id}:")],
        false => vec!["seq:".to_owned(), format!("id: {id}")],
    }
}
