//! Guesses which runs of tokens are units of the language, such as statements and operands.

use super::tokens::{Role, Token, after_group, next_of};
use std::ops::Range;

const MAX_SPANS: usize = 48;

/// A span is a run of tokens with balanced brackets.
#[derive(Clone, PartialEq)]
pub(super) struct Span {
    pub tokens: Range<usize>,
    pub shape: Shape,
}

/// A shape says what marks a span off from its neighbours.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Shape {
    /// It holds its terminator.
    Statement,
    /// It has a bracket or comma on both sides.
    Item,
    Operand,
}

/// The whole statements that hold the tokens of `part`.
pub(super) fn statements_around(tokens: &[Token], part: &Range<usize>) -> Range<usize> {
    let (mut first, mut depth) = (0, 0_usize);
    let lowest_depth = {
        let levels = tokens[part.clone()]
            .iter()
            .scan(0, |level: &mut isize, token| {
                *level +=
                    isize::from(token.role == Role::Open) - isize::from(token.role == Role::Close);
                Some(*level)
            });
        levels.min().unwrap_or(0)
    };
    for at in (0..part.start).rev().filter(|_| lowest_depth >= 0) {
        match tokens[at].role {
            Role::Close => depth += 1,
            Role::Open => depth = depth.saturating_sub(1),
            Role::Terminator if depth == 0 => {
                first = at + 1;
                break;
            }
            _ => {}
        }
    }
    let mut end = first;
    while end < part.end {
        end = tokens
            .len()
            .min(next_of(tokens, end, &[Role::Terminator]) + 1);
    }
    first..end
}

/// The likely units within `region`, where `new` was put in as a whole. Items come first.
pub(super) fn find(tokens: &[Token], region: Range<usize>, new: &Range<usize>) -> Vec<Span> {
    let role_of = |at: usize| tokens.get(at).map_or(Role::Terminator, |token| token.role);
    let mut spans: Vec<Span> = Vec::new();
    let mut add = |tokens: Range<usize>, shape: Shape| {
        let is_inside = !tokens.is_empty() && tokens.end <= region.end;
        if is_inside && spans.len() < MAX_SPANS && spans.iter().all(|span| span.tokens != tokens) {
            spans.push(Span { tokens, shape });
        }
    };
    for at in region.clone() {
        let before = role_of(at.wrapping_sub(1));
        let item_end = next_of(tokens, at, &[Role::Comma, Role::Terminator]);
        let statement_end = next_of(tokens, at, &[Role::Terminator]);
        let is_terminated =
            statement_end < tokens.len() && role_of(statement_end) == Role::Terminator;
        if matches!(before, Role::Terminator | Role::Open) && is_terminated && statement_end > at {
            add(at..statement_end + 1, Shape::Statement);
        } else if matches!(before, Role::Open | Role::Comma)
            && role_of(item_end) != Role::Terminator
        {
            add(at..item_end, Shape::Item);
        }
        if role_of(at).is_value() && !before.ends_value() {
            let stops = [Role::Comma, Role::Terminator, Role::Keyword];
            add(at..next_of(tokens, at, &stops), Shape::Operand);
            add(at..operand_end(tokens, at), Shape::Operand);
        }
    }
    // An operator that was put in makes a unit with its operands.
    if !new.is_empty() && *new != region {
        let is_infix = role_of(new.start.wrapping_sub(1)).is_value();
        let lacks_operand = !role_of(new.end - 1).ends_value() && role_of(new.end).is_value();
        let end = if lacks_operand {
            operand_end(tokens, new.end)
        } else {
            new.end
        };
        add(new.start - usize::from(is_infix)..end, Shape::Operand);
    }
    spans.sort_by_key(|span| span.shape == Shape::Operand);
    spans
}

/// The index after the value at `at`, and after its arguments if it is called.
fn operand_end(tokens: &[Token], at: usize) -> usize {
    match tokens.get(at + 1) {
        Some(next) if next.role == Role::Open => after_group(tokens, at + 1),
        _ => at + 1,
    }
}
