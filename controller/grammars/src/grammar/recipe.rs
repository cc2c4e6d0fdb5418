//! Writes a grammar as a recipe, in which all alternatives are equally likely.

use super::{Grammar, START, Token};
use crate::ImportError;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::grammar::{self, Alternative, Part};
use fuzzpilot_engine::playbook::CompiledRecipe;
use fuzzpilot_engine::recipe::Recipe;
use fuzzpilot_engine::recipe::limits::{MAX_FILE_BYTES, MAX_TOKEN_BYTES, MAX_TOKENS};
use std::collections::BTreeSet;

/// Each pair is how many copies of a rule's mean alternative express its weights, and how many
/// alternatives a rule may take over from a lone symbol. A large grammar gets a coarser pair.
const DETAILS: [(f32, usize); 3] = [(4.0, 48), (2.0, 8), (0.0, 0)];
const MAX_DEFINERS: usize = 32;
/// Writing stops here, since the recipe could not be saved.
const MAX_BYTES: usize = MAX_FILE_BYTES / 2;

/// The productions that stand for a rule, each with its chance.
type Chances = Vec<(usize, f32)>;

struct Writer<'a> {
    grammar: &'a Grammar,
    recipe: Recipe,
    /// The name in the recipe of each symbol that has been used.
    names: Vec<Option<String>>,
    taken_names: BTreeSet<String>,
    pending: Vec<usize>,
    bytes: usize,
}

impl Grammar {
    /// The grammar as a recipe that is within all limits.
    pub fn recipe(&self) -> Result<Recipe, ImportError> {
        self.recipe_with(|_| 1.0)
    }

    /// `factor` scales the weight of each production.
    pub(crate) fn recipe_with(&self, factor: impl Fn(usize) -> f32) -> Result<Recipe, ImportError> {
        let mut cause = String::new();
        for (copies, max_inlined) in DETAILS {
            let Some(mut recipe) = Writer::write(self, &self.chances(&factor, max_inlined), copies)
            else {
                cause = format!(
                    "its recipe would be larger than {} MiB",
                    MAX_FILE_BYTES >> 20
                );
                continue;
            };
            self.add_words(&mut recipe);
            match CompiledRecipe::new(&recipe) {
                Ok(_) => return Ok(recipe),
                Err(error) => cause = format!("its recipe is refused: {error}"),
            }
        }
        Err(ImportError::new(&self.path, None, cause))
    }

    /// Replaces lone symbols by their productions. Otherwise the many levels of precedence in one
    /// expression would use up the depth to which the mutator expands at random.
    fn chances(&self, factor: &impl Fn(usize) -> f32, max_inlined: usize) -> Vec<Chances> {
        let mut chances: Vec<Chances> = vec![Vec::new(); self.symbols.len()];
        for &rule in &self.order {
            let weight = |&number: &usize| self.productions[number].weight * factor(number);
            let total: f32 = self.symbols[rule].productions.iter().map(weight).sum();
            let mut own = Vec::new();
            for number in &self.symbols[rule].productions {
                let chance = weight(number) / total;
                match self.productions[*number].symbols[..] {
                    [only]
                        if !chances[only].is_empty()
                            && own.len() + chances[only].len() <= max_inlined =>
                    {
                        own.extend(
                            chances[only]
                                .iter()
                                .map(|&(inner, share)| (inner, share * chance)),
                        );
                    }
                    _ => own.push((*number, chance)),
                }
            }
            chances[rule] = own;
        }
        chances
    }

    fn add_words(&self, recipe: &mut Recipe) {
        let fixed = |token: &Token| -> Vec<Blob> {
            let texts = token.spellings.iter().filter(|_| token.pattern.is_none());
            let texts =
                texts.filter(|text| text.len() <= MAX_TOKEN_BYTES && !text.trim_ascii().is_empty());
            texts.cloned().map(Blob).collect()
        };
        let words = BTreeSet::from_iter(self.tokens().flat_map(|(_, token)| fixed(token)));
        recipe.tokens = words
            .into_iter()
            .filter(|word| word.len() > 1)
            .take(MAX_TOKENS)
            .collect();

        // Tokens are interchangeable if each is a whole alternative of one rule.
        let mut room = MAX_TOKENS;
        for symbol in self.order.iter().map(|&number| &self.symbols[number]) {
            let lone = symbol.productions.iter().filter_map(|&number| {
                match self.productions[number].symbols[..] {
                    [only] => self.symbols[only].token.as_ref(),
                    _ => None,
                }
            });
            let group = BTreeSet::from_iter(lone.chain(&symbol.token).flat_map(fixed).take(room));
            if group.len() > 1 && !symbol.is_value {
                room -= group.len();
                recipe.word_groups.push(group.into_iter().collect());
            }
        }
        recipe.name = self.name.clone();
        let file_name = self.path.file_name().unwrap_or_default().display();
        recipe.description = match &self.warning {
            Some(warning) => format!("Imported from {file_name}, without its lexer ({warning})."),
            None => format!("Imported from {file_name}."),
        };
    }

    /// The keywords that a name directly follows in some production.
    fn definers(&self) -> Vec<String> {
        let pairs = self
            .productions
            .iter()
            .flat_map(|one| one.symbols.windows(2));
        let is_name = |&number: &usize| {
            let symbol = &self.symbols[number];
            symbol.is_value && symbol.token.as_ref().is_none_or(|token| token.is_name)
        };
        let before = pairs
            .filter(|pair| is_name(&pair[1]))
            .filter_map(|pair| self.symbols[pair[0]].token.as_ref());
        let words = before
            .filter(|token| token.is_keyword())
            .flat_map(|token| token.spellings.first());
        let words =
            BTreeSet::from_iter(words.map(|word| String::from_utf8_lossy(word).into_owned()));
        words.into_iter().take(MAX_DEFINERS).collect()
    }
}

impl<'a> Writer<'a> {
    fn write(grammar: &'a Grammar, chances: &[Chances], copies: f32) -> Option<Recipe> {
        let mut writer = Self {
            grammar,
            recipe: Recipe::default(),
            names: vec![None; grammar.symbols.len()],
            taken_names: BTreeSet::from([grammar::START.to_owned()]),
            pending: vec![START],
            bytes: 0,
        };
        writer.names[START] = Some(grammar::START.to_owned());
        let definers = grammar.definers();
        while let Some(symbol) = writer.pending.pop() {
            let name = writer.name_of(symbol);
            let alternatives = match &grammar.symbols[symbol].token {
                Some(token) => writer.token_alternatives(&name, token, &definers),
                None => writer.rule_alternatives(&chances[symbol], copies),
            };
            writer.recipe.grammar.insert(name, alternatives);
            if writer.bytes > MAX_BYTES {
                return None;
            }
        }
        Some(writer.recipe)
    }

    fn name_of(&mut self, symbol: usize) -> String {
        let name = self.names[symbol].get_or_insert_with(|| {
            let letters = self.grammar.symbols[symbol]
                .name
                .chars()
                .take(super::MAX_NAME_LETTERS);
            let plain = String::from_iter(
                letters.filter(|letter| letter.is_alphanumeric() || *letter == '_'),
            );
            self.pending.push(symbol);
            match self.taken_names.insert(plain.to_lowercase()) {
                true => plain,
                false => format!("{plain}-{symbol}"),
            }
        });
        name.clone()
    }

    fn token_alternatives(
        &mut self,
        name: &str,
        token: &Token,
        definers: &[String],
    ) -> Vec<Alternative> {
        let spell = |spelling: &Vec<u8>, is_spaced: bool| {
            let mut parts = Vec::new();
            push_literal(
                &mut parts,
                spelling,
                is_spaced && token.needs_space(spelling),
            );
            Alternative(parts)
        };
        let mut alternatives = Vec::from_iter(token.spellings.iter().map(|text| spell(text, true)));
        self.bytes += token
            .spellings
            .iter()
            .map(|text| 2 * text.len() + 16)
            .sum::<usize>();
        // A third of the names come from the input, where it has any after a keyword.
        if token.is_name && !definers.is_empty() {
            let defined = format!("{name}-defined");
            let space = if token.is_tight { "" } else { " " };
            let reference = Alternative(vec![Part::Text(format!("<{defined}>{space}"))]);
            alternatives.extend(vec![reference; alternatives.len().div_ceil(2)]);
            let bare = token.spellings.iter().map(|text| spell(text, false));
            self.recipe.grammar.insert(defined.clone(), bare.collect());
            self.recipe.names.insert(defined, definers.to_vec());
        }
        alternatives
    }

    fn rule_alternatives(&mut self, chances: &Chances, copies: f32) -> Vec<Alternative> {
        let least = chances
            .iter()
            .map(|&(_, chance)| chance)
            .fold(1.0, f32::min);
        let total = (1.0 / least).min(copies * chances.len().max(2) as f32);
        let mut alternatives = Vec::new();
        for &(production, chance) in chances {
            let mut parts = Vec::new();
            for &symbol in &self.grammar.productions[production].symbols {
                match &self.grammar.symbols[symbol].token {
                    Some(
                        token @ Token {
                            spellings,
                            is_name: false,
                            ..
                        },
                    ) if spellings.len() == 1 => {
                        push_literal(&mut parts, &spellings[0], token.needs_space(&spellings[0]));
                    }
                    _ => push_text(&mut parts, &format!("<{}>", self.name_of(symbol))),
                }
            }
            if parts.is_empty() {
                parts.push(Part::Text(String::new()));
            }
            let count = ((chance * total).round() as usize).max(1);
            let len = |part: &Part| match part {
                Part::Text(text) => text.len() + 12,
                Part::Bytes(bytes) => 2 * bytes.len() + 40,
            };
            self.bytes += count * parts.iter().map(len).sum::<usize>();
            if self.bytes > MAX_BYTES {
                break;
            }
            alternatives.extend(vec![Alternative(parts); count]);
        }
        alternatives
    }
}

/// Text after a literal `<` starts a new part, so that the two never read as a reference.
fn push_text(parts: &mut Vec<Part>, text: &str) {
    match parts.last_mut() {
        Some(Part::Text(last)) if !last.ends_with('<') => last.push_str(text),
        _ => parts.push(Part::Text(text.to_owned())),
    }
}

fn push_literal(parts: &mut Vec<Part>, literal: &[u8], needs_space: bool) {
    match std::str::from_utf8(literal) {
        Ok(text) if !text.contains('\0') => {
            if text.is_empty() {
                push_text(parts, text);
            }
            text.split_inclusive('<')
                .for_each(|piece| push_text(parts, piece));
        }
        _ => parts.push(Part::Bytes(literal.into())),
    }
    if needs_space {
        push_text(parts, " ");
    }
}
