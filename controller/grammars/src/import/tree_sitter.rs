//! Reads the `grammar.json` that tree-sitter generates.

use super::cursor::Fault;
use super::files::{MAX_PATTERNS_BYTES, Source};
use super::regex;
use super::spelling::Parser;
use crate::ImportError;
use crate::definition::{Expr, Lexeme, Pattern, UNBOUNDED};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use std::collections::BTreeSet;
use std::fmt;

const MAX_PATTERN_WORK: usize = 1 << 16;

#[derive(Deserialize)]
struct File {
    name: String,
    #[serde(deserialize_with = "in_order")]
    rules: Vec<(String, Node)>,
    extras: Option<Vec<Node>>,
    #[serde(default)]
    externals: Vec<Node>,
}

/// The JSON reader limits how deep nodes nest, so recursion over them is safe.
#[derive(Deserialize)]
struct Node {
    #[serde(rename = "type")]
    kind: Kind,
    #[serde(default)]
    name: String,
    #[serde(default)]
    value: Value,
    #[serde(default)]
    named: bool,
    content: Option<Box<Node>>,
    #[serde(default)]
    members: Vec<Node>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Kind {
    Blank,
    String,
    Pattern,
    Symbol,
    Seq,
    Choice,
    Repeat,
    Repeat1,
    Token,
    ImmediateToken,
    Alias,
    /// These wrap their content and change nothing about its text.
    #[serde(alias = "PREC_LEFT", alias = "PREC_RIGHT", alias = "PREC_DYNAMIC")]
    #[serde(alias = "FIELD", alias = "RESERVED")]
    Prec,
}

/// The first rule is the start, so the order of the object matters.
fn in_order<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(String, Node)>, D::Error> {
    struct Entries;
    impl<'de> Visitor<'de> for Entries {
        type Value = Vec<(String, Node)>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object of rules")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }
    deserializer.deserialize_map(Entries)
}

struct Reader<'a> {
    text: &'a str,
    externals: BTreeSet<&'a str>,
    /// The tokens that no space may precede.
    immediates: BTreeSet<&'a str>,
    rules: BTreeSet<&'a str>,
}

/// Returns the grammar's own name too, since every such file is called `grammar.json`.
pub(super) fn read(source: &Source) -> Result<(String, Parser), ImportError> {
    let file: File = serde_json::from_str(&source.text).map_err(|error| {
        let message = error.to_string();
        let cause = message
            .rsplit_once(" at line ")
            .map_or(&*message, |(cause, _)| cause);
        ImportError::new(&source.path, Some(error.line()), cause)
    })?;
    let nodes = file
        .rules
        .iter()
        .map(|(_, node)| node)
        .chain(file.extras.iter().flatten());
    if nodes.map(pattern_bytes).sum::<usize>() > MAX_PATTERNS_BYTES {
        let cause = format!(
            "its patterns are longer than {} KiB in all",
            MAX_PATTERNS_BYTES >> 10
        );
        return Err(ImportError::new(&source.path, None, cause));
    }
    let parser = convert(&file, &source.text).map_err(|fault| source.error(fault))?;
    Ok((file.name, parser))
}

fn pattern_bytes(node: &Node) -> usize {
    let own = node
        .value
        .as_str()
        .filter(|_| node.kind == Kind::Pattern)
        .map_or(0, str::len);
    let inner = node.members.iter().chain(node.content.as_deref());
    own + inner.map(pattern_bytes).sum::<usize>()
}

fn convert(file: &File, text: &str) -> Result<Parser, Fault> {
    let immediates = file
        .rules
        .iter()
        .filter(|(_, node)| node.kind == Kind::ImmediateToken);
    let reader = Reader {
        text,
        externals: file
            .externals
            .iter()
            .map(|node| node.name.as_str())
            .collect(),
        immediates: immediates.map(|(name, _)| name.as_str()).collect(),
        rules: file.rules.iter().map(|(name, _)| name.as_str()).collect(),
    };
    let mut parser = Parser::default();
    let definition = &mut parser.definition;
    for (name, node) in &file.rules {
        let body = reader.convert(node, false)?;
        definition.fragments.insert(name.clone(), body.clone());
        match body {
            Expr::Inline(lexeme) if !definition.start.is_empty() => {
                definition.lexemes.insert(name.clone(), *lexeme);
            }
            body => definition.add_alternative(name, body),
        }
    }
    if let Some(extras) = &file.extras {
        let extras: Result<_, _> = extras
            .iter()
            .map(|node| reader.convert(node, false))
            .collect();
        let skipped = Pattern::new(&Expr::Choice(extras?), definition, &mut {
            MAX_PATTERN_WORK
        });
        definition.is_tight = !skipped.matches(b" ");
    }
    Ok(parser)
}

impl Reader<'_> {
    /// `is_tight` says that no space may follow the node's tokens.
    fn convert(&self, node: &Node, is_tight: bool) -> Result<Expr, Fault> {
        let content = || match &node.content {
            Some(content) => self.convert(content, is_tight),
            None => Ok(Expr::NEVER),
        };
        let token = |pattern| {
            Expr::Inline(Box::new(Lexeme {
                is_tight: is_tight.then_some(true),
                ..Lexeme::new(pattern)
            }))
        };
        let value = node.value.as_str().unwrap_or("");
        let name = node.name.as_str();
        Ok(match node.kind {
            Kind::Blank => Expr::EMPTY,
            Kind::String => token(Expr::text(value)),
            Kind::Pattern => token(regex::read_javascript(value).map_err(|fault| {
                self.fault_at(value, format!("in the pattern {value:?}: {}", fault.cause))
            })?),
            Kind::Token | Kind::ImmediateToken => token(content()?),
            Kind::Symbol if is_tight && self.immediates.contains(name) => {
                token(Expr::Name(name.to_owned()))
            }
            Kind::Symbol if self.rules.contains(name) || self.externals.contains(name) => {
                Expr::Name(name.to_owned())
            }
            Kind::Symbol => return Err(self.fault_at(name, format!("nothing defines `{name}`"))),
            // An external scanner's token is often given its spelling as an alias.
            Kind::Alias if !node.named && self.is_external(node) => token(Expr::text(value)),
            Kind::Alias | Kind::Prec => content()?,
            Kind::Repeat => content()?.repeat(0, UNBOUNDED),
            Kind::Repeat1 => content()?.repeat(1, UNBOUNDED),
            Kind::Choice => {
                let members = node
                    .members
                    .iter()
                    .map(|member| self.convert(member, is_tight));
                let mut members: Vec<Expr> = members.collect::<Result<_, _>>()?;
                match members.pop_if(|last| *last == Expr::EMPTY) {
                    Some(_) => Expr::choice(members).repeat(0, 1),
                    None => Expr::choice(members),
                }
            }
            Kind::Seq => {
                let mut members = Vec::new();
                for (at, member) in node.members.iter().enumerate() {
                    let is_tight = node.members.get(at + 1).map_or(is_tight, |next| {
                        self.may_be_immediate(next) || (at > 0 && self.may_be_immediate(member))
                    });
                    members.push(self.convert(member, is_tight)?);
                }
                Expr::sequence(members)
            }
        })
    }

    fn is_external(&self, alias: &Node) -> bool {
        let content = alias.content.as_deref();
        content
            .is_some_and(|node| node.kind == Kind::Symbol && self.externals.contains(&*node.name))
    }

    fn may_be_immediate(&self, node: &Node) -> bool {
        match node.kind {
            Kind::ImmediateToken => true,
            Kind::Symbol => self.immediates.contains(node.name.as_str()),
            Kind::Choice => node
                .members
                .iter()
                .any(|member| self.may_be_immediate(member)),
            _ => (node.content.as_deref().or(node.members.first()))
                .is_some_and(|first| self.may_be_immediate(first)),
        }
    }

    fn fault_at(&self, string: &str, cause: String) -> Fault {
        let at = self
            .text
            .find(&Value::from(string).to_string())
            .unwrap_or(0);
        Fault { at, cause }
    }
}
