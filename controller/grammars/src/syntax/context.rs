//! Guesses from the tokens before a place which state the target's parser is in there.

use super::tokens::{Class, Role, Token};

/// A context sums up the tokens before a place. Equal contexts probably allow the same to follow.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Context {
    /// The first token of the statement.
    head: Class,
    earlier_keyword: Class,
    keyword: Class,
    /// The bracket that has opened since `keyword`.
    bracket: Class,
    before_last: Class,
    last: Class,
    pub last_role: Role,
}

impl Context {
    /// The context before each token, and then the one after the last.
    pub fn along(tokens: &[Token]) -> Vec<Self> {
        let mut contexts = Vec::with_capacity(tokens.len() + 1);
        let (mut context, mut outer) = (Self::default(), Vec::new());
        for token in tokens {
            contexts.push(context);
            if context.last_role == Role::Terminator {
                context.head = token.class;
            }
            match token.role {
                Role::Keyword => {
                    (context.earlier_keyword, context.keyword) = (context.keyword, token.class);
                    context.bracket = 0;
                }
                Role::Open => {
                    outer.push(context);
                    context.bracket = token.class;
                }
                Role::Close => context = outer.pop().unwrap_or(context),
                Role::Terminator => {
                    context = Self::default();
                    context.bracket = outer.last().map_or(0, |outer| outer.head);
                }
                _ => {}
            }
            (context.before_last, context.last) = (context.last, token.class);
            context.last_role = token.role;
        }
        contexts.push(context);
        contexts
    }

    pub fn after(tokens: &[Token]) -> Self {
        Self::along(tokens).pop().unwrap_or_default()
    }

    pub fn in_any_statement(self) -> Self {
        Self { head: 0, ..self }
    }

    /// Only the last keyword, the open bracket and the last token.
    pub fn clause(self) -> Self {
        Self {
            keyword: self.keyword,
            bracket: self.bracket,
            // A clause must differ from `last_token` even where it has no keyword.
            head: Class::MAX,
            ..self.last_token()
        }
    }

    pub fn last_token(self) -> Self {
        Self {
            last: self.last,
            last_role: self.last_role,
            ..Self::default()
        }
    }
}
