//! Carries out one arm of the bandit: a stack of one operator, from one recipe, on one parent.

use super::parent::Parent;
use super::records::RecordMutator;
use crate::MAX_INPUT;
use crate::lexer::Token;
use crate::mutations::{Draft, Job, function_of};
use crate::names::Keywords;
use crate::operators::{Material, OperatorKind};
use crate::playbook::{Playbook, RecipeView, Section};
use crate::rng::Rng;
use crate::scheduler::Arm;
use crate::seen::Seen;
use crate::span::Span;
use bytemuck::Zeroable;
use std::ops::Range;

/// The fallbacks are the recipes whose tokens, donors and limits serve recipes that have none.
#[derive(Clone, Copy, Default)]
pub(super) struct Fallbacks {
    words: usize,
    donors: usize,
    limits: usize,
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
            limits: largest(Section::Limits),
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
    /// Where the parent was last changed, if the mutation is to work near there.
    pub near: Option<Range<usize>>,
    /// Some of the edges that the parent was the first to reach.
    pub edges: &'a [u32],
    pub keywords: &'a Keywords,
    pub tried: &'a Seen,
}

impl<'a> Request<'a> {
    #[inline(always)]
    pub fn job(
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
                recipe.has(Section::Tokens)
                    || recipe.has(Section::GroupWords)
                    || recipe.has(Section::EdgeLists),
                self.fallbacks.words,
            ),
            donor_source: own_or(recipe.has(Section::Donors), self.fallbacks.donors),
            focus: recipe.section(Section::Focus),
            protect: recipe.section(Section::Protect),
            near: self.near.clone(),
            names: &[],
            edges: self.edges,
            keywords: self.keywords,
            limits: match self.arm.operator.breaks_input() {
                true => own_or(recipe.has(Section::Limits), self.fallbacks.limits)
                    .section(Section::Limits),
                false => &[],
            },
            tried: self.tried,
            rng,
            draft,
            last_site: None,
        }
    }
}

/// The applier runs operators and owns the buffers that they write to.
pub(super) struct Applier {
    draft: Draft,
    records: RecordMutator,
    output: Vec<u8>,
}

impl Applier {
    pub fn new() -> Self {
        Self {
            draft: Draft::new(),
            records: RecordMutator::new(),
            output: Vec::with_capacity(MAX_INPUT),
        }
    }

    /// Reports that the last output, which a record operator made, was a find.
    pub fn credit_records(&mut self, reward: f32) {
        self.records.credit(reward);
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
            OperatorKind::Records(op) => {
                let (draft, output) = (&mut self.draft, &mut self.output);
                return self.records.run(op, request, rng, draft, output)
                    && keeps_protected(recipe, input, output);
            }
            OperatorKind::Text => Some(request.parent.tokens(recipe)),
            OperatorKind::Bytes | OperatorKind::Whole => None,
        };
        let function = function_of(request.arm.operator);
        let no_tokens = [Token::zeroed(); 2];
        self.draft.reset(input.len(), request.max_len);
        let tokens = lexed.as_deref().unwrap_or(&no_tokens);
        let is_splice = lexed.is_some() && request.arm.operator.material() == Material::Donors;
        let names = is_splice.then(|| request.parent.names(tokens, request.keywords));
        let mut job = request.job(recipe, tokens, rng, &mut self.draft);
        job.names = names.as_deref().unwrap_or_default();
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
}

fn keeps_protected(recipe: RecipeView<'_>, input: &[u8], output: &[u8]) -> bool {
    recipe.section::<Span>(Section::Protect).iter().all(|span| {
        let range = span.range().start..span.range().end.min(input.len());
        range.is_empty() || output.get(range.clone()) == input.get(range)
    })
}
