//! Reads the public headers with libclang.

use super::types::{Form, Function, Parameter, Preset, Record, Shape, Standard, Type, declare};
use crate::names;
use crate::project::Headers;
use anyhow::{Context as _, Result, anyhow};
use clang::{Accessibility, Availability, Clang, Entity, EntityKind, EvaluationResult, Index};
use clang::{Linkage, PrintingPolicyFlag, TypeKind};
use fuzzpilot_base::text::shortened;
use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

const MAX_COMMENT_CHARS: usize = 1200;
/// A `void *` with one of these in its name is plain memory, and no handle.
const MEMORY_PARTS: &str = "void ptr pointer data buf";
/// The binding allows one libclang in a process at a time.
static TURN: Mutex<()> = Mutex::new(());

/// What the public headers declare.
#[derive(Default)]
pub struct Declarations {
    pub functions: Vec<Function>,
    pub records: BTreeMap<String, Record>,
    /// The macros without parameters, and the enumerators.
    pub constants: BTreeSet<String>,
    /// The macros with parameters.
    pub macros: BTreeSet<String>,
    pub is_cxx: bool,
}

struct Reader<'a> {
    headers: &'a Headers,
    found: Declarations,
    seen: BTreeSet<String>,
}

/// `resources` is the folder with clang's own headers.
pub fn read(headers: &Headers, resources: &str) -> Result<Declarations> {
    let _turn = TURN.lock();
    let clang =
        Clang::new().map_err(|cause| anyhow!("install the package libclang-dev: {cause}"))?;
    let index = Index::new(&clang, false, false);
    let mut flags = headers.unit.flags.clone();
    flags.extend(["-w", "-fparse-all-comments", "-resource-dir", resources].map(String::from));
    let mut parser = index.parser(&headers.unit.source);
    let unit = parser
        .arguments(&flags)
        .detailed_preprocessing_record(true)
        .parse();
    let unit = unit.context("libclang cannot read the public headers")?;
    let mut reader = Reader {
        headers,
        found: Declarations::default(),
        seen: BTreeSet::new(),
    };
    reader.found.is_cxx = headers.unit.is_cxx;
    reader.visit(unit.get_entity(), "");
    Ok(reader.found)
}

impl Reader<'_> {
    /// `scope` is what precedes the names of the children, such as `ns::`.
    fn visit(&mut self, parent: Entity, scope: &str) {
        for entity in parent.get_children() {
            let name = entity.get_name().unwrap_or_default();
            let is_public = entity
                .get_accessibility()
                .is_none_or(|it| it == Accessibility::Public);
            if !is_public || entity.is_in_system_header() {
                continue;
            }
            match entity.get_kind() {
                EntityKind::MacroDefinition if entity.is_function_like_macro() => {
                    self.found.macros.insert(name);
                }
                EntityKind::MacroDefinition | EntityKind::EnumConstantDecl => {
                    self.found.constants.insert(name);
                }
                EntityKind::Namespace if !names::has_part(&name, "detail internal impl priv") => {
                    self.visit(entity, &format!("{scope}{name}::"));
                }
                EntityKind::UnexposedDecl | EntityKind::LinkageSpec | EntityKind::EnumDecl => {
                    self.visit(entity, scope);
                }
                EntityKind::ClassDecl | EntityKind::StructDecl if self.found.is_cxx => {
                    self.add_implicit_constructor(entity, &format!("{scope}{name}::{name}"));
                    self.visit(entity, &format!("{scope}{name}::"));
                }
                EntityKind::FunctionDecl | EntityKind::Method | EntityKind::Constructor
                    if !name.starts_with("operator") && entity.get_semantic_parent().is_some() =>
                {
                    let function = self.function(entity, parent, format!("{scope}{name}"));
                    self.found.functions.extend(function);
                }
                _ => {}
            }
        }
    }

    fn public_header(&self, entity: Entity) -> Option<PathBuf> {
        let file = entity.get_location()?.get_expansion_location().file?;
        (file.get_path().canonicalize().ok()).filter(|path| self.headers.files.contains(path))
    }

    fn function(&mut self, entity: Entity, parent: Entity, name: String) -> Option<Function> {
        let header = self.public_header(entity)?;
        let is_member = entity.get_kind() != EntityKind::FunctionDecl;
        // A method's definition outside its class repeats the declaration within.
        if is_member && parent.get_type().is_none() || !self.seen.insert(entity.get_usr()?.0) {
            return None;
        }
        let arguments = entity.get_arguments()?.into_iter();
        let mut parameters = Vec::from_iter(arguments.filter_map(|it| self.parameter(it)));
        let mut result = self.convert(entity.get_result_type()?);
        let mut form = Form::Free;
        if entity.get_kind() == EntityKind::Constructor {
            if parent.is_abstract_record() || entity.is_move_constructor() {
                return None;
            }
            (form, result) = (Form::Constructor, self.pointer_to(parent, false)?);
        } else if is_member && !entity.is_static_method() {
            let this = Parameter {
                name: "this".into(),
                kind: self.pointer_to(parent, entity.is_const_method())?,
                default: None,
            };
            parameters.insert(0, this);
            form = Form::Method;
        }
        let is_in_header = entity.get_definition().is_some()
            || entity.get_linkage() == Some(Linkage::Internal)
            || entity.is_pure_virtual_method();
        let printer = entity.get_pretty_printer();
        let text = printer
            .set_flag(PrintingPolicyFlag::UseTerseOutput, true)
            .print();
        let comment = shortened(&entity.get_comment().unwrap_or_default(), MAX_COMMENT_CHARS);
        let prose = names::words(&comment).join(" ");
        let is_for_callbacks = ["within a handler", "within a call"]
            .iter()
            .any(|it| prose.contains(it));
        Some(Function {
            symbol: entity.get_mangled_name().filter(|_| !is_in_header),
            declaration: format!("{comment}\n{text};").trim().to_owned(),
            objection: match entity.get_availability() {
                Availability::Available if entity.is_variadic() => Some("it is variadic"),
                Availability::Available if is_for_callbacks => Some("it is only for callbacks"),
                Availability::Available => None,
                _ => Some("it is deprecated"),
            },
            name,
            form,
            parameters,
            result,
            header,
        })
    }

    fn add_implicit_constructor(&mut self, class: Entity, name: &str) -> Option<()> {
        let has = |kind| {
            class
                .get_children()
                .iter()
                .any(|child| child.get_kind() == kind)
        };
        if !has(EntityKind::Method) || has(EntityKind::Constructor) || class.is_abstract_record() {
            return None;
        }
        let function = Function {
            name: name.to_owned(),
            symbol: None,
            form: Form::Constructor,
            parameters: Vec::new(),
            header: self.public_header(class)?,
            result: self.pointer_to(class, false)?,
            declaration: format!("{name}();"),
            objection: None,
        };
        self.found.functions.push(function);
        Some(())
    }

    fn pointer_to(&mut self, class: Entity, is_const: bool) -> Option<Type> {
        let mut target = self.convert(class.get_type()?);
        target.is_const = is_const;
        Some(Type::pointer_to(target))
    }

    fn parameter(&mut self, entity: Entity) -> Option<Parameter> {
        let value = entity
            .get_children()
            .into_iter()
            .find(Entity::is_expression);
        let preset = |value: Entity| match value.evaluate() {
            Some(EvaluationResult::SignedInteger(number)) => Preset::Number(number),
            Some(EvaluationResult::UnsignedInteger(number)) => Preset::Number(number as i64),
            Some(EvaluationResult::String(text)) => {
                Preset::Text(format!("\"{}\"", text.as_bytes().escape_ascii()))
            }
            _ => Preset::Unknown,
        };
        Some(Parameter {
            name: entity.get_name().unwrap_or_default(),
            kind: self.convert(entity.get_type()?),
            default: value.filter(|_| self.found.is_cxx).map(preset),
        })
    }

    fn convert(&mut self, written: clang::Type) -> Type {
        let canonical = written.get_canonical_type();
        // As a parameter, an array without a fixed size is a pointer.
        if [TypeKind::IncompleteArray, TypeKind::VariableArray].contains(&canonical.get_kind())
            && let Some(element) = written.get_element_type().or(canonical.get_element_type())
        {
            return Type::pointer_to(self.convert(element));
        }
        // In C++, a typedef's name may mean nothing outside its namespace.
        let spelling = if self.found.is_cxx {
            canonical
        } else {
            written
        }
        .get_display_name();
        let is_const = canonical.is_const_qualified();
        let full = canonical.get_display_name();
        let plain = match canonical.get_kind() {
            TypeKind::Pointer | TypeKind::LValueReference => &full,
            _ => full.trim_start_matches("const "),
        };
        let pointee = written.get_pointee_type().or(canonical.get_pointee_type());
        let shape = match (canonical.get_kind(), pointee) {
            (TypeKind::Void, _) => Shape::Void,
            (TypeKind::Bool, _) => Shape::Bool,
            _ if canonical.is_integer() && names::has_part(&written.get_display_name(), "bool") => {
                Shape::Bool
            }
            (TypeKind::CharS | TypeKind::CharU | TypeKind::SChar | TypeKind::UChar, _) => {
                Shape::Byte
            }
            (TypeKind::WChar | TypeKind::Char16 | TypeKind::Char32, _) => Shape::Other,
            _ if canonical.is_integer() => Shape::Integer,
            (TypeKind::Float | TypeKind::Double, _) => Shape::Float,
            (TypeKind::Enum, _) => Shape::Enum(self.enumerators(canonical, plain)),
            (TypeKind::Record, _) => self.record(canonical, plain),
            (TypeKind::Pointer, Some(pointee)) => {
                let target = self.convert(pointee);
                Shape::Pointer(self.named_handle(written, target).into())
            }
            (TypeKind::LValueReference, Some(target)) => {
                Shape::Reference(self.convert(target).into())
            }
            (TypeKind::FunctionPrototype, _) => self.signature(written).unwrap_or(Shape::Other),
            _ => Shape::Other,
        };
        Type {
            spelling,
            plain: plain.to_owned(),
            is_const,
            shape,
        }
    }

    fn signature(&mut self, function: clang::Type) -> Option<Shape> {
        let parameters = function
            .get_argument_types()
            .filter(|_| !function.is_variadic())?;
        let parameters = parameters.into_iter().map(|it| self.convert(it)).collect();
        Some(Shape::Function(
            self.convert(function.get_result_type()?).into(),
            parameters,
        ))
    }

    /// Makes the target of `typedef void *Handle`, or of `typedef void Handle`, a record of that name.
    fn named_handle(&mut self, pointer: clang::Type, mut target: Type) -> Type {
        let written = pointer.get_display_name();
        let written = written.trim_start_matches("const ");
        let name = written.trim_end_matches([' ', '*']);
        let is_named = !name.contains([' ', '*']) && !names::has_part(name, MEMORY_PARTS);
        let is_opaque = match target.shape {
            Shape::Byte => names::has_part(name, "context ctx handle"),
            _ => matches!(target.shape, Shape::Void),
        };
        if is_opaque && !target.is_const && is_named {
            self.found.records.entry(name.into()).or_default().pointer = written.into();
            target.shape = Shape::Record(name.into());
        }
        target
    }

    fn enumerators(&self, enumeration: clang::Type, name: &str) -> Vec<(String, i64)> {
        let scope = if self.found.is_cxx {
            format!("{name}::")
        } else {
            String::new()
        };
        let children = enumeration.get_declaration().map(|it| it.get_children());
        let describe = |child: Entity| {
            let (value, _) = child.get_enum_constant_value()?;
            Some((format!("{scope}{}", child.get_name()?), value))
        };
        children
            .into_iter()
            .flatten()
            .filter_map(describe)
            .collect()
    }

    fn record(&mut self, record: clang::Type, name: &str) -> Shape {
        let Some(declaration) = record
            .get_declaration()
            .filter(|it| !it.is_in_system_header())
        else {
            return standard(name).map_or(Shape::Other, Shape::Standard);
        };
        if !self.found.records.contains_key(name) {
            // A record may point to itself, so it is entered before its fields are read.
            self.found.records.insert(name.into(), Record::default());
            let mut record = Record {
                pointer: declare(name, "*"),
                is_complete: record.get_sizeof().is_ok(),
                ..Record::default()
            };
            for child in declaration
                .get_definition()
                .iter()
                .flat_map(Entity::get_children)
            {
                self.add_member(child, &mut record);
            }
            self.found.records.insert(name.into(), record);
        }
        Shape::Record(name.into())
    }

    fn add_member(&mut self, member: Entity, record: &mut Record) -> Option<()> {
        match member.get_kind() {
            EntityKind::FieldDecl => {
                (record.fields).push((member.get_name()?, self.convert(member.get_type()?)));
            }
            EntityKind::Method | EntityKind::Constructor => record.is_class = true,
            EntityKind::BaseSpecifier if member.get_accessibility()? == Accessibility::Public => {
                record.is_class = true;
                let base = self.convert(member.get_type()?).record()?.to_owned();
                record.bases.extend(self.found.records[&base].bases.clone());
                record.bases.push(base);
            }
            _ => {}
        }
        Some(())
    }
}

fn standard(name: &str) -> Option<Standard> {
    let template = name.split('<').next()?.rsplit([':', ' ']).next()?;
    let is_of = |element: &str| name.split(['<', ',', '>']).nth(1) == Some(element);
    Some(match template {
        "_IO_FILE" => Standard::File,
        "basic_string" | "basic_string_view" if is_of("char") => Standard::String,
        "basic_istream" if is_of("char") => Standard::InputStream,
        "basic_ostream" if is_of("char") => Standard::OutputStream,
        "vector" if is_of("char") || is_of("unsigned char") => Standard::Bytes,
        _ => return None,
    })
}
