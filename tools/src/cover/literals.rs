//! The literals in a condition of C or C++, as they might stand in an input.

use super::mapping::{Function, Passage, Span};
use super::sources::Sources;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::recipe::limits;
use regex::bytes::{Captures, Regex};
use std::collections::HashMap;
use std::sync::LazyLock;

/// Comments and names are matched too, so that no literal is found within them.
static LEXEME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?sx-u) /\*.*?\*/ | //[^\n]* | (?<name>[A-Za-z_]\w*)
        | "(?<string>(?:[^"\\\n]|\\.)*)" | '(?<letters>(?:[^'\\\n]|\\.)+)' | (?<number>\d[\w.']*)"#;
    Regex::new(pattern).expect("the pattern is valid")
});
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s-u)\\(?:x([0-9a-fA-F]{1,2})|([0-7]{1,3})|(.))").expect("the pattern is valid")
});

/// The literals in the condition's text, and in the macros that it uses.
pub fn of_condition(function: &Function, condition: &Passage, sources: &mut Sources) -> Vec<Blob> {
    let mut site = condition.site;
    let mut words = Vec::new();
    if let Some((file, span)) = &condition.in_macro {
        words = in_text(sources.text(file, *span));
        // The macro's arguments follow its name.
        site.end.1 = u32::MAX;
    }
    words.extend(in_text(sources.text(&function.file, site)));
    let is_within = |inner: Span| site.start <= inner.start && inner.end <= site.end;
    for used in function.macros.iter().filter(|used| is_within(used.site)) {
        let body = used.in_macro.iter();
        words.extend(body.flat_map(|(file, span)| in_text(sources.text(file, *span))));
    }
    words
}

/// For each of `symbols` in turn, the string before it on each line that takes its address.
/// A line like `{"sort", sort_command},` gives the word that calls the function.
pub fn beside(symbols: &[&str], source: &[u8]) -> Vec<Blob> {
    let ranks: HashMap<&[u8], usize> = (symbols.iter().map(|s| s.as_bytes())).zip(0..).collect();
    let mut words = Vec::new();
    let lines = source.split(|&byte| byte == b'\n');
    for line in lines.filter(|line| line.contains(&b'"')) {
        let mut last_string = None;
        for found in LEXEME.captures_iter(line) {
            last_string = found.name("string").and(found.get(0)).or(last_string);
            if let Some((name, string)) = found.name("name").zip(last_string)
                && let Some(&rank) = ranks.get(name.as_bytes())
                && !line[name.end()..].trim_ascii_start().starts_with(b"(")
            {
                let literals = in_text(string.as_bytes());
                words.extend(literals.into_iter().map(|word| (rank, word)));
            }
        }
    }
    words.sort();
    words.into_iter().map(|(_, word)| word).collect()
}

fn in_text(text: &[u8]) -> Vec<Blob> {
    let mut words = Vec::new();
    for found in LEXEME.captures_iter(text) {
        if let Some(quoted) = found.name("string").or(found.name("letters")) {
            let bytes = ESCAPE.replace_all(quoted.as_bytes(), unescaped);
            words.push(bytes.into_owned());
        } else if let Some(number) = found.name("number") {
            words.extend(integer(number.as_bytes()).into_iter().flat_map(spellings));
        }
    }
    words.retain(|word| (1..=limits::MAX_TOKEN_BYTES).contains(&word.len()) && word != &[0]);
    words.into_iter().map(Blob).collect()
}

fn unescaped(escape: &Captures) -> [u8; 1] {
    let coded = |group: usize, radix: u32| {
        let digits = str::from_utf8(escape.get(group)?.as_bytes()).ok()?;
        u32::from_str_radix(digits, radix).ok()
    };
    let named = || match escape[0][1] {
        b'a' => 0x07,
        b'b' => 0x08,
        b'e' => 0x1b,
        b'f' => 0x0c,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 0x0b,
        other => other,
    };
    [(coded(1, 16).or(coded(2, 8))).map_or_else(named, |code| code as u8)]
}

fn integer(literal: &[u8]) -> Option<u64> {
    let literal = str::from_utf8(literal).ok()?.to_ascii_lowercase();
    let digits = literal.trim_end_matches(['u', 'l', 'z']).replace('\'', "");
    let (digits, radix) = [("0x", 16), ("0b", 2), ("0", 8), ("", 10)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((digits.strip_prefix(prefix)?, radix)))?;
    u64::from_str_radix(digits, radix).ok()
}

/// In decimal and in both byte orders. The fuzzer finds a single byte by itself.
fn spellings(value: u64) -> Vec<Vec<u8>> {
    let width = match value {
        ..=0xff => return Vec::new(),
        0x100..=0xffff => 2,
        0x1_0000..=0xffff_ffff => 4,
        _ => 8,
    };
    vec![
        value.to_string().into_bytes(),
        value.to_le_bytes()[..width].to_vec(),
        value.to_be_bytes()[8 - width..].to_vec(),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use fuzzpilot_engine::rng::Rng;

    #[test]
    fn literals_are_found_outside_names_and_comments() {
        let text = br#"!strcmp(x509, "a\"\x89\n") /* "no" */ && c == '\'' || n > 0x1F4uL + 7 + 1.5e300 // 999"#;
        let expected: [&[u8]; 5] = [b"a\"\x89\n", b"'", b"500", b"\xf4\x01", b"\x01\xf4"];
        assert_eq!(in_text(text), expected.map(Blob::from));
    }

    #[test]
    fn a_functions_word_is_the_string_before_its_address() {
        let source =
            b"{\"ls\", list}, {\"rm\", 1, remove},\r\n{\"cp\", copy}\nif (f(\"no\")) list (1);";
        assert_eq!(
            beside(&["remove", "list"], source),
            ["rm", "ls"].map(Blob::from)
        );
    }

    #[test]
    fn any_bytes_come_back_from_their_string_literal() {
        let mut rng = Rng::new(1);
        for _ in 0..200 {
            let bytes: Vec<u8> = (0..rng.between(2, 40))
                .map(|_| rng.below(256) as u8)
                .collect();
            let text = format!("f(\"{}\")", bytes.escape_ascii());
            assert!(in_text(&bytes).iter().all(|word| !word.is_empty()));
            assert_eq!(in_text(text.as_bytes()), [Blob(bytes)]);
        }
    }
}
