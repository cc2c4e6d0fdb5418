//! Splits text into the tokens that a parser is likely to see, and joins new ones on.

use fuzzpilot_engine::lexer::{self, Kind, is_quote, is_word_byte, key_of};
use std::collections::HashSet;
use std::ops::Range;

/// Tokens of one class play the same part: all names, all numbers, each keyword, each symbol.
pub(super) type Class = u32;

pub(super) const NAME: Class = 1;
pub(super) const NUMBER: Class = 2;
pub(super) const STRING: Class = 3;

/// A role says what a token does for the structure of the text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Keyword,
    Name,
    Literal,
    Open,
    Close,
    Comma,
    /// `;` or a line break.
    #[default]
    Terminator,
    Operator,
}

impl Role {
    pub fn is_value(self) -> bool {
        matches!(self, Self::Name | Self::Literal)
    }

    pub fn ends_value(self) -> bool {
        self.is_value() || self == Self::Close
    }

    pub fn is_word(self) -> bool {
        matches!(self, Self::Name | Self::Keyword)
    }
}

/// A token is a word, a number, a symbol or a whole string literal.
#[derive(Clone, Debug)]
pub(super) struct Token {
    pub bytes: Range<usize>,
    pub class: Class,
    pub role: Role,
}

/// An input is a text with its tokens.
pub(super) struct Input {
    pub text: Vec<u8>,
    pub tokens: Vec<Token>,
}

/// A lexicon holds what is known about the tokens of a language.
#[derive(Default)]
pub(super) struct Lexicon {
    /// All other words are names.
    pub keywords: HashSet<Class>,
    /// Whether statements end with `;`, so that a line break means nothing.
    pub ignores_lines: bool,
}

impl Lexicon {
    pub fn classify(&self, text: &[u8]) -> (Class, Role) {
        let key = key_of(text);
        match text {
            [b'0'..=b'9', ..] => (NUMBER, Role::Literal),
            [quote, _, ..] if is_quote(*quote) => (STRING, Role::Literal),
            _ if self.keywords.contains(&key) => (key, Role::Keyword),
            [first, ..] if is_word_byte(*first) => (NAME, Role::Name),
            b"(" | b"[" | b"{" => (key, Role::Open),
            b")" | b"]" | b"}" => (key, Role::Close),
            b"," => (key, Role::Comma),
            b";" | b"\n" => (key, Role::Terminator),
            _ => (key, Role::Operator),
        }
    }

    pub fn read(&self, text: Vec<u8>) -> Input {
        let tokens = self.split(&text);
        Input { text, tokens }
    }

    pub fn split(&self, text: &[u8]) -> Vec<Token> {
        let mut lexed = Vec::new();
        lexer::lex(text, 0..text.len(), &mut lexed);
        let mut tokens: Vec<Token> = Vec::with_capacity(lexed.len());
        let mut at = 1;
        while at + 1 < lexed.len() {
            let is_string = lexed[at].is(Kind::Open) && is_quote(text[lexed[at].start()]);
            let end = at + 1 + if is_string { lexed[at].reach() } else { 0 };
            let bytes = lexer::bytes_of(&lexed, at, end);
            let (class, role) = self.classify(&text[bytes.clone()]);
            let is_after_statement = tokens
                .last()
                .is_none_or(|last| last.role == Role::Terminator);
            let is_blank = text[bytes.start] == b'\n' && (self.ignores_lines || is_after_statement);
            let is_continued = |last: &&mut Token| {
                [last.role, role] == [Role::Operator; 2] && last.bytes.end == bytes.start
            };
            // One symbol may be several tokens of the lexer, as `->` is.
            if let Some(last) = tokens.last_mut().filter(is_continued) {
                last.bytes.end = bytes.end;
                last.class = key_of(&text[last.bytes.clone()]);
            } else if !is_blank {
                tokens.push(Token { bytes, class, role });
            }
            at = end;
        }
        tokens
    }
}

/// The index after the token at `at`, or after the whole group if it opens one.
pub(super) fn after_group(tokens: &[Token], at: usize) -> usize {
    let mut depth = 0_usize;
    for (index, token) in tokens.iter().enumerate().skip(at) {
        match token.role {
            Role::Open => depth += 1,
            Role::Close => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth == 0 {
            return index + 1;
        }
    }
    tokens.len()
}

/// The first token from `at` on that closes the group around `at`, or has one of `roles`.
pub(super) fn next_of(tokens: &[Token], mut at: usize, roles: &[Role]) -> usize {
    let goes_on = |token: &Token| token.role != Role::Close && !roles.contains(&token.role);
    while tokens.get(at).is_some_and(goes_on) {
        at = after_group(tokens, at);
    }
    at
}

/// The brackets that would close what `tokens` leave open, innermost first.
pub(super) fn missing_closers(text: &[u8], tokens: &[Token]) -> Vec<u8> {
    let mut closers = Vec::new();
    for token in tokens {
        match (token.role, text[token.bytes.start]) {
            (Role::Open, b'(') => closers.push(b')'),
            (Role::Open, b'[') => closers.push(b']'),
            (Role::Open, _) => closers.push(b'}'),
            (Role::Close, _) => _ = closers.pop(),
            _ => {}
        }
    }
    closers.reverse();
    closers
}

/// Joins two texts as people would, since some lexers refuse a space in `f (` or `a . b`.
pub(super) fn join(front: &[u8], back: &[u8]) -> Vec<u8> {
    let is_tight = match (front.last(), back.first()) {
        (Some(b'0'..=b'9' | b'.'), Some(b'.')) | (Some(b'.'), Some(b'0'..=b'9')) => false,
        (Some(last), Some(b'(' | b'[' | b'.')) => is_word_byte(*last) || b"([".contains(last),
        (Some(last), Some(first)) => b" \n([.$@".contains(last) || b" \r\n)],;".contains(first),
        _ => true,
    };
    [front, if is_tight { b"" } else { b" " }, back].concat()
}

pub(super) fn replace(text: &[u8], old: &Range<usize>, new: &[u8]) -> Vec<u8> {
    [&text[..old.start], new, &text[old.end..]].concat()
}
