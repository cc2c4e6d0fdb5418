//! The playbook: all live recipes, compiled to one flat array of words that holds no pointers.
//!
//! A playbook starts with the number of recipes and each one's end. A recipe starts with a
//! [`Header`], whose table locates each [`Section`].

mod compile;
mod donors;
mod index;
mod view;

pub use compile::CompiledRecipe;
pub(crate) use donors::{Donors, OPERAND_KEY};
pub(crate) use view::RecipeView;

use crate::operators::Operator;
use crate::span::Span;
use bytemuck::{Pod, Zeroable};

/// Changes whenever the compiled form does; the arena refuses a reader of another version.
pub const FORMAT_VERSION: u32 = 3;
pub const MAX_RECIPES: usize = 512;
pub const MAX_WORDS: usize = 4 << 20;

/// A section is one of the tables in a compiled recipe.
#[derive(Clone, Copy)]
pub(crate) enum Section {
    /// The bytes that every other section's spans and tokens point into.
    Text,
    Tokens,
    /// Those of `Tokens` that are text.
    Words,
    /// The lexer's keys of the words that are never names.
    Keywords,
    /// Positions in `Words`, in the order of their text.
    SortedTokens,
    /// In the order of their edges.
    EdgeLists,
    EdgeTokens,
    GroupWords,
    /// For each of `GroupWords`, its group's span in that section.
    Groups,
    GroupIndex,
    Phrases,
    Fragments,
    /// Fragments, samples and generated inputs.
    Donors,
    DonorTokens,
    DonorIndex,
    /// For each of `DonorTokens`, where its word was first mentioned.
    DonorMentions,
    /// Spans of `DonorTokens`.
    DonorStatements,
    MarkovIndex,
    Delimiters,
    Limits,
    Rules,
    Choices,
    Symbols,
    Definers,
    Literals,
    Anchors,
    AnchorIndex,
    Layout,
    Focus,
    Protect,
}

const SECTIONS: usize = Section::Protect as usize + 1;

/// An edge list ties some entries of the coverage map to a span of [`Section::EdgeTokens`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct EdgeList {
    pub edges: Span,
    pub tokens: Span,
    /// How many of the tokens are text. These come first.
    pub words: u32,
}

/// Experience is the reward that an operator has earned, beside what was expected of it.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Experience {
    pub reward: f32,
    /// The reward that average executions would have earned in the operator's time.
    pub expected: f32,
}

/// The header starts a compiled recipe and holds its settings and its table of sections.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Header {
    /// Names the recipe across playbooks.
    pub identity: u32,
    /// Changes when the fragments do.
    pub fragments_digest: u32,
    pub priority: u32,
    pub flags: u32,
    pub seed_id: u32,
    pub seed_hash: [u32; 2],
    pub tag: Span,
    pub contains: Span,
    pub weights: [f32; Operator::COUNT],
    /// What an earlier run of a resumed campaign learned about each operator.
    pub experience: [Experience; Operator::COUNT],
    /// Each section's first word and its length in bytes.
    pub sections: [Span; SECTIONS],
}

impl Header {
    pub const HAS_SEED_ID: u32 = 1;
    pub const HAS_SEED_HASH: u32 = 2;
    /// The recipe lists its operators, so none is withheld from a binary input.
    pub const CHOSE_OPERATORS: u32 = 4;
    pub const WORDS: usize = size_of::<Self>() / 4;
}

/// This error says that the live recipes do not fit in one playbook.
#[derive(Debug, thiserror::Error)]
#[error("the live recipes would pass the limit of {MAX_RECIPES} recipes or {} MiB compiled", MAX_WORDS >> 18)]
pub struct PlaybookFull;

/// This builder lays compiled recipes out as a playbook.
#[derive(Default)]
pub(crate) struct PlaybookBuilder<'a> {
    recipes: Vec<&'a [u32]>,
    words: usize,
}

impl<'a> PlaybookBuilder<'a> {
    pub fn add(&mut self, recipe: &'a CompiledRecipe) -> Result<(), PlaybookFull> {
        let words = self.words + recipe.words().len() + 1;
        if self.recipes.len() == MAX_RECIPES || words >= MAX_WORDS {
            return Err(PlaybookFull);
        }
        self.words = words;
        self.recipes.push(recipe.words());
        Ok(())
    }

    pub fn finish(self) -> Vec<u32> {
        let mut words = Vec::with_capacity(self.words + 1);
        words.push(self.recipes.len() as u32);
        let mut end = self.recipes.len() + 1;
        for recipe in &self.recipes {
            end += recipe.len();
            words.push(end as u32);
        }
        self.recipes
            .iter()
            .for_each(|recipe| words.extend_from_slice(recipe));
        words
    }
}

/// A playbook gives access to the compiled recipes in a flat array of words.
#[derive(Clone, Copy)]
pub(crate) struct Playbook<'a>(pub &'a [u32]);

impl<'a> Playbook<'a> {
    pub fn len(self) -> usize {
        let count = self.0.first().map_or(0, |&count| count as usize);
        count.min(MAX_RECIPES)
    }

    #[inline(always)]
    pub fn recipe(self, number: usize) -> RecipeView<'a> {
        RecipeView::new(self.words_of(number))
    }

    fn words_of(self, number: usize) -> &'a [u32] {
        let start = if number == 0 {
            self.0[0] + 1
        } else {
            self.0[number]
        };
        &self.0[start as usize..self.0[number + 1] as usize]
    }

    pub fn recipes(self) -> impl Iterator<Item = RecipeView<'a>> {
        (0..self.len()).map(move |number| self.recipe(number))
    }
}
