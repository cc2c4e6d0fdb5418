//! Reads the grammars of ANTLR 4: combined ones, or a parser with its lexer and imports.

use super::cursor::{ANGLES, BRACES, BRACKETS, Cursor, Fault, words_of_code};
use super::files::{Files, MAX_TEXT_BYTES, Source};
use super::lexer::{self, LexerRule, MAIN_STATE};
use super::regex::{self, Dialect};
use super::spelling::Parser;
use crate::ImportError;
use crate::definition::{ByteSet, Definition, Expr, Lexeme, MAX_NESTING, UNBOUNDED};
use std::collections::BTreeSet;

const MAX_GRAMMAR_FILES: usize = 32;
/// How many rules that no other uses are compared, in search of the start.
const MAX_START_CANDIDATES: usize = 32;

#[derive(Default)]
struct Reader {
    definition: Definition,
    lexer_rules: Vec<LexerRule>,
    /// The parser's rules in the order of the files.
    order: Vec<String>,
    /// The grammars that the current file needs, and where it says so.
    needed: Vec<(String, usize)>,
    uses: Vec<(String, usize)>,
    /// The rule being read, if it belongs to the lexer.
    lexer_rule: Option<LexerRule>,
}

pub(super) fn read(main: &Source, files: &Files) -> Result<Parser, ImportError> {
    let mut reader = Reader::default();
    let (mut sources, mut seen, mut uses) = (vec![main.clone()], BTreeSet::new(), Vec::new());
    while let Some(source) = sources.get(uses.len()).cloned() {
        let read = reader.read_file(&mut Cursor::new(&source.text));
        read.map_err(|fault| source.error(fault))?;
        uses.push(std::mem::take(&mut reader.uses));
        for (name, at) in reader.needed.drain(..) {
            let fail = |cause: String| source.error(Fault { at, cause });
            let file_name = format!("{name}.g4");
            if !seen.insert(name) {
                continue;
            } else if seen.len() > MAX_GRAMMAR_FILES {
                return Err(fail(format!(
                    "it needs more than {MAX_GRAMMAR_FILES} files"
                )));
            }
            let near = files.nearest(&main.path, |path| path.ends_with(&file_name));
            let missing = || fail(format!("it needs {file_name}, which was not found"));
            let used: usize = sources.iter().map(|source| source.text.len()).sum();
            let room = MAX_TEXT_BYTES.saturating_sub(used);
            sources.push(files.source(*near.first().ok_or_else(missing)?, room)?);
        }
    }
    let mut definition = reader.definition;
    for (source, uses) in sources.iter().zip(&uses) {
        super::check_defined(uses, &definition).map_err(|fault| source.error(fault))?;
    }
    // An ANTLR lexer is complete, so spaces are skipped only if one of its rules says so.
    reader.lexer_rules.push(LexerRule {
        tokens: vec![" ".to_owned()],
        ..token_rule(MAIN_STATE, "", Expr::text(" "))
    });
    lexer::define_tokens(&reader.lexer_rules, &mut definition);
    definition.lexemes.remove(" ");
    if reader.order.is_empty() {
        let tokens = definition.lexemes.keys().cloned().map(Expr::Name);
        let any_tokens = Expr::Choice(tokens.collect()).repeat(1, UNBOUNDED);
        definition.add_alternative("tokens", any_tokens);
    } else {
        definition.start = start_rule(&reader.order, &definition).to_owned();
    }
    definition
        .lexemes
        .insert("EOF".to_owned(), Lexeme::new(Expr::EMPTY));
    definition.fragments.insert("EOF".to_owned(), Expr::EMPTY);
    Ok(Parser {
        definition,
        ..Parser::default()
    })
}

/// ANTLR has no start rule. This is the one that leads to the most others, best if it ends in `EOF`.
fn start_rule<'a>(order: &'a [String], definition: &Definition) -> &'a str {
    let rules = &definition.rules;
    let used: BTreeSet<&str> = rules.values().flat_map(Expr::names).collect();
    let rank = |start: &&'a String| {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![start.as_str()]);
        while let Some(name) = pending.pop() {
            if reached.insert(name) {
                pending.extend(rules.get(name).map(Expr::names).unwrap_or_default());
            }
        }
        reached.len() * (1 + usize::from(rules[*start].names().contains(&"EOF")))
    };
    let unused = order.iter().filter(|name| !used.contains(name.as_str()));
    let candidates = Vec::from_iter(
        order
            .iter()
            .take(1)
            .chain(unused)
            .take(MAX_START_CANDIDATES),
    );
    candidates
        .into_iter()
        .rev()
        .max_by_key(rank)
        .map_or("", String::as_str)
}

fn token_rule(state: &str, name: &str, pattern: Expr) -> LexerRule {
    LexerRule {
        state: state.to_owned(),
        pattern,
        tokens: vec![name.to_owned()],
        is_silent: false,
        next_state: None,
    }
}

impl Reader {
    fn read_file(&mut self, cursor: &mut Cursor) -> Result<(), Fault> {
        let _ = cursor.take("lexer") || cursor.take("parser");
        cursor.expect("grammar")?;
        cursor.word();
        cursor.expect(";")?;
        let (mut mode, mut is_fragment) = (MAIN_STATE, false);
        while cursor.look().is_some() {
            if cursor.eat("@") {
                cursor.eat_while(|letter| letter != '{');
                cursor.block(BRACES)?;
                continue;
            }
            let (word, next) = (cursor.word(), cursor.look());
            match (word, next) {
                ("", _) => return Err(cursor.expected("the name of a rule")),
                ("options" | "tokens" | "channels" | "finally", Some('{'))
                | ("catch", Some('[')) => {
                    cursor.block(BRACKETS)?;
                    let at = cursor.at;
                    for pair in words_of_code(cursor.block(BRACES)?.unwrap_or("")).windows(2) {
                        match pair {
                            ["tokenVocab", lexer] => self.needed.push(((*lexer).to_owned(), at)),
                            ["caseInsensitive", "true"] => self.definition.ignores_case = true,
                            _ => {}
                        }
                    }
                }
                ("import", _) => {
                    let at = cursor.at;
                    let names = cursor.code_until(';', BRACES)?.split(',');
                    let names = names.filter_map(|name| words_of_code(name).pop());
                    self.needed.extend(names.map(|name| (name.to_owned(), at)));
                }
                ("mode", _) => {
                    mode = mode_named(cursor.word());
                    cursor.expect(";")?;
                }
                ("fragment", _) => is_fragment = true,
                ("public" | "private" | "protected", Some('a'..='z' | 'A'..='Z')) => {}
                (name, _) => {
                    self.read_rule(cursor, name, mode, std::mem::take(&mut is_fragment))?
                }
            }
        }
        Ok(())
    }

    fn read_rule(
        &mut self,
        cursor: &mut Cursor,
        name: &str,
        mode: &str,
        is_fragment: bool,
    ) -> Result<(), Fault> {
        // Arguments, results, options and actions may stand before the colon.
        while !cursor.take(":") {
            let is_passed = cursor.block(BRACKETS)?.is_some() || cursor.block(BRACES)?.is_some();
            if !is_passed && !cursor.eat("@") && !cursor.eat(",") && cursor.word().is_empty() {
                return Err(cursor.expected("`:`"));
            }
        }
        let is_token = name.starts_with(char::is_uppercase);
        self.lexer_rule = is_token.then(|| token_rule(mode, name, Expr::Name(name.to_owned())));
        let body = self.read_choice(cursor, 0)?;
        cursor.expect(";")?;
        // A rule of the importing grammar replaces an imported one.
        let table = match is_token {
            true => &mut self.definition.fragments,
            false => &mut self.definition.rules,
        };
        if !table.contains_key(name) {
            table.insert(name.to_owned(), body);
            self.order.extend((!is_token).then(|| name.to_owned()));
            self.lexer_rules
                .extend(self.lexer_rule.take().filter(|_| !is_fragment));
        }
        Ok(())
    }

    fn read_choice(&mut self, cursor: &mut Cursor, depth: usize) -> Result<Expr, Fault> {
        let mut alternatives = Vec::new();
        loop {
            let mut items = Vec::new();
            while !matches!(cursor.look(), Some('|' | ')' | ';')) {
                let item = self.read_item(cursor, depth)?;
                cursor.block(ANGLES)?;
                items.push(regex::quantified(item, cursor, Dialect::Antlr)?);
            }
            alternatives.push(Expr::sequence(items));
            if !cursor.eat("|") {
                return Ok(Expr::choice(alternatives));
            }
        }
    }

    fn read_item(&mut self, cursor: &mut Cursor, depth: usize) -> Result<Expr, Fault> {
        let in_lexer = self.lexer_rule.is_some();
        if depth > MAX_NESTING {
            return Err(cursor.fault(format!("groups nest deeper than {MAX_NESTING}")));
        } else if cursor.block(BRACES)?.is_some() || cursor.block(ANGLES)?.is_some() {
            cursor.take("?");
            return Ok(Expr::EMPTY);
        }
        Ok(match cursor.peek() {
            Some('\'') => read_literal(cursor)?,
            Some('[') if in_lexer => regex::set(cursor, Dialect::Antlr)?,
            _ if cursor.eat("(") => {
                let inner = self.read_choice(cursor, depth + 1)?;
                cursor.expect(")")?;
                inner
            }
            _ if cursor.eat("~") => {
                let excluded = ByteSet::from_expr(&self.read_item(cursor, depth + 1)?);
                anything_but(excluded.unwrap_or_default(), in_lexer)
            }
            // A wildcard is nearly always the inside of a string, which ends at the first quote.
            _ if cursor.eat(".") => {
                anything_but(ByteSet::of(|byte| b"\"'`".contains(byte)), in_lexer)
            }
            _ if cursor.eat("->") => return self.read_commands(cursor).map(|()| Expr::EMPTY),
            // These are the label of an alternative, and the end of a group's options.
            _ if cursor.eat("#") && !cursor.word().is_empty() || cursor.eat(":") => Expr::EMPTY,
            _ => match cursor.word() {
                "" => return Err(cursor.expected("a symbol or `;`")),
                _ if cursor.take("=") || cursor.eat("+=") => Expr::EMPTY,
                "options" if cursor.peek() == Some('{') => Expr::EMPTY,
                name => {
                    if !in_lexer && !name.starts_with(char::is_uppercase) {
                        self.uses.push((name.to_owned(), cursor.at));
                        cursor.block(BRACKETS)?;
                    }
                    Expr::Name(name.to_owned())
                }
            },
        })
    }

    fn read_commands(&mut self, cursor: &mut Cursor) -> Result<(), Fault> {
        let Some(rule) = &mut self.lexer_rule else {
            return Err(cursor.fault("only a lexer's rules take commands; ANTLR 3 is not read"));
        };
        loop {
            let (command, mut argument) = (cursor.word(), "");
            if cursor.take("(") {
                argument = cursor.word();
                cursor.expect(")")?;
            }
            match command {
                "skip" | "more" | "channel" => rule.is_silent = true,
                "type" => rule.tokens = vec![argument.to_owned()],
                "mode" | "pushMode" | "popMode" => {
                    rule.next_state = Some(mode_named(argument).to_owned())
                }
                _ => {}
            }
            if !cursor.take(",") {
                return Ok(());
            }
        }
    }
}

fn mode_named(name: &str) -> &str {
    if name == "DEFAULT_MODE" {
        MAIN_STATE
    } else {
        name
    }
}

/// In a parser's rule any token would do, and a short word is the likeliest to be one.
fn anything_but(excluded: ByteSet, in_lexer: bool) -> Expr {
    match in_lexer {
        true => Expr::Set(excluded.complement()),
        false => Expr::text("a"),
    }
}

/// Reads `'text'` or `'a'..'z'`.
fn read_literal(cursor: &mut Cursor) -> Result<Expr, Fault> {
    let mut first = cursor.clone();
    let text = cursor.quoted()?;
    if !cursor.take("..") {
        return Ok(Expr::Text(text));
    }
    cursor.expect("'")?;
    first.advance();
    let range = regex::range(first.character()?, cursor.character()?);
    cursor.expect("'").map(|()| range)
}
