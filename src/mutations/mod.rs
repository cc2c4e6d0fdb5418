//! The code of the operators that work on bytes and text.
//!
//! An operator writes edits into a [`Draft`] and returns `None` if the input gives it nothing to
//! work on. Record operators differ: they rewrite a copy of the input, in [`crate::layout`].

mod bytes;
mod draft;
mod fields;
mod generate;
mod job;
mod repair;
mod spans;
mod splice;
mod stress;
mod words;

pub(crate) use draft::{Draft, PADDING};
pub(crate) use job::Job;

use crate::operators::Operator::{self, *};
use stress::{binary, calls, characters, growth};

/// The function that carries out `operator`. For a record operator it changes nothing.
pub(crate) fn function_of(operator: Operator) -> fn(&mut Job<'_>) -> Option<()> {
    match operator {
        BitFlip => bytes::bit_flip,
        OverwriteRange => bytes::overwrite_range,
        Interesting => bytes::interesting,
        Arith => bytes::arith,
        CloneBlock => bytes::clone_block,
        DeleteBlock => bytes::delete_block,
        InsertRun => bytes::insert_run,
        BlankBlock => bytes::blank_block,
        TileToken => bytes::tile_token,
        Splice => bytes::splice,
        InsertToken => bytes::insert_token,
        OverwriteToken => bytes::overwrite_token,
        ReplaceWord => words::replace_word,
        NeighborWord => words::neighbor_word,
        InsertWord => words::insert_word,
        Rename => words::rename,
        FillString => words::fill_string,
        WrapCall => words::wrap_call,
        InsertPhrase => words::insert_phrase,
        ReuseWord => words::reuse_word,
        ChangeNumber => words::change_number,
        ChangeSymbol => words::change_symbol,
        EditCharacters => words::edit_characters,
        DeleteStatement => spans::delete_statement,
        AddArgument => spans::add_argument,
        DeleteSpan => spans::delete_span,
        RepeatSpan => spans::repeat_span,
        CopySpan => spans::copy_span,
        NestSpan => spans::nest_span,
        SpliceTree => splice::tree,
        SpliceStatement => splice::statement,
        SpliceContext => splice::context,
        SpliceOperand => splice::operand,
        SpliceWord => splice::word,
        JoinFragment => splice::join,
        Generate => generate::whole_input,
        Regenerate => generate::span,
        EditField => fields::edit_field,
        Markov => fields::markov,
        Fragment => splice::whole_donor,
        OddValue => calls::odd_value,
        CallWord => calls::call_word,
        SpliceTeardown => calls::splice_teardown,
        BreakField => binary::break_field,
        Truncate => binary::truncate,
        MultiplyBlock => binary::multiply_block,
        CutText => characters::cut_text,
        OddCharacter => characters::odd_character,
        StretchToken => growth::stretch_token,
        MultiplySpan => growth::multiply_span,
        DeepenSpan => growth::deepen_span,
        AddRecord | DropRecord | ReorderRecords | RetypeRecord | ResizeRecord | SpliceRecord
        | EditRecord | EditDeflated | BreakRecord => |_| None,
    }
}
