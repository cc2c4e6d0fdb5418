//! An imported grammar as plain productions, each of which can be reached and can end.

mod lower;
mod recipe;
mod token;
mod weights;

pub(crate) use token::Token;

use crate::ImportError;
use crate::definition::Definition;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;
use std::path::{Path, PathBuf};

/// The symbol that gives a whole input.
pub(crate) const START: usize = 0;
/// A production whose shortest expansion takes more steps is left out.
const MAX_SHORTEST_STEPS: u32 = 4096;
const MAX_NAME_LETTERS: usize = 32;

/// A grammar is the result of an import. It gives a recipe, or an explorer to try it on a target.
pub struct Grammar {
    /// The name of its recipe.
    pub name: String,
    pub path: PathBuf,
    /// What is wrong with a lexer that had to be left out.
    pub warning: Option<ImportError>,
    pub(crate) symbols: Vec<Symbol>,
    pub(crate) productions: Vec<Production>,
    pub(crate) slots: Vec<Slot>,
    /// The symbols in use, each after those that it holds, cycles aside.
    order: Vec<usize>,
    /// The lexer skips no spaces between tokens.
    pub(crate) is_tight: bool,
}

/// A symbol is a token, or a rule with productions.
#[derive(Default)]
pub(crate) struct Symbol {
    pub name: String,
    pub token: Option<Token>,
    pub productions: Vec<usize>,
    /// The slots that hold this symbol.
    pub uses: Vec<usize>,
    pub shortest_production: usize,
    pub min_tokens: u32,
    /// How many productions lie between the start and this symbol.
    pub distance: usize,
    /// Symbols that can hold each other have the same number, and others that they hold a lower one.
    pub component: usize,
    /// It always expands to exactly one token.
    pub is_single: bool,
    /// It is single, and its token may be a name or a literal value.
    pub is_value: bool,
}

/// A production is one alternative of a rule.
pub(crate) struct Production {
    pub rule: usize,
    pub symbols: Vec<usize>,
    pub first_slot: usize,
    /// The chance that its rule picks it.
    pub weight: f32,
}

/// A slot is a place in a production: before one of its symbols, or at its end.
pub(crate) struct Slot {
    pub production: usize,
    pub symbol: Option<usize>,
}

impl Production {
    /// The slots of its symbols.
    pub fn slots(&self) -> Range<usize> {
        self.first_slot..self.first_slot + self.symbols.len()
    }
}

impl Grammar {
    pub(crate) fn new(
        definition: &Definition,
        name: &str,
        path: &Path,
    ) -> Result<Self, ImportError> {
        let fail = |cause: String| ImportError::new(path, None, cause);
        let (symbols, productions) = lower::lower(definition).map_err(fail)?;
        let letters = name
            .chars()
            .filter(|letter| letter.is_ascii_alphanumeric() || "-_".contains(*letter));
        let mut grammar = Self {
            name: format!(
                "grammar-{}",
                String::from_iter(letters.take(MAX_NAME_LETTERS))
            ),
            path: path.to_owned(),
            warning: None,
            symbols,
            productions,
            slots: Vec::new(),
            order: Vec::new(),
            is_tight: definition.is_tight,
        };
        grammar.index();
        let can_end = grammar.find_shortest();
        if !can_end[START] {
            let start = &definition.start;
            return Err(fail(format!(
                "every input of its first rule, `{start}`, is endless or too long"
            )));
        }
        grammar.keep(|production| production.symbols.iter().all(|&symbol| can_end[symbol]));
        let is_reached = grammar.find_distances();
        grammar.keep(|production| is_reached[production.rule]);
        grammar.find_shortest();
        weights::assign(&mut grammar);
        Ok(grammar)
    }

    pub(crate) fn rule_of(&self, slot: usize) -> usize {
        self.productions[self.slots[slot].production].rule
    }

    /// The tokens that some production uses, each with its symbol.
    pub(crate) fn tokens(&self) -> impl Iterator<Item = (usize, &Token)> {
        let used = self
            .symbols
            .iter()
            .enumerate()
            .filter(|(_, symbol)| !symbol.uses.is_empty());
        used.filter_map(|(number, symbol)| Some((number, symbol.token.as_ref()?)))
    }

    /// Adds a spelling that a seed has for the symbol, if that is a token which may have others.
    pub(crate) fn learn_spelling(&mut self, symbol: usize, spelling: &[u8]) {
        let Some(token) = &mut self.symbols[symbol].token else {
            return;
        };
        let was_fixed = token.pattern.is_none();
        token.learn(spelling);
        if was_fixed && token.pattern.is_some() {
            weights::mark_values(self);
        }
    }

    fn keep(&mut self, is_kept: impl Fn(&Production) -> bool) {
        self.productions.retain(is_kept);
        self.index();
    }

    fn index(&mut self) {
        self.slots.clear();
        for symbol in &mut self.symbols {
            symbol.productions.clear();
            symbol.uses.clear();
        }
        for (number, production) in self.productions.iter_mut().enumerate() {
            self.symbols[production.rule].productions.push(number);
            production.first_slot = self.slots.len();
            for symbol in production.symbols.iter().copied().map(Some).chain([None]) {
                if let Some(symbol) = symbol {
                    self.symbols[symbol].uses.push(self.slots.len());
                }
                self.slots.push(Slot {
                    production: number,
                    symbol,
                });
            }
        }
    }

    /// Knuth's generalisation of Dijkstra's algorithm. Returns which symbols can end.
    fn find_shortest(&mut self) -> Vec<bool> {
        let mut can_end = vec![false; self.symbols.len()];
        let mut open_symbols = Vec::from_iter(self.productions.iter().map(|one| one.symbols.len()));
        let mut costs = vec![(0_u32, 1_u32); self.productions.len()];
        let mut ready = BinaryHeap::new();
        for (symbol, token) in self.tokens() {
            ready.extend((!token.spellings.is_empty()).then_some(Reverse(((1, 1), symbol, 0))));
        }
        for (number, production) in self.productions.iter().enumerate() {
            ready.extend((production.symbols.is_empty()).then_some(Reverse((
                (0, 1),
                production.rule,
                number,
            ))));
        }
        while let Some(Reverse(((tokens, steps), number, production))) = ready.pop() {
            if steps > MAX_SHORTEST_STEPS || std::mem::replace(&mut can_end[number], true) {
                continue;
            }
            let symbol = &mut self.symbols[number];
            (symbol.min_tokens, symbol.shortest_production) = (tokens, production);
            for user in symbol.uses.iter().map(|&slot| self.slots[slot].production) {
                costs[user] = (costs[user].0 + tokens, costs[user].1 + steps);
                open_symbols[user] -= 1;
                if open_symbols[user] == 0 {
                    ready.push(Reverse((costs[user], self.productions[user].rule, user)));
                }
            }
        }
        can_end
    }

    /// Returns which symbols the start leads to.
    fn find_distances(&mut self) -> Vec<bool> {
        let mut is_reached = vec![false; self.symbols.len()];
        let mut pending = VecDeque::from([(START, 0)]);
        while let Some((symbol, distance)) = pending.pop_front() {
            if !std::mem::replace(&mut is_reached[symbol], true) {
                self.symbols[symbol].distance = distance;
                pending.extend(self.children(symbol).map(|child| (child, distance + 1)));
            }
        }
        is_reached
    }

    fn children(&self, symbol: usize) -> impl Iterator<Item = usize> {
        let productions = self.symbols[symbol].productions.iter();
        productions
            .flat_map(|&number| &self.productions[number].symbols)
            .copied()
    }
}
