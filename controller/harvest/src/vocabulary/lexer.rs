//! Splits source code of the C family into tokens, with no preprocessing and no errors.

use memchr::{memchr, memmem};

/// SQLite's amalgamation has about half as many.
const MAX_TOKENS: usize = 2 << 20;
/// Enough for `'\x89PNG'`. A quote that is not closed this soon is a lifetime or an apostrophe.
const MAX_CHARACTER_BYTES: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Name,
    Number,
    Character,
    String,
    Symbol,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    /// For a character or a string, what is between the quotes.
    pub text: &'a [u8],
    /// Braces do not balance across `#if` and `#else`, but one in the first column ends a function.
    pub is_in_first_column: bool,
}

impl Token<'_> {
    #[inline]
    pub fn is(&self, text: &str) -> bool {
        self.text == text.as_bytes() && matches!(self.kind, Kind::Name | Kind::Symbol)
    }

    #[inline]
    pub fn ends_function(&self) -> bool {
        self.is_in_first_column && self.is("}")
    }

    pub fn is_equality(&self) -> bool {
        self.is("==") || self.is("!=")
    }

    /// Whether this is a name that holds one of the lower-case `parts`, in any letter case.
    pub fn mentions(&self, parts: &[&str]) -> bool {
        let has = |part: &&str| {
            let mut windows = self.text.windows(part.len());
            windows.any(|window| window.eq_ignore_ascii_case(part.as_bytes()))
        };
        self.kind == Kind::Name && parts.iter().any(has)
    }

    /// The digits of a hexadecimal number, without separators and suffix.
    pub fn hex_digits(&self) -> Option<Vec<u8>> {
        let (Kind::Number, [b'0', b'x' | b'X', rest @ ..]) = (self.kind, self.text) else {
            return None;
        };
        Some(digits(rest, 16).collect())
    }

    /// The value of a number or a character, if it is one byte.
    pub fn byte(&self) -> Option<u8> {
        let (text, radix) = match (self.kind, self.text) {
            (Kind::Character, [byte]) => return Some(*byte),
            (Kind::Character, _) => return self.unescaped().try_into().ok().map(u8::from_be_bytes),
            (Kind::Number, [b'0', b'x' | b'X', rest @ ..]) => (rest, 16),
            (Kind::Number, [b'0', ..]) => (self.text, 8),
            (Kind::Number, _) => (self.text, 10),
            _ => return None,
        };
        digits(text, radix).try_fold(0u8, |sum, digit| sum.checked_mul(radix)?.checked_add(digit))
    }

    /// The bytes that a character or a string stands for.
    pub fn unescaped(&self) -> Vec<u8> {
        let (mut bytes, mut rest) = (Vec::with_capacity(self.text.len()), self.text);
        loop {
            let (byte, len) = match rest {
                [] => return bytes,
                [b'\\', b'x', code @ ..] => escaped_code(code, 16, 2, 2),
                [b'\\', b'0'..=b'7', ..] => escaped_code(&rest[1..], 8, 3, 1),
                [b'\\', letter, ..] => {
                    let control = memchr(*letter, b"abtnvfr").map(|index| 7 + index as u8);
                    (control.unwrap_or(*letter), 2)
                }
                [byte, ..] => (*byte, 1),
            };
            bytes.push(byte);
            rest = &rest[len..];
        }
    }
}

fn digits(text: &[u8], radix: u8) -> impl Iterator<Item = u8> {
    let digit = move |&byte: &u8| Some(char::from(byte).to_digit(radix.into())? as u8);
    text.iter().filter(|&&byte| byte != b'_').map_while(digit)
}

/// The byte that an escape's digits give, and the escape's length with its `lead` bytes.
fn escaped_code(code: &[u8], radix: u8, max_digits: usize, lead: usize) -> (u8, usize) {
    let is_digit = |byte: &&u8| char::from(**byte).is_digit(radix.into());
    let len = code.iter().take(max_digits).take_while(is_digit).count();
    let add = |sum: u8, digit| sum.wrapping_mul(radix).wrapping_add(digit);
    (digits(&code[..len], radix).fold(0, add), lead + len)
}

/// Comments and `#include` lines are left out, and a `;` stands for the end of each directive.
pub(super) fn lex(source: &[u8]) -> Vec<Token<'_>> {
    let source = source.strip_prefix(b"\xef\xbb\xbf").unwrap_or(source);
    let (mut tokens, mut at, mut is_in_directive) =
        (Vec::with_capacity(source.len() / 8), 0, false);
    let comment_end = memmem::Finder::new("*/");
    while at < source.len() && tokens.len() < MAX_TOKENS {
        let rest = &source[at..];
        let line_len = || memchr(b'\n', rest).unwrap_or(rest.len());
        let symbol = |len: usize| (len, Some((Kind::Symbol, &rest[..len])));
        let quoted = |kind, len: usize| (len, Some((kind, &rest[1..len - 1])));
        let (len, token) = match rest {
            [b'\n', ..] if std::mem::take(&mut is_in_directive) => {
                (1, Some((Kind::Symbol, &b";"[..])))
            }
            [b' ' | b'\t' | b'\r' | b'\n', ..] => (run_len(rest, is_blank), None),
            [b'\\', b'\n', ..] => (2, None),
            [b'\\', b'\r', b'\n', ..] => (3, None),
            [b'/', b'/', ..] => (line_len(), None),
            [b'/', b'*', comment @ ..] => {
                let end = comment_end.find(comment);
                (end.map_or(rest.len(), |end| end + 4), None)
            }
            [b'#', directive @ ..] => match directive.trim_ascii_start().starts_with(b"include") {
                true => (line_len(), None),
                false => {
                    is_in_directive = true;
                    symbol(1)
                }
            },
            [b'"', ..] => match quoted_len(rest) {
                Ok(len) => quoted(Kind::String, len),
                Err(len) => (len, None),
            },
            [b'\'', ..] => match quoted_len(&rest[..rest.len().min(MAX_CHARACTER_BYTES)]) {
                Ok(len) => quoted(Kind::Character, len),
                Err(_) => (1, None),
            },
            // The prefix of a byte or wide literal.
            [b'b' | b'L' | b'u' | b'U', b'\'' | b'"', ..] => (1, None),
            [first, ..] if is_name_byte(*first) => {
                let len = run_len(rest, is_name_byte);
                let kind = match first.is_ascii_digit() {
                    true => Kind::Number,
                    false => Kind::Name,
                };
                (len, Some((kind, &rest[..len])))
            }
            [b'=' | b'!' | b'<' | b'>', b'=', ..]
            | [b'=', b'>', ..]
            | [b'&', b'&', ..]
            | [b'|', b'|', ..] => symbol(2),
            _ => symbol(1),
        };
        let is_in_first_column = at == 0 || source[at - 1] == b'\n';
        tokens.extend(token.map(|(kind, text)| Token {
            kind,
            text,
            is_in_first_column,
        }));
        at += len;
    }
    tokens
}

fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// The length of the first byte and of those after it that belong to the run.
fn run_len(text: &[u8], belongs: impl Fn(u8) -> bool) -> usize {
    1 + text[1..].iter().take_while(|&&byte| belongs(byte)).count()
}

/// The length of a literal with its quotes, or else of what is left of its line.
fn quoted_len(text: &[u8]) -> Result<usize, usize> {
    let mut at = 1;
    loop {
        at += match &text[at..] {
            [] | [b'\n', ..] => return Err(at),
            [b'\\', b'\r', b'\n', ..] => 3,
            [b'\\', _, ..] => 2,
            [byte, ..] if *byte == text[0] => return Ok(at + 1),
            _ => 1,
        };
    }
}
