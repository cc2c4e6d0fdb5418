//! Why a recipe was refused.

use super::FORMAT_VERSION;
use crate::grammar::GrammarError;
use crate::layout::LayoutError;
use crate::operators::Operator;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RecipeError {
    #[error("cannot read it: {0}")]
    Read(#[from] std::io::Error),
    #[error("not UTF-8 text: {0}")]
    Encoding(#[from] std::str::Utf8Error),
    #[error("not valid JSON: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error("a recipe is one JSON object")]
    NotAnObject,
    #[error("{0:?} is given twice, in different letter case")]
    RepeatedField(String),
    #[error("{0}")]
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
