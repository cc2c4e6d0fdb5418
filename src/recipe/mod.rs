//! A recipe: what is known about a format or a target, as data. `docs/reference/recipes.md` is the reference.

mod error;
pub mod limits;
mod parse;
mod weights;

pub use error::RecipeError;
pub use parse::recipe_files;

use crate::blob::Blob;
use crate::grammar::{self, Rules};
use crate::is_default;
use crate::layout::{LayoutSpec, RecordEditor};
use crate::operators::Operator;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::Range;

/// The version of the recipe format that this release reads and writes.
pub const FORMAT_VERSION: u32 = 1;
pub const DEFAULT_PRIORITY: u32 = 50;

/// A recipe describes a format or a target, and says how to mutate its inputs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Recipe {
    #[serde(skip_serializing_if = "is_default")]
    pub version: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    #[serde(skip_serializing_if = "is_default")]
    pub detect: Detect,
    #[serde(skip_serializing_if = "is_default")]
    pub tokens: Vec<Blob>,
    /// Tokens that suit one part of the target. They hold for one build only, so no file has them.
    #[serde(skip)]
    pub edge_tokens: Vec<EdgeTokens>,
    /// Sets of words that can stand in for each other.
    #[serde(skip_serializing_if = "is_default")]
    pub word_groups: Vec<Vec<Blob>>,
    /// Text whose `printf` conversions are filled in from the input.
    #[serde(skip_serializing_if = "is_default")]
    pub phrases: Vec<Blob>,
    /// Well-formed inputs: each runs once unchanged, then donates pieces.
    #[serde(skip_serializing_if = "is_default")]
    pub fragments: Vec<Blob>,
    /// Inputs that only donate pieces.
    #[serde(skip_serializing_if = "is_default")]
    pub samples: Vec<Blob>,
    #[serde(skip_serializing_if = "is_default")]
    pub grammar: Rules,
    /// For a grammar rule, the words after which an input defines a name of that kind.
    #[serde(skip_serializing_if = "is_default")]
    pub names: BTreeMap<String, Vec<String>>,
    /// Pairs of single bytes that enclose or separate fields.
    #[serde(skip_serializing_if = "is_default")]
    pub delimiters: Vec<[Blob; 2]>,
    /// Lengths, counts and depths at which the format or the target draws a line.
    #[serde(skip_serializing_if = "is_default")]
    pub limits: Vec<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub layout: Option<LayoutSpec>,
    #[serde(skip_serializing_if = "is_default")]
    pub operators: BTreeMap<Operator, f32>,
    #[serde(skip_serializing_if = "is_default")]
    pub focus: Vec<[u32; 2]>,
    #[serde(skip_serializing_if = "is_default")]
    pub protect: Vec<[u32; 2]>,
    #[serde(skip_serializing_if = "is_default")]
    pub applies_to: Selector,
    #[serde(skip_serializing_if = "is_default")]
    pub priority: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub ttl_sec: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub diagnosis: String,
    #[serde(skip_serializing_if = "is_default")]
    pub memory: String,
}

/// These tokens serve the inputs that were the first to reach one of some entries of the map.
#[derive(Clone, Debug, PartialEq)]
pub struct EdgeTokens {
    pub edges: Range<u32>,
    pub tokens: Vec<Blob>,
}

/// A selector limits a recipe to the inputs that meet every condition given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Selector {
    #[serde(skip_serializing_if = "is_default")]
    pub contains: Blob,
    #[serde(skip_serializing_if = "is_default")]
    pub seed_id: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub seed_hash: Option<String>,
}

/// These are the signs by which a pack recognises its format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Detect {
    #[serde(skip_serializing_if = "is_default")]
    pub magic: Vec<Magic>,
    #[serde(skip_serializing_if = "is_default")]
    pub seed_words: Vec<Blob>,
    #[serde(skip_serializing_if = "is_default")]
    pub binary_strings: Vec<Blob>,
}

/// A magic value is a byte string that files of a format have at a fixed offset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Magic {
    #[serde(default)]
    pub at: usize,
    pub bytes: Blob,
}

impl Magic {
    pub fn is_in(&self, input: &[u8]) -> bool {
        (input.get(self.at..)).is_some_and(|rest| rest.starts_with(&self.bytes))
    }
}

impl Recipe {
    /// A recipe with no material, which uses the operators that need only the input.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..Self::default()
        }
    }

    /// The recipe that is always live.
    pub fn base() -> Self {
        Self::named("base")
    }

    /// Describes what in the recipe is allowed but is probably a mistake.
    pub fn warning(&self) -> Option<String> {
        let mut warnings = grammar::warnings(&self.grammar);
        warnings.extend(self.layout_warning());
        let may_stress =
            self.operators.is_empty() || self.operators.keys().any(|op| op.breaks_input());
        if !self.limits.is_empty() && !may_stress {
            warnings.push(
                "none of the named operators uses `limits`; add one such as stretch_token".into(),
            );
        }
        (!warnings.is_empty()).then(|| warnings.join("; "))
    }

    /// Warns only if no fragment fits the layout, because a few may be malformed on purpose.
    fn layout_warning(&self) -> Option<String> {
        let table = self.layout.as_ref()?.compile(&[], &[]).ok()?;
        let mut editor = RecordEditor::new();
        let mismatch = |fragment: &Blob| editor.mismatch(&table, fragment);
        let mismatches: Vec<String> = self.fragments.iter().map(mismatch).collect::<Option<_>>()?;
        let first = mismatches.first()?;
        Some(format!(
            "the layout fits none of the fragments; in the first, {first}"
        ))
    }

    /// The name as it appears in the file names of finds.
    pub fn tag(&self) -> String {
        let keep = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '.');
        let name = if self.name.is_empty() {
            "unnamed"
        } else {
            &self.name
        };
        name.chars()
            .take(limits::MAX_TAG_BYTES)
            .map(|letter| if keep(letter) { letter } else { '_' })
            .collect()
    }
}

impl Selector {
    /// Whether `input` meets the conditions on its content, which are all but `seed_id`.
    pub fn admits_bytes(&self, input: &[u8]) -> bool {
        let hash = self.parsed_seed_hash().ok().flatten();
        memchr::memmem::find(input, &self.contains).is_some()
            && hash.is_none_or(|hash| hash == crate::hash::fnv1a(input))
    }

    pub(crate) fn parsed_seed_hash(&self) -> Result<Option<u64>, RecipeError> {
        let parse = |digits: &String| {
            let mut hash = [0; 8];
            hex::decode_to_slice(digits, &mut hash)
                .map(|()| u64::from_be_bytes(hash))
                .map_err(|_| RecipeError::SeedHash(digits.clone()))
        };
        self.seed_hash.as_ref().map(parse).transpose()
    }
}
