//! Finds where a statement ends, knowing no language.

use crate::lexer::{self, Kind, Token};

const MAX_SIBLINGS: usize = 160;

/// The token that ends the statement which starts at `first`: a separator, or the end of a group.
///
/// Lines that are indented further than the first belong to it, and so does a line of one token
/// that follows them, such as `end`.
pub(crate) fn end_of(tokens: &[Token], first: usize) -> usize {
    let indent_after = |separator: usize| tokens[separator + 1].start() - tokens[separator].end();
    let indent = indent_after(first - 1);
    let (mut end, mut has_body) = (first, false);
    for _ in 0..MAX_SIBLINGS {
        let token = &tokens[end];
        if token.ends_group() {
            break;
        }
        if token.bounds_statement() {
            let next = &tokens[end + 1];
            if !token.is_line_break() || next.ends_group() {
                break;
            }
            let closes_body = has_body && next.is(Kind::Word) && tokens[end + 2].bounds_statement();
            has_body = indent_after(end) > indent;
            if !has_body && !closes_body {
                break;
            }
        }
        end = lexer::next_sibling(tokens, end);
    }
    end
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_statement(text: &str) -> &str {
        let mut tokens = Vec::new();
        lexer::lex(text.as_bytes(), 0..text.len(), &mut tokens);
        &text[lexer::bytes_of(&tokens, 1, end_of(&tokens, 1))]
    }

    #[test]
    fn a_statement_may_span_lines() {
        for (statement, rest) in [
            ("a = 1", "\nb = 2"),
            ("if a then\n  b()\nelse\n  c()\nend", "\nd()"),
            ("def f():\n  return 1", "\nf()"),
            ("pick a\nfrom b", ";\npick c;\n"),
            ("f {\na\nb\n}", "\ng"),
        ] {
            assert_eq!(first_statement(&format!("{statement}{rest}")), statement);
        }
    }
}
