//! The operators: their names, what each needs, and which function carries it out.
//!
//! An operator writes edits into a [`Draft`] and returns `None` if the input gives it nothing to
//! work on. Record operators differ: they rewrite a copy of the input, in [`crate::layout`].

mod bytes;
mod draft;
mod fields;
mod generate;
mod job;
mod spans;
mod splice;
mod words;

pub(crate) use draft::{Draft, PADDING};
pub(crate) use job::Job;

use crate::layout::RecordOp;
use crate::recipe::{Recipe, RecipeError};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;
use std::str::FromStr;

/// The part of a recipe that an operator draws on.
#[derive(Clone, Copy, PartialEq)]
enum Material {
    Input,
    Tokens,
    Phrases,
    Donors,
    Grammar,
    Delimiters,
    Layout,
    /// Donors, but only in a recipe that names the operator.
    DonorsOnRequest,
}

/// How an operator sees the input.
#[derive(Clone, Copy)]
pub(crate) enum Action {
    Bytes(fn(&mut Job<'_>) -> Option<()>),
    Text(fn(&mut Job<'_>) -> Option<()>),
    /// Works on the input as a whole.
    Whole(fn(&mut Job<'_>) -> Option<()>),
    Records(RecordOp),
}

macro_rules! operators {
    ($($variant:ident $name:literal $material:ident $action:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Operator { $($variant,)* }

        impl Operator {
            pub const COUNT: usize = [$($name,)*].len();
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            fn material(self) -> Material {
                match self { $(Self::$variant => Material::$material,)* }
            }

            pub(crate) fn action(self) -> Action {
                use Action::*;
                match self { $(Self::$variant => $action,)* }
            }
        }
    };
}

operators! {
    BitFlip         "bit_flip"         Input      Bytes(bytes::bit_flip);
    OverwriteRange  "overwrite_range"  Input      Bytes(bytes::overwrite_range);
    Interesting     "interesting"      Input      Bytes(bytes::interesting);
    Arith           "arith"            Input      Bytes(bytes::arith);
    CloneBlock      "clone_block"      Input      Bytes(bytes::clone_block);
    DeleteBlock     "delete_block"     Input      Bytes(bytes::delete_block);
    InsertRun       "insert_run"       Input      Bytes(bytes::insert_run);
    Splice          "splice"           Input      Bytes(bytes::splice);
    InsertToken     "insert_token"     Tokens     Bytes(bytes::insert_token);
    OverwriteToken  "overwrite_token"  Tokens     Bytes(bytes::overwrite_token);
    ReplaceWord     "replace_word"     Tokens     Text(words::replace_word);
    NeighborWord    "neighbor_word"    Tokens     Text(words::neighbor_word);
    InsertWord      "insert_word"      Tokens     Text(words::insert_word);
    Rename          "rename"           Tokens     Text(words::rename);
    FillString      "fill_string"      Tokens     Text(words::fill_string);
    WrapCall        "wrap_call"        Tokens     Text(words::wrap_call);
    InsertPhrase    "insert_phrase"    Phrases    Text(words::insert_phrase);
    ReuseWord       "reuse_word"       Input      Text(words::reuse_word);
    ChangeNumber    "change_number"    Input      Text(words::change_number);
    ChangeSymbol    "change_symbol"    Input      Text(words::change_symbol);
    AddArgument     "add_argument"     Input      Text(spans::add_argument);
    DeleteSpan      "delete_span"      Input      Text(spans::delete_span);
    RepeatSpan      "repeat_span"      Input      Text(spans::repeat_span);
    CopySpan        "copy_span"        Input      Text(spans::copy_span);
    NestSpan        "nest_span"        Input      Text(spans::nest_span);
    SpliceTree      "splice_tree"      Donors     Text(splice::tree);
    SpliceStatement "splice_statement" Donors     Text(splice::statement);
    SpliceContext   "splice_context"   Donors     Text(splice::context);
    SpliceOperand   "splice_operand"   Donors     Text(splice::operand);
    SpliceWord      "splice_word"      Donors     Text(splice::word);
    JoinFragment    "join_fragment"    Donors     Whole(splice::join);
    Generate        "generate"         Grammar    Whole(generate::whole_input);
    Regenerate      "regenerate"       Grammar    Text(generate::span);
    EditField       "edit_field"       Delimiters Bytes(fields::edit_field);
    Markov          "markov"           DonorsOnRequest Bytes(fields::markov);
    AddRecord       "add_record"       Layout     Records(RecordOp::Add);
    DropRecord      "drop_record"      Layout     Records(RecordOp::Drop);
    ReorderRecords  "reorder_records"  Layout     Records(RecordOp::Reorder);
    RetypeRecord    "retype_record"    Layout     Records(RecordOp::Retype);
    ResizeRecord    "resize_record"    Layout     Records(RecordOp::Resize);
    SpliceRecord    "splice_record"    Layout     Records(RecordOp::Splice);
    EditRecord      "edit_record"      Layout     Records(RecordOp::Edit);
    EditDeflated    "edit_deflated"    Layout     Records(RecordOp::EditDeflated);
    Fragment        "fragment"         DonorsOnRequest Whole(splice::whole_donor);
}

impl Operator {
    /// Whether it works on the lexed input.
    pub fn reads_text(self) -> bool {
        matches!(self.action(), Action::Text(_))
    }

    /// Whether it may be applied several times in one call. The others already make a large edit.
    pub(crate) fn is_stacked(self) -> bool {
        !matches!(self.action(), Action::Whole(_))
            && !matches!(self, Self::Rename | Self::InsertPhrase)
    }

    /// The field that a recipe must have to name it, unless its material can be borrowed.
    pub fn required_field(self) -> Option<&'static str> {
        self.material().required_field()
    }

    /// Whether it needs a layout.
    pub fn edits_records(self) -> bool {
        matches!(self.action(), Action::Records(_))
    }

    /// The recipe's own weights, or equal ones for every operator that uses its material.
    pub(crate) fn weights_for(recipe: &Recipe) -> Result<Vec<f32>, RecipeError> {
        let mut weights = vec![0.0; Self::COUNT];
        if recipe.operators.is_empty() {
            let has_material = Self::ALL
                .iter()
                .any(|operator| operator.material().is_in(recipe));
            for &operator in Self::ALL {
                let material = operator.material();
                let is_used =
                    material.is_in(recipe) || (!has_material && material == Material::Input);
                weights[operator as usize] = f32::from(is_used);
            }
            return Ok(weights);
        }
        for (&operator, &weight) in recipe.operators.iter().filter(|(_, weight)| **weight > 0.0) {
            let material = operator.material();
            if let Some(field) = material
                .required_field()
                .filter(|_| !material.is_in(recipe))
            {
                return Err(RecipeError::MissingMaterial { operator, field });
            }
            weights[operator as usize] = weight;
        }
        if weights.iter().all(|&weight| weight == 0.0) {
            return Err(RecipeError::NoOperator);
        }
        Ok(weights)
    }
}

impl Material {
    fn is_in(self, recipe: &Recipe) -> bool {
        match self {
            Self::Input | Self::DonorsOnRequest => false,
            Self::Tokens => !recipe.tokens.is_empty() || !recipe.word_groups.is_empty(),
            Self::Phrases => !recipe.phrases.is_empty(),
            Self::Donors => {
                !recipe.fragments.is_empty()
                    || !recipe.samples.is_empty()
                    || Self::Grammar.is_in(recipe)
            }
            Self::Grammar => !recipe.grammar.is_empty(),
            Self::Delimiters => !recipe.delimiters.is_empty(),
            Self::Layout => recipe.layout.is_some(),
        }
    }

    /// Tokens and donors can be borrowed from other live recipes; these cannot.
    fn required_field(self) -> Option<&'static str> {
        match self {
            Self::Phrases => Some("phrases"),
            Self::Grammar => Some("grammar"),
            Self::Delimiters => Some("delimiters"),
            Self::Layout => Some("layout"),
            Self::Input | Self::Tokens | Self::Donors | Self::DonorsOnRequest => None,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("unknown operator {name:?}; the nearest is {nearest}")]
pub struct UnknownOperator {
    name: String,
    nearest: Operator,
}

impl FromStr for Operator {
    type Err = UnknownOperator;

    fn from_str(text: &str) -> Result<Self, UnknownOperator> {
        let name: String = text.trim().to_lowercase().chars().take(64).collect();
        if name == "dictionary_overwrite" {
            return Ok(Self::OverwriteToken);
        }
        let distance = |operator: &Self| strsim::levenshtein(operator.name(), &name);
        let nearest = Self::ALL
            .iter()
            .copied()
            .min_by_key(distance)
            .unwrap_or(Self::BitFlip);
        if nearest.name() == name {
            Ok(nearest)
        } else {
            Err(UnknownOperator { name, nearest })
        }
    }
}

impl fmt::Display for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for Operator {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Operator {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}
