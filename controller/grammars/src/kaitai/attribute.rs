//! Reads one attribute of a type from its YAML node.

use super::expr::{Expr, parse_int};
use super::spec::{Attribute, Endian, Extent, Kind, Number, Process, Repeat, Role, Spec, Switch};
use super::value::{Op, Value};
use super::yaml::Yaml;

const MAX_KEYS: usize = 64;

/// This reader resolves names as seen from inside the type `scope`.
pub(super) struct AttributeReader<'a> {
    pub spec: &'a Spec,
    pub scope: usize,
}

impl AttributeReader<'_> {
    /// An error is the key at fault and the cause.
    pub fn attribute(&self, id: &str, node: &Yaml) -> Result<Attribute, (String, String)> {
        if !(1..=MAX_KEYS).contains(&node.entries().len()) {
            let cause = format!("an attribute must be a map of 1 to {MAX_KEYS} keys");
            return Err((id.to_owned(), cause));
        }
        let mut attribute = Attribute {
            id: id.to_owned(),
            role: role_of(id),
            ..Attribute::default()
        };
        for (key, value) in node.entries() {
            let result = self.apply(&mut attribute, key, value, node);
            result.map_err(|cause| (key.clone(), cause))?;
        }
        let is_terminated = node.text_of("type").is_some_and(|name| name == "strz");
        attribute.terminator = attribute.terminator.or(is_terminated.then_some(0));
        // With a size, the contents still decide.
        if let Kind::Contents(_) = attribute.kind {
            attribute.extent = Extent::Natural;
        }
        Ok(attribute)
    }

    fn apply(
        &self,
        attribute: &mut Attribute,
        key: &str,
        value: &Yaml,
        node: &Yaml,
    ) -> Result<(), String> {
        let is = |word: &str| value.text().is_some_and(|text| text == word);
        let other = |key: &str| self.expr(node.get(key).ok_or(format!("`{key}` is missing"))?);
        match key {
            "contents" => attribute.kind = Kind::Contents(contents(value)?),
            "type" if node.get("contents").is_some() => {}
            "type" => {
                let encoding = node.text_of("encoding");
                let kind = |name: &Yaml| self.kind(name, encoding.as_deref());
                match value {
                    Yaml::Map(_) => attribute.switch = Some(self.switch(value, kind)?),
                    name => attribute.kind = kind(name)?,
                }
            }
            "size" => attribute.extent = Extent::Size(self.expr(value)?),
            "size-eos" if is("true") => attribute.extent = Extent::ToEnd,
            "terminator" => attribute.terminator = Some(byte(value)?),
            "consume" => attribute.leaves_terminator = is("false"),
            "pad-right" => attribute.pad = Some(byte(value)?),
            "process" => attribute.process = self.process(value)?,
            "repeat" if is("eos") => attribute.repeat = Some(Repeat::ToEnd),
            "repeat" if is("expr") => attribute.repeat = Some(Repeat::Count(other("repeat-expr")?)),
            "repeat" if is("until") => {
                attribute.repeat = Some(Repeat::Until(other("repeat-until")?))
            }
            "repeat" => return Err("`repeat` must be `eos`, `expr` or `until`".to_owned()),
            "if" => attribute.condition = Some(self.expr(value)?),
            "enum" => attribute.enumeration = Some(self.enumeration(value)?),
            "valid" => attribute.checks = self.checks(value, node)?,
            "pos" => attribute.pos = Some(self.expr(value)?),
            "io" => attribute.io = Some(self.expr(value)?),
            "value" => attribute.value = Some(self.expr(value)?),
            "id" | "doc" | "doc-ref" | "encoding" | "eos-error" | "include" | "parent" => {}
            "repeat-expr" | "repeat-until" | "size-eos" => {}
            _ if key.starts_with('-') => {}
            _ => return Err(format!("unknown key `{key}`")),
        }
        Ok(())
    }

    fn expr(&self, node: &Yaml) -> Result<Expr, String> {
        self.parse(&node.source())
    }

    fn parse(&self, text: &str) -> Result<Expr, String> {
        Expr::parse(text, &|path| {
            let (owner, member) = path.rsplit_once("::")?;
            let members = &self.spec.enums[self.spec.find_enum(self.scope, owner)?];
            members.by_name.get(member).copied()
        })
    }

    fn enumeration(&self, name: &Yaml) -> Result<usize, String> {
        let name = name.source();
        (self.spec.find_enum(self.scope, &name)).ok_or(format!("unknown enum `{name}`"))
    }

    /// Splits `name(arguments)`.
    fn call(&self, node: &Yaml) -> Result<(String, Vec<Expr>), String> {
        let text = node.source();
        let Some((name, arguments)) = text.split_once('(') else {
            return Ok((text.trim().to_owned(), Vec::new()));
        };
        match self.parse(&format!("_.call({arguments}"))? {
            Expr::Member(_, _, arguments) => Ok((name.trim().to_owned(), arguments)),
            _ => Err(format!("text follows the arguments of `{name}`")),
        }
    }

    fn kind(&self, node: &Yaml, encoding: Option<&str>) -> Result<Kind, String> {
        let (name, arguments) = self.call(node)?;
        let scope = &self.spec.types[self.scope];
        if name == "str" || name == "strz" {
            let encoding = encoding.unwrap_or(&scope.encoding).to_ascii_lowercase();
            let wide = encoding.strip_prefix("utf-16").map(|order| order != "be");
            return Ok(Kind::Text { wide });
        } else if let Some(mut number) = number_type(&name) {
            if number.is_bit_field {
                number.is_little.get_or_insert(scope.has_little_bits);
            }
            return Ok(Kind::Number(number));
        }
        match self.spec.find_type(self.scope, &name) {
            Some(id) => Ok(Kind::User(id, arguments)),
            None if scope.allows_opaque_types => Ok(Kind::Bytes),
            None => Err(format!("unknown type `{name}`")),
        }
    }

    fn switch<T>(
        &self,
        node: &Yaml,
        case: impl Fn(&Yaml) -> Result<T, String>,
    ) -> Result<Switch<T>, String> {
        let on = self.expr(node.get("switch-on").ok_or("`switch-on` is missing")?)?;
        let (mut labels, mut cases, mut default) = (Vec::new(), Vec::new(), None);
        for (label, result) in node.get("cases").ok_or("`cases` is missing")?.entries() {
            if label == "_" {
                default = Some(case(result)?);
            } else if let Expr::Constant(value) = self.parse(label)? {
                labels.push(value);
                cases.push(case(result)?);
            } else {
                return Err(format!("the case `{label}` is no constant"));
            }
        }
        cases.extend(default);
        Ok(Switch { on, labels, cases })
    }

    pub fn endian(&self, node: &Yaml) -> Result<Endian, String> {
        let is_little = |order: &Yaml| match order.source().as_str() {
            "le" => Ok(true),
            "be" => Ok(false),
            other => Err(format!("the byte order `{other}` is neither `le` nor `be`")),
        };
        match node {
            Yaml::Map(_) => self.switch(node, is_little).map(Endian::Switch),
            order => is_little(order).map(|is_little| Endian::Fixed { is_little }),
        }
    }

    /// A routine that the spec's users implement in code is left out.
    fn process(&self, node: &Yaml) -> Result<Option<Process>, String> {
        let (name, mut arguments) = self.call(node)?;
        Ok(match (name.as_str(), arguments.pop()) {
            ("zlib", _) => Some(Process::Zlib),
            ("xor", Some(key)) => Some(Process::Xor(key)),
            ("rol", Some(bits)) => Some(Process::Rotate(bits)),
            ("ror", Some(bits)) => {
                let eight = Expr::Constant(Value::Int(8));
                Some(Process::Rotate(Expr::binary(Op::Subtract, eight, bits)))
            }
            _ => None,
        })
    }

    fn checks(&self, valid: &Yaml, attribute: &Yaml) -> Result<Vec<Expr>, String> {
        let compare = |op, bound| {
            Ok(Expr::binary(
                op,
                Expr::Name("_".to_owned()),
                self.expr(bound)?,
            ))
        };
        let any_of = |nodes: &[Yaml]| {
            let values = nodes.iter().map(|node| self.expr(node));
            values.collect::<Result<_, _>>().map(Expr::AnyOf)
        };
        let Yaml::Map(entries) = valid else {
            return Ok(vec![any_of(std::slice::from_ref(valid))?]);
        };
        let mut checks = Vec::new();
        for (key, value) in entries {
            checks.push(match key.as_str() {
                "eq" => any_of(std::slice::from_ref(value)),
                "any-of" => any_of(value.items()),
                "min" => compare(Op::AtLeast, value),
                "max" => compare(Op::AtMost, value),
                "expr" => self.expr(value),
                "in-enum" => {
                    let name = attribute.get("enum").ok_or("`in-enum` needs an `enum`")?;
                    self.enumeration(name).map(Expr::InEnum)
                }
                _ => Err(format!("unknown key `{key}` in `valid`")),
            }?);
        }
        Ok(checks)
    }
}

/// Reads a name such as `u4le`, `f8` or `b12`.
pub(super) fn number_type(name: &str) -> Option<Number> {
    let little = name.strip_suffix("le").map(|stem| (stem, Some(true)));
    let big = name.strip_suffix("be").map(|stem| (stem, Some(false)));
    let (stem, is_little) = little.or(big).unwrap_or((name, None));
    let (letter, size) = stem.split_at_checked(1)?;
    let bits = match (letter, size.parse().ok()?) {
        ("u" | "s", bytes @ (1 | 2 | 4 | 8)) | ("f", bytes @ (4 | 8)) => bytes * 8,
        ("b", bits @ 1..=64) => bits,
        _ => return None,
    };
    Some(Number {
        bits,
        is_little,
        is_signed: letter == "s",
        is_float: letter == "f",
        is_bit_field: letter == "b",
    })
}

fn byte(node: &Yaml) -> Result<u8, String> {
    let text = node.source();
    let number = parse_int(&text).filter(|number| (-128..256).contains(number));
    Ok(number.ok_or(format!("`{text}` is no byte"))? as u8)
}

fn contents(node: &Yaml) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    for item in node.items() {
        match item {
            // YAML takes a number with underscores for text.
            Yaml::Text(text)
                if !(text.contains('_') && text.starts_with('0') && byte(item).is_ok()) =>
            {
                bytes.extend(text.bytes());
            }
            _ => bytes.push(byte(item)?),
        }
    }
    Ok(bytes)
}

fn role_of(id: &str) -> Role {
    let words = id
        .split('_')
        .map(|word| word.trim_end_matches(char::is_numeric));
    let has = |wanted: &[&str]| words.clone().any(|word| wanted.contains(&word));
    let is_length = has(&["len", "length", "size"]);
    if has(&["reserved", "unused", "pad", "padding", "zero", "zeros"]) || id.is_empty() {
        Role::Reserved
    } else if is_length && has(&["file", "total"]) && words.clone().count() == 2 {
        Role::FileSize
    } else if is_length {
        Role::Length
    } else if has(&["crc", "checksum", "chksum", "cksum", "adler"]) {
        Role::Checksum
    } else {
        Role::Plain
    }
}
