//! Turns a recipe's rules into flat tables, and proves that every expansion ends.

use super::generate::{Choice, Grammar, Rule, Symbol};
use super::{
    GrammarError, MAX_RULES, MAX_SHORTEST_BYTES, MAX_SHORTEST_DEPTH, MAX_SYMBOLS, Part, Rules,
    START, split_reference,
};
use crate::lexer::key_of;
use crate::span::Span;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};

/// These tables own a compiled grammar, in which rule 0 is `start`.
#[derive(Default)]
pub(crate) struct Tables {
    pub rules: Vec<Rule>,
    pub choices: Vec<Choice>,
    pub symbols: Vec<Symbol>,
    pub definers: Vec<u32>,
    pub literals: Vec<u8>,
}

pub(crate) fn compile(
    rules: &Rules,
    names: &BTreeMap<String, Vec<String>>,
) -> Result<Tables, GrammarError> {
    if let Some(unknown) = names.keys().find(|name| !rules.contains_key(*name)) {
        return Err(GrammarError::UnknownName(unknown.clone()));
    }
    let mut tables = Tables::default();
    if rules.is_empty() {
        return Ok(tables);
    }
    if rules.len() > MAX_RULES {
        return Err(GrammarError::TooLarge);
    }
    let mut order: Vec<&str> = rules.keys().map(String::as_str).collect();
    let start = order.iter().position(|&name| name == START);
    let in_any_case = |name: &&str| name.eq_ignore_ascii_case(START);
    let start = start.or_else(|| order.iter().position(in_any_case));
    order.swap(0, start.ok_or(GrammarError::NoStart)?);
    let numbers: HashMap<&str, u32> = order.iter().copied().zip(0..).collect();

    for &name in &order {
        if rules[name].is_empty() {
            return Err(GrammarError::Empty(name.to_owned()));
        }
        let (first_choice, first_definer) = (tables.choices.len(), tables.definers.len());
        for alternative in &rules[name] {
            tables.add_choice(&alternative.0, &numbers);
            if tables.symbols.len() + tables.choices.len() > MAX_SYMBOLS {
                return Err(GrammarError::TooLarge);
            }
        }
        let definers = names.get(name).into_iter().flatten();
        tables
            .definers
            .extend(definers.map(|word| key_of(word.as_bytes())));
        tables.rules.push(Rule {
            choices: Span::of(first_choice..tables.choices.len()),
            definers: Span::of(first_definer..tables.definers.len()),
            shortest: 0,
        });
    }
    tables.find_shortest(&order)?;
    Ok(tables)
}

impl Tables {
    pub fn view(&self) -> Grammar<'_> {
        Grammar {
            rules: &self.rules,
            choices: &self.choices,
            symbols: &self.symbols,
            definers: &self.definers,
            literals: &self.literals,
        }
    }

    fn add_choice(&mut self, parts: &[Part], numbers: &HashMap<&str, u32>) {
        let first = self.symbols.len();
        let mut literal_start = self.literals.len();
        let mut end_symbol = |tables: &mut Self, rule: u32| {
            let literal = Span::of(literal_start..tables.literals.len());
            literal_start = tables.literals.len();
            if rule != Symbol::NO_RULE || !literal.range().is_empty() {
                tables.symbols.push(Symbol { literal, rule });
            }
        };
        for part in parts {
            match part {
                Part::Bytes(bytes) => self.literals.extend_from_slice(bytes),
                Part::Text(text) => {
                    for piece in text.split_inclusive('>') {
                        match split_reference(piece)
                            .and_then(|(before, name)| Some((before, numbers.get(name)?)))
                        {
                            Some((before, &rule)) => {
                                self.literals.extend_from_slice(before.as_bytes());
                                end_symbol(self, rule);
                            }
                            None => self.literals.extend_from_slice(piece.as_bytes()),
                        }
                    }
                }
            }
        }
        end_symbol(self, Symbol::NO_RULE);
        let symbols = Span::of(first..self.symbols.len());
        self.choices.push(Choice { symbols, extra: 0 });
    }

    /// Knuth's generalisation of Dijkstra's algorithm. A step costs as much as a byte, so that
    /// rules which produce nothing still use up the generator's budget.
    fn find_shortest(&mut self, names: &[&str]) -> Result<(), GrammarError> {
        let mut owners = Vec::new();
        for (number, rule) in self.rules.iter().enumerate() {
            owners.extend(rule.choices.range().map(|_| number));
        }
        let mut users = vec![Vec::new(); self.rules.len()];
        let mut unresolved = vec![0_u32; self.choices.len()];
        let mut costs = vec![1_u32; self.choices.len()];
        let mut depths = vec![1_u32; self.choices.len()];
        let mut ready = BinaryHeap::new();
        for (number, choice) in self.choices.iter().enumerate() {
            for symbol in &self.symbols[choice.symbols.range()] {
                costs[number] += symbol.literal.len;
                if let Some(users) = users.get_mut(symbol.rule as usize) {
                    users.push(number);
                    unresolved[number] += 1;
                }
            }
            if unresolved[number] == 0 {
                ready.push(Reverse((costs[number], number)));
            }
        }

        let mut least: Vec<Option<u32>> = vec![None; self.rules.len()];
        while let Some(Reverse((cost, choice))) = ready.pop() {
            let rule = owners[choice];
            if cost > MAX_SHORTEST_BYTES {
                return Err(GrammarError::TooLong(names[rule].to_owned()));
            }
            self.choices[choice].extra = cost - least[rule].unwrap_or(cost);
            if least[rule].is_some() {
                continue;
            }
            if depths[choice] > MAX_SHORTEST_DEPTH {
                return Err(GrammarError::TooDeep(names[rule].to_owned()));
            }
            least[rule] = Some(cost);
            self.rules[rule].shortest = choice as u32;
            for &user in &users[rule] {
                costs[user] = costs[user].saturating_add(cost);
                depths[user] = depths[user].max(depths[choice] + 1);
                unresolved[user] -= 1;
                if unresolved[user] == 0 {
                    ready.push(Reverse((costs[user], user)));
                }
            }
        }
        match least.iter().position(Option::is_none) {
            Some(rule) => Err(GrammarError::Endless(
                names[self.cycle_from(rule, &least)].to_owned(),
            )),
            None => Ok(()),
        }
    }

    /// Follows endless rules to one on the cycle itself, because that is the rule the user must
    /// fix.
    fn cycle_from(&self, mut rule: usize, least: &[Option<u32>]) -> usize {
        let mut seen = vec![false; self.rules.len()];
        while !std::mem::replace(&mut seen[rule], true) {
            let choice = self.choices[self.rules[rule].choices.start as usize];
            let symbols = &self.symbols[choice.symbols.range()];
            let is_endless = |used: &usize| least.get(*used) == Some(&None);
            let mut used = symbols.iter().map(|symbol| symbol.rule as usize);
            rule = used.find(is_endless).unwrap_or(rule);
        }
        rule
    }
}
