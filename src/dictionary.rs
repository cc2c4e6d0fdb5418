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

#[derive(Debug, thiserror::Error)]
pub enum DictionaryError {
    #[error("cannot read {path:?}: {cause}")]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("line {line}: {cause}")]
    BadLine { line: usize, cause: &'static str },
    #[error("larger than {} MiB", MAX_DICTIONARY_BYTES >> 20)]
    TooLarge,
    #[error("neither a regular file nor a folder")]
    NotAFile,
    #[error("a folder takes no @level")]
    LevelOnFolder,
}

/// The tokens of a dictionary file, at level 0.
pub fn parse(text: &[u8]) -> Result<Vec<Blob>, DictionaryError> {
    parse_up_to(text, 0)
}

/// The tokens of `file`, `file@level`, or a folder that holds one token per file.
pub fn load(path: &Path) -> Result<Vec<Blob>, DictionaryError> {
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

fn load_folder(folder: &Path) -> Result<Vec<Blob>, DictionaryError> {
    let mut tokens = Vec::new();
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
        if (1..=MAX_TOKEN_BYTES).contains(&token.len()) {
            tokens.push(Blob(token));
        }
    }
    tokens.sort();
    Ok(tokens)
}

fn parse_up_to(text: &[u8], level: u32) -> Result<Vec<Blob>, DictionaryError> {
    if text.len() > MAX_DICTIONARY_BYTES {
        return Err(DictionaryError::TooLarge);
    }
    let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
    let mut tokens = Vec::new();
    let mut first_error = None;
    for (line, content) in (1..).zip(text.split(|&byte| byte == b'\n')) {
        match parse_line(content.trim_ascii(), level) {
            Ok(token) => tokens.extend(token),
            Err(cause) => {
                first_error.get_or_insert(DictionaryError::BadLine { line, cause });
            }
        }
    }
    match first_error {
        Some(error) if tokens.is_empty() => Err(error),
        _ => Ok(tokens),
    }
}

/// A line is `name@level[index] = "token"`, of which only the quoted part is required.
fn parse_line(line: &[u8], level: u32) -> Result<Option<Blob>, &'static str> {
    const MALFORMED: &str = r#"expected "token" or name="token""#;
    if line.is_empty() || line.starts_with(b"#") {
        return Ok(None);
    }
    let line = line.strip_suffix(b"\"").ok_or(MALFORMED)?;
    let mut rest = skip(line, |byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if let Some(digits) = rest.strip_prefix(b"@") {
        let (token_level, after) = leading_number(digits);
        if token_level > level {
            return Ok(None);
        }
        rest = after;
    }
    if let Some(digits) = rest.strip_prefix(b"[") {
        let (_, after) = leading_number(digits);
        rest = after.strip_prefix(b"]").unwrap_or(after);
    }
    let rest = skip(rest, |byte| byte.is_ascii_whitespace() || byte == b'=');
    let token = unescape(rest.strip_prefix(b"\"").ok_or(MALFORMED)?);
    match token.len() {
        0 => Err("the token is empty"),
        1..=MAX_TOKEN_BYTES => Ok(Some(Blob(token))),
        _ => Err("the token is longer than 128 bytes"),
    }
}

/// Like afl-fuzz, drops unprintable bytes and the backslash of an unknown escape.
fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut token = Vec::new();
    loop {
        let mut decoded = [0];
        text = match text {
            [] => return token,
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
            [b'\\' | 0..=31 | 128.., rest @ ..] => rest,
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
mod tests {
    use super::*;
    use crate::rng::Rng;

    fn blobs(tokens: &[&str]) -> Vec<Blob> {
        tokens.iter().map(|&token| token.into()).collect()
    }

    #[test]
    fn reads_every_line_form_whatever_the_line_ends() {
        let text = "\"a\"\n# note\n\n kw_1 = \"b c\" \nx@0=\"\\x41\\\\\\\"\"\ny[2]=\"q\"q\"\nz@1=\"deep\"\n";
        let expected = blobs(&["a", "b c", "A\\\"", "q\"q"]);
        assert_eq!(parse(text.as_bytes()).unwrap(), expected);
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(parse(windows.as_bytes()).unwrap(), expected);
    }

    #[test]
    fn skips_what_afl_skips() {
        let text = format!("bare\n\"\"\n\"{}\"\n\"a\\nb\té\"\n", "x".repeat(129));
        assert_eq!(parse(text.as_bytes()).unwrap(), blobs(&["anb"]));
    }

    #[test]
    fn a_file_without_tokens_names_its_first_bad_line() {
        let error = parse(b"# words\nSELECT\nFROM\n").unwrap_err();
        assert!(error.to_string().starts_with("line 2: expected"), "{error}");
        assert!(matches!(
            parse(&vec![0; MAX_DICTIONARY_BYTES + 1]),
            Err(DictionaryError::TooLarge)
        ));
    }

    #[test]
    fn loads_levels_and_folders() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        fs::write(path("d"), "\"a\"\nb@1=\"b\"\nc@2=\"c\"").unwrap();
        assert_eq!(load(&path("d")).unwrap(), blobs(&["a"]));
        assert_eq!(load(&path("d@1")).unwrap(), blobs(&["a", "b"]));

        fs::create_dir_all(path("f/inner")).unwrap();
        for (name, token) in [("f/1", "raw\n"), ("f/2", ""), ("f/3", &"x".repeat(129))] {
            fs::write(path(name), token).unwrap();
        }
        assert_eq!(load(&path("f")).unwrap(), blobs(&["raw\n"]));
        assert!(matches!(
            load(&path("f@1")),
            Err(DictionaryError::LevelOnFolder)
        ));
        assert!(
            load(&path("absent"))
                .unwrap_err()
                .to_string()
                .contains("absent")
        );
    }

    #[test]
    fn any_escaped_token_round_trips() {
        let mut rng = Rng::new(1);
        for _ in 0..200 {
            let token: Vec<u8> = (0..rng.between(1, 128)).map(|_| rng.bits() as u8).collect();
            let escaped: String = token.iter().map(|byte| format!("\\x{byte:02X}")).collect();
            assert_eq!(
                parse(format!("\"{escaped}\"").as_bytes()).unwrap(),
                [Blob(token)]
            );
        }
    }
}
