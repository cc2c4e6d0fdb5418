//! Judges a string by its shape: word, phrase or noise.

pub(super) const MAX_PHRASE_BYTES: usize = 512;
const MAX_WORD_BYTES: usize = 64;

const FILE_SUFFIXES: [&str; 14] = [
    ".c", ".h", ".cc", ".cpp", ".cxx", ".hpp", ".hh", ".rs", ".inc", ".so", ".o", ".tcc", ".y",
    ".l",
];
const PATH_PREFIXES: [&str; 12] = [
    "/usr", "/etc", "/tmp", "/dev", "/proc", "/var", "/lib", "/bin", "/home", "/sys", "./", "../",
];
const RUNTIME_MARKS: [&str; 8] = [
    "AFL",
    "afl-",
    "__afl",
    "Sanitizer",
    "GLIBC",
    "basic_string",
    "vector::",
    "std::",
];
const MESSAGE_WORDS: [&str; 38] = [
    "error",
    "invalid",
    "failed",
    "cannot",
    "can't",
    "could",
    "unable",
    "not",
    "no",
    "too",
    "is",
    "must",
    "expected",
    "unexpected",
    "unknown",
    "missing",
    "bad",
    "the",
    "of",
    "out",
    "memory",
    "unsupported",
    "illegal",
    "warning",
    "malformed",
    "should",
    "has",
    "be",
    "a",
    "to",
    "for",
    "internal",
    "incorrect",
    "corrupted",
    "damaged",
    "mismatch",
    "overflow",
    "only",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    Word,
    Phrase,
    Noise,
}

pub(super) fn is_text(byte: u8) -> bool {
    matches!(byte, b' '..=b'~' | b'\t' | b'\n' | b'\r')
}

/// Whether `bytes` look like a four-character code, such as `IHDR` or `fmt `.
pub(super) fn is_tag(bytes: &[u8]) -> bool {
    let is_tag_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b" _".contains(byte);
    bytes.len() == 4 && bytes.iter().all(is_tag_byte) && count_letters(bytes) >= 2
}

pub(super) fn count_letters(bytes: &[u8]) -> usize {
    bytes.iter().filter(|b| b.is_ascii_alphabetic()).count()
}

/// Whether `bytes` are short and odd enough to be a few small numbers.
pub(super) fn may_be_numbers(bytes: &[u8]) -> bool {
    bytes.len() < 5 && !bytes.iter().all(u8::is_ascii_lowercase)
}

/// The text at the start of `bytes`, if a NUL ends it within the limit of length.
pub(super) fn c_string(bytes: &[u8]) -> Option<&[u8]> {
    let mut head = bytes.iter().take(MAX_PHRASE_BYTES + 1);
    let end = head.position(|&byte| !is_text(byte))?;
    (bytes[end] == 0 && end > 0).then(|| &bytes[..end])
}

/// `text` has no blanks at either end.
pub(super) fn shape(text: &str) -> Shape {
    if text.len() < 2 || text.len() > MAX_PHRASE_BYTES || is_noise(text) {
        return Shape::Noise;
    }
    let blanks = text.bytes().filter(u8::is_ascii_whitespace).count();
    let (conversions, converted_bytes) = conversions(text);
    if conversions > 0 {
        let is_bare = text.len() == converted_bytes + blanks;
        return if is_bare { Shape::Noise } else { Shape::Phrase };
    }
    let is_shouted = !text.contains(|c: char| c.is_ascii_lowercase() || c == '\n');
    let is_word = match blanks {
        0 => text.len() <= MAX_WORD_BYTES,
        1 | 2 => text.len() <= 20 && is_shouted,
        _ => false,
    };
    if is_word { Shape::Word } else { Shape::Phrase }
}

fn is_noise(text: &str) -> bool {
    let bytes = text.as_bytes();
    let is_path = FILE_SUFFIXES
        .iter()
        .any(|end| text.len() > end.len() + 1 && text.ends_with(end))
        || text.len() > 3 && PATH_PREFIXES.iter().any(|start| text.starts_with(start));
    let is_mangled = text.starts_with("_Z")
        || text.starts_with("St") && bytes.get(2).is_some_and(u8::is_ascii_digit)
        || text.len() > 8
            && bytes[0] == b'N'
            && text.ends_with('E')
            && (bytes[1].is_ascii_digit() || text.starts_with("NSt"));
    // AddressSanitizer describes each stack frame as "2 32 4 5 count 48 ...".
    let is_number = |field: &&str| field.parse::<u32>().is_ok();
    let is_frame = text.split(' ').take(4).filter(is_number).count() == 4;
    let repeats_or_ascends = |pair: &&[u8]| pair[1].wrapping_sub(pair[0]) <= 1;
    let steps = bytes.windows(2).filter(repeats_or_ascends).count();
    let is_alphabet = bytes.len() >= 8 && steps * 10 >= bytes.len() * 7;
    let is_digest = bytes.len() >= 32 && bytes.iter().all(u8::is_ascii_hexdigit);
    is_path
        || is_digest
        || is_mangled
        || is_frame
        || is_alphabet
        || RUNTIME_MARKS.iter().any(|mark| text.contains(mark))
}

/// The count and total length of printf conversions. Those of strftime, such as `%Y`, are input.
fn conversions(text: &str) -> (usize, usize) {
    let (mut count, mut length) = (0, 0);
    for after in text.split('%').skip(1) {
        let rest =
            after.trim_start_matches(|c: char| c.is_ascii_digit() || "-+#.*!lhz".contains(c));
        let has_modifier = rest.len() < after.len();
        let is_conversion = rest.starts_with(|c| "sduxXcfgipqQw".contains(c))
            || has_modifier && rest.starts_with(|c: char| c.is_ascii_alphabetic());
        if is_conversion {
            count += 1;
            length += after.len() - rest.len() + 2;
        }
    }
    (count, length)
}

/// How much a word looks like a keyword, from -30 to 10.
pub(super) fn word_merit(word: &str) -> i32 {
    let bytes = word.as_bytes();
    let is_camel_case = bytes
        .windows(2)
        .any(|w| w[0].is_ascii_lowercase() && w[1].is_ascii_uppercase());
    let is_name = bytes
        .iter()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte));
    10 - 10 * i32::from(bytes.len() > 20)
        - 10 * i32::from(is_camel_case)
        - 5 * i32::from(!is_name)
        - 15 * i32::from(word.ends_with(':') && bytes.len() > 6)
}

/// How much a phrase looks like input syntax (positive) rather than a message (negative).
pub(super) fn phrase_merit(phrase: &str) -> i32 {
    let (mut merit, mut words) = (0, 0);
    for word in phrase.split_ascii_whitespace() {
        let letters = word.trim_matches(|c: char| !c.is_ascii_alphabetic());
        let is_upper = letters.len() > 1 && letters.bytes().all(|b| b.is_ascii_uppercase());
        words += 1;
        let is_this_word = |known: &&str| known.eq_ignore_ascii_case(letters);
        merit += match () {
            () if is_upper => 100,
            () if MESSAGE_WORDS.iter().any(is_this_word) => -200,
            () if word.contains(|c| "<>=(){}[];&|".contains(c)) => 80,
            () if letters.len() > 1 => -40,
            () => 0,
        };
    }
    merit * words.min(4) / (4 * words.max(1))
}
