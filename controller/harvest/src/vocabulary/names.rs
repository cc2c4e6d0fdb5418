//! Finds names that belong together: in a table, in an enum, or in one function's comparisons.

use super::lexer::{Kind, Token};
use super::list::{List, Origin};

/// Parts of the names of functions that compare strings.
const COMPARING_NAMES: [&str; 5] = ["cmp", "eq", "compare", "match", "starts"];
/// How far such a function's name may be before its string.
const MAX_CALL_TOKENS: usize = 12;
/// How far a table's or an enum's `{` may be after its `=` or `enum`.
const MAX_HEAD_TOKENS: usize = 5;

pub(super) fn read(tokens: &[Token], lists: &mut Vec<List>) {
    let mut compared = List::new(Origin::Compared);
    let mut at = 0;
    while let Some(token) = tokens.get(at) {
        if token.ends_function() {
            compared.finish(lists);
        } else if token.kind == Kind::String && is_compared(tokens, at) {
            add_name(token, &mut compared);
        } else if token.is("=") || token.is("enum") {
            at += read_body(token.is("enum"), &tokens[at + 1..], lists);
        }
        at += 1;
    }
    compared.finish(lists);
}

fn add_name(string: &Token, list: &mut List) {
    let name = string.unescaped();
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && *byte != b'%';
    if name.iter().all(is_plain) {
        list.add(name);
    }
}

fn is_compared(tokens: &[Token], at: usize) -> bool {
    let is_label = tokens.get(at + 1).is_some_and(|next| next.is("=>"));
    let is_operand = matches!(&tokens[..at], [.., last] if last.is_equality() || last.is("case"));
    let near = &tokens[at.saturating_sub(MAX_CALL_TOKENS)..at];
    let pairs = near.windows(2).rev();
    let mut statement = pairs.take_while(|pair| !pair[1].is(";") && !pair[1].is("{"));
    is_label
        || is_operand
        || statement.any(|pair| pair[1].is("(") && pair[0].mentions(&COMPARING_NAMES))
}

/// Reads the rows of the initialiser or enum that follows, and returns how many tokens it has.
fn read_body(is_enum: bool, tokens: &[Token], lists: &mut Vec<List>) -> usize {
    let is_head = |token: &&Token| match is_enum {
        true => token.kind == Kind::Name || token.is(":"),
        false => token.is("&"),
    };
    let start = tokens.iter().take(MAX_HEAD_TOKENS).take_while(is_head);
    let start = start.count();
    if !(tokens.get(start)).is_some_and(|token| token.is("{") || token.is("[")) {
        return 0;
    }
    let (mut list, wanted) = match is_enum {
        true => (List::new(Origin::Enum), Kind::Name),
        false => (List::new(Origin::Table), Kind::String),
    };
    let (mut depth, mut is_row_named, mut len) = (0usize, false, start);
    for token in &tokens[start..] {
        len += 1;
        match (token.kind, token.text) {
            (Kind::Symbol, b"{" | b"[" | b"(") => depth += 1,
            (Kind::Symbol, b"}" | b"]" | b")") => depth -= 1,
            (Kind::Symbol, b",") if depth == 1 => is_row_named = false,
            // A directive stands in a row of its own.
            (Kind::Symbol, b"#") => is_row_named = true,
            (Kind::Symbol, b";") => is_row_named = false,
            (kind, _) if kind == wanted && !is_row_named => {
                add_name(token, &mut list);
                is_row_named = true;
            }
            _ => {}
        }
        if depth == 0 || token.ends_function() {
            break;
        }
    }
    if is_enum {
        strip_prefixes(&mut list.words);
    }
    list.finish(lists);
    len
}

/// Makes `AND` of `TK_AND`. A last member such as `TOKEN_COUNT` often lacks the prefix of the rest.
fn strip_prefixes(names: &mut [Vec<u8>]) {
    let (first, middle) = match names {
        [] | [_] => return,
        _ => (&names[0], &names[names.len() / 2]),
    };
    let shared = first.iter().zip(middle).take_while(|(a, b)| a == b).count();
    let underscore = first[..shared].iter().rposition(|&byte| byte == b'_');
    let prefix = first[..underscore.map_or(shared, |at| at + 1)].to_vec();
    for name in names.iter_mut().filter(|name| name.starts_with(&prefix)) {
        name.drain(..prefix.len());
    }
}
