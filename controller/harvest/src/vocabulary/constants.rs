//! Finds four-character tags, magic numbers, and words that are listed byte by byte.

use super::lexer::{Kind, Token};
use super::list::{List, Origin};

/// Parts of the names that programmers give to what a file must start with.
const MAGIC_NAMES: [&str; 3] = ["magic", "sig", "cookie"];
/// How far such a name may be before its value.
const MAX_NAME_DISTANCE: usize = 8;
/// Longer lists of bytes are lookup tables.
const MAX_LISTED_BYTES: usize = 16;

pub(super) fn read(tokens: &[Token], lists: &mut Vec<List>) {
    let origins = [
        Origin::Tags,
        Origin::NumericTags,
        Origin::Numbers,
        Origin::Spelled,
    ];
    let mut open = origins.map(List::new);
    let mut at = 0;
    while let Some(token) = tokens.get(at) {
        let (mut len, mut found) = (1, None);
        if token.ends_function() || token.is("enum") {
            open.iter_mut().for_each(|list| list.finish(lists));
        } else if matches!(token.kind, Kind::Character | Kind::Number) {
            len = listed_len(&tokens[at..]);
            found = match len {
                1 => number(token, &tokens[..at]),
                _ => listed_bytes(tokens, at, len),
            };
        } else if token.kind == Kind::String && is_named_magic(&tokens[..at]) {
            let word = token.unescaped();
            let is_message = word.len() > MAX_LISTED_BYTES || word.contains(&b'%');
            found = (!is_message && word.len() > 1).then_some((Origin::Spelled, word));
        }
        if let Some((origin, word)) = found {
            let lists = open.iter_mut().filter(|list| list.origin == origin);
            lists.for_each(|list| list.add(word.clone()));
        }
        at += len;
    }
    open.iter_mut().for_each(|list| list.finish(lists));
}

/// How many tokens the list of bytes at the start has, with its commas. At least 1.
fn listed_len(tokens: &[Token]) -> usize {
    let is_next = |pair: &&[Token]| pair[0].is(",") && pair[1].byte().is_some();
    match tokens[0].byte() {
        Some(_) => 1 + 2 * tokens[1..].chunks_exact(2).take_while(is_next).count(),
        None => 1,
    }
}

/// Reads `MAKE_TAG('c', 'm', 'a', 'p')`, `TAG(73, 68, 65, 84)` or `magic[] = {0x1f, 0x8b}`.
fn listed_bytes(tokens: &[Token], at: usize, len: usize) -> Option<(Origin, Vec<u8>)> {
    let items = || tokens[at..at + len].iter().step_by(2);
    let bytes: Vec<u8> = items().filter_map(Token::byte).collect();
    let characters = items().filter(|item| item.kind == Kind::Character).count();
    let is_call = tokens.get(at + len)?.is(")");
    if bytes.len() > MAX_LISTED_BYTES {
        None
    } else if is_tag(&bytes) && (characters == 4 || is_call) {
        Some((Origin::Tags, bytes))
    } else {
        let is_spelled = characters > 1 && (is_call || characters > 2);
        (is_spelled || is_named_magic(&tokens[..at])).then_some((Origin::Spelled, bytes))
    }
}

/// Reads `'RIFF'`, `0x52494646`, or another hexadecimal number that is named as magic.
fn number(token: &Token, before: &[Token]) -> Option<(Origin, Vec<u8>)> {
    let bytes = match token.kind {
        Kind::Character => token.unescaped(),
        // Most numbers are small, and not worth a closer look.
        _ if token.text.len() < "0x123".len() => return None,
        _ => {
            let digits = token.hex_digits()?;
            let byte = |pair: &[u8]| pair.iter().fold(0, |sum, digit| sum << 4 | digit);
            digits.rchunks(2).rev().map(byte).collect()
        }
    };
    // A number that spells a tag among other bare numbers is there by chance, as in a CRC table.
    let is_in_table =
        matches!(before, [.., number, comma] if comma.is(",") && number.kind == Kind::Number);
    if is_tag(&bytes) && !is_in_table {
        return Some((Origin::NumericTags, bytes));
    }
    let is_magic = matches!(bytes.len(), 2 | 4 | 8) && token.kind == Kind::Number;
    (is_magic && is_named_magic(before)).then_some((Origin::Numbers, bytes))
}

fn is_tag(bytes: &[u8]) -> bool {
    let fits = |byte: &u8| byte.is_ascii_alphanumeric() || b" /_.-!".contains(byte);
    let letters = bytes.iter().filter(|byte| byte.is_ascii_alphabetic());
    bytes.len() == 4
        && bytes.iter().all(fits)
        && letters.count() > 1
        && bytes.iter().any(|&byte| byte != bytes[0])
}

/// Whether the last name in this statement says that what follows is magic.
fn is_named_magic(before: &[Token]) -> bool {
    let near = before.iter().rev().take(MAX_NAME_DISTANCE);
    let mut statement = near.take_while(|token| !token.is(";") && !token.is("}"));
    let name = statement.find(|token| token.kind == Kind::Name);
    name.is_some_and(|name| {
        name.mentions(&MAGIC_NAMES) && (name.mentions(&["signature"]) || !name.mentions(&["sign"]))
    })
}
