//! Splits any bytes into words, numbers, symbols and balanced groups, knowing no format.

use bytemuck::{Pod, Zeroable};
use std::ops::Range;

/// The most tokens of one input; the rest of it stays unlexed.
pub const MAX_TOKENS: usize = 4096;
const MAX_DEPTH: usize = 64;
/// How many unclosed openers a closer is matched against. This bounds the work on unbalanced input.
const MAX_SEARCHED_OPENERS: usize = 8;
const MAX_STRING_BYTES: usize = 256;
const QUOTED: u8 = 0x80;
const QUOTED_SALT: u32 = 0x5bd1_e995;
const NUMBER_KEY: u32 = 1;
const EDGE_KEY: u32 = 2;
const LINE_BREAK_KEY: u32 = key_of(b"\n");

/// The kind of a token is its lexical class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// The empty token before and after each input.
    Edge,
    Word,
    Number,
    /// A bracket, quote or markup tag that has a [`Kind::Close`].
    Open,
    Close,
    /// `;` or a line break.
    Separator,
    Comma,
    Symbol,
}

/// A token is one word, number or symbol, stored as its place in the input.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Token {
    start: u32,
    /// Equal for tokens that play the same part: words ignoring case, all numbers, each symbol.
    pub key: u32,
    /// Tokens from an opener to its closer; 0 for all others.
    reach: u16,
    len: u8,
    flags: u8,
}

impl Token {
    pub fn start(&self) -> usize {
        self.start as usize
    }

    pub fn end(&self) -> usize {
        self.start() + usize::from(self.len)
    }

    pub fn range(&self) -> Range<usize> {
        self.start()..self.end()
    }

    pub fn reach(&self) -> usize {
        usize::from(self.reach)
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.flags & !QUOTED == kind as u8
    }

    #[inline]
    pub fn is_any(&self, kinds: &[Kind]) -> bool {
        kinds
            .iter()
            .fold(false, |found, &kind| found | self.is(kind))
    }

    /// The [`key_of`] the token's text, even inside a string literal.
    pub fn word_key(&self) -> u32 {
        self.key ^ (QUOTED_SALT * u32::from(self.is_quoted()))
    }

    /// Whether the token starts an operand outside any string literal.
    pub fn starts_value(&self) -> bool {
        self.starts_operand() & !self.is_quoted()
    }

    /// Whether the token lies inside a string literal.
    pub fn is_quoted(&self) -> bool {
        self.flags & QUOTED != 0
    }

    /// Whether the token closes a group or the input, and so ends a run of siblings.
    pub fn ends_group(&self) -> bool {
        self.is_any(&[Kind::Close, Kind::Edge])
    }

    pub fn bounds_statement(&self) -> bool {
        (self.flags == Kind::Separator as u8) | self.is(Kind::Edge)
    }

    pub fn is_line_break(&self) -> bool {
        self.key == LINE_BREAK_KEY
    }

    /// Whether the token starts a word, a number or a whole group.
    pub fn starts_operand(&self) -> bool {
        self.is_any(&[Kind::Word, Kind::Number, Kind::Open])
    }
}

pub fn is_word_byte(byte: u8) -> bool {
    // No short circuit: which test holds is unpredictable.
    byte.is_ascii_alphanumeric() | (byte == b'_') | (byte >= 0x80)
}

pub fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'`')
}

/// Whether the start of `bytes` reads as text, allowing for a few mutated bytes.
pub fn looks_like_text(bytes: &[u8]) -> bool {
    let head = &bytes[..bytes.len().min(256)];
    let is_control = |byte: &&u8| **byte < b' ' && !byte.is_ascii_whitespace();
    head.iter().filter(is_control).count() * 8 <= head.len()
}

/// Whether `bytes` are text with no stray control characters.
pub fn is_clean_text(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| {
        !text.contains(|letter: char| letter.is_control() && !letter.is_whitespace())
    })
}

/// Whether the statements of this text seem to end in `;` rather than with their lines.
pub fn ends_with_semicolon(text: &[u8]) -> bool {
    text.trim_ascii_end().ends_with(b";")
}

/// The key that the lexer gives an unquoted word or symbol.
pub const fn key_of(mut text: &[u8]) -> u32 {
    let mut key: u32 = 0x811c_9dc5;
    while let [byte, rest @ ..] = text {
        key = (key ^ byte.to_ascii_lowercase() as u32).wrapping_mul(0x0100_0193);
        text = rest;
    }
    key
}

/// The key of a token together with the one before it.
pub fn pair_key(tokens: &[Token], at: usize) -> u32 {
    let before = tokens[at.saturating_sub(1)].key;
    before.wrapping_mul(0x9e37_79b1).rotate_left(13) ^ tokens[at].key
}

/// The index of the next token at the nesting level of `at`, skipping any group that `at` opens.
pub fn next_sibling(tokens: &[Token], at: usize) -> usize {
    at + tokens[at].reach() + 1
}

/// The index after at most `count` siblings from `first`, within their group.
pub fn skip_siblings(tokens: &[Token], first: usize, count: usize) -> usize {
    let mut at = first;
    for _ in 0..count {
        if tokens[at].ends_group() {
            break;
        }
        at = next_sibling(tokens, at);
    }
    at
}

/// The bytes of tokens `first..end`, without the space around them.
pub fn bytes_of(tokens: &[Token], first: usize, end: usize) -> Range<usize> {
    let start = tokens[first].start();
    start..tokens[end.saturating_sub(1)].end().max(start)
}

/// Appends the tokens of `text[window]` between two edges: at most [`MAX_TOKENS`] in all, so a
/// vector with that much room never grows.
pub fn lex(text: &[u8], window: Range<usize>, tokens: &mut Vec<Token>) {
    let mut lexer = Lexer {
        text: &text[..window.end],
        at: window.start,
        first: tokens.len(),
        tokens,
        openers: [0; MAX_DEPTH],
        depth: 0,
        string: None,
        // Where statements end in `;`, one may go on over several lines.
        skips_line_breaks: ends_with_semicolon(&text[window.clone()]),
    };
    lexer.push(Kind::Edge, 0);
    while lexer.at < window.end && lexer.tokens.len() - lexer.first < MAX_TOKENS - 1 {
        lexer.step();
    }
    lexer.string = None;
    lexer.push(Kind::Edge, 0);
}

struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
    first: usize,
    tokens: &'a mut Vec<Token>,
    /// Tokens that become openers if their closer turns up, counted from `first`.
    openers: [u16; MAX_DEPTH],
    depth: usize,
    /// The opening token and the closing byte of the string literal being read.
    string: Option<(usize, usize)>,
    skips_line_breaks: bool,
}

impl Lexer<'_> {
    fn step(&mut self) {
        if let Some((opener, _)) = self.string.filter(|&(_, end)| self.at >= end) {
            self.string = None;
            return self.close(opener);
        }
        let byte = self.text[self.at];
        let next = self.text.get(self.at + 1).copied().unwrap_or(b' ');
        match byte {
            b' ' | b'\t' | b'\r' => self.at += 1,
            b'\n' if self.skips_line_breaks => self.at += 1,
            b'0'..=b'9' => self.push(Kind::Number, self.number_len()),
            _ if is_word_byte(byte) => self.push(Kind::Word, self.word_len(self.at)),
            b';' | b'\n' => self.push(Kind::Separator, 1),
            b',' => self.push(Kind::Comma, 1),
            b'\\' if next.is_ascii_graphic() => self.push(Kind::Symbol, 2),
            _ if self.string.is_some() => self.push(Kind::Symbol, 1),
            _ if is_quote(byte) => self.quote(byte),
            b'(' | b'[' | b'{' => self.open(),
            b'<' if next.is_ascii_alphabetic() || matches!(next, b'!' | b'?') => self.open(),
            b')' => self.close_bracket(b'('),
            b']' => self.close_bracket(b'['),
            b'}' => self.close_bracket(b'{'),
            b'>' if self.close_tag() => {}
            _ => {
                let compares = next == b'=' && b"<>!=~:+-*/".contains(&byte);
                let doubled = next == byte && b"|&.:<>/*-+".contains(&byte);
                let ends_element = byte == b'<' && next == b'/';
                let is_pair = compares || doubled || ends_element;
                self.push(Kind::Symbol, 1 + usize::from(is_pair));
            }
        }
    }

    fn word_len(&self, from: usize) -> usize {
        let rest = self.text[from..].iter().take(usize::from(u8::MAX));
        rest.take_while(|&&byte| is_word_byte(byte)).count()
    }

    fn number_len(&self) -> usize {
        let whole = self.word_len(self.at);
        match self.text[self.at + whole..] {
            [b'.', b'0'..=b'9', ..] => {
                (whole + 1 + self.word_len(self.at + whole + 1)).min(usize::from(u8::MAX))
            }
            _ => whole,
        }
    }

    fn push(&mut self, kind: Kind, len: usize) {
        let key = match kind {
            Kind::Edge => EDGE_KEY,
            Kind::Number => NUMBER_KEY,
            _ => key_of(&self.text[self.at..self.at + len]),
        };
        let quoted = self.string.is_some();
        self.tokens.push(Token {
            start: self.at as u32,
            key: if quoted { key ^ QUOTED_SALT } else { key },
            reach: 0,
            len: len as u8,
            flags: kind as u8 | if quoted { QUOTED } else { 0 },
        });
        self.at += len;
    }

    fn quote(&mut self, quote: u8) {
        self.push(Kind::Symbol, 1);
        let limit = self.text.len().min(self.at + MAX_STRING_BYTES);
        let mut end = self.at;
        while end < limit && self.text[end] != b'\n' {
            if self.text[end] == quote {
                self.string = Some((self.tokens.len() - 1, end));
                return;
            }
            end += 1 + usize::from(self.text[end] == b'\\');
        }
    }

    fn open(&mut self) {
        if self.depth < MAX_DEPTH {
            self.openers[self.depth] = (self.tokens.len() - self.first) as u16;
            self.depth += 1;
        }
        self.push(Kind::Symbol, 1);
    }

    fn close(&mut self, opener: usize) {
        self.tokens[opener].reach = (self.tokens.len() - opener) as u16;
        self.tokens[opener].flags = Kind::Open as u8;
        self.push(Kind::Close, 1);
    }

    /// Closes the innermost opener within `reach` that `fits`, and forgets those inside it.
    fn close_where(&mut self, reach: usize, fits: impl Fn(&Self, usize) -> bool) -> bool {
        let opener_at = |depth: usize| self.first + usize::from(self.openers[depth]);
        let mut depths = (0..self.depth).rev().take(reach);
        let Some(depth) = depths.find(|&depth| fits(self, opener_at(depth))) else {
            return false;
        };
        let opener = opener_at(depth);
        self.depth = depth;
        self.close(opener);
        true
    }

    fn close_bracket(&mut self, bracket: u8) {
        let fits =
            |lexer: &Self, opener: usize| lexer.text[lexer.tokens[opener].start()] == bracket;
        if !self.close_where(MAX_SEARCHED_OPENERS, fits) {
            self.push(Kind::Symbol, 1);
        }
    }

    /// A markup element is one group, from the `<` of its start tag to the `>` of its end tag.
    fn close_tag(&mut self) -> bool {
        let opening = |lexer: &Self, opener: usize| {
            let start = lexer.tokens[opener].start();
            (lexer.text[start] == b'<').then(|| lexer.text[start + 1])
        };
        if let [_, .., slash, name] = self.tokens[self.first..]
            && &self.text[slash.range()] == b"</"
        {
            return self.close_where(MAX_SEARCHED_OPENERS, |lexer, opener| {
                opening(lexer, opener).is_some() && lexer.tokens[opener + 1].key == name.key
            });
        }
        let is_empty_element = self.text[..self.at].ends_with(b"/");
        self.close_where(1, |lexer, opener| {
            opening(lexer, opener)
                .is_some_and(|next| is_empty_element || !next.is_ascii_alphabetic())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn groups(text: &str) -> Vec<&str> {
        let mut tokens = Vec::new();
        lex(text.as_bytes(), 0..text.len(), &mut tokens);
        (0..tokens.len())
            .filter(|&at| tokens[at].is(Kind::Open))
            .map(|at| &text[bytes_of(&tokens, at, next_sibling(&tokens, at))])
            .collect()
    }

    #[test]
    fn brackets_and_strings_form_groups() {
        assert_eq!(groups("f(a<b, ')', [1) ]"), ["(a<b, ')', [1)", "')'"]);
        assert_eq!(groups(r#"x = "a\"b" it's"#), [r#""a\"b""#]);
    }

    #[test]
    fn elements_form_groups() {
        assert_eq!(
            groups("<?p?><a>1<b/><c>2</c><br></a>"),
            ["<?p?>", "<a>1<b/><c>2</c><br></a>", "<b/>", "<c>2</c>"]
        );
    }

    #[test]
    fn deep_and_long_input_stays_within_the_limit() {
        let text = b"(".repeat(100_000);
        let mut tokens = Vec::new();
        lex(&text, 0..text.len(), &mut tokens);
        assert_eq!(tokens.len(), MAX_TOKENS);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn tokens_are_ordered_and_groups_nest(text in r#"[a-b0-1.(){}<>/!'"\\ ;\n]{0,80}"#) {
            let mut tokens = Vec::new();
            lex(text.as_bytes(), 0..text.len(), &mut tokens);
            prop_assert!(tokens.windows(2).all(|pair| pair[0].end() <= pair[1].start()));
            prop_assert_eq!(skip_siblings(&tokens, 1, usize::MAX), tokens.len() - 1);
            for (at, token) in tokens.iter().enumerate().filter(|(_, token)| token.is(Kind::Open)) {
                prop_assert_eq!(skip_siblings(&tokens, at + 1, usize::MAX), at + token.reach());
            }
        }
    }
}
