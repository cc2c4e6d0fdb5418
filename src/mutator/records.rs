//! Runs the record operators, and lends them the other operators for a record's payload.

use super::applier::Request;
use crate::layout::{RecordContext, RecordEditor, RecordOp};
use crate::lexer::{self, MAX_TOKENS, Token};
use crate::mutations::{Draft, Job, function_of};
use crate::operators::Operator;
use crate::playbook::{RecipeView, Section};
use crate::rng::Rng;
use crate::span::Span;
use bytemuck::Zeroable;
use std::ops::Range;

/// The operators that mutate a binary payload. Repeats make an operator likelier.
const BYTE_OPERATORS: [Operator; 12] = [
    Operator::BitFlip,
    Operator::OverwriteRange,
    Operator::OverwriteRange,
    Operator::OverwriteRange,
    Operator::Interesting,
    Operator::Arith,
    Operator::CloneBlock,
    Operator::DeleteBlock,
    Operator::InsertRun,
    Operator::OverwriteToken,
    Operator::OverwriteToken,
    Operator::InsertToken,
];
const TEXT_OPERATORS: [Operator; 10] = [
    Operator::ReplaceWord,
    Operator::InsertWord,
    Operator::InsertWord,
    Operator::ChangeNumber,
    Operator::ChangeSymbol,
    Operator::DeleteSpan,
    Operator::RepeatSpan,
    Operator::CopySpan,
    Operator::SpliceTree,
    Operator::SpliceStatement,
];
const BREAKING_BYTE_OPERATORS: [Operator; 8] = [
    Operator::BreakField,
    Operator::BreakField,
    Operator::BreakField,
    Operator::BreakField,
    Operator::BreakField,
    Operator::BreakField,
    Operator::BreakField,
    Operator::MultiplyBlock,
];
const BREAKING_TEXT_OPERATORS: [Operator; 6] = [
    Operator::CutText,
    Operator::OddCharacter,
    Operator::OddValue,
    Operator::StretchToken,
    Operator::MultiplySpan,
    Operator::DeepenSpan,
];
const MIN_TEXT_BYTES: usize = 6;
const MAX_LOCAL_CHANGE_BYTES: usize = 48;
const MAX_EMBEDDED_BYTES: usize = 4096;

/// A record mutator edits a parent by its recipe's layout.
pub(super) struct RecordMutator {
    editor: RecordEditor,
    /// This one edits a payload that is a file of another recipe's layout.
    inner_editor: RecordEditor,
    tokens: Vec<Token>,
}

impl RecordMutator {
    pub fn new() -> Self {
        Self {
            editor: RecordEditor::new(),
            inner_editor: RecordEditor::new(),
            tokens: Vec::with_capacity(MAX_TOKENS),
        }
    }

    /// Reports that the last output was a find.
    pub fn credit(&mut self, reward: f32) {
        self.editor.credit(reward);
    }

    /// Writes the mutated parent to `output`, and returns whether it is changed and not empty.
    pub fn run(
        &mut self,
        operator: RecordOp,
        request: &Request<'_>,
        rng: &mut Rng,
        draft: &mut Draft,
        output: &mut Vec<u8>,
    ) -> bool {
        let recipe = request.playbook.recipe(usize::from(request.arm.recipe));
        let input = request.parent.bytes();
        if input.len() > request.max_len {
            return false;
        }
        output.clear();
        output.extend_from_slice(input);
        let range = rng.pick(recipe.section::<Span>(Section::Focus));
        let context = RecordContext {
            partner: request.partner,
            max_len: request.max_len,
            focus: (range.map(|range| range.start as usize + rng.below(range.len as usize)))
                .or(request.near.as_ref().map(site_in)),
        };
        let mut payloads = PayloadMutator {
            request,
            recipe,
            draft,
            tokens: &mut self.tokens,
        };
        let mut edit_payload = |payload: &[u8], edited: &mut Vec<u8>, rng: &mut Rng| {
            if operator == RecordOp::Break {
                return payloads.break_one_part(payload, edited, rng);
            }
            let is_done = rng.one_in(2)
                && payloads.edit_as_guest(&mut self.inner_editor, payload, edited, rng);
            if !is_done {
                payloads.edit(payload, edited, rng);
            }
        };
        let (stack, table) = (
            (operator, request.arm.depth()),
            recipe.section(Section::Layout),
        );
        self.editor
            .apply_stack(stack, table, output, context, rng, &mut edit_payload)
            && !output.is_empty()
            && output != input
    }
}

/// The likeliest place of the edit that changed these bytes. One that moved bytes also changed a
/// length or offset far before it, and then it lies at the end, before any padding or checksum.
fn site_in(changed: &Range<usize>) -> usize {
    match changed.len() {
        0..=MAX_LOCAL_CHANGE_BYTES => changed.start,
        _ => changed.end - 8,
    }
}

/// A payload mutator runs byte and text operators on one payload, as if it were a whole input.
struct PayloadMutator<'a> {
    request: &'a Request<'a>,
    recipe: RecipeView<'a>,
    draft: &'a mut Draft,
    tokens: &'a mut Vec<Token>,
}

/// This is stricter than the test for a whole input, which short binary payloads often pass.
fn is_text(payload: &[u8]) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    let tail = &payload[payload.len().saturating_sub(16)..];
    tail.len() >= MIN_TEXT_BYTES && tail[..tail.len() - 1].iter().all(is_plain)
}

impl<'a> PayloadMutator<'a> {
    fn edit(&mut self, payload: &[u8], edited: &mut Vec<u8>, rng: &mut Rng) {
        let operators: &[Operator] = match is_text(payload) && !rng.one_in(3) {
            true if self.recipe.has(Section::Rules) && rng.one_in(2) => &[Operator::Regenerate],
            true => &TEXT_OPERATORS,
            false => &BYTE_OPERATORS,
        };
        self.run(self.recipe, operators, payload, edited, rng);
    }

    fn break_one_part(&mut self, payload: &[u8], edited: &mut Vec<u8>, rng: &mut Rng) {
        let operators: &[Operator] = match is_text(payload) && !rng.one_in(3) {
            true => &BREAKING_TEXT_OPERATORS,
            false => &BREAKING_BYTE_OPERATORS,
        };
        self.run(self.recipe, operators, payload, edited, rng);
    }

    /// Treats the payload as a file of a random live recipe's format, if that has a grammar or
    /// another layout. A payload that is not yet such a file sometimes becomes one.
    fn edit_as_guest(
        &mut self,
        editor: &mut RecordEditor,
        payload: &[u8],
        edited: &mut Vec<u8>,
        rng: &mut Rng,
    ) -> bool {
        let playbook = self.request.playbook;
        let number = rng.below(playbook.len());
        let guest = playbook.recipe(number);
        if guest.has(Section::Rules) {
            let operator = if is_text(payload) && !rng.one_in(4) {
                Operator::Regenerate
            } else {
                Operator::Generate
            };
            return self.run(guest, &[operator], payload, edited, rng);
        }
        if !guest.has(Section::Layout) || number == usize::from(self.request.arm.recipe) {
            return false;
        }
        let table = guest.section(Section::Layout);
        let is_guest = editor.finds_records(table, payload);
        let fragment = guest.strings(Section::Fragments).pick(rng);
        let file = if is_guest {
            Some(payload)
        } else {
            fragment.filter(|_| rng.one_in(2))
        };
        let Some(file) =
            file.filter(|file| file.len() <= MAX_EMBEDDED_BYTES.min(edited.capacity()))
        else {
            return false;
        };
        edited.clear();
        edited.extend_from_slice(file);
        let context = RecordContext {
            partner: fragment.unwrap_or_default(),
            max_len: MAX_EMBEDDED_BYTES,
            focus: None,
        };
        let operator = RecordOp::ALL[rng.below(RecordOp::ALL.len())];
        let mut edit =
            |payload: &[u8], edited: &mut Vec<u8>, rng: &mut Rng| self.edit(payload, edited, rng);
        !is_guest || editor.apply(operator, table, edited, context, rng, &mut edit)
    }

    /// Runs one or two of `operators`, which are all of one kind. Returns whether any did something.
    fn run(
        &mut self,
        recipe: RecipeView<'a>,
        operators: &[Operator],
        payload: &[u8],
        edited: &mut Vec<u8>,
        rng: &mut Rng,
    ) -> bool {
        self.tokens.clear();
        if operators[0].reads_text() {
            lexer::lex(payload, 0..payload.len(), self.tokens);
        } else {
            self.tokens.extend([Token::zeroed(); 2]);
        }
        self.draft.reset(payload.len(), edited.capacity());
        let mut job = Job {
            input: payload,
            focus: &[],
            near: None,
            protect: &[],
            ..self.request.job(recipe, self.tokens, rng, self.draft)
        };
        let most = if operators[0].is_stacked() { 2 } else { 1 };
        for _ in 0..job.rng.small(most) {
            let operator = operators[job.rng.below(operators.len())];
            job.run(function_of(operator));
        }
        self.draft.apply(payload, payload.len(), edited);
        !self.draft.is_empty()
    }
}
