//! AFL++ dictionaries, in every form that `afl-fuzz -x` takes.
//!
//! As in afl-fuzz, which warns about them itself, bad lines and oversized tokens are skipped.
//! A bad line is an error only in a dictionary that gives no token at all.

use crate::blob::Blob;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// afl-fuzz's own limit.
pub const MAX_TOKEN_BYTES: usize = 128;
pub const MAX_DICTIONARY_BYTES: usize = 16 << 20;

const MALFORMED: &str = r#"expected "token" or name="token""#;
const ABOVE_LEVEL: &str = "the token's level is higher than the one asked for with FILE@LEVEL";
const ALTERED: &str = r"unprintable bytes and stray backslashes are dropped; write them as \xNN";

/// This error says why a dictionary could not be read.
#[derive(Debug, thiserror::Error)]
pub enum DictionaryError {
    #[error("cannot read {path:?}: {cause}")]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("line {line}: {cause}")]
    BadLine { line: usize, cause: &'static str },
    #[error("it is UTF-16 text; save it as UTF-8")]
    Utf16,
    #[error("larger than {} MiB", MAX_DICTIONARY_BYTES >> 20)]
    TooLarge,
    #[error("neither a regular file nor a folder")]
    NotAFile,
    #[error("a folder takes no @level")]
    LevelOnFolder,
}

/// A dictionary holds the tokens that were read, and lists the entries skipped or altered.
#[derive(Debug, Default)]
pub struct Dictionary {
    pub tokens: Vec<Blob>,
    /// There is one loss for each cause, in order of first occurrence.
    pub losses: Vec<Loss>,
}

/// A loss counts the entries that afl-fuzz would skip or alter for one cause.
#[derive(Debug, PartialEq)]
pub struct Loss {
    pub cause: &'static str,
    /// `line 3` or `file "name"`.
    pub first_place: String,
    pub count: usize,
}

impl Dictionary {
    /// Reads `file`, `file@level`, or a folder that holds one token per file.
    pub fn load(path: &Path) -> Result<Self, DictionaryError> {
        let (path, level) = split_level(path);
        let kind = fs::metadata(path).map_err(unreadable(path))?;
        match level {
            None if kind.is_dir() => load_folder(path),
            Some(_) if kind.is_dir() => Err(DictionaryError::LevelOnFolder),
            // Reading a pipe could block, and would take the bytes from afl-fuzz.
            _ if !kind.is_file() => Err(DictionaryError::NotAFile),
            _ => parse_up_to(&read(path, MAX_DICTIONARY_BYTES)?, level.unwrap_or(0)),
        }
    }

    fn lose(&mut self, cause: &'static str, place: impl FnOnce() -> String) {
        match self.losses.iter_mut().find(|loss| loss.cause == cause) {
            Some(loss) => loss.count += 1,
            None => self.losses.push(Loss {
                cause,
                first_place: place(),
                count: 1,
            }),
        }
    }
}

/// The tokens of a dictionary file, at level 0.
pub fn parse(text: &[u8]) -> Result<Vec<Blob>, DictionaryError> {
    Ok(parse_up_to(text, 0)?.tokens)
}

/// Like [`Dictionary::load`], but returns only the tokens.
pub fn load(path: &Path) -> Result<Vec<Blob>, DictionaryError> {
    Ok(Dictionary::load(path)?.tokens)
}

/// `bytes` in quotes, as printable ASCII that afl-fuzz and libFuzzer read back unchanged.
pub fn quote(bytes: &[u8]) -> String {
    let mut quoted = String::from('"');
    for &byte in bytes {
        match byte {
            b'"' | b'\\' => quoted.extend(['\\', byte.into()]),
            b' '..=b'~' => quoted.push(byte.into()),
            _ => quoted.extend([r"\x", &hex::encode([byte])]),
        }
    }
    quoted + "\""
}

fn split_level(path: &Path) -> (&Path, Option<u32>) {
    let bytes = path.as_os_str().as_bytes();
    match memchr::memrchr(b'@', bytes) {
        Some(at) if !path.exists() => (
            Path::new(OsStr::from_bytes(&bytes[..at])),
            Some(leading_number(&bytes[at + 1..]).0),
        ),
        _ => (path, None),
    }
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> DictionaryError {
    |cause| DictionaryError::Unreadable {
        path: path.to_owned(),
        cause,
    }
}

/// Reads one byte past `limit` at most, so that the caller can tell a file that exceeds it.
fn read(path: &Path, limit: usize) -> Result<Vec<u8>, DictionaryError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(unreadable(path))?;
    Ok(bytes)
}

fn load_folder(folder: &Path) -> Result<Dictionary, DictionaryError> {
    let mut dictionary = Dictionary::default();
    let mut total_bytes = 0;
    for entry in fs::read_dir(folder).map_err(unreadable(folder))? {
        let entry = entry.map_err(unreadable(folder))?;
        if !entry.file_type().is_ok_and(|kind| kind.is_file()) {
            continue;
        }
        let token = read(&entry.path(), MAX_TOKEN_BYTES)?;
        total_bytes += token.len();
        if total_bytes > MAX_DICTIONARY_BYTES {
            return Err(DictionaryError::TooLarge);
        }
        match of_usable_length(token) {
            Ok(token) => dictionary.tokens.push(token),
            Err(cause) => dictionary.lose(cause, || format!("file {:?}", entry.file_name())),
        }
    }
    dictionary.tokens.sort();
    Ok(dictionary)
}

fn parse_up_to(text: &[u8], level: u32) -> Result<Dictionary, DictionaryError> {
    if text.len() > MAX_DICTIONARY_BYTES {
        return Err(DictionaryError::TooLarge);
    }
    if matches!(text, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        return Err(DictionaryError::Utf16);
    }
    let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
    let line_end = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    let mut dictionary = Dictionary::default();
    let mut first_error = None;
    for (line, content) in (1..).zip(text.split(|&byte| byte == line_end)) {
        let place = || format!("line {line}");
        match parse_line(content.trim_ascii(), level) {
            Ok(Line::Blank) => {}
            Ok(Line::AboveLevel) => dictionary.lose(ABOVE_LEVEL, place),
            Ok(Line::Token { token, is_altered }) => {
                dictionary.tokens.push(token);
                if is_altered {
                    dictionary.lose(ALTERED, place);
                }
            }
            Err(cause) => {
                dictionary.lose(cause, place);
                first_error.get_or_insert(DictionaryError::BadLine { line, cause });
            }
        }
    }
    match first_error {
        Some(error) if dictionary.tokens.is_empty() => Err(error),
        _ => Ok(dictionary),
    }
}

enum Line {
    Blank,
    AboveLevel,
    Token { token: Blob, is_altered: bool },
}

/// A line is `name@level[index] = "token"`, of which only the quoted part is required.
fn parse_line(line: &[u8], level: u32) -> Result<Line, &'static str> {
    if line.is_empty() || line.starts_with(b"#") {
        return Ok(Line::Blank);
    }
    let line = line.strip_suffix(b"\"").ok_or(MALFORMED)?;
    let mut rest = skip(line, |byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if let Some(digits) = rest.strip_prefix(b"@") {
        let (token_level, after) = leading_number(digits);
        if token_level > level {
            return Ok(Line::AboveLevel);
        }
        rest = after;
    }
    if let Some(digits) = rest.strip_prefix(b"[") {
        let (_, after) = leading_number(digits);
        rest = after.strip_prefix(b"]").unwrap_or(after);
    }
    let rest = skip(rest, |byte| byte.is_ascii_whitespace() || byte == b'=');
    let (token, is_altered) = unescape(rest.strip_prefix(b"\"").ok_or(MALFORMED)?);
    let token = of_usable_length(token)?;
    Ok(Line::Token { token, is_altered })
}

fn of_usable_length(token: Vec<u8>) -> Result<Blob, &'static str> {
    match token.len() {
        0 => Err("the token is empty"),
        1..=MAX_TOKEN_BYTES => Ok(Blob(token)),
        _ => Err("the token is longer than 128 bytes"),
    }
}

/// Like afl-fuzz, drops unprintable bytes and stray backslashes. The flag is true if any were.
fn unescape(mut text: &[u8]) -> (Vec<u8>, bool) {
    let (mut token, mut is_altered) = (Vec::new(), false);
    loop {
        let mut decoded = [0];
        text = match text {
            [] => return (token, is_altered),
            [b'\\', b'x', high, low, rest @ ..]
                if hex::decode_to_slice([*high, *low], &mut decoded).is_ok() =>
            {
                token.push(decoded[0]);
                rest
            }
            [b'\\', byte @ (b'\\' | b'"'), rest @ ..] => {
                token.push(*byte);
                rest
            }
            [b'\\' | 0..=31 | 128.., rest @ ..] => {
                is_altered = true;
                rest
            }
            [byte, rest @ ..] => {
                token.push(*byte);
                rest
            }
        };
    }
}

fn skip(text: &[u8], skipped: impl Fn(u8) -> bool) -> &[u8] {
    &text[text.iter().take_while(|&&byte| skipped(byte)).count()..]
}

fn leading_number(text: &[u8]) -> (u32, &[u8]) {
    let rest = skip(text, |byte| byte.is_ascii_digit());
    let number = text[..text.len() - rest.len()]
        .iter()
        .fold(0u32, |number, digit| {
            number
                .saturating_mul(10)
                .saturating_add(u32::from(digit - b'0'))
        });
    (number, rest)
}

#[cfg(test)]
mod tests;
