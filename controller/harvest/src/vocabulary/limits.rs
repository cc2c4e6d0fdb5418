//! Finds the numbers that source code names as limits.

use super::lexer::{Kind, Token};
use fuzzpilot_engine::boundary::is_limit;
use std::collections::BTreeSet;

/// Parts of the names that programmers give to a limit.
const LIMIT_NAMES: [&str; 6] = ["max", "limit", "depth", "size", "len", "buf"];
const MAX_LIMITS: usize = 256;

/// Reads `#define MAX_DEPTH 200`, `#define NAME_LEN (50)` and `const int max_fields = 99`.
pub(super) fn read(tokens: &[Token], limits: &mut BTreeSet<u32>) {
    for (at, token) in tokens
        .iter()
        .enumerate()
        .filter(|(_, token)| token.kind == Kind::Number)
    {
        let name = match &tokens[..at] {
            [.., name, sign] if sign.is("=") => name,
            [.., define, name] if define.is("define") => name,
            [.., define, name, bracket] if define.is("define") && bracket.is("(") => name,
            _ => continue,
        };
        let value = str::from_utf8(token.text)
            .ok()
            .and_then(|digits| digits.parse().ok());
        if limits.len() < MAX_LIMITS && value.is_some_and(is_limit) && name.mentions(&LIMIT_NAMES) {
            limits.extend(value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vocabulary::lexer::lex;

    #[test]
    fn only_numbers_named_as_limits_are_taken() {
        let source = b"#define MAX_DEPTH 200\r\n#define NAME_LEN (50)\n#define YEAR 1999\n\
            const int max_fields = 99; int size = 0; #define MAX_PAGE 4096\n";
        let mut limits = BTreeSet::new();
        read(&lex(source), &mut limits);
        assert_eq!(Vec::from_iter(limits), [50, 99, 200]);
    }
}
