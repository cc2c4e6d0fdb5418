//! Reads the regular expressions of flex, re2c and JavaScript, and ANTLR's sets.

use super::cursor::{Character, Cursor, Fault, is_word_letter};
use crate::definition::{ByteSet, Expr, MAX_NESTING, UNBOUNDED};

/// Real patterns have at most two in a row, as in `a+?`.
const MAX_QUANTIFIERS: usize = 3;
/// A scanner's pattern may be copied into many tokens.
const MAX_SCANNER_PATTERN_BYTES: usize = 4096;

/// A dialect is one tool's notation for regular expressions.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Antlr,
    Flex,
    JavaScript,
    Re2c,
}

/// Reads as much as belongs to the expression. Anchors and what it only looks at are left out.
pub(super) fn read(cursor: &mut Cursor, dialect: Dialect) -> Result<Expr, Fault> {
    let start = cursor.clone();
    let expr = choice(cursor, dialect, 0)?;
    if dialect != Dialect::JavaScript && cursor.at - start.at > MAX_SCANNER_PATTERN_BYTES {
        return Err(start.fault(format!(
            "a pattern is longer than {MAX_SCANNER_PATTERN_BYTES} bytes"
        )));
    }
    if dialect != Dialect::JavaScript && cursor.eat("/") {
        choice(cursor, dialect, 0)?;
    }
    Ok(expr)
}

/// Reads a whole text as one of JavaScript's expressions.
pub(super) fn read_javascript(text: &str) -> Result<Expr, Fault> {
    let mut cursor = Cursor::new(text);
    let expr = read(&mut cursor, Dialect::JavaScript)?;
    match cursor.peek() {
        None => Ok(expr),
        Some(_) => Err(cursor.expected("the end of the pattern")),
    }
}

fn choice(cursor: &mut Cursor, dialect: Dialect, depth: usize) -> Result<Expr, Fault> {
    if depth > MAX_NESTING {
        return Err(cursor.fault(format!("groups nest deeper than {MAX_NESTING}")));
    }
    let mut alternatives = Vec::new();
    loop {
        let mut items = Vec::new();
        while let Some(item) = atom(cursor, dialect, depth)? {
            items.push(quantified(item, cursor, dialect)?);
        }
        alternatives.push(Expr::sequence(items));
        if !cursor.eat("|") {
            return Ok(Expr::choice(alternatives));
        }
    }
}

fn atom(cursor: &mut Cursor, dialect: Dialect, depth: usize) -> Result<Option<Expr>, Fault> {
    use Dialect::{Flex, JavaScript, Re2c};
    let next = match dialect {
        Re2c => cursor.look(),
        _ => cursor.peek(),
    };
    let expr = match (next, dialect) {
        (None | Some('|' | ')'), _) | (Some('/' | ' ' | '\t' | '\n'), Flex) => return Ok(None),
        (Some('('), _) => group(cursor, dialect, depth)?,
        (Some('['), _) => {
            let mut expr = set(cursor, dialect)?;
            while dialect == Flex && cursor.eat("{-}") {
                let excluded = ByteSet::from_expr(&set(cursor, dialect)?).unwrap_or_default();
                expr = Expr::Set(
                    ByteSet::from_expr(&expr)
                        .unwrap_or_default()
                        .without(excluded),
                );
            }
            expr
        }
        (Some('"'), Flex | Re2c) | (Some('\''), Re2c) => Expr::Text(cursor.quoted()?),
        _ if cursor.eat(".") => Expr::Set(ByteSet::of(|&byte| byte != b'\n')),
        _ if cursor.eat("^") || cursor.eat("$") => Expr::EMPTY,
        (_, Flex) if cursor.eat("{") => {
            let name = cursor.eat_while(|letter| is_word_letter(letter) || letter == '-');
            cursor.expect("}")?;
            Expr::Name(name.to_owned())
        }
        // A tag records a place, and a difference only narrows what came before it.
        (Some('@' | '#' | '\\'), Re2c) => {
            cursor.advance();
            if depth > MAX_NESTING {
                return Err(cursor.expected("a pattern"));
            }
            atom(cursor, dialect, depth + 1)?;
            Expr::EMPTY
        }
        (_, Re2c) => match cursor.word() {
            "" => return Ok(None),
            name => Expr::Name(name.to_owned()),
        },
        (_, JavaScript) if cursor.eat("\\b") || cursor.eat("\\B") => Expr::EMPTY,
        _ => match named_set(cursor, dialect) {
            Some(set) => Expr::Set(set),
            None => Expr::Text(cursor.character()?.bytes()),
        },
    };
    Ok(Some(expr))
}

fn group(cursor: &mut Cursor, dialect: Dialect, depth: usize) -> Result<Expr, Fault> {
    cursor.advance();
    let only_looks = ["?=", "?!", "?<=", "?<!"]
        .iter()
        .any(|mark| cursor.eat(mark));
    if !only_looks && cursor.eat("?") {
        // These are flags, or the name of the group.
        cursor.eat_while(|letter| is_word_letter(letter) || "-<".contains(letter));
        let _ = cursor.eat(":") || cursor.eat(">");
    }
    let inner = choice(cursor, dialect, depth + 1)?;
    match cursor.eat(")") {
        true if only_looks => Ok(Expr::EMPTY),
        true => Ok(inner),
        false => Err(cursor.expected("`)`")),
    }
}

/// Applies the quantifiers that follow `item`.
pub(super) fn quantified(
    mut item: Expr,
    cursor: &mut Cursor,
    dialect: Dialect,
) -> Result<Expr, Fault> {
    for _ in 0..=MAX_QUANTIFIERS {
        if matches!(dialect, Dialect::Antlr | Dialect::Re2c) {
            cursor.look();
        }
        let has_count = matches!(cursor.rest().as_bytes(), [_, b'0'..=b'9', ..]);
        let (min, max) = match cursor.peek() {
            _ if cursor.eat("*") => (0, UNBOUNDED),
            _ if cursor.eat("+") => (1, UNBOUNDED),
            _ if cursor.eat("?") => (0, 1),
            Some('{') if dialect != Dialect::Antlr && has_count => counts(cursor)?,
            _ => return Ok(item),
        };
        // This mark asks for the shortest match, and does not make the item optional.
        if matches!(dialect, Dialect::Antlr | Dialect::JavaScript) {
            cursor.eat("?");
        }
        item = item.repeat(min, max);
    }
    Err(cursor.fault(format!("more than {MAX_QUANTIFIERS} quantifiers in a row")))
}

fn counts(cursor: &mut Cursor) -> Result<(u32, u32), Fault> {
    cursor.advance();
    let min = cursor.word().parse().unwrap_or(UNBOUNDED);
    let max = match cursor.eat(",") {
        true => cursor.word().parse().unwrap_or(UNBOUNDED),
        false => min,
    };
    cursor.expect("}")?;
    Ok((min, max.max(min)))
}

/// Reads a set in square brackets.
pub(super) fn set(cursor: &mut Cursor, dialect: Dialect) -> Result<Expr, Fault> {
    cursor.advance();
    let is_negated = dialect != Dialect::Antlr && cursor.eat("^");
    let (mut members, mut non_ascii) = (ByteSet::default(), None);
    if dialect == Dialect::Flex && cursor.eat("]") {
        members.add(b']'..=b']');
    }
    while !cursor.eat("]") {
        if matches!(cursor.peek(), None | Some('\n')) && dialect != Dialect::JavaScript {
            return Err(cursor.expected("`]`"));
        }
        if let Some(named) = named_set(cursor, dialect) {
            members = members.union(named);
            continue;
        }
        let first = cursor.character()?;
        let is_range = !cursor.rest().starts_with("-]") && cursor.eat("-");
        match range(first, if is_range { cursor.character()? } else { first }) {
            Expr::Set(more) => members = members.union(more),
            letter => non_ascii = non_ascii.or(Some(letter)),
        }
    }
    Ok(match non_ascii {
        _ if is_negated => Expr::Set(members.complement()),
        Some(letter) if members == ByteSet::default() => letter,
        _ => Expr::Set(members),
    })
}

/// The bytes in a range, or its first character if that takes several bytes.
pub(super) fn range(first: Character, last: Character) -> Expr {
    let Some(low) = first.byte() else {
        return Expr::Text(first.bytes());
    };
    let mut set = ByteSet::default();
    set.add(low..=last.byte().unwrap_or(0x7f));
    Expr::Set(set)
}

/// Reads the ASCII members of a set such as `\d`, `\p{Lu}` or `[:alpha:]`, if one stands here.
fn named_set(cursor: &mut Cursor, dialect: Dialect) -> Option<ByteSet> {
    let has_properties = matches!(dialect, Dialect::Antlr | Dialect::JavaScript);
    let mut ahead = cursor.clone();
    let (name, is_negated) = if dialect != Dialect::Antlr && ahead.eat("[:") {
        let is_negated = ahead.eat("^");
        let name = ahead.eat_while(is_word_letter);
        ahead.eat(":]").then_some((name, is_negated))?
    } else if has_properties && (ahead.eat("\\p{") || ahead.eat("\\P{")) {
        let name = ahead.eat_through("}").rsplit('=').next()?;
        (name, cursor.rest().starts_with("\\P"))
    } else if dialect == Dialect::JavaScript && ahead.eat("\\") {
        let letter = ahead.advance()?;
        let name = ["digit", "space", "word"]["dsw".find(letter.to_ascii_lowercase())?];
        (name, letter.is_uppercase())
    } else {
        return None;
    };
    *cursor = ahead;
    let is_member: fn(&u8) -> bool = match name.to_ascii_lowercase().as_str() {
        "digit" | "n" | "nd" | "number" | "decimal_number" => u8::is_ascii_digit,
        "xdigit" | "hex_digit" => u8::is_ascii_hexdigit,
        "lower" | "ll" | "lowercase" | "lowercase_letter" => u8::is_ascii_lowercase,
        "upper" | "lu" | "uppercase" | "uppercase_letter" => u8::is_ascii_uppercase,
        "alpha" | "l" | "letter" | "alphabetic" | "id_start" | "xid_start" => {
            u8::is_ascii_alphabetic
        }
        "alnum" => u8::is_ascii_alphanumeric,
        "word" | "id_continue" | "xid_continue" => {
            |byte| byte.is_ascii_alphanumeric() || *byte == b'_'
        }
        "space" | "white_space" => u8::is_ascii_whitespace,
        "blank" | "z" | "zs" => |byte| b" \t".contains(byte),
        "punct" | "p" => u8::is_ascii_punctuation,
        "graph" => u8::is_ascii_graphic,
        "print" => |byte| (b' '..=b'~').contains(byte),
        "cntrl" | "cc" => u8::is_ascii_control,
        _ => |_| false,
    };
    let set = ByteSet::of(is_member);
    Some(if is_negated { set.complement() } else { set })
}
