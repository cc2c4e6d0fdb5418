//! A token and the few spellings with which it is written.

use crate::definition::Pattern;
use fuzzpilot_engine::lexer::is_word_byte;
use fuzzpilot_engine::rng::Rng;

/// Few names make it likely that a use meets its definition.
const MAX_NAMES: usize = 4;
const NAMES: [&str; 10] = ["a", "b", "c", "x", "A", "B", "X", "abc", "Abc", "ABC"];
/// Random samples seldom hit the values that code treats specially.
const VALUES: [&str; 12] = [
    "0",
    "1",
    "2",
    "10",
    "255",
    "2147483647",
    "1.5",
    "1e9",
    "0x10",
    "\"a\"",
    "'a'",
    "\"\"",
];
const MAX_SAMPLES: usize = 8;
const MAX_DRAWS: usize = 24;
const MAX_LEARNED_SPELLINGS: usize = 8;
const MAX_TEXTS: usize = 1024;

/// A token is a terminal symbol.
pub(crate) struct Token {
    pub spellings: Vec<Vec<u8>>,
    /// All that the token matches, unless that is just its spellings.
    pub pattern: Option<Pattern>,
    /// The spellings to try, until the target has confirmed some.
    pub guesses: Vec<Vec<u8>>,
    /// How many of the spellings come from the seeds.
    learned: usize,
    pub is_name: bool,
    /// No space may follow it.
    pub is_tight: bool,
}

impl Token {
    pub(super) fn new(pattern: Pattern, is_tight: bool, guesses: &[Vec<u8>]) -> Self {
        let (mut spellings, is_complete) = pattern.texts();
        spellings.truncate(MAX_TEXTS);
        let matches = |text: &&str| pattern.matches(text.as_bytes());
        let is_name = !is_complete && ["zqx", "Zqx", "ZQX"].iter().any(matches) && !matches(&"z q");
        if is_name {
            spellings.extend(
                NAMES
                    .into_iter()
                    .filter(matches)
                    .take(MAX_NAMES)
                    .map(Vec::from),
            );
        } else if !is_complete {
            spellings.extend(VALUES.into_iter().filter(matches).map(Vec::from));
        }
        if !is_complete && (!is_name || spellings.is_empty()) {
            let (mut rng, enough) = (Rng::new(0), spellings.len() + MAX_SAMPLES);
            for sample in (0..MAX_DRAWS).filter_map(|_| pattern.sample(&mut rng)) {
                if spellings.len() < enough && !spellings.contains(&sample) {
                    spellings.push(sample);
                }
            }
        }
        let guesses = match guesses {
            // A target takes any nonsense for a name, so it can't confirm one.
            _ if is_name => Vec::new(),
            [_, ..] if !is_complete => [&spellings, guesses].concat(),
            _ => guesses.to_vec(),
        };
        Self {
            spellings,
            pattern: (!is_complete).then_some(pattern),
            guesses,
            learned: 0,
            is_name,
            is_tight,
        }
    }

    pub(super) fn learn(&mut self, spelling: &[u8]) {
        let mut known = self.spellings.iter().chain(&self.guesses);
        let is_settled = self.pattern.is_none() && self.guesses.is_empty();
        if is_settled
            || self.learned == MAX_LEARNED_SPELLINGS
            || known.any(|text| text.eq_ignore_ascii_case(spelling))
        {
            return;
        }
        // No guess was right, so the token is likely a class of words with the same marks around them.
        self.pattern.get_or_insert_with(|| Pattern::like(spelling));
        if !self.guesses.is_empty() {
            self.guesses.push(spelling.to_vec());
        }
        self.spellings.push(spelling.to_vec());
        self.learned += 1;
    }

    /// Whether a space goes after the token when it is written as `spelling`.
    pub fn needs_space(&self, spelling: &[u8]) -> bool {
        !self.is_tight
            && spelling
                .last()
                .is_some_and(|last| !last.is_ascii_whitespace())
    }

    /// Whether the token is one of a few fixed words.
    pub fn is_keyword(&self) -> bool {
        let is_word =
            |text: &Vec<u8>| text.len() > 1 && text.iter().all(|&byte| is_word_byte(byte));
        self.pattern.is_none() && self.spellings.iter().all(is_word)
    }
}
