//! Finds out how a parser's tokens are written: from its scanner, from tables, or by guessing.

use super::cursor::{Cursor, is_word_letter, words_of_code};
use super::files::{Files, MAX_PATTERNS_BYTES, MAX_TEXT_BYTES, Source, has_extension, plain_name};
use super::scanner::Scanner;
use super::{guess, lexer};
use crate::ImportError;
use crate::definition::{Definition, Expr};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

const SCANNER_EXTENSIONS: [&str; 8] = ["l", "ll", "lpp", "lxx", "lex", "flex", "re", "re2c"];
const CODE_EXTENSIONS: [&str; 10] = [
    "c", "h", "cc", "cpp", "cxx", "hpp", "inc", "def", "go", "rs",
];
const LEXER_NAME_PARTS: [&str; 5] = ["lex", "scan", "token", "keyword", "kwlist"];
const MAX_UNSPELLED_TOKENS: usize = 8192;
const MAX_SCANNERS: usize = 8;
const MAX_TABLE_FILES: usize = 16;
/// Code that spells fewer of the tokens is no lexer of this parser, and agrees with it by chance.
const MIN_TABLE_TOKENS: usize = 3;
const MAX_LISTED_SPELLINGS: usize = 16;
const MAX_SPELLING_BYTES: usize = 40;
const MAX_CASE_LINES: usize = 32;
const MAX_TABLE_LINE_BYTES: usize = 256;

/// A parser is a definition in which some tokens may not be spelled yet.
#[derive(Default)]
pub(super) struct Parser {
    pub definition: Definition,
    /// What the names of tokens start with in code.
    pub prefix: String,
    /// What error messages call a token, which is often its spelling.
    pub aliases: BTreeMap<String, Vec<u8>>,
    /// The texts that stand beside each token in the code of a lexer.
    pub listed: BTreeMap<String, Vec<Vec<u8>>>,
}

/// These are the names of the tokens that still lack a spelling.
pub(super) struct TokenNames {
    names: Vec<String>,
    prefix: String,
}

impl TokenNames {
    /// The token that a word of code stands for.
    pub fn find(&self, word: &str) -> Option<&str> {
        let forms = [
            word.strip_prefix(&self.prefix),
            Some(word),
            word.strip_prefix("make_"),
        ];
        let place_of = |form: &str| self.names.binary_search_by_key(&form, String::as_str).ok();
        Some(&self.names[forms.into_iter().flatten().find_map(place_of)?])
    }
}

pub(super) fn is_scanner(path: &Path) -> bool {
    has_extension(path, &SCANNER_EXTENSIONS)
}

pub(super) fn may_list_keywords(path: &Path) -> bool {
    let name = plain_name(path);
    let is_code = || has_extension(path, &CODE_EXTENSIONS) || !name.contains('.');
    name.ends_with(".gperf")
        || (LEXER_NAME_PARTS.iter().any(|part| name.contains(part)) && is_code())
}

impl Parser {
    fn token_names(&self) -> TokenNames {
        TokenNames {
            names: self.definition.unspelled_tokens(),
            prefix: self.prefix.clone(),
        }
    }

    /// An error is that of a scanner beside the grammar, if no other fits. The parser is still usable.
    pub fn spell_from_lexers(
        &mut self,
        grammar: &Source,
        files: &Files,
    ) -> Result<(), ImportError> {
        let read_nearest = |fits: fn(&Path) -> bool, max_files: usize, max_bytes: usize| {
            let places = files
                .nearest(&grammar.path, fits)
                .into_iter()
                .take(max_files);
            Vec::from_iter(places.filter_map(|place| files.source(place, max_bytes).ok()))
        };
        let scanners = read_nearest(is_scanner, MAX_SCANNERS, MAX_PATTERNS_BYTES);
        let result = self.spell_from_scanners(&scanners, grammar.path.parent());
        let names = self.token_names();
        if !names.names.is_empty() {
            let tables = read_nearest(may_list_keywords, MAX_TABLE_FILES, MAX_TEXT_BYTES);
            for source in tables.iter().chain(&scanners).chain([grammar]) {
                self.read_table(&source.text, &names);
            }
        }
        result
    }

    /// Of several scanners, the parser's own is the one that returns the most of its tokens.
    fn spell_from_scanners(
        &mut self,
        sources: &[Source],
        folder: Option<&Path>,
    ) -> Result<(), ImportError> {
        let names = self.token_names();
        let (mut best, mut most_tokens, mut result) = (None, 0, Ok(()));
        for source in sources {
            let is_beside = source.path.parent() == folder;
            match Scanner::read(&source.text) {
                Ok(scanner) => {
                    let rules = scanner.rules_for(&names);
                    let tokens =
                        BTreeSet::from_iter(rules.iter().flat_map(|rule| &rule.tokens)).len();
                    if tokens > most_tokens && (is_beside || 2 * tokens > names.names.len()) {
                        (best, most_tokens) = (Some((scanner, rules)), tokens);
                    }
                }
                Err(fault) if is_beside => result = result.and(Err(source.error(fault))),
                Err(_) => {}
            }
        }
        let Some((scanner, rules)) = best else {
            return result;
        };
        self.definition.fragments = scanner.fragments;
        self.definition.ignores_case = scanner.ignores_case;
        lexer::define_tokens(&rules, &mut self.definition);
        Ok(())
    }

    fn read_table(&mut self, code: &str, names: &TokenNames) {
        let is_gperf = code.contains("\n%%") && code.contains("struct") && !code.contains("%token");
        let lines = code
            .lines()
            .filter(|line| line.len() <= MAX_TABLE_LINE_BYTES);
        let mut entries = Vec::from_iter(
            lines
                .clone()
                .filter_map(|line| table_entry(line, is_gperf, names)),
        );
        entries.splice(0..0, switch_entries(lines, names));
        if BTreeSet::from_iter(entries.iter().map(|(token, _)| token)).len() < MIN_TABLE_TOKENS {
            return;
        }
        for (token, spelling) in entries {
            let known = self.listed.entry(token.to_owned()).or_default();
            if known.len() < MAX_LISTED_SPELLINGS && !known.contains(&spelling) {
                known.push(spelling);
            }
        }
    }

    /// Gives every token that has no lexeme yet a guessed one.
    pub fn guess_spellings(mut self) -> Result<Definition, String> {
        let names = self.definition.unspelled_tokens();
        if names.len() > MAX_UNSPELLED_TOKENS {
            return Err(format!(
                "more than {MAX_UNSPELLED_TOKENS} of its tokens have no lexer"
            ));
        }
        let prefix_len = guess::common_prefix(&names).len();
        let guess = |name: &String| {
            let listed = self.listed.get(name).map_or(&[][..], Vec::as_slice);
            let alias = self.aliases.get(name).map(Vec::as_slice);
            guess::lexeme(&name[prefix_len..], alias, listed)
        };
        let mut lexemes = Vec::from_iter(names.iter().map(guess));
        // A target accepts `=` in place of `<=` too, so a token must not try another's spelling.
        let taken = BTreeSet::from_iter(
            lexemes
                .iter()
                .filter_map(|lexeme| lexeme.guesses.first().cloned()),
        );
        for lexeme in &mut lexemes {
            if let Expr::Text(own) = &lexeme.pattern {
                lexeme
                    .guesses
                    .retain(|guess| guess == own || !taken.contains(guess));
            }
        }
        self.definition
            .lexemes
            .extend(names.into_iter().zip(lexemes));
        Ok(self.definition)
    }
}

/// Reads operators from code such as `case '<':`, then `if (peek() == '=')`, then `return LE;`.
fn switch_entries<'a, 'b>(
    lines: impl Iterator<Item = &'b str>,
    names: &'a TokenNames,
) -> Vec<(&'a str, Vec<u8>)> {
    let (mut entries, mut first, mut second) = (Vec::new(), None, None);
    let mut lines_left = 0_usize;
    for line in lines {
        let character = line.as_bytes().windows(3).find_map(|three| match *three {
            [b'\'', symbol, b'\''] if symbol.is_ascii_punctuation() => Some(symbol),
            _ => None,
        });
        if line.trim_start().starts_with("case ") {
            (first, second, lines_left) = (character, None, MAX_CASE_LINES);
        } else {
            (second, lines_left) = (character.or(second), lines_left.saturating_sub(1));
        }
        let words = words_of_code(line);
        let returns = words
            .iter()
            .any(|word| word.to_lowercase().starts_with("ret"));
        if let Some(first) = first.filter(|_| returns && lines_left > 0) {
            let spelling = Vec::from_iter([first].into_iter().chain(second.take()));
            let tokens = words.iter().filter_map(|word| names.find(word));
            entries.extend(tokens.map(|token| (token, spelling.clone())));
        }
    }
    entries
}

/// Reads lines such as `{"while", WHILE},`, `case '(': return LP;` and gperf's `while, WHILE`.
fn table_entry<'a>(
    line: &str,
    is_gperf: bool,
    names: &'a TokenNames,
) -> Option<(&'a str, Vec<u8>)> {
    let mut cursor = Cursor::new(line);
    let before =
        cursor.eat_while(|letter| !"\"',".contains(letter) || (letter == ',' && !is_gperf));
    let spelling = match cursor.peek()? {
        ',' => before.trim_end().into(),
        _ => cursor.quoted().ok()?,
    };
    let is_spelling = |text: &[u8]| text.iter().all(u8::is_ascii_graphic) || text == b"\n";
    let is_format = spelling.len() > 1
        && spelling.contains(&b'%')
        && spelling.iter().any(u8::is_ascii_alphabetic);
    if !(1..=MAX_SPELLING_BYTES).contains(&spelling.len()) || !is_spelling(&spelling) || is_format {
        return None;
    }
    // The token's name may itself be quoted, in a program that writes the table.
    let words = cursor
        .rest()
        .split(|letter| !is_word_letter(letter))
        .filter(|word| !word.is_empty());
    let token = words.take(3).find_map(|word| names.find(word))?;
    Some((token, spelling))
}
