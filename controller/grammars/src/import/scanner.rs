//! Reads the scanners of flex and re2c, and tells from each rule's code which tokens it returns.

use super::cursor::{BRACES, Cursor, Fault, is_word_letter, words_of_code};
use super::lexer::{EVERY_STATE, LexerRule, MAIN_STATE};
use super::regex::{self, Dialect};
use super::spelling::TokenNames;
use crate::definition::{Expr, MAX_NESTING};
use std::collections::{BTreeMap, BTreeSet};

const RE2C_MARKS: [&str; 3] = ["/*!re2c", "/*!rules:re2c", "/*!local:re2c"];
/// These are a scanner's own macros, even if the parser has tokens of the same names.
const MACROS: [&str; 4] = ["BEGIN", "ECHO", "REJECT", "NULL"];
/// Each token of a rule gets a copy of its pattern.
const MAX_TOKENS_PER_RULE: usize = 4;
const MAX_SHARED_ACTION_BYTES: usize = 1024;

/// A scanner holds the rules of a flex or re2c file.
#[derive(Default)]
pub(super) struct Scanner<'a> {
    pub fragments: BTreeMap<String, Expr>,
    pub ignores_case: bool,
    /// The states in which the rules of the main state do not apply.
    exclusive_states: BTreeSet<&'a str>,
    rules: Vec<Rule<'a>>,
}

struct Rule<'a> {
    /// If the rule has several states, this is the first.
    state: &'a str,
    pattern: Expr,
    action: &'a str,
}

impl<'a> Scanner<'a> {
    pub fn read(text: &'a str) -> Result<Self, Fault> {
        let (mut scanner, mut cursor) = (Self::default(), Cursor::new(text));
        if RE2C_MARKS.iter().any(|mark| text.contains(mark)) {
            scanner.read_re2c(&mut cursor)?;
        } else {
            scanner.read_flex_definitions(&mut cursor)?;
            scanner.read_flex_rules(&mut cursor)?;
        }
        Ok(scanner)
    }

    fn read_flex_definitions(&mut self, cursor: &mut Cursor<'a>) -> Result<(), Fault> {
        while !cursor.eat("%%") {
            let name = cursor.eat_while(|letter| is_word_letter(letter) || letter == '-');
            let is_indented = !cursor.eat_while(is_blank).is_empty();
            if cursor.peek().is_none() {
                return Err(cursor.expected("`%%`"));
            } else if !name.is_empty() && is_indented {
                let pattern = regex::read(cursor, Dialect::Flex)?;
                self.fragments.insert(name.to_owned(), pattern);
            } else if cursor.eat("%{") {
                cursor.eat_through("\n%}");
            } else if cursor.eat("%top") {
                cursor.block(BRACES)?;
            } else if cursor.eat("%x") || cursor.eat("%X") {
                let line = cursor.eat_while(|letter| letter != '\n');
                self.exclusive_states.extend(words_of_code(line));
            } else if cursor.eat("%option") {
                let line = cursor.eat_while(|letter| letter != '\n');
                self.ignores_case |= line.contains("caseless") || line.contains("case-insensitive");
            }
            while !matches!(cursor.peek(), None | Some('\n')) {
                if !cursor.eat_comment() {
                    cursor.advance();
                }
            }
            cursor.advance();
        }
        Ok(())
    }

    fn read_flex_rules(&mut self, cursor: &mut Cursor<'a>) -> Result<(), Fault> {
        let mut scopes: Vec<&str> = Vec::new();
        // The rules from here on have `|` for an action, and share that of the next rule.
        let mut first_waiting = 0;
        loop {
            cursor.eat_while(|letter| letter == '\n');
            let is_indented = !cursor.eat_while(is_blank).is_empty();
            let rest = cursor.rest();
            if rest.is_empty() || rest.starts_with("%%") {
                return Ok(());
            }
            let is_code = (is_indented && scopes.is_empty()) || rest.starts_with(['\n', '/']);
            if cursor.eat("%{") {
                cursor.eat_through("%}");
                continue;
            } else if is_code || (cursor.eat("}") && scopes.pop().is_some()) {
                cursor.code_until('\n', BRACES)?;
                continue;
            }
            let own_state = (!rest.starts_with("<<EOF>>")).then(|| self.read_states(cursor));
            let state = own_state.flatten().or(scopes.last().copied());
            let state = state.unwrap_or(MAIN_STATE);
            cursor.eat_while(char::is_whitespace);
            if matches!(
                cursor.rest().as_bytes(),
                [b'{', b' ' | b'\t' | b'\n' | b'/', ..]
            ) {
                if scopes.len() == MAX_NESTING {
                    return Err(cursor.fault(format!("states nest deeper than {MAX_NESTING}")));
                }
                cursor.advance();
                scopes.push(state);
                continue;
            }
            let pattern = match cursor.eat("<<EOF>>") {
                true => Expr::NEVER,
                false => regex::read(cursor, Dialect::Flex)?,
            };
            let action = cursor.code_until('\n', BRACES)?.trim();
            self.rules.push(Rule {
                state,
                pattern,
                action,
            });
            if !action.starts_with('|') {
                // A shared action is read once for each rule, so a long one is cut.
                let shared = action.get(..MAX_SHARED_ACTION_BYTES).unwrap_or(action);
                for rule in self.rules[first_waiting..].iter_mut().rev().skip(1) {
                    rule.action = shared;
                }
                first_waiting = self.rules.len();
            }
        }
    }

    /// Reads a list such as `<A,B>`, and returns the one state that stands for it.
    fn read_states(&self, cursor: &mut Cursor<'a>) -> Option<&'a str> {
        let list = cursor.eat("<").then(|| cursor.eat_through(">"))?;
        let mut states = list.split(',').map(str::trim);
        let is_main = |state: &str| state != EVERY_STATE && !self.exclusive_states.contains(state);
        match states.clone().any(is_main) {
            true => Some(MAIN_STATE),
            false => states.next(),
        }
    }

    fn read_re2c(&mut self, cursor: &mut Cursor<'a>) -> Result<(), Fault> {
        while cursor.peek().is_some() {
            if RE2C_MARKS.iter().any(|mark| cursor.eat(mark)) {
                cursor.eat_while(|letter| is_word_letter(letter) || letter == ':');
                while !cursor.take("*/") {
                    self.read_re2c_item(cursor)?;
                }
            }
            cursor.advance();
        }
        // re2c has no main state of its own, so the one with the most rules is taken.
        let mut sizes: BTreeMap<&str, usize> = BTreeMap::new();
        for rule in &self.rules {
            *sizes.entry(rule.state).or_default() += 1;
        }
        let main = sizes
            .iter()
            .max_by_key(|(_, size)| **size)
            .map(|(state, _)| *state);
        for rule in self
            .rules
            .iter_mut()
            .filter(|rule| Some(rule.state) == main)
        {
            rule.state = MAIN_STATE;
        }
        self.exclusive_states = sizes
            .into_keys()
            .filter(|&state| Some(state) != main)
            .collect();
        Ok(())
    }

    fn read_re2c_item(&mut self, cursor: &mut Cursor<'a>) -> Result<(), Fault> {
        if cursor.eat("re2c:") || cursor.eat("!") {
            return cursor.code_until(';', BRACES).map(drop);
        }
        let mut ahead = cursor.clone();
        let name = ahead.word();
        if !name.is_empty() && !ahead.take("=>") && ahead.eat("=") {
            *cursor = ahead;
            let pattern = regex::read(cursor, Dialect::Re2c)?;
            self.fragments.insert(name.to_owned(), pattern);
            return cursor.expect(";");
        }
        let states = cursor.eat("<").then(|| cursor.eat_through(">"));
        let state = states.and_then(|list| list.split(',').next());
        let pattern = match cursor.take("*") {
            true => Expr::NEVER,
            false => regex::read(cursor, Dialect::Re2c)?,
        };
        let start = cursor.clone();
        let only_moves = cursor.take(":=>");
        if only_moves || cursor.eat("=>") {
            cursor.word();
        }
        if cursor.take(":=") {
            cursor.code_until('\n', BRACES)?;
        } else if !only_moves && cursor.block(BRACES)?.is_none() {
            return Err(cursor.expected("the code of a rule"));
        }
        let (state, action) = (
            state.unwrap_or(MAIN_STATE).trim(),
            &start.rest()[..cursor.at - start.at],
        );
        self.rules.push(Rule {
            state,
            pattern,
            action,
        });
        Ok(())
    }

    /// The rules as they bear on a parser with the tokens `names`.
    pub fn rules_for(&self, names: &TokenNames) -> Vec<LexerRule> {
        let describe = |rule: &Rule| {
            let words = words_of_code(rule.action);
            let tokens_among = |words: &[&str]| {
                let words = words.iter().filter(|word| !MACROS.contains(word));
                let tokens: BTreeSet<&str> = words.filter_map(|word| names.find(word)).collect();
                Vec::from_iter(
                    tokens
                        .into_iter()
                        .take(MAX_TOKENS_PER_RULE)
                        .map(str::to_owned),
                )
            };
            let first_return = words.iter().position(|&word| word == "return");
            let mut tokens = tokens_among(&words[first_return.unwrap_or(0)..]);
            if tokens.is_empty() {
                tokens = tokens_among(&words);
            }
            let has = |part: &str| {
                words
                    .iter()
                    .any(|word| word.to_ascii_lowercase().contains(part))
            };
            // A rule that always reports an error returns its token only to let the parser go on.
            if has("error") && !words.contains(&"if") && !words.contains(&"switch") {
                tokens.clear();
            }
            let is_other =
                |word: &&&str| **word != rule.state && self.exclusive_states.contains(*word);
            let entered = words.iter().find(is_other).copied();
            let leaves = rule.state != MAIN_STATE
                && !words.contains(&rule.state)
                && (has("begin")
                    || has("pop")
                    || has("condition")
                    || rule.action.starts_with("=>"));
            LexerRule {
                state: rule.state.to_owned(),
                pattern: rule.pattern.clone(),
                is_silent: tokens.is_empty() && !has("return") && !has("error"),
                next_state: entered.or(leaves.then_some(MAIN_STATE)).map(str::to_owned),
                tokens,
            }
        };
        self.rules.iter().map(describe).collect()
    }
}

fn is_blank(letter: char) -> bool {
    letter == ' ' || letter == '\t'
}
