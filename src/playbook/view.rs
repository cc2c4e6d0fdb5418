//! Typed, copy-free access to a compiled recipe.

use super::index::Index;
use super::{Donors, EdgeList, Header, Section};
use crate::grammar::{Anchor, Grammar};
use crate::rng::Rng;
use crate::span::Span;
use bytemuck::Pod;

/// This view reads the sections of one compiled recipe without copying them.
#[derive(Clone, Copy)]
pub(crate) struct RecipeView<'a> {
    pub header: &'a Header,
    words: &'a [u32],
}

/// This is a list of byte strings within a compiled recipe.
#[derive(Clone, Copy)]
pub(crate) struct Strings<'a> {
    text: &'a [u8],
    spans: &'a [Span],
}

impl<'a> Strings<'a> {
    pub fn len(self) -> usize {
        self.spans.len()
    }

    pub fn get(self, at: usize) -> Option<&'a [u8]> {
        self.text.get(self.spans.get(at)?.range())
    }

    pub fn pick(self, rng: &mut Rng) -> Option<&'a [u8]> {
        self.get(rng.below(self.len()))
    }

    /// Lists come best first, so half of the picks lean to the front.
    pub fn pick_ranked(self, rng: &mut Rng) -> Option<&'a [u8]> {
        let at = rng.below(self.len());
        self.get(if rng.one_in(2) { at } else { rng.below(at + 1) })
    }
}

impl<'a> RecipeView<'a> {
    #[inline(always)]
    pub fn new(words: &'a [u32]) -> Self {
        let header = &bytemuck::cast_slice(&words[..Header::WORDS])[0];
        Self { header, words }
    }

    pub fn has(self, section: Section) -> bool {
        self.size(section) > 0
    }

    pub fn size(self, section: Section) -> usize {
        self.header.sections[section as usize].len as usize
    }

    #[inline(always)]
    pub fn section<T: Pod>(self, section: Section) -> &'a [T] {
        let Span { start, len } = self.header.sections[section as usize];
        if len == 0 {
            return &[];
        }
        let bytes: &[u8] = bytemuck::cast_slice(&self.words[start as usize..]);
        bytemuck::cast_slice(&bytes[..len as usize])
    }

    pub fn text(self) -> &'a [u8] {
        self.section(Section::Text)
    }

    pub fn strings(self, section: Section) -> Strings<'a> {
        Strings {
            text: self.text(),
            spans: self.section(section),
        }
    }

    pub fn tag(self) -> &'a [u8] {
        &self.text()[self.header.tag.range()]
    }

    pub fn is_selective(self) -> bool {
        self.header.flags & (Header::HAS_SEED_ID | Header::HAS_SEED_HASH) != 0
            || self.header.contains.len > 0
    }

    /// Whether the recipe is for this input. `hash` is called only if the recipe selects by hash.
    pub fn applies_to(
        self,
        input: &[u8],
        seed_id: Option<u32>,
        hash: impl FnOnce() -> u64,
    ) -> bool {
        let header = self.header;
        let needle = &self.text()[header.contains.range()];
        (header.flags & Header::HAS_SEED_ID == 0 || seed_id == Some(header.seed_id))
            && (header.flags & Header::HAS_SEED_HASH == 0
                || hash() == bytemuck::cast::<_, u64>(header.seed_hash))
            && (needle.is_empty() || memchr::memmem::find(input, needle).is_some())
    }

    #[inline(always)]
    pub fn donors(self) -> Donors<'a> {
        Donors {
            text: self.text(),
            tokens: self.section(Section::DonorTokens),
            mentions: self.section(Section::DonorMentions),
            statements: self.section(Section::DonorStatements),
            index: Index(self.section(Section::DonorIndex)),
        }
    }

    pub fn grammar(self) -> Grammar<'a> {
        Grammar {
            rules: self.section(Section::Rules),
            choices: self.section(Section::Choices),
            symbols: self.section(Section::Symbols),
            definers: self.section(Section::Definers),
            literals: self.section(Section::Literals),
        }
    }

    /// A random value that one of the index sections holds under `key`, or under a colliding key.
    pub fn look_up(self, index: Section, key: u32, rng: &mut Rng) -> Option<usize> {
        Index(self.section(index)).pick(key, rng)
    }

    /// A token for an input that was the first to reach `edge`. Earlier ones are likelier.
    pub fn edge_token(self, edge: u32, must_be_text: bool, rng: &mut Rng) -> Option<&'a [u8]> {
        let lists = self.section::<EdgeList>(Section::EdgeLists);
        let list = lists[..lists.partition_point(|list| list.edges.start <= edge)].last()?;
        let mut tokens = list.tokens;
        if must_be_text {
            tokens.len = list.words;
        }
        let mut strings = self.strings(Section::EdgeTokens);
        strings.spans = &strings.spans[tokens.range()];
        (list.edges.range().contains(&(edge as usize))).then(|| strings.pick_ranked(rng))?
    }

    pub fn anchor_after(self, key: u32, rng: &mut Rng) -> Option<Anchor> {
        let anchor = self.section::<Anchor>(Section::Anchors)
            [self.look_up(Section::AnchorIndex, key, rng)?];
        (anchor.before == key).then_some(anchor)
    }
}
