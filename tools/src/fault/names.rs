//! Function names without what a compiler adds, which changes from build to build.

use regex::{Captures, Regex};
use std::sync::LazyLock;

const LAMBDA: &str = "{lambda}";
const CLOSURE: &str = "{closure}";

pub(super) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static RUST_HASH: LazyLock<Regex> = LazyLock::new(|| pattern(r"::h[0-9a-f]{16}$"));
static RUST_ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:(^|::)_)?\$([A-Z]{1,2}|u[0-9a-f]+)\$"));
/// As clang, gcc and their demanglers number lambdas and unnamed types.
static NUMBERED_LAMBDA: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\$_[0-9]+|'(lambda|unnamed)[0-9]*'|\{(lambda|unnamed)[^{}]*\}|\._anon_[0-9]+")
});
static NUMBERED_CLOSURE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\{\{closure\}\}|\{(async_)?(closure|block|fn)#[0-9]+\}"));
static QUALIFIERS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\)(?: const| volatile| &&?)+|\[abi:[a-z0-9_]+\]|#[0-9]+"));
static OPERATOR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:\(\)|\[\]|<=>|<<?=?|>>?=?|->\*?)"));

/// What llvm-symbolizer printed, as a programmer would write it.
pub fn readable(symbol: &str) -> String {
    let function = without_clone_suffix(symbol);
    match RUST_HASH.find(function) {
        Some(hash) => without_escapes(&function[..hash.start()]),
        None => function.to_owned(),
    }
}

/// Optimisers name their copies of `parse` like `parse.constprop.0` or `parse() (.cold)`.
fn without_clone_suffix(function: &str) -> &str {
    let end = match function.contains(['(', ':', '<', '/']) {
        true => function.find(" (.").or(function.find(" [clone ")),
        false => function.find('.'),
    };
    &function[..end.unwrap_or(function.len())]
}

/// Rust's older mangling passes for C++'s, so the symbolizer leaves its escapes in.
fn without_escapes(path: &str) -> String {
    let decode = |found: &Captures| {
        let letter = match &found[2] {
            "SP" => Some('@'),
            "BP" => Some('*'),
            "RF" => Some('&'),
            "LT" => Some('<'),
            "GT" => Some('>'),
            "LP" => Some('('),
            "RP" => Some(')'),
            "C" => Some(','),
            code => (u32::from_str_radix(&code[1..], 16).ok()).and_then(char::from_u32),
        };
        let before = found.get(1).map_or("", |separator| separator.as_str());
        letter.map_or(found[0].to_owned(), |letter| format!("{before}{letter}"))
    };
    RUST_ESCAPE.replace_all(path, decode).replace("..", "::")
}

/// The qualified name alone: no result, parameters, template arguments or numbers of lambdas.
pub fn plain(function: &str) -> String {
    if !function.contains(['(', '<', '{', '$', '[']) {
        return function.to_owned();
    }
    let name = NUMBERED_LAMBDA.replace_all(function, LAMBDA);
    let name = NUMBERED_CLOSURE.replace_all(&name, CLOSURE);
    let keep_bracket = |found: &Captures| if found[0].starts_with(')') { ")" } else { "" };
    let name = outside_brackets(&QUALIFIERS.replace_all(&name, keep_bracket));
    let parts: Vec<&str> = name.split("::").filter(|part| !part.is_empty()).collect();
    match (parts.join("::")).replace("{lambda}::operator()", LAMBDA) {
        name if name.is_empty() => function.to_owned(),
        name => name,
    }
}

fn outside_brackets(function: &str) -> String {
    // Rust writes a method as `<Type>::name` or `<Type as Trait>::name`.
    let (mut rest, mut is_in_type) = match function.strip_prefix('<') {
        Some(rest) => (rest, true),
        None => (function, false),
    };
    let (mut name, mut depth) = (String::new(), 0u32);
    while let Some(letter) = rest.chars().next() {
        let mut length = letter.len_utf8();
        match letter {
            _ if depth == 0 && short(&name) == "operator" && !letter.is_alphanumeric() => {
                length = OPERATOR.find(rest).map_or(length, |symbol| symbol.end());
                name += &rest[..length];
            }
            '-' if rest.starts_with("->") => length = 2,
            ' ' if depth == 0 && is_in_type && rest.starts_with(" as ") => {
                (depth, is_in_type) = (1, false);
            }
            '(' | '<' => depth += 1,
            ')' | '>' => depth = depth.saturating_sub(1),
            _ if depth > 0 => {}
            ' ' if short(&name).starts_with("operator") => {}
            // What came before was the type that a template returns.
            ' ' => name.clear(),
            _ => name.push(letter),
        }
        rest = &rest[length..];
    }
    name
}

/// The last part of a [`plain`] name.
pub fn short(name: &str) -> &str {
    name.rsplit("::").next().unwrap_or(name)
}

/// Whether a [`plain`] name is a lambda's or a closure's. gcc gives an inlined one no scope.
pub fn is_unnamed(name: &str) -> bool {
    name.contains(LAMBDA) || name.contains(CLOSURE) || name == "operator()"
}

/// `LogMessage::~logFatal_2` gives `log`, `message`, `log` and `fatal`.
pub fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for letter in name.chars() {
        if !letter.is_alphabetic() || letter.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.extend(
            letter
                .to_lowercase()
                .filter(|letter| letter.is_alphabetic()),
        );
        previous = letter;
    }
    spaced.split_whitespace().map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_name_has_nothing_that_a_rebuild_changes() {
        #[rustfmt::skip]
        let rows = [
            ("parse.constprop.0", "parse"),
            ("operators(int)", "operators"),
            ("int shop::pick<int>(std::vector<int, std::allocator<int> >&, int)", "shop::pick"),
            ("(anonymous namespace)::name[abi:cxx11](char const*) (.cold)", "name"),
            ("Row::operator[](unsigned long) const", "Row::operator[]"),
            ("Row& Row::operator<<<int>(int)", "Row::operator<<"),
            ("Row& Row::operator<< <int>(int)", "Row::operator<<"),
            ("Row::operator bool() const", "Row::operator bool"),
            ("main::$_12::operator()(int) const", "main::{lambda}"),
            ("Row::scan() const::'lambda0'(int)::operator()(int) const", "Row::scan::{lambda}"),
            ("main::{lambda(int)#2}::operator()(int) const", "main::{lambda}"),
            ("void apply<main::$_1>(main::$_1)", "apply"),
            ("t::main::_$u7b$$u7b$closure$u7d$$u7d$::h0123456789abcdef", "t::main::{closure}"),
            ("t::main::{closure#3}", "t::main::{closure}"),
            ("_$LT$t..Row$LT$T$GT$$u20$as$u20$core..fmt..Debug$GT$::fmt::h0123456789abcdef (.llvm.7)", "t::Row::fmt"),
            ("<t::Row<u8>>::cell::<fn() -> u8>", "t::Row::cell"),
        ];
        for (symbol, name) in rows {
            assert_eq!(plain(&readable(symbol)), name, "{symbol}");
        }
    }
}
