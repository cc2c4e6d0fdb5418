//! Runs the record operators, and lends them the other operators for a record's payload.

use super::applier::Request;
use crate::layout::{RecordContext, RecordEditor, RecordOp};
use crate::lexer::Token;
use crate::mutations::{Draft, Job, function_of};
use crate::operators::Operator;
use crate::playbook::Section;
use crate::rng::Rng;
use crate::span::Span;
use bytemuck::Zeroable;

/// The operators that mutate a record's payload. Repeats make an operator likelier.
const PAYLOAD_OPERATORS: [Operator; 12] = [
    Operator::BitFlip,
    Operator::OverwriteRange,
    Operator::OverwriteRange,
    Operator::Interesting,
    Operator::Interesting,
    Operator::Interesting,
    Operator::Arith,
    Operator::Arith,
    Operator::CloneBlock,
    Operator::DeleteBlock,
    Operator::InsertRun,
    Operator::OverwriteToken,
];

/// A record mutator edits a parent by its recipe's layout.
pub(super) struct RecordMutator {
    editor: RecordEditor,
}

impl RecordMutator {
    pub fn new() -> Self {
        Self {
            editor: RecordEditor::new(),
        }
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
        let mut edit_payload = |payload: &[u8], edited: &mut Vec<u8>, rng: &mut Rng| {
            let no_tokens = [Token::zeroed(); 2];
            draft.reset(payload.len(), edited.capacity());
            let mut job = Job {
                input: payload,
                focus: &[],
                protect: &[],
                ..request.job(recipe, &no_tokens, rng, draft)
            };
            for _ in 0..job.rng.small(2) {
                let operator = PAYLOAD_OPERATORS[job.rng.below(PAYLOAD_OPERATORS.len())];
                job.run(function_of(operator));
            }
            draft.apply(payload, payload.len(), edited);
        };
        let mut is_edited = false;
        for _ in 0..request.arm.depth() {
            let range = rng.pick(recipe.section::<Span>(Section::Focus));
            let focus = range.map(|range| range.start as usize + rng.below(range.len as usize));
            let context = RecordContext {
                partner: request.partner,
                max_len: request.max_len,
                focus,
            };
            let table = recipe.section(Section::Layout);
            is_edited |=
                self.editor
                    .apply(operator, table, output, context, rng, &mut edit_payload);
        }
        is_edited && !output.is_empty() && output != input
    }
}
