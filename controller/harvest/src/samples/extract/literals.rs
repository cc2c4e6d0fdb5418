//! Takes the strings, heredocs and byte arrays out of a program, in any of the usual languages.

use super::has_known_use;
use fuzzpilot_engine::lexer::is_word_byte;
use memchr::{memchr, memmem};

/// In these languages, and in scripts of unknown ones, `#` starts a comment and `//` doesn't.
const HASH_COMMENTS: &str = "bash bats pl pm py rb sh";
/// In these a single quote holds one character, or is no quote at all.
const CHARACTER_QUOTES: &str = "c cc cpp cs cxx d go h hh hpp inc java kt m mm rs scala swift zig";
const MIN_ARRAY_BYTES: usize = 8;
const MAX_DELIMITER_BYTES: usize = 32;
/// What may stand between two strings that are joined, besides space and comments.
const JOINERS: &[u8] = b"+.\\";
const PREFIXES: [&[u8]; 9] = [b"b", b"r", b"br", b"rb", b"u", b"u8", b"L", b"R", b"f"];

struct Scanner<'a> {
    text: &'a [u8],
    at: usize,
    has_hash_comments: bool,
    has_character_quotes: bool,
    is_lua: bool,
}

pub(super) fn literals(text: &[u8], extension: &str) -> Vec<Vec<u8>> {
    let is_in = |list: &str| list.split(' ').any(|listed| listed == extension);
    let mut scanner = Scanner {
        text,
        at: 0,
        has_hash_comments: is_in(HASH_COMMENTS) || !has_known_use(extension),
        has_character_quotes: is_in(CHARACTER_QUOTES),
        is_lua: extension == "lua",
    };
    let (mut found, mut joined): (Vec<Vec<u8>>, Vec<u8>) = Default::default();
    while let Some(&byte) = text.get(scanner.at) {
        if byte.is_ascii_whitespace() || JOINERS.contains(&byte) {
            scanner.at += 1;
        } else if scanner.skip_comment() {
        } else if let Some(string) = scanner.string() {
            joined.extend(string);
        } else {
            if !joined.is_empty() {
                found.extend(from_hex(&joined));
                found.push(std::mem::take(&mut joined));
            }
            found.extend(scanner.other());
        }
    }
    found.extend(Some(joined).filter(|last| !last.is_empty()));
    found
}

fn word_at(text: &[u8]) -> &[u8] {
    text.split(|&byte| !is_word_byte(byte))
        .next()
        .unwrap_or(&[])
}

impl<'a> Scanner<'a> {
    fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    /// Skips `opening` bytes, and then returns what comes before `end`, or else all that is left.
    fn take_until(&mut self, opening: usize, end: &[u8]) -> &'a [u8] {
        let body = self.rest().get(opening..).unwrap_or_default();
        let len = memmem::find(body, end).unwrap_or(body.len());
        self.at = self.text.len().min(self.at + opening + len + end.len());
        &body[..len]
    }

    fn skip_comment(&mut self) -> bool {
        match self.rest() {
            [b'#', ..] if self.has_hash_comments => self.take_until(1, b"\n"),
            [b'-', b'-', ..] if self.is_lua => self.take_until(2, b"\n"),
            _ if self.has_hash_comments || self.is_lua => return false,
            [b'/', b'/', ..] => self.take_until(2, b"\n"),
            [b'/', b'*', ..] => self.take_until(2, b"*/"),
            _ => return false,
        };
        true
    }

    fn string(&mut self) -> Option<Vec<u8>> {
        let prefix = word_at(self.rest());
        if !prefix.is_empty() && !PREFIXES.contains(&prefix) {
            return None;
        }
        let (skip, rest) = (prefix.len(), &self.rest()[prefix.len()..]);
        let head = &rest[..rest.len().min(MAX_DELIMITER_BYTES)];
        let is_raw = prefix.contains(&b'r');
        let (opening, end, is_raw) = match *rest {
            [b'"', ..] if prefix == b"R" => {
                let name = &head[1..memchr(b'(', head)?];
                (name.len() + 2, [b")", name, b"\""].concat(), true)
            }
            [b'#', ..] if is_raw => {
                let hashes = &head[..memchr(b'"', head)?];
                (hashes.len() + 1, [b"\"", hashes].concat(), true)
            }
            [b'[', b'[' | b'=', ..] if self.is_lua && skip == 0 => {
                let level = &head[1..=memchr(b'[', &head[1..])?];
                (level.len() + 2, [b"]", level, b"]"].concat(), true)
            }
            [b'\'', ..] if self.has_character_quotes => return None,
            [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..] => (3, rest[..3].to_vec(), is_raw),
            [b'`', ..] => (1, vec![b'`'], true),
            [b'"' | b'\'', ..] => return Some(self.quoted(skip, is_raw)),
            _ => return None,
        };
        let body = self.take_until(skip + opening, &end);
        Some(if is_raw {
            body.to_vec()
        } else {
            unescape(body)
        })
    }

    fn quoted(&mut self, prefix: usize, is_raw: bool) -> Vec<u8> {
        let rest = &self.rest()[prefix..];
        // A stray apostrophe would otherwise turn all later strings inside out.
        let is_end = |byte: u8| {
            byte == rest[0] || (byte == b'\n' && rest[0] == b'\'' && !self.has_hash_comments)
        };
        let mut end = 1;
        while rest.get(end).is_some_and(|&byte| !is_end(byte)) {
            end += 1 + usize::from(rest[end] == b'\\');
        }
        self.at = self.text.len().min(self.at + prefix + end + 1);
        let body = &rest[1..end.min(rest.len())];
        if is_raw {
            body.to_vec()
        } else {
            unescape(body)
        }
    }

    /// Steps over what is no string, and returns it if it is a heredoc or a byte array.
    fn other(&mut self) -> Option<Vec<u8>> {
        let rest = self.rest();
        self.at += match rest {
            [b'\'', b'\\', _, b'\'', ..] => 4,
            [b'\'', _, b'\'', ..] => 3,
            _ => word_at(rest).len().max(1),
        };
        match rest {
            [b'<', b'<', ..] if !self.has_character_quotes => self.heredoc(),
            [b'{' | b'[' | b'(', ..] => {
                let start = self.at;
                let array = self.array();
                self.at = if array.is_some() { self.at } else { start };
                array
            }
            _ => None,
        }
    }

    fn heredoc(&mut self) -> Option<Vec<u8>> {
        let marks = self.rest().iter().take(4);
        let marks = marks.take_while(|byte| b"<-~ '\"\\".contains(byte)).count();
        let name = word_at(&self.rest()[marks..]);
        if name.len() < 2 || name[0].is_ascii_digit() || name.iter().any(u8::is_ascii_lowercase) {
            return None;
        }
        self.take_until(0, b"\n");
        let mut body = Vec::new();
        while !self.rest().is_empty() {
            let line = self.take_until(0, b"\n");
            if word_at(line.trim_ascii_start()) == name && line.trim_ascii().len() <= name.len() + 2
            {
                break;
            }
            body.extend(line.iter().chain(b"\n"));
        }
        Some(body)
    }

    fn array(&mut self) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        loop {
            let word = word_at(self.rest());
            let (value, len) = match *self.rest() {
                [b' ' | b'\t' | b'\n' | b',', ..] => (None, 1),
                [b'}' | b']' | b')', ..] => {
                    return (bytes.len() >= MIN_ARRAY_BYTES).then_some(bytes);
                }
                [b'\'', letter, b'\'', ..] => (Some(letter), 3),
                [b'0', b'x' | b'X', ..] => (Some(digits(&word[2..], 16)?), word.len()),
                [b'0'..=b'9', ..] => (Some(digits(word, 10)?), word.len()),
                _ if self.skip_comment() => (None, 0),
                _ => return None,
            };
            bytes.extend(value);
            self.at += len;
        }
    }
}

fn digits(text: &[u8], radix: u32) -> Option<u8> {
    u8::from_str_radix(str::from_utf8(text).ok()?, radix).ok()
}

/// The bytes of a string that is all hex digits and space.
fn from_hex(text: &[u8]) -> Option<Vec<u8>> {
    let is_hex = |byte: &u8| byte.is_ascii_hexdigit() || byte.is_ascii_whitespace();
    if text.len() < 2 * MIN_ARRAY_BYTES || !text.iter().all(is_hex) {
        return None;
    }
    let text = Vec::from_iter(text.iter().copied().filter(u8::is_ascii_hexdigit));
    text.chunks(2).map(|pair| digits(pair, 16)).collect()
}

pub(super) fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(text.len());
    while let Some(at) = memchr(b'\\', text).filter(|at| at + 1 < text.len()) {
        plain.extend_from_slice(&text[..at]);
        let (letter, after) = (text[at + 1], &text[at + 2..]);
        let run = |from: &[u8], max: usize, radix: u32| {
            let values = from
                .iter()
                .take(max)
                .map_while(|&b| char::from(b).to_digit(radix));
            values.fold((0, 0), |(len, sum), digit| (len + 1, sum * radix + digit))
        };
        let mut used = 0;
        match letter {
            b'\n' => {}
            b'x' => {
                let (len, value) = run(after, 2, 16);
                plain.push(value as u8);
                used = len;
            }
            b'0'..=b'7' => {
                let (len, value) = run(&text[at + 1..], 3, 8);
                plain.push(value as u8);
                used = len - 1;
            }
            b'u' => {
                let brace = usize::from(after.starts_with(b"{"));
                let (len, value) = run(&after[brace..], 4 + 2 * brace, 16);
                let letter = char::from_u32(value).unwrap_or(char::REPLACEMENT_CHARACTER);
                plain.extend(letter.encode_utf8(&mut [0; 4]).bytes());
                used = (len + 2 * brace).min(after.len());
            }
            b'\\' | b'"' | b'\'' | b'$' | b'?' => plain.push(letter),
            _ => match memchr(letter, b"abefnrtv") {
                Some(known) => plain.push(b"\x07\x08\x1b\x0c\n\r\t\x0b"[known]),
                None => plain.extend([b'\\', letter]),
            },
        }
        text = &after[used..];
    }
    plain.extend_from_slice(text);
    plain
}
