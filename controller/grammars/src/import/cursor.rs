//! Reads what all grammar notations share: words, comments, quoted text and blocks of code.

/// How far the closing quote of a string in a block of code is sought.
const MAX_STRING_BYTES: usize = 1024;
/// An escape such as `\xff` gives this plus the byte, which sets it apart from the letter U+00FF.
const RAW_BYTE: u32 = 0x11_0000;

/// A fault is what is wrong at a byte offset of a file.
#[derive(Debug)]
pub(super) struct Fault {
    pub at: usize,
    pub cause: String,
}

/// A character is a Unicode code point, or a byte that an escape gave.
#[derive(Clone, Copy)]
pub(super) struct Character(u32);

impl Character {
    pub fn byte(self) -> Option<u8> {
        let is_byte = self.0 < 0x80 || self.0 >= RAW_BYTE;
        is_byte.then_some(self.0 as u8)
    }

    pub fn bytes(self) -> Vec<u8> {
        let letter = char::from_u32(self.0).unwrap_or(char::REPLACEMENT_CHARACTER);
        (self.byte()).map_or_else(|| letter.to_string().into(), |byte| vec![byte])
    }
}

/// A cursor is a place in the text of a file.
#[derive(Clone)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    pub at: usize,
}

pub(super) fn is_word_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    pub fn advance(&mut self) -> Option<char> {
        self.peek().inspect(|letter| self.at += letter.len_utf8())
    }

    pub fn fault(&self, cause: impl Into<String>) -> Fault {
        let (at, cause) = (self.at, cause.into());
        Fault { at, cause }
    }

    pub fn expected(&self, wanted: &str) -> Fault {
        self.fault(match self.peek() {
            Some(found) => format!("expected {wanted}, but found {found:?}"),
            None => format!("expected {wanted}, but the file ends"),
        })
    }

    /// Passes `text` if it stands right here.
    pub fn eat(&mut self, text: &str) -> bool {
        let is_here = self.rest().starts_with(text);
        self.at += text.len() * usize::from(is_here);
        is_here
    }

    pub fn eat_while(&mut self, fits: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let len = rest.find(|letter| !fits(letter)).unwrap_or(rest.len());
        self.at += len;
        &rest[..len]
    }

    /// Passes the next `end` or else the rest of the file, and returns what lay before it.
    pub fn eat_through(&mut self, end: &str) -> &'a str {
        let rest = self.rest();
        let before = rest.split_once(end).map_or(rest, |(before, _)| before);
        self.at += before.len();
        self.eat(end);
        before
    }

    pub fn eat_comment(&mut self) -> bool {
        if self.eat("/*") {
            self.eat_through("*/");
        } else if self.eat("//") {
            self.eat_while(|letter| letter != '\n');
        } else {
            return false;
        }
        true
    }

    /// Passes spaces and comments, and returns the character after them.
    pub fn look(&mut self) -> Option<char> {
        while !self.eat_while(char::is_whitespace).is_empty() || self.eat_comment() {}
        self.peek()
    }

    /// Like [`Self::eat`], but after spaces and comments.
    pub fn take(&mut self, text: &str) -> bool {
        self.look();
        self.eat(text)
    }

    pub fn expect(&mut self, text: &str) -> Result<(), Fault> {
        let is_here = self.take(text).then_some(());
        is_here.ok_or_else(|| self.expected(&format!("`{text}`")))
    }

    /// The next word, which is empty if something else comes first.
    pub fn word(&mut self) -> &'a str {
        self.look();
        self.eat_while(is_word_letter)
    }

    /// One character, which may be written as an escape.
    pub fn character(&mut self) -> Result<Character, Fault> {
        let mut next = || self.advance().ok_or_else(|| self.expected("a character"));
        let letter = match next()? {
            '\\' => next()?,
            plain => return Ok(Character(plain.into())),
        };
        let code = match letter {
            'x' | 'u' if self.eat("{") => self.digits(16, 6).filter(|_| self.eat("}")),
            'x' => self.digits(16, 2).map(|byte| RAW_BYTE + byte),
            'u' => self.digits(16, 4),
            'U' => self.digits(16, 8).map(|code| code.min(RAW_BYTE - 1)),
            '0'..='7' => {
                self.at -= 1;
                self.digits(8, 3).map(|byte| RAW_BYTE + byte)
            }
            _ => "abtnvfr".find(letter).map(|place| 7 + place as u32),
        };
        Ok(Character(code.unwrap_or(letter.into())))
    }

    fn digits(&mut self, radix: u32, max_digits: usize) -> Option<u32> {
        let digits = self.rest().chars().take(max_digits);
        let len = digits.take_while(|digit| digit.is_digit(radix)).count();
        self.at += len;
        u32::from_str_radix(&self.text[self.at - len..self.at], radix).ok()
    }

    /// The unescaped text from the quote here to the next like it, on the same line.
    pub fn quoted(&mut self) -> Result<Vec<u8>, Fault> {
        let (quote, mut text) = (self.advance(), Vec::new());
        while self.peek() != quote {
            if matches!(self.peek(), None | Some('\n')) {
                return Err(self.fault("a quote is not closed"));
            }
            text.extend(self.character()?.bytes());
        }
        self.advance();
        Ok(text)
    }

    /// Passes a comment, a string or one character of code, and returns only the last of these.
    fn step_in_code(&mut self) -> Option<char> {
        if self.eat_comment() {
            return None;
        }
        let first = self.advance()?;
        if first == '\\' {
            self.advance();
        } else if first == '"' || first == '\'' {
            // A quote that its line does not close is an apostrophe or a Rust lifetime.
            let mut is_escaped = false;
            let closes = |byte: u8| {
                let closes = !is_escaped && (char::from(byte) == first || byte == b'\n');
                is_escaped = !is_escaped && byte == b'\\';
                closes
            };
            let rest = self.rest();
            let len = rest.bytes().take(MAX_STRING_BYTES).position(closes);
            if let Some(len) = len.filter(|&len| rest.as_bytes()[len] != b'\n') {
                self.at += len + 1;
                return None;
            }
        }
        Some(first)
    }

    /// The code up to the first `end` outside of comments, strings and the brackets `pair`.
    pub fn code_until(&mut self, end: char, pair: [char; 2]) -> Result<&'a str, Fault> {
        let (start, mut depth) = (self.clone(), 0_usize);
        while self.peek().is_some() {
            let at = self.at;
            match self.step_in_code() {
                Some(found) if found == end && depth == 0 => return Ok(&self.text[start.at..at]),
                Some(found) if found == pair[0] => depth += 1,
                Some(found) if found == pair[1] => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        match end == '\n' && depth == 0 {
            true => Ok(start.rest()),
            false => Err(start.fault("the code that starts here does not end")),
        }
    }

    /// The code between the next pair of brackets, if `pair` opens here.
    pub fn block(&mut self, pair: [char; 2]) -> Result<Option<&'a str>, Fault> {
        if self.look() != Some(pair[0]) {
            return Ok(None);
        }
        self.advance();
        self.code_until(pair[1], pair).map(Some)
    }
}

pub(super) const BRACES: [char; 2] = ['{', '}'];
pub(super) const BRACKETS: [char; 2] = ['[', ']'];
pub(super) const ANGLES: [char; 2] = ['<', '>'];
pub(super) const PARENTHESES: [char; 2] = ['(', ')'];

/// The words of some code, outside of its comments and strings.
pub(super) fn words_of_code(code: &str) -> Vec<&str> {
    let (mut cursor, mut words) = (Cursor::new(code), Vec::new());
    while cursor.peek().is_some() {
        match cursor.eat_while(is_word_letter) {
            "" => drop(cursor.step_in_code()),
            word => words.push(word),
        }
    }
    words
}
