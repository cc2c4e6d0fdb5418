//! Carries out one arm of the bandit: a stack of one operator, from one recipe, on one parent.

use super::parent::Parent;
use crate::MAX_INPUT;
use crate::layout::{RecordContext, RecordEditor, RecordOp};
use crate::lexer::Token;
use crate::mutations::{Draft, Job, function_of};
use crate::operators::{Operator, OperatorKind};
use crate::playbook::{Playbook, RecipeView, Section};
use crate::rng::Rng;
use crate::scheduler::Arm;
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

/// The fallbacks are the recipes whose tokens and donors serve recipes that have none.
#[derive(Clone, Copy, Default)]
pub(super) struct Fallbacks {
    words: usize,
    donors: usize,
}

impl Fallbacks {
    pub fn among(playbook: Playbook<'_>) -> Self {
        let largest = |section| {
            (0..playbook.len())
                .max_by_key(|&at| playbook.recipe(at).size(section))
                .unwrap_or(0)
        };
        Self {
            words: largest(Section::Tokens),
            donors: largest(Section::DonorTokens),
        }
    }
}

/// A request holds all that is needed to make one mutation.
pub(super) struct Request<'a> {
    pub arm: Arm,
    pub playbook: Playbook<'a>,
    pub fallbacks: Fallbacks,
    pub parent: &'a Parent,
    pub partner: &'a [u8],
    pub max_len: usize,
}

impl<'a> Request<'a> {
    #[inline]
    fn job(
        &self,
        recipe: RecipeView<'a>,
        tokens: &'a [Token],
        rng: &'a mut Rng,
        draft: &'a mut Draft,
    ) -> Job<'a> {
        let own_or = |has_own: bool, fallback: usize| {
            if has_own {
                recipe
            } else {
                self.playbook.recipe(fallback)
            }
        };
        Job {
            input: self.parent.bytes(),
            tokens,
            partner: self.partner,
            recipe,
            word_source: own_or(
                recipe.has(Section::Tokens) || recipe.has(Section::GroupWords),
                self.fallbacks.words,
            ),
            donor_source: own_or(recipe.has(Section::Donors), self.fallbacks.donors),
            focus: recipe.section(Section::Focus),
            protect: recipe.section(Section::Protect),
            rng,
            draft,
            last_site: None,
        }
    }
}

/// The applier runs operators and owns the buffers that they write to.
pub(super) struct Applier {
    draft: Draft,
    records: RecordEditor,
    output: Vec<u8>,
}

impl Applier {
    pub fn new() -> Self {
        Self {
            draft: Draft::new(),
            records: RecordEditor::new(),
            output: Vec::with_capacity(MAX_INPUT),
        }
    }

    pub fn output(&self) -> &[u8] {
        &self.output
    }

    /// Makes `bytes` the output, and returns whether they fit and keep the input's protected
    /// ranges.
    pub fn put(
        &mut self,
        bytes: &[u8],
        recipe: RecipeView<'_>,
        input: &[u8],
        max_len: usize,
    ) -> bool {
        self.output.clear();
        self.output.extend_from_slice(bytes);
        bytes.len() <= max_len && keeps_protected(recipe, input, bytes)
    }

    /// Mutates the parent, and returns whether the output is changed, not empty and not too long.
    pub fn run(&mut self, request: &Request<'_>, rng: &mut Rng) -> bool {
        let input = request.parent.bytes();
        let recipe = request.playbook.recipe(usize::from(request.arm.recipe));
        let lexed = match request.arm.operator.kind() {
            OperatorKind::Records(op) => return self.edit_records(op, recipe, request, rng),
            OperatorKind::Text => Some(request.parent.tokens(recipe)),
            OperatorKind::Bytes | OperatorKind::Whole => None,
        };
        let function = function_of(request.arm.operator);
        let no_tokens = [Token::zeroed(); 2];
        self.draft.reset(input.len(), request.max_len);
        let tokens = lexed.as_deref().unwrap_or(&no_tokens);
        let mut job = request.job(recipe, tokens, rng, &mut self.draft);
        for _ in 0..request.arm.depth() {
            job.run(function);
        }
        if self.draft.is_empty() {
            return false;
        }
        self.draft
            .apply(request.parent.padded(), input.len(), &mut self.output);
        if input.len() > request.max_len {
            self.output.truncate(request.max_len);
            return !self.output.is_empty() && keeps_protected(recipe, input, &self.output);
        }
        !self.output.is_empty()
    }

    fn edit_records(
        &mut self,
        operator: RecordOp,
        recipe: RecipeView<'_>,
        request: &Request<'_>,
        rng: &mut Rng,
    ) -> bool {
        let input = request.parent.bytes();
        if input.len() > request.max_len {
            return false;
        }
        self.output.clear();
        self.output.extend_from_slice(input);
        let draft = &mut self.draft;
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
            let (editor, output) = (&mut self.records, &mut self.output);
            is_edited |= editor.apply(operator, table, output, context, rng, &mut edit_payload);
        }
        is_edited
            && !self.output.is_empty()
            && self.output != input
            && keeps_protected(recipe, input, &self.output)
    }
}

fn keeps_protected(recipe: RecipeView<'_>, input: &[u8], output: &[u8]) -> bool {
    recipe.section::<Span>(Section::Protect).iter().all(|span| {
        let range = span.range().start..span.range().end.min(input.len());
        range.is_empty() || output.get(range.clone()) == input.get(range)
    })
}
