//! What the names of functions, parameters and folders say about them.

use sha2::{Digest, Sha256};
use std::path::Path;

/// Folders and files with these words hold no part of a library.
const SIDE_WORDS: &str = "test tests testing testsuite unittest unittests example examples sample \
    samples demo demos bench benchmark benchmarks fuzz fuzzer fuzzers fuzzing ossfuzz doc docs \
    gtest googletest gmock conftest";
const C_SOURCES: &str = "c s S";
const CXX_SOURCES: &str = "cc cpp cxx c++ C";
const HEADERS: &str = "h hh hpp hxx";

/// The words of a name in lower case: `XML_ParserCreateNS` has `xml`, `parser`, `create` and `ns`.
pub fn words(name: &str) -> Vec<String> {
    let letters = Vec::from_iter(name.chars());
    let mut spaced = String::new();
    for (at, &letter) in letters.iter().enumerate() {
        let before = at.checked_sub(1).map_or(' ', |at| letters[at]);
        let is_before_lowercase = letters.get(at + 1).is_some_and(char::is_ascii_lowercase);
        if letter.is_ascii_uppercase() && (before.is_ascii_lowercase() || is_before_lowercase) {
            spaced.push(' ');
        }
        spaced.push(match letter.is_ascii_alphanumeric() {
            true => letter.to_ascii_lowercase(),
            false => ' ',
        });
    }
    spaced.split_whitespace().map(String::from).collect()
}

/// Whether `word` is in a list that is separated by spaces.
pub fn is_in(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Whether a word of `name` is in the list. A number at its end does not count.
pub fn has_word(name: &str, list: &str) -> bool {
    let is_listed = |word: &String| is_in(word.trim_end_matches(char::is_numeric), list);
    words(name).iter().any(is_listed)
}

/// Like [`has_word`], but also within a word, as `len` is in `buflen`.
pub fn has_part(name: &str, list: &str) -> bool {
    let name = name.to_ascii_lowercase();
    list.split(' ').any(|part| name.contains(part))
}

pub fn shared_words(one: &str, other: &str) -> usize {
    let other = words(other);
    words(one).iter().filter(|&it| other.contains(it)).count()
}

/// Whether `code` has `name` as a whole identifier.
pub fn mentions(code: &str, name: &str) -> bool {
    let is_joined = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    code.match_indices(name).any(|(at, _)| {
        !code[..at].ends_with(is_joined) && !code[at + name.len()..].starts_with(is_joined)
    })
}

/// Whether a path within a project is that of tests, examples or the like.
pub fn is_side_code(path: &Path) -> bool {
    has_word(&path.to_string_lossy(), SIDE_WORDS)
}

pub fn has_extension(path: &Path, list: &str) -> bool {
    (path.extension()).is_some_and(|extension| is_in(&extension.to_string_lossy(), list))
}

pub fn is_source(path: &Path) -> bool {
    has_extension(path, C_SOURCES) || is_cxx_source(path)
}

pub fn is_cxx_source(path: &Path) -> bool {
    has_extension(path, CXX_SOURCES)
}

pub fn is_header(path: &Path) -> bool {
    has_extension(path, HEADERS)
}

/// A name that is safe for a file, from any text.
pub fn for_file(text: &str) -> String {
    let is_safe = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let parts = text.split(|letter| !is_safe(letter));
    let name = Vec::from_iter(parts.filter(|part| !part.is_empty())).join("_");
    name.chars().take(100).collect()
}

pub fn by_content(content: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(content)[..10])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_split_at_case_and_punctuation() {
        assert_eq!(
            words("XML_ParserCreateNS"),
            ["xml", "parser", "create", "ns"]
        );
        assert_eq!(words("ns::HTMLParse2"), ["ns", "html", "parse2"]);
        assert!(has_word("inflateInit2_", "init") && !has_word("finite", "init"));
        assert!(mentions("f(size);", "size") && !mentions("out_size", "size"));
        assert!(is_side_code("a/tests/b.c".as_ref()) && !is_side_code("contest.c".as_ref()));
        assert_eq!(for_file("../a b::c;"), "a_b_c");
    }
}
