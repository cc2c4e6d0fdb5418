//! Turns rules with groups, options and repetitions into plain productions.

use super::{Production, Symbol, Token};
use crate::definition::{Definition, Expr, Lexeme, Pattern};
use std::collections::{BTreeSet, HashMap};

const MAX_SYMBOLS: usize = 32_768;
/// How many symbols all productions may hold together.
const MAX_SLOTS: usize = 262_144;
const MAX_PATTERN_WORK: usize = 2 << 20;
/// Each such token is sampled, which costs far more than a keyword.
const MAX_OPEN_TOKENS: usize = 2048;

struct Lowering<'a> {
    definition: &'a Definition,
    symbols: Vec<Symbol>,
    productions: Vec<Production>,
    /// `None` is a token that is written as nothing, such as the end of the input.
    known: HashMap<&'a Expr, Option<usize>>,
    tokens: HashMap<(Pattern, bool), usize>,
    /// The literals of ANTLR's parser rules are spaced like the lexer's tokens of the same text.
    tight_texts: HashMap<&'a [u8], Option<bool>>,
    pending: Vec<(usize, &'a Expr)>,
    pattern_work_left: usize,
    open_tokens: usize,
}

pub(super) fn lower(definition: &Definition) -> Result<(Vec<Symbol>, Vec<Production>), String> {
    let start = definition
        .rules
        .get(&definition.start)
        .ok_or("it has no rule to start from")?;
    let tight_texts = definition
        .fragments
        .iter()
        .filter_map(|(name, expr)| match expr {
            Expr::Text(text) => Some((text.as_slice(), definition.lexemes.get(name)?.is_tight)),
            _ => None,
        });
    let mut lowering = Lowering {
        definition,
        symbols: Vec::new(),
        productions: Vec::new(),
        known: HashMap::new(),
        tokens: HashMap::new(),
        tight_texts: tight_texts.collect(),
        pending: Vec::new(),
        pattern_work_left: MAX_PATTERN_WORK,
        open_tokens: 0,
    };
    lowering.add_rule(&definition.start, start);
    while let Some((rule, expr)) = lowering.pending.pop() {
        lowering.add_alternatives(rule, expr);
    }
    let slots: usize = lowering
        .productions
        .iter()
        .map(|one| one.symbols.len() + 1)
        .sum();
    if lowering.symbols.len() > MAX_SYMBOLS || slots > MAX_SLOTS {
        return Err(format!(
            "it has more than {MAX_SYMBOLS} rules and tokens, or {MAX_SLOTS} symbols"
        ));
    } else if lowering.pattern_work_left == 0 || lowering.open_tokens > MAX_OPEN_TOKENS {
        return Err(format!(
            "it has more than {MAX_OPEN_TOKENS} patterns, or they are too large"
        ));
    }
    lowering.drop_keywords_from_samples();
    Ok((lowering.symbols, lowering.productions))
}

impl<'a> Lowering<'a> {
    fn add_rule(&mut self, name: &str, body: &'a Expr) -> usize {
        let rule = self.symbols.len();
        self.symbols.push(Symbol {
            name: name.to_owned(),
            ..Symbol::default()
        });
        if rule < MAX_SYMBOLS {
            self.pending.push((rule, body));
        }
        rule
    }

    fn add_alternatives(&mut self, rule: usize, expr: &'a Expr) {
        match expr {
            Expr::Choice(alternatives) if alternatives.len() == 1 => {
                self.add_alternatives(rule, &alternatives[0])
            }
            Expr::Choice(alternatives) => {
                for alternative in alternatives {
                    self.add_production(rule, None, &[alternative]);
                }
            }
            Expr::Repeat { item, min, max } => {
                let once = [&**item];
                self.add_production(rule, None, &once[..usize::from(*min > 0)]);
                self.add_production(rule, (*max > 1).then_some(rule), &once);
            }
            // Levels of precedence, `a (op a)*`, get the shape that they have in yacc. There the way
            // down to an operand is a chain of single symbols, which is easy to favour and to shorten.
            Expr::Sequence(items) => match items.as_slice() {
                [first @ Expr::Name(_), Expr::Repeat { item, min: 0, max }] => {
                    self.add_production(rule, None, &[first]);
                    match max {
                        1 => self.add_production(rule, None, &[first, item]),
                        _ => self.add_production(rule, Some(rule), &[item]),
                    }
                }
                [Expr::Repeat { item, min: 0, max }, last @ Expr::Name(_)] => {
                    let operand = self.symbol_for(last, rule);
                    self.add_production(rule, None, &[last]);
                    self.add_production(rule, None, &[item]);
                    let newest = self.productions.len() - 1;
                    (self.productions[newest].symbols).extend(if *max > 1 {
                        Some(rule)
                    } else {
                        operand
                    });
                }
                _ => self.add_production(rule, None, &[expr]),
            },
            _ => self.add_production(rule, None, &[expr]),
        }
    }

    fn add_production(&mut self, rule: usize, first: Option<usize>, items: &[&'a Expr]) {
        let mut symbols = Vec::from_iter(first);
        let mut pending = Vec::from_iter(items.iter().rev().copied());
        while let Some(item) = pending.pop() {
            match item {
                Expr::Sequence(inner) => pending.extend(inner.iter().rev()),
                _ => symbols.extend(self.symbol_for(item, rule)),
            }
        }
        self.productions.push(Production {
            rule,
            symbols,
            first_slot: 0,
            weight: 0.0,
        });
    }

    fn symbol_for(&mut self, expr: &'a Expr, user: usize) -> Option<usize> {
        if let Some(&known) = self.known.get(expr) {
            return known;
        }
        let definition = self.definition;
        let symbol = match expr {
            Expr::Name(name) => match (definition.rules.get(name), definition.lexemes.get(name)) {
                (Some(_), _) if *name == definition.start => Some(super::START),
                (Some(body), _) => Some(self.add_rule(name, body)),
                (None, Some(lexeme)) => self.token_for(name, lexeme),
                (None, None) => self.token_for(name, &Lexeme::new(Expr::NEVER)),
            },
            Expr::Inline(lexeme) => self.token_for("token", lexeme),
            Expr::Text(text) => {
                let is_tight = self.tight_texts.get(text.as_slice()).copied().flatten();
                self.token_for(
                    "token",
                    &Lexeme {
                        is_tight,
                        ..Lexeme::new(expr.clone())
                    },
                )
            }
            Expr::Set(_) => self.token_for("token", &Lexeme::new(expr.clone())),
            _ => Some(self.add_rule(&self.symbols[user].name.clone(), expr)),
        };
        self.known.insert(expr, symbol);
        symbol
    }

    fn token_for(&mut self, name: &str, lexeme: &Lexeme) -> Option<usize> {
        let pattern = Pattern::new(
            &lexeme.pattern,
            self.definition,
            &mut self.pattern_work_left,
        );
        if pattern.is_empty() {
            return None;
        }
        let key = (pattern, lexeme.is_tight.unwrap_or(self.definition.is_tight));
        // Guesses may turn out differently, so such tokens stay apart.
        if let Some(&known) = self.tokens.get(&key).filter(|_| lexeme.guesses.is_empty()) {
            return Some(known);
        }
        self.open_tokens += usize::from(!key.0.texts().1);
        let token = (self.open_tokens <= MAX_OPEN_TOKENS)
            .then(|| Token::new(key.0.clone(), key.1, &lexeme.guesses));
        self.tokens.entry(key).or_insert(self.symbols.len());
        self.symbols.push(Symbol {
            name: name.to_owned(),
            token,
            ..Symbol::default()
        });
        Some(self.symbols.len() - 1)
    }

    /// A sampled name that happens to be `if` would be read as the keyword.
    fn drop_keywords_from_samples(&mut self) {
        let tokens = self
            .symbols
            .iter_mut()
            .filter_map(|symbol| symbol.token.as_mut());
        let (open, fixed): (Vec<_>, Vec<_>) = tokens.partition(|token| token.pattern.is_some());
        let taken = BTreeSet::from_iter(fixed.iter().flat_map(|token| &token.spellings));
        for token in open {
            if token
                .spellings
                .iter()
                .any(|spelling| !taken.contains(spelling))
            {
                token.spellings.retain(|spelling| !taken.contains(spelling));
            }
        }
    }
}
