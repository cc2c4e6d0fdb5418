//! The list of operators, with each one's name, kind and the part of a recipe that it needs.
//!
//! The code that carries them out is in the `mutations` and `layout` modules.

use crate::layout::RecordOp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;
use std::str::FromStr;

/// An operator's material is the part of a recipe that it draws on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Material {
    Input,
    Tokens,
    Phrases,
    Donors,
    Grammar,
    Delimiters,
    Layout,
    /// Tokens or donors, but only in a recipe that names the operator.
    OnRequest,
}

/// The kind of an operator says how it sees the input.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OperatorKind {
    Bytes,
    Text,
    /// The operator adds or replaces a whole input.
    Whole,
    Records(RecordOp),
}

macro_rules! operators {
    ($($variant:ident $name:literal $material:ident $kind:expr;)*) => {
        /// An operator is one way of changing an input.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Operator { $($variant,)* }

        impl Operator {
            pub const COUNT: usize = [$($name,)*].len();
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub(crate) fn material(self) -> Material {
                match self { $(Self::$variant => Material::$material,)* }
            }

            pub(crate) fn kind(self) -> OperatorKind {
                use OperatorKind::*;
                match self { $(Self::$variant => $kind,)* }
            }
        }
    };
}

operators! {
    BitFlip         "bit_flip"         Input      Bytes;
    OverwriteRange  "overwrite_range"  Input      Bytes;
    Interesting     "interesting"      Input      Bytes;
    Arith           "arith"            Input      Bytes;
    CloneBlock      "clone_block"      Input      Bytes;
    DeleteBlock     "delete_block"     Input      Bytes;
    InsertRun       "insert_run"       Input      Bytes;
    BlankBlock      "blank_block"      Input      Bytes;
    Splice          "splice"           Input      Bytes;
    InsertToken     "insert_token"     Tokens     Bytes;
    OverwriteToken  "overwrite_token"  Tokens     Bytes;
    TileToken       "tile_token"       OnRequest  Bytes;
    ReplaceWord     "replace_word"     Tokens     Text;
    NeighborWord    "neighbor_word"    Tokens     Text;
    InsertWord      "insert_word"      Tokens     Text;
    Rename          "rename"           Tokens     Text;
    FillString      "fill_string"      Tokens     Text;
    WrapCall        "wrap_call"        Tokens     Text;
    InsertPhrase    "insert_phrase"    Phrases    Text;
    ReuseWord       "reuse_word"       Input      Text;
    ChangeNumber    "change_number"    Input      Text;
    ChangeSymbol    "change_symbol"    Input      Text;
    EditCharacters  "edit_characters"  Input      Text;
    AddArgument     "add_argument"     Input      Text;
    DeleteSpan      "delete_span"      Input      Text;
    DeleteStatement "delete_statement" Input      Text;
    RepeatSpan      "repeat_span"      Input      Text;
    CopySpan        "copy_span"        Input      Text;
    NestSpan        "nest_span"        Input      Text;
    OddValue        "odd_value"        Input      Text;
    CallWord        "call_word"        Tokens     Text;
    SpliceTeardown  "splice_teardown"  Donors     Text;
    SpliceTree      "splice_tree"      Donors     Text;
    SpliceStatement "splice_statement" Donors     Text;
    SpliceContext   "splice_context"   Donors     Text;
    SpliceOperand   "splice_operand"   Donors     Text;
    SpliceWord      "splice_word"      Donors     Text;
    JoinFragment    "join_fragment"    Donors     Whole;
    Generate        "generate"         Grammar    Whole;
    Regenerate      "regenerate"       Grammar    Text;
    EditField       "edit_field"       Delimiters Bytes;
    Markov          "markov"           OnRequest  Bytes;
    AddRecord       "add_record"       Layout     Records(RecordOp::Add);
    DropRecord      "drop_record"      Layout     Records(RecordOp::Drop);
    ReorderRecords  "reorder_records"  Layout     Records(RecordOp::Reorder);
    RetypeRecord    "retype_record"    Layout     Records(RecordOp::Retype);
    ResizeRecord    "resize_record"    Layout     Records(RecordOp::Resize);
    SpliceRecord    "splice_record"    Layout     Records(RecordOp::Splice);
    EditRecord      "edit_record"      Layout     Records(RecordOp::Edit);
    EditDeflated    "edit_deflated"    Layout     Records(RecordOp::EditDeflated);
    Fragment        "fragment"         OnRequest  Whole;
    BreakField      "break_field"      Input      Bytes;
    Truncate        "truncate"         Input      Bytes;
    MultiplyBlock   "multiply_block"   Input      Bytes;
    CutText         "cut_text"         Input      Text;
    OddCharacter    "odd_character"    Input      Text;
    StretchToken    "stretch_token"    Input      Text;
    MultiplySpan    "multiply_span"    Input      Text;
    DeepenSpan      "deepen_span"      Input      Text;
    BreakRecord     "break_record"     Layout     Records(RecordOp::Break);
}

impl Operator {
    /// Whether the operator works on the lexed input.
    pub fn reads_text(self) -> bool {
        self.kind() == OperatorKind::Text
    }

    /// Whether the operator may run several times in one call. Those that make a large edit may
    /// not.
    pub(crate) fn is_stacked(self) -> bool {
        self.kind() != OperatorKind::Whole
            && !matches!(
                self,
                Self::Rename | Self::InsertPhrase | Self::BlankBlock | Self::TileToken
            )
            && !self.breaks_input()
    }

    /// Whether the operator makes an input invalid or very large on purpose. These come last in the
    /// list, and run only in the share of stress, or in a recipe that names them.
    pub fn breaks_input(self) -> bool {
        self > Self::Fragment
    }

    /// The field that a recipe must have to use the operator. Tokens and donors are not required,
    /// because other live recipes can supply them.
    pub fn required_field(self) -> Option<&'static str> {
        match self.material() {
            Material::Phrases => Some("phrases"),
            Material::Grammar => Some("grammar"),
            Material::Delimiters => Some("delimiters"),
            Material::Layout => Some("layout"),
            Material::Input | Material::Tokens | Material::Donors | Material::OnRequest => None,
        }
    }

    /// Whether the operator needs a layout.
    pub fn edits_records(self) -> bool {
        matches!(self.kind(), OperatorKind::Records(_))
    }
}

/// This error reports a name that no operator has, with the nearest one that exists.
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
        let nearest = Self::ALL.iter().copied().min_by_key(distance);
        let nearest = nearest.unwrap_or(Self::BitFlip);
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
