//! The words and symbols that the learner tries, and which of them the parser reserves.

use super::oracle::{Oracle, UNKNOWN_WORD, Verdict};
use super::tokens::{Class, Lexicon, Role, Token, join};
use fuzzpilot_engine::lexer::key_of;
use std::cmp::Reverse;
use std::collections::HashSet;

const MAX_WORDS: usize = 2048;
const MAX_WORD_BYTES: usize = 32;
const MAX_KEYWORDS: usize = 320;
const MAX_SEED_WORDS: usize = 96;
const MAX_NAME_PLACES: usize = 8;
/// The search for reserved words ends once this many words in a row are ordinary names.
const ORDINARY_RUN: usize = 256;
/// A table holds keywords if one word in this many is reserved.
const RESERVED_ODDS: usize = 4;
#[rustfmt::skip]
const SYMBOLS: &[&str] = &[
    "1", "'a'", "\"a\"", "(", "[", "{", ",", ";", ".", ":", "=", "+", "-", "*", "/", "%", "<", ">",
    "!", "~", "&", "|", "^", "?", "@", "#", "$", "==", "!=", "<=", ">=", "<<", ">>", "&&", "||",
    "..", "...", "::", "->", "=>", "+=", "++", ":=",
];

/// This is the text that was mined from the target's binary, best first.
#[derive(Clone, Copy, Default)]
pub struct Mined<'a> {
    pub words: &'a [Vec<u8>],
    /// Words that stand in the same table.
    pub tables: &'a [Vec<Vec<u8>>],
    pub phrases: &'a [Vec<u8>],
}

/// The text before a name that could be any other, and the token after it.
type NamePlace<'s> = [&'s [u8]; 2];

/// A terminal is a token that the parser may know.
pub(super) struct Terminal {
    pub text: Vec<u8>,
    pub class: Class,
    pub role: Role,
    /// Whether it is a keyword that also serves as a name.
    pub is_soft: bool,
    /// After how many of the swept prefixes it was viable.
    pub fits: u32,
}

/// A vocabulary holds what can be put into an input.
#[derive(Default)]
pub(super) struct Vocabulary {
    /// Mined words that are shaped like names and are not reserved, best first.
    pub words: Vec<Vec<u8>>,
    pub lexicon: Lexicon,
    pub terminals: Vec<Terminal>,
    /// What ends a statement, unless the parser needs nothing there.
    pub terminator: Option<&'static [u8]>,
    /// Values of the seeds that start with a symbol, such as `$1` or `<KEY>`: one for each symbol.
    pub odd_values: Vec<Vec<u8>>,
    mined: HashSet<Class>,
}

fn names_in(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let parts = text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
    parts.filter(|word| (2..=MAX_WORD_BYTES).contains(&word.len()) && !word[0].is_ascii_digit())
}

fn rename(text: &[u8], tokens: &[Token], word: &[u8]) -> Vec<u8> {
    let (mut renamed, mut copied) = (Vec::new(), 0);
    for token in tokens.iter().filter(|t| text[t.bytes.clone()] == *word) {
        renamed.extend([&text[copied..token.bytes.start], UNKNOWN_WORD].concat());
        copied = token.bytes.end;
    }
    [&renamed, &text[copied..]].concat()
}

fn odd_values(seeds: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let is_gap = |byte: &u8| byte.is_ascii_whitespace() || b"()[]{},;".contains(byte);
    let is_odd = |run: &&[u8]| matches!(run, [first, second, ..] if b"#$%&/:<?@".contains(first) && second.is_ascii_alphanumeric());
    let mut values = Vec::from_iter(
        seeds
            .iter()
            .flat_map(|seed| seed.split(is_gap))
            .filter(is_odd),
    );
    values.sort_by_key(|value| value[0]);
    values.dedup_by_key(|value| value[0]);
    values.into_iter().map(Vec::from).collect()
}

impl Vocabulary {
    pub fn new(mined: Mined<'_>) -> Self {
        let mut seen = HashSet::new();
        let words = mined.words.iter().flat_map(|word| names_in(word));
        let words = words.filter(|word| seen.insert(*word)).take(MAX_WORDS);
        let words = Vec::from_iter(words.map(<[u8]>::to_vec));
        Self {
            mined: words.iter().map(|word| key_of(word)).collect(),
            words,
            ..Self::default()
        }
    }

    /// Whether the word is the target's own, and so not a name that an input made up.
    pub fn is_mined(&self, word: &[u8]) -> bool {
        word.len() > 2 && self.mined.contains(&key_of(word))
    }

    /// Finds the keywords and symbols. The oracle must know what is viable.
    pub fn find_terminals(
        &mut self,
        seeds: &[Vec<u8>],
        mined: Mined<'_>,
        oracle: &mut Oracle<'_>,
    ) -> Option<()> {
        let (needed, places) = Self::sort_seed_words(seeds, oracle)?;
        // Lexers that are generated as tables have no words, but messages and token names do.
        let quoted = mined.phrases.iter().flat_map(|phrase| names_in(phrase));
        let token_names = self.words.iter().map(|word| {
            let last_part = word.rsplit(|byte| *byte == b'_').next();
            last_part.unwrap_or(word).to_ascii_lowercase()
        });
        let has_needed = |table: &&Vec<Vec<u8>>| table.iter().any(|word| needed.contains(word));
        let beside_needed = mined.tables.iter().filter(has_needed).flatten();
        let beside_needed = beside_needed.filter(|word| names_in(word).next() == Some(word));
        let lists: [Vec<Vec<u8>>; 4] = [
            needed
                .iter()
                .chain(beside_needed.take(MAX_KEYWORDS))
                .cloned()
                .collect(),
            self.words.clone(),
            quoted.take(MAX_WORDS).map(<[u8]>::to_vec).collect(),
            token_names.filter(|word| word.len() > 1).collect(),
        ];
        let reserved = Self::find_reserved(&places, lists, oracle)?;
        let is_reserved: HashSet<Class> = reserved.iter().map(|word| key_of(word)).collect();
        let is_keyword_table = |table: &&Vec<Vec<u8>>| {
            let is_keyword = |word: &&Vec<u8>| reserved.contains(word) || needed.contains(word);
            let count = table.iter().filter(is_keyword).count();
            count >= 2 && count * RESERVED_ODDS >= table.len()
        };
        let in_tables = mined.tables.iter().filter(is_keyword_table).flatten();
        let in_tables = in_tables.filter(|word| names_in(word).next() == Some(word));
        for word in needed.iter().chain(&reserved).chain(in_tables) {
            if self.terminals.len() < MAX_KEYWORDS && self.lexicon.keywords.insert(key_of(word)) {
                self.add(word, !is_reserved.contains(&key_of(word)));
            }
        }
        let is_keyword =
            |word: &Vec<u8>| self.terminals.iter().any(|keyword| keyword.text == *word);
        self.words
            .retain(|word| !reserved.contains(word) && !is_keyword(word));
        self.find_symbols(seeds, mined, oracle)
    }

    /// Returns the words that the seeds' syntax needs, and where they first use each name.
    fn sort_seed_words<'s>(
        seeds: &'s [Vec<u8>],
        oracle: &mut Oracle<'_>,
    ) -> Option<(Vec<Vec<u8>>, Vec<NamePlace<'s>>)> {
        let (mut seen, mut words, mut renamed) = (HashSet::new(), Vec::new(), Vec::new());
        for seed in seeds {
            let tokens = Lexicon::default().split(seed);
            for (at, token) in tokens.iter().enumerate() {
                let word = &seed[token.bytes.clone()];
                if token.role == Role::Name && words.len() < MAX_SEED_WORDS && seen.insert(word) {
                    let next = tokens.get(at + 1).map_or(0..0, |next| next.bytes.clone());
                    words.push((word, [&seed[..token.bytes.start], &seed[next]]));
                    renamed.push(rename(seed, &tokens, word));
                }
            }
        }
        let (mut needed, mut places) = (Vec::new(), Vec::new());
        for ((word, place), verdict) in words.into_iter().zip(oracle.judge(&renamed)?) {
            match verdict {
                Verdict::Malformed => needed.push(word.to_vec()),
                Verdict::Accepted => places.push(place),
                _ => {}
            }
        }
        Some((needed, places))
    }

    /// Tries the words of each list in place of a name.
    fn find_reserved(
        places: &[NamePlace<'_>],
        lists: [Vec<Vec<u8>>; 4],
        oracle: &mut Oracle<'_>,
    ) -> Option<Vec<Vec<u8>>> {
        let mut refused_at = |[front, next]: [&[u8]; 2], words: &[Vec<u8>]| {
            let texts = Vec::from_iter(words.iter().map(|word| join(word, next)));
            let answers = words.iter().zip(oracle.may_follow(front, &texts)?);
            let refused = answers.filter(|(_, is_viable)| !is_viable);
            Some(Vec::from_iter(refused.map(|(word, _)| word.clone())))
        };
        // The best places take a name, and refuse the most of the likeliest keywords.
        let likeliest = lists.iter().flatten().take(8).cloned();
        let likeliest = Vec::from_iter(likeliest.chain([UNKNOWN_WORD.to_vec()]));
        let mut ranked = Vec::new();
        for &place in places.iter().take(MAX_NAME_PLACES) {
            let refused = refused_at(place, &likeliest)?;
            if !refused.is_empty() && refused.iter().all(|word| word != UNKNOWN_WORD) {
                ranked.push((Reverse(refused.len()), place[0].len(), place));
            }
        }
        ranked.sort_unstable();
        let (mut reserved, mut seen) = (Vec::new(), HashSet::new());
        for mut list in lists.into_iter().filter(|_| !ranked.is_empty()) {
            list.retain(|word| seen.insert(word.clone()));
            for words in list.chunks(ORDINARY_RUN) {
                // One place alone may refuse a name for a reason of its own.
                let mut refused = words.to_vec();
                for (.., place) in ranked.iter().take(2) {
                    refused = refused_at(*place, &refused)?;
                }
                if refused.is_empty() || reserved.len() >= MAX_KEYWORDS {
                    break;
                }
                reserved.extend(refused);
            }
        }
        Some(reserved)
    }

    fn find_symbols(
        &mut self,
        seeds: &[Vec<u8>],
        mined: Mined<'_>,
        oracle: &mut Oracle<'_>,
    ) -> Option<()> {
        let unbroken = |byte: &u8| if *byte == b'\n' { b' ' } else { *byte };
        let one_line = seeds.iter().map(|seed| seed.iter().map(unbroken).collect());
        let verdicts = oracle.judge(&Vec::from_iter(one_line))?;
        let has_lines = verdicts.contains(&Verdict::Malformed);
        let has_semicolons = seeds.iter().any(|seed| seed.contains(&b';'));
        self.terminator = (has_lines.then_some(&b"\n"[..])).or(has_semicolons.then_some(b";"));
        self.lexicon.ignores_lines = self.terminator == Some(b";");

        let is_operator = |word: &&[u8]| {
            (2..=3).contains(&word.len()) && word.iter().all(|b| b"!%&*+-./:<=>?^|~".contains(b))
        };
        let operators = mined.words.iter().map(Vec::as_slice).filter(is_operator);
        let symbols = SYMBOLS.iter().map(|symbol| symbol.as_bytes());
        let mut symbols = Vec::from_iter(symbols.chain(operators.take(32)).chain(self.terminator));
        let odd_values = odd_values(seeds);
        symbols.extend(odd_values.iter().map(Vec::as_slice));
        symbols.sort_unstable();
        symbols.dedup();
        // Anything is viable after the start of a comment.
        let hidden = Vec::from_iter(symbols.iter().map(|s| [s, &b" ) ] = ="[..]].concat()));
        let is_comment = oracle.may_follow(seeds.first()?, &hidden)?;
        for (symbol, _) in symbols.iter().zip(is_comment).filter(|(_, is)| !is) {
            self.add(symbol, false);
        }
        self.odd_values = odd_values;
        Some(())
    }

    fn add(&mut self, text: &[u8], is_soft: bool) {
        let (class, role) = self.lexicon.classify(text);
        self.terminals.push(Terminal {
            text: text.to_vec(),
            class,
            role,
            is_soft,
            fits: 0,
        });
    }
}
