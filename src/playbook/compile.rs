//! Checks a recipe and compiles it to its flat form.

use super::index::Index;
use super::{EdgeList, Experience, Header, MAX_WORDS, Playbook, RecipeView, Section, donors};
use crate::blob::Blob;
use crate::grammar;
use crate::hash::fnv1a;
use crate::lexer::{is_clean_text, key_of};
use crate::operators::Operator;
use crate::recipe::{DEFAULT_PRIORITY, Recipe, RecipeError, limits};
use crate::rng::Rng;
use crate::span::Span;
use bytemuck::{Pod, Zeroable};

/// A compiled recipe is a checked recipe in the flat form that a playbook holds.
#[derive(Clone, PartialEq)]
pub struct CompiledRecipe {
    words: Vec<u32>,
}

impl CompiledRecipe {
    pub fn new(recipe: &Recipe) -> Result<Self, RecipeError> {
        limits::check(recipe)?;
        let mut builder = Builder {
            header: Header::zeroed(),
            words: vec![0; Header::WORDS],
            text: Vec::new(),
        };
        builder.header.weights = recipe.weights()?;
        builder.add_settings(recipe)?;
        builder.add_words(recipe);
        builder.add_edge_tokens(recipe);
        let generated = builder.add_grammar(recipe)?;
        builder.add_donors(recipe, &generated);
        if let Some(layout) = &recipe.layout {
            let examples = [recipe.fragments.as_slice(), &recipe.samples].concat();
            builder.add(Section::Layout, &layout.compile(&examples, &recipe.tokens)?);
        }
        let words = builder.finish();
        limits::within("the compiled size in bytes", words.len() * 4, MAX_WORDS * 2)?;
        Ok(Self { words })
    }

    /// The name in the file names of finds.
    pub fn tag(&self) -> String {
        String::from_utf8_lossy(self.view().tag()).into_owned()
    }

    /// Starts the bandit from what an earlier run learned about `operator` in this recipe.
    pub fn set_experience(&mut self, operator: Operator, experience: Experience) {
        self.header_mut().experience[operator as usize] = experience;
    }

    pub fn set_priority(&mut self, priority: u32) {
        self.header_mut().priority = priority;
    }

    /// Stops the fragments from first running unchanged. They still serve as donors.
    pub fn skip_fragments(&mut self) {
        self.header_mut().sections[Section::Fragments as usize].len = 0;
    }

    /// Copies the recipes out of an assembled playbook.
    pub fn all_in(playbook: &[u32]) -> Vec<Self> {
        let playbook = Playbook(playbook);
        let copy = |number| Self {
            words: playbook.words_of(number).to_vec(),
        };
        (0..playbook.len()).map(copy).collect()
    }

    /// A whole input from the recipe's grammar, if it has one.
    pub fn generate(&self, rng: &mut Rng) -> Option<Vec<u8>> {
        self.view().has(Section::Rules).then(|| {
            let mut input = Vec::new();
            self.view().grammar().generate_input(rng, &mut input);
            input
        })
    }

    pub fn words(&self) -> &[u32] {
        &self.words
    }

    fn header_mut(&mut self) -> &mut Header {
        &mut bytemuck::cast_slice_mut(&mut self.words[..Header::WORDS])[0]
    }

    fn view(&self) -> RecipeView<'_> {
        RecipeView::new(&self.words)
    }
}

struct Builder {
    header: Header,
    words: Vec<u32>,
    text: Vec<u8>,
}

impl Builder {
    fn add<T: Pod>(&mut self, section: Section, rows: &[T]) {
        let bytes: &[u8] = bytemuck::cast_slice(rows);
        let start = self.words.len();
        self.words.resize(start + bytes.len().div_ceil(4), 0);
        bytemuck::cast_slice_mut(&mut self.words[start..])[..bytes.len()].copy_from_slice(bytes);
        self.header.sections[section as usize] = Span {
            start: start as u32,
            len: bytes.len() as u32,
        };
    }

    fn intern(&mut self, bytes: &[u8]) -> Span {
        self.text.extend_from_slice(bytes);
        Span::of(self.text.len() - bytes.len()..self.text.len())
    }

    fn intern_all(&mut self, blobs: &[Blob]) -> Vec<Span> {
        let filled = blobs.iter().filter(|blob| !blob.is_empty());
        filled.map(|blob| self.intern(blob)).collect()
    }

    fn add_settings(&mut self, recipe: &Recipe) -> Result<(), RecipeError> {
        self.header.identity = fnv1a(recipe.name.as_bytes()) as u32;
        self.header.tag = self.intern(recipe.tag().as_bytes());
        self.header.priority = recipe.priority.unwrap_or(DEFAULT_PRIORITY);
        self.header.contains = self.intern(&recipe.applies_to.contains);
        if let Some(seed_id) = recipe.applies_to.seed_id {
            self.header.flags |= Header::HAS_SEED_ID;
            self.header.seed_id = seed_id;
        }
        if let Some(seed_hash) = recipe.applies_to.parsed_seed_hash()? {
            self.header.flags |= Header::HAS_SEED_HASH;
            self.header.seed_hash = bytemuck::cast(seed_hash);
        }
        if !recipe.operators.is_empty() {
            self.header.flags |= Header::CHOSE_OPERATORS;
        }
        for (section, ranges) in [
            (Section::Focus, &recipe.focus),
            (Section::Protect, &recipe.protect),
        ] {
            let filled = ranges.iter().filter(|[start, end]| start < end);
            let span = |&[start, end]: &[u32; 2]| Span::of(start as usize..end as usize);
            let spans: Vec<Span> = filled.map(span).collect();
            self.add(section, &spans);
        }
        let pairs = recipe.delimiters.iter();
        let delimiters: Vec<[u8; 2]> = pairs.map(|[open, close]| [open[0], close[0]]).collect();
        self.add(Section::Delimiters, &delimiters);
        self.add(Section::Limits, &recipe.limits);
        Ok(())
    }

    fn add_words(&mut self, recipe: &Recipe) {
        let tokens = self.intern_all(&recipe.tokens);
        let mut texts = tokens.clone();
        texts.retain(|token| is_clean_text(&self.text[token.range()]));
        if texts.is_empty() {
            texts.clone_from(&tokens);
        }
        let mut sorted: Vec<u32> = (0..texts.len() as u32).collect();
        sorted.sort_by_key(|&at| &self.text[texts[at as usize].range()]);
        self.add(Section::Tokens, &tokens);
        self.add(Section::Words, &texts);
        self.add(Section::SortedTokens, &sorted);

        let phrases = self.intern_all(&recipe.phrases);
        self.add(Section::Phrases, &phrases);

        let (mut words, mut groups) = (Vec::new(), Vec::new());
        for group in &recipe.word_groups {
            let first = words.len();
            words.extend(self.intern_all(group));
            groups.resize(words.len(), Span::of(first..words.len()));
        }
        let keys = words.iter().map(|word| key_of(&self.text[word.range()]));
        let index = Index::build(&keys.zip(0..).collect::<Vec<_>>());
        self.add(Section::GroupWords, &words);
        self.add(Section::Groups, &groups);
        self.add(Section::GroupIndex, &index);

        // Words that come with samples were probably taken from them, names and all.
        if recipe.samples.is_empty() {
            let all = texts.iter().chain(&words);
            let keys: Vec<u32> = all.map(|word| key_of(&self.text[word.range()])).collect();
            self.add(Section::Keywords, &keys);
        }
    }

    fn add_edge_tokens(&mut self, recipe: &Recipe) {
        let (mut lists, mut spans) = (Vec::new(), Vec::new());
        for list in &recipe.edge_tokens {
            let own = self.intern_all(&list.tokens);
            let is_word = |token: &Span| is_clean_text(&self.text[token.range()]);
            let (words, others): (Vec<Span>, _) = own.into_iter().partition(is_word);
            lists.push(EdgeList {
                edges: Span::of(list.edges.start as usize..list.edges.end as usize),
                tokens: Span::of(spans.len()..spans.len() + words.len() + others.len()),
                words: words.len() as u32,
            });
            spans.extend(words.into_iter().chain(others));
        }
        lists.sort_by_key(|list| list.edges.start);
        self.add(Section::EdgeLists, &lists);
        self.add(Section::EdgeTokens, &spans);
    }

    /// Returns inputs generated along the way, to serve as donors.
    fn add_grammar(&mut self, recipe: &Recipe) -> Result<Vec<Vec<u8>>, RecipeError> {
        let tables: grammar::Tables = grammar::compile(&recipe.grammar, &recipe.names)?;
        let grammar::Sampling { anchors, donors } = grammar::sample_grammar(tables.view());
        let keys = anchors.iter().map(|anchor| anchor.before);
        let index = Index::build(&keys.zip(0..).collect::<Vec<_>>());
        self.add(Section::AnchorIndex, &index);
        self.add(Section::Anchors, &anchors);
        self.add(Section::Rules, &tables.rules);
        self.add(Section::Choices, &tables.choices);
        self.add(Section::Symbols, &tables.symbols);
        self.add(Section::Definers, &tables.definers);
        self.add(Section::Literals, &tables.literals);
        Ok(donors)
    }

    fn add_donors(&mut self, recipe: &Recipe, generated: &[Vec<u8>]) {
        let start = self.text.len();
        let mut spans = self.intern_all(&recipe.fragments);
        let mut digest = crc32fast::Hasher::new();
        digest.update(&self.text[start..]);
        for span in &spans {
            digest.update(&span.len.to_le_bytes());
        }
        self.header.fragments_digest = digest.finalize();
        self.add(Section::Fragments, &spans);
        spans.extend(self.intern_all(&recipe.samples));
        spans.extend(generated.iter().map(|input| self.intern(input)));
        self.add(Section::Donors, &spans);

        let weights = self.header.weights;
        let uses = |operator: Operator| weights[operator as usize] > 0.0;
        if Operator::ALL.iter().any(|&op| op.reads_text() && uses(op)) {
            let tables = donors::lex_and_index(&self.text, &spans);
            self.add(Section::DonorTokens, &tables.tokens);
            self.add(Section::DonorIndex, &tables.index);
            self.add(Section::DonorMentions, &tables.mentions);
            self.add(Section::DonorStatements, &tables.statements);
        }
        if uses(Operator::Markov) {
            let index = donors::markov_index(&self.text, &spans);
            self.add(Section::MarkovIndex, &index);
        }
    }

    fn finish(mut self) -> Vec<u32> {
        let text = std::mem::take(&mut self.text);
        self.add(Section::Text, &text);
        self.words[..Header::WORDS].copy_from_slice(bytemuck::cast_slice(&[self.header]));
        self.words.shrink_to_fit();
        self.words
    }
}
