//! Reads the grammars of yacc and bison.

use super::cursor::{ANGLES, BRACES, BRACKETS, Cursor, Fault, is_word_letter};
use super::spelling::Parser;
use crate::definition::{Expr, Lexeme};
use std::collections::{BTreeMap, BTreeSet};

const TOKEN_DIRECTIVES: [&str; 6] = ["token", "term", "left", "right", "nonassoc", "precedence"];

#[derive(Default)]
struct Reader<'a> {
    parser: Parser,
    declared: BTreeSet<&'a str>,
    /// The token that each quoted alias stands for.
    aliased: BTreeMap<Vec<u8>, &'a str>,
    uses: Vec<(&'a str, usize)>,
}

pub(super) fn read(text: &str) -> Result<Parser, Fault> {
    let (mut reader, mut cursor) = (Reader::default(), Cursor::new(text));
    while !cursor.take("%%") {
        if cursor.eat("%{") {
            cursor.eat_through("%}");
        } else if cursor.eat("%") {
            reader.read_directive(&mut cursor)?;
        } else if cursor.eat_through("\n").is_empty() {
            // Other lines are passed, because a build may fill them in first.
            return Err(cursor.expected("`%%`"));
        }
    }
    while cursor.look().is_some() && !cursor.eat("%%") {
        if cursor.eat("%{") {
            cursor.eat_through("%}");
        } else if cursor.eat("%") {
            reader.read_directive(&mut cursor)?;
        } else if !cursor.eat(";") {
            reader.read_rule(&mut cursor)?;
        }
    }
    let definition = &mut reader.parser.definition;
    for token in ["error", "YYerror", "YYUNDEF"] {
        definition
            .lexemes
            .insert(token.to_owned(), Lexeme::new(Expr::NEVER));
        reader.declared.insert(token);
    }
    reader
        .uses
        .retain(|(name, _)| !reader.declared.contains(name) && *name != "YYEOF");
    super::check_defined(&reader.uses, definition)?;
    Ok(reader.parser)
}

fn name<'a>(cursor: &mut Cursor<'a>) -> &'a str {
    cursor.look();
    cursor.eat_while(|letter| is_word_letter(letter) || ".-".contains(letter))
}

impl<'a> Reader<'a> {
    fn read_directive(&mut self, cursor: &mut Cursor<'a>) -> Result<(), Fault> {
        let directive = name(cursor);
        let mut last_name = "";
        while let Some(next) = cursor.look().filter(|next| !"%;".contains(*next)) {
            let is_prefix = directive == "define" && last_name == "api.token.prefix";
            if let Some(code) = cursor.block(BRACES)? {
                if is_prefix {
                    self.parser.prefix = code.trim().to_owned();
                }
            } else if next == '"' || next == '\'' {
                let text = cursor.quoted()?;
                if is_prefix {
                    self.parser.prefix = String::from_utf8_lossy(&text).into_owned();
                } else if directive == "token" && next == '"' && !last_name.is_empty() {
                    self.parser
                        .aliases
                        .insert(last_name.to_owned(), text.clone());
                    self.aliased.insert(text, last_name);
                }
                last_name = "";
            } else if cursor.block(ANGLES)?.is_none() {
                match name(cursor) {
                    "" => drop(cursor.advance()),
                    // This marks an alias for translation.
                    "_" => {}
                    "0" if directive == "token" => {
                        let end = Lexeme::new(Expr::EMPTY);
                        (self.parser.definition.lexemes).insert(last_name.to_owned(), end);
                    }
                    number if number.starts_with(|digit: char| digit.is_ascii_digit()) => {}
                    word => {
                        if TOKEN_DIRECTIVES.contains(&directive) {
                            self.declared.insert(word);
                        } else if directive == "start" && last_name.is_empty() {
                            self.parser.definition.start = word.to_owned();
                            self.uses.push((word, cursor.at));
                        }
                        last_name = word;
                    }
                }
            }
        }
        Ok(())
    }

    fn read_rule(&mut self, cursor: &mut Cursor<'a>) -> Result<(), Fault> {
        let rule = name(cursor);
        if rule.is_empty() {
            return Err(cursor.expected("the name of a rule"));
        }
        cursor.block(BRACKETS)?;
        cursor.expect(":")?;
        loop {
            let mut symbols = Vec::new();
            while let Some(symbol) = self.read_symbol(cursor)? {
                symbols.push(symbol);
            }
            self.parser
                .definition
                .add_alternative(rule, Expr::sequence(symbols));
            while cursor.take(";") {}
            if !cursor.eat("|") {
                return Ok(());
            }
        }
    }

    /// Code and annotations count as empty symbols. `None` ends the alternative.
    fn read_symbol(&mut self, cursor: &mut Cursor<'a>) -> Result<Option<Expr>, Fault> {
        for pair in [BRACES, BRACKETS, ANGLES] {
            if cursor.block(pair)?.is_some() {
                return Ok(Some(Expr::EMPTY));
            }
        }
        let mut ahead = cursor.clone();
        let symbol = match ahead.peek() {
            Some('\'') => Expr::Text(ahead.quoted()?),
            Some('"') => {
                let text = ahead.quoted()?;
                let token = self.aliased.get(&text);
                token.map_or(Expr::Text(text), |&token| Expr::Name(token.to_owned()))
            }
            _ if ["%empty", "%?", "%merge", "="]
                .iter()
                .any(|mark| ahead.eat(mark)) =>
            {
                Expr::EMPTY
            }
            _ if ["%prec", "%dprec", "%expect-rr", "%expect"]
                .iter()
                .any(|mark| ahead.eat(mark)) =>
            {
                if name(&mut ahead).is_empty() {
                    ahead.quoted()?;
                }
                Expr::EMPTY
            }
            _ => {
                let (word, mut after) = (name(&mut ahead), ahead.clone());
                after.block(BRACKETS)?;
                // The semicolon is optional, so this may be the name of the next rule.
                if word.is_empty() || after.take(":") {
                    return Ok(None);
                }
                self.uses.push((word, ahead.at));
                Expr::Name(word.to_owned())
            }
        };
        *cursor = ahead;
        Ok(Some(symbol))
    }
}
