//! How a project's own tests, examples and documents call its functions.

use super::declarations::Declarations;
use crate::{names, project};
use fuzzpilot_harvest::Tree;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

const MAX_FILE_BYTES: usize = 512 << 10;
const MAX_BYTES: usize = 8 << 20;
const MAX_CALL_BYTES: usize = 2000;
const MAX_CONSTANT_BYTES: usize = 40;
const EXCERPT_LINES: usize = 24;

/// The calls that a project makes of its own public functions.
#[derive(Default)]
pub struct Usage {
    /// The arguments of each call, by the function's short name.
    calls: HashMap<String, Vec<Vec<String>>>,
    constants: BTreeSet<String>,
    /// The files that were read, tests and examples first. Harnesses are not among them.
    texts: Vec<(PathBuf, String)>,
}

impl Usage {
    pub fn read(tree: &Tree, declarations: &Declarations) -> Self {
        let functions = declarations.functions.iter();
        let mut usage = Self {
            calls: functions
                .map(|it| (it.short_name().into(), Vec::new()))
                .collect(),
            constants: declarations.constants.clone(),
            texts: Vec::new(),
        };
        let mut files = Vec::from_iter(tree.files().iter().filter(|file| {
            let path = &file.path;
            names::is_source(path) || names::is_header(path) || names::has_extension(path, "md")
        }));
        files.sort_by_key(|file| !names::is_side_code(&file.path));
        let mut room = MAX_BYTES;
        for file in files {
            let bytes = tree
                .read(file, MAX_FILE_BYTES.min(room))
                .unwrap_or_default();
            room -= bytes.len();
            let text = String::from_utf8_lossy(&bytes).into_owned();
            if !project::is_harness(&text) {
                usage.add_calls(&text);
                usage.texts.push((file.path.clone(), text));
            }
        }
        usage
    }

    fn add_calls(&mut self, code: &str) {
        for open in memchr::memchr_iter(b'(', code.as_bytes()) {
            let before = code[..open].trim_end();
            let rest = before.trim_end_matches(|it: char| it.is_ascii_alphanumeric() || it == '_');
            if let Some(calls) = self.calls.get_mut(&before[rest.len()..]) {
                calls.extend(arguments(&code[open + 1..]));
            }
        }
    }

    pub fn call_count(&self, function: &str) -> usize {
        self.calls.get(function).map_or(0, Vec::len)
    }

    /// The constant that callers most often pass at `place`, among those that `fits`.
    pub fn constant(&self, function: &str, place: usize, fits: fn(&str) -> bool) -> Option<String> {
        let mut counts = BTreeMap::new();
        let arguments = self
            .calls
            .get(function)?
            .iter()
            .filter_map(|it| it.get(place));
        for argument in arguments.filter(|it| self.is_constant(it) && fits(it)) {
            *counts.entry(argument).or_insert(0) += 1;
        }
        let commonest = counts.into_iter().max_by_key(|&(_, count)| count);
        commonest.map(|(argument, _)| argument.clone())
    }

    /// It goes into a harness as it is, so it must be nothing but names, numbers or one literal.
    fn is_constant(&self, argument: &str) -> bool {
        let is_term = |term: &str| {
            term == "NULL" || term.parse::<u16>().is_ok() || self.constants.contains(term)
        };
        let is_literal = || {
            let inside = argument
                .strip_prefix('"')
                .and_then(|it| it.strip_suffix('"'));
            inside.is_some_and(|it| {
                it.chars()
                    .all(|it| matches!(it, ' '..='~') && !"\"\\%".contains(it))
            })
        };
        argument.len() <= MAX_CONSTANT_BYTES
            && (argument.split('|').map(str::trim).all(is_term) || is_literal())
    }

    /// The string literals that callers pass to a function, which may be valid inputs.
    pub fn literals(&self, function: &str) -> impl Iterator<Item = Vec<u8>> {
        let arguments = self.calls.get(function).into_iter().flatten().flatten();
        arguments.filter_map(|argument| literals(argument).into_iter().next())
    }

    /// The string literals of the tests and examples.
    pub fn test_literals(&self) -> impl Iterator<Item = Vec<u8>> {
        let tests = self
            .texts
            .iter()
            .filter(|(path, _)| names::is_side_code(path));
        tests.flat_map(|(_, text)| literals(text))
    }

    /// Passages around the first mention of a name in each of a few files.
    pub fn excerpts(&self, name: &str, most: usize) -> String {
        let excerpt = |(path, text): &(PathBuf, String)| {
            let is_code = |line: &str| !line.trim_start().starts_with(['*', '/']);
            let at = text
                .lines()
                .position(|it| is_code(it) && names::mentions(it, name))?;
            let lines = text
                .lines()
                .skip(at.saturating_sub(EXCERPT_LINES / 3))
                .take(EXCERPT_LINES);
            let lines = Vec::from_iter(lines.map(|it| fuzzpilot_base::text::shortened(it, 160)));
            Some(format!("// {}\n{}\n\n", path.display(), lines.join("\n")))
        };
        self.texts.iter().filter_map(excerpt).take(most).collect()
    }
}

/// The arguments of a call, given the code that follows its opening parenthesis.
fn arguments(code: &str) -> Option<Vec<String>> {
    let (mut found, mut start, mut depth) = (Vec::new(), 0, 0);
    let (mut quote, mut is_escaped) = (None, false);
    for (at, byte) in code.bytes().enumerate().take(MAX_CALL_BYTES) {
        match (quote, byte) {
            _ if std::mem::take(&mut is_escaped) => {}
            (Some(_), b'\\') => is_escaped = true,
            (Some(open), _) => quote = Some(open).filter(|&open| open != byte),
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, b'(' | b'{') => depth += 1,
            (None, b')' | b'}') if depth > 0 => depth -= 1,
            (None, b',' | b')') if depth == 0 => {
                found.push(code[start..at].trim().to_owned());
                start = at + 1;
                if byte == b')' {
                    return Some(found);
                }
            }
            _ => {}
        }
    }
    None
}

/// The values of the string literals in code. Those that stand side by side are one.
fn literals(code: &str) -> Vec<Vec<u8>> {
    let (mut found, mut is_joined) = (Vec::<Vec<u8>>::new(), false);
    let mut bytes = code.bytes().peekable();
    while let Some(byte) = bytes.next() {
        if byte != b'"' || bytes.peek() == Some(&b'\'') {
            is_joined &= byte.is_ascii_whitespace();
            continue;
        }
        let mut value = found.pop_if(|_| is_joined).unwrap_or_default();
        while let Some(byte) = bytes.next().filter(|byte| !b"\"\n".contains(byte)) {
            let escaped = (byte == b'\\').then(|| bytes.next()).flatten();
            let mut number = |radix: u32, first: u32| {
                let digit = |_| bytes.next_if(|&it| char::from(it).is_digit(radix));
                let digits = (0..2)
                    .map_while(digit)
                    .filter_map(|it| char::from(it).to_digit(radix));
                digits.fold(first, |sum, digit| sum * radix + digit) as u8
            };
            value.push(match escaped {
                Some(b'n') => b'\n',
                Some(b'r') => b'\r',
                Some(b't') => b'\t',
                Some(b'x') => number(16, 0),
                Some(digit @ b'0'..=b'7') => number(8, u32::from(digit - b'0')),
                other => other.unwrap_or(byte),
            });
        }
        found.push(value);
        is_joined = true;
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    #[test]
    fn only_constants_that_are_safe_to_repeat_are_taken_from_calls() {
        let mut usage = Usage::default();
        usage.calls.insert("f".into(), Vec::new());
        usage.constants.extend(["A".into(), "B".into()]);
        usage.add_calls(r#"f (g(1, 2), A | B, "x\"); y(\""); f(x, A | B, ")"); off(7, 7); f(3, 0"#);
        let constant = |place| usage.constant("f", place, |_| true);
        assert_eq!(
            [0, 1, 2].map(constant),
            [None, Some("A | B".into()), Some("\")\"".into())]
        );
    }

    proptest! {
        #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn joined_literals_give_back_their_bytes(one: Vec<u8>, other: Vec<u8>) {
            let code = format!("f(\"{}\"\n \"{}\", '\"');", one.escape_ascii(), other.escape_ascii());
            prop_assert_eq!(literals(&code), [[one, other].concat()]);
        }
    }
}
