//! Reads the grammars of the Lemon parser generator.

use super::cursor::{BRACES, BRACKETS, Cursor, Fault, PARENTHESES, words_of_code};
use super::spelling::Parser;
use crate::definition::{Expr, Lexeme};

/// These directives take a list of tokens that ends in a full stop.
const LIST_DIRECTIVES: [&str; 6] = ["token", "fallback", "wildcard", "left", "right", "nonassoc"];

pub(super) fn is_lemon(text: &str) -> bool {
    text.contains("::=") && !text.lines().any(|line| line.starts_with("%%"))
}

pub(super) fn read(text: &str) -> Result<Parser, Fault> {
    let text = without_inactive_lines(text);
    let (mut parser, mut cursor, mut uses) = (Parser::default(), Cursor::new(&text), Vec::new());
    while cursor.look().is_some() {
        if cursor.eat("%") {
            read_directive(&mut cursor, &mut parser)?;
            continue;
        }
        let rule = cursor.word();
        if rule.is_empty() {
            return Err(cursor.expected("the name of a rule"));
        }
        cursor.block(PARENTHESES)?;
        cursor.expect("::=")?;
        let mut symbols: Vec<Expr> = Vec::new();
        while !cursor.take(".") {
            let is_alternative = cursor.eat("|") || cursor.eat("/");
            let name = cursor.word();
            if name.is_empty() {
                return Err(cursor.expected("a symbol or `.`"));
            } else if name.starts_with(char::is_lowercase) && name != "error" {
                uses.push((name, cursor.at));
            }
            match symbols.last_mut().filter(|_| is_alternative) {
                Some(last) => last.add_alternative(Expr::Name(name.to_owned())),
                None => symbols.push(Expr::Name(name.to_owned())),
            }
            cursor.block(PARENTHESES)?;
        }
        while cursor.block(BRACKETS)?.is_some() || cursor.block(BRACES)?.is_some() {}
        parser
            .definition
            .add_alternative(rule, Expr::sequence(symbols));
    }
    (parser.definition.lexemes).insert("error".to_owned(), Lexeme::new(Expr::NEVER));
    super::check_defined(&uses, &parser.definition)?;
    Ok(parser)
}

fn read_directive(cursor: &mut Cursor, parser: &mut Parser) -> Result<(), Fault> {
    let directive = cursor.word();
    if directive == "token_class" || LIST_DIRECTIVES.contains(&directive) {
        let words = words_of_code(cursor.code_until('.', BRACES)?);
        match (directive, words.as_slice()) {
            ("token_class", [class, members @ ..]) => {
                let members = members.iter().map(|&name| Expr::Name(name.to_owned()));
                let rules = &mut parser.definition.rules;
                rules.insert((*class).to_owned(), Expr::Choice(members.collect()));
            }
            ("wildcard", [any]) => {
                let lexemes = &mut parser.definition.lexemes;
                lexemes.insert((*any).to_owned(), Lexeme::new(Expr::text("a")));
            }
            _ => {}
        }
        return Ok(());
    }
    if directive == "type" || directive == "destructor" {
        cursor.word();
    }
    if cursor.look() == Some('"') {
        cursor.quoted()?;
    } else if cursor.block(BRACES)?.is_none() {
        match (directive, cursor.word().to_owned()) {
            ("token_prefix", prefix) => parser.prefix = prefix,
            ("start_symbol", start) => parser.definition.start = start,
            _ => {}
        }
    }
    Ok(())
}

/// Applies `%if` and its kin as if no macro were defined. Spaces keep every offset as it was.
fn without_inactive_lines(text: &str) -> String {
    let holds = |condition: &str| {
        let is_negation = |term: &str| term.trim_start_matches([' ', '(']).starts_with('!');
        (condition.split("||")).any(|side| side.split("&&").all(is_negation))
    };
    let mut result = String::with_capacity(text.len());
    // How many conditions are open, counted from the outermost one that does not hold.
    let mut inactive_depth = 0_usize;
    for line in text.split_inclusive('\n') {
        let (directive, condition) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        match directive {
            "%if" | "%ifdef" => {
                inactive_depth += usize::from(inactive_depth > 0 || !holds(condition))
            }
            "%ifndef" => inactive_depth += usize::from(inactive_depth > 0),
            "%else" if inactive_depth <= 1 => inactive_depth = 1 - inactive_depth,
            "%endif" => inactive_depth = inactive_depth.saturating_sub(1),
            _ if inactive_depth == 0 => {
                result.push_str(line);
                continue;
            }
            _ => {}
        }
        result.extend(
            line.bytes()
                .map(|byte| if byte == b'\n' { '\n' } else { ' ' }),
        );
    }
    result
}
