//! What the readers of one source file report.

/// Longer words are messages or data.
pub(super) const MAX_WORD_BYTES: usize = 40;
/// Longer lists are dictionaries of something else, such as glyph names, so their start will do.
pub(super) const MAX_LIST_WORDS: usize = 256;

/// How the source gave a list's words.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Origin {
    /// Compared one character at a time, in one condition or macro call.
    Spelled,
    /// Put together from nested `switch` and `if` statements, which may also be unrelated.
    Nested,
    /// Four characters, in the order in which they are read.
    Tags,
    /// Numbers that spell four characters. Their byte order is unknown, and given as big-endian.
    NumericTags,
    /// Other magic numbers, also given as big-endian.
    Numbers,
    /// Strings that one function compares with.
    Compared,
    /// The strings of one initialiser.
    Table,
    /// The members of one enum, without their common prefix.
    Enum,
}

/// Words that stand together in the source.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct List {
    pub origin: Origin,
    pub words: Vec<Vec<u8>>,
}

impl List {
    pub fn new(origin: Origin) -> Self {
        let words = Vec::new();
        Self { origin, words }
    }

    pub fn add(&mut self, word: Vec<u8>) {
        let has_content = word.iter().any(|byte| !b"\0 \t\r\n".contains(byte));
        if has_content && word.len() <= MAX_WORD_BYTES && self.words.len() < MAX_LIST_WORDS {
            self.words.push(word);
        }
    }

    /// Moves the words so far, if there are any, into a list of their own.
    pub fn finish(&mut self, lists: &mut Vec<Self>) {
        if !self.words.is_empty() {
            lists.push(std::mem::replace(self, Self::new(self.origin)));
        }
    }
}
