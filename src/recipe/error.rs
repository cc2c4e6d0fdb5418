//! Why a recipe was refused.

use super::FORMAT_VERSION;
use crate::grammar::GrammarError;
use crate::layout::LayoutError;
use crate::operators::Operator;

/// This error says why a recipe was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RecipeError {
    #[error("cannot read it: {0}")]
    Read(#[from] std::io::Error),
    #[error("not UTF-8 text: {0}; save it as UTF-8")]
    Encoding(#[from] std::str::Utf8Error),
    #[error("not valid JSON: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error("not valid JSON: {mistake} at line {line}")]
    NotJson { line: usize, mistake: &'static str },
    #[error("it is empty; the smallest recipe is {{}}")]
    Empty,
    #[error("a recipe is one JSON object")]
    NotAnObject,
    #[error("{0:?} is given twice, in different letter case")]
    RepeatedField(String),
    #[error("this is a recipe of the C++ FuzzPilot; convert it with `fpctl recipe import`")]
    NeedsImport,
    #[error("{}", in_plain_words(with_nearest_name(.0.to_string())))]
    Field(#[from] serde_path_to_error::Error<serde_json::Error>),
    #[error("version {0} is unknown; this release reads version {FORMAT_VERSION}")]
    Version(u32),
    #[error("{what} is {found}, past the limit of {limit}")]
    PastLimit {
        what: String,
        found: usize,
        limit: usize,
    },
    #[error("{field} has the reversed range [{start}, {end}]; write the smaller offset first")]
    ReversedRange {
        field: &'static str,
        start: u32,
        end: u32,
    },
    #[error("applies_to.seed_hash {0:?} is not 16 hex digits")]
    SeedHash(String),
    #[error("the weight of operator {0} must be a number from 0 to 1000000")]
    Weight(Operator),
    #[error("every operator has weight 0")]
    NoOperator,
    #[error("operator {operator} needs the recipe to have `{field}`")]
    MissingMaterial {
        operator: Operator,
        field: &'static str,
    },
    #[error("delimiters must be single bytes, not {0}")]
    Delimiter(String),
    #[error("grammar: {0}")]
    Grammar(#[from] GrammarError),
    #[error("layout: {0}")]
    Layout(#[from] LayoutError),
}

impl RecipeError {
    /// Recognises common JSON mistakes, for which serde says only that it expected something else.
    pub(super) fn of_syntax(cause: serde_json::Error, text: &str) -> Self {
        let line = cause.line();
        let content = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        let rest = content.as_bytes().get(cause.column().saturating_sub(1)..);
        let mistake = match rest.unwrap_or_default() {
            _ if text.trim().is_empty() => return Self::Empty,
            _ if !cause.is_syntax() || cause.to_string().contains("escape") => {
                return Self::Syntax(cause);
            }
            [b'/', b'/' | b'*', ..] | [b'#', ..] => "remove the comment",
            [b'`', b'`', b'`', ..] => "remove the Markdown fence",
            [b'\'', ..] => "use double quotes in place of the single ones",
            [b'N', b'a', b'N', ..] | [b'I', b'n', b'f', ..] => "write a finite number",
            _ => return Self::Syntax(cause),
        };
        Self::NotJson { line, mistake }
    }
}

/// Replaces the Rust type in serde's "expected u32" and the like by a description.
fn in_plain_words(message: String) -> String {
    let Some((complaint, kind)) = message.rsplit_once(", expected ") else {
        return message;
    };
    let expected = match kind {
        "f32" => "a number",
        "i32" | "i64" => "a whole number",
        "u8" => "a whole number from 0 to 255",
        "u16" => "a whole number from 0 to 65535",
        "u32" => "a whole number from 0 to 4294967295",
        "u64" | "usize" => "a whole number, 0 or more",
        _ => return message,
    };
    format!("{complaint}, expected {expected}")
}

/// Turns serde's "unknown field `a`, expected one of `b`, `c`" into a hint, if one name is close.
fn with_nearest_name(message: String) -> String {
    let hinted = || {
        let (complaint, expected) = message.rsplit_once("`, expected ")?;
        let (_, name) = (complaint.rsplit_once("unknown field `"))
            .or_else(|| complaint.rsplit_once("unknown variant `"))?;
        let name: String = name.to_lowercase().chars().take(64).collect();
        let known = expected.split('`').skip(1).step_by(2);
        let (_, nearest) = known
            .map(|known| (strsim::damerau_levenshtein(&name, known), known))
            .filter(|&(distance, known)| {
                distance <= name.len().div_ceil(3) || (name.len() > 2 && known.contains(&name))
            })
            .min()?;
        Some(format!("{complaint}`; the nearest is {nearest}"))
    };
    hinted().unwrap_or(message)
}
