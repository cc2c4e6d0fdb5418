//! Finds words that code compares one character at a time, and that no binary therefore holds.

use super::lexer::{Kind, Token, is_name_byte};
use super::list::{List, MAX_WORD_BYTES, Origin};

/// How far a comparison may be from the one before it, and its index from its operator.
const MAX_GAP_TOKENS: usize = 24;
const MAX_DEPTH: usize = 256;

/// A test of one byte of the input.
struct Comparison {
    byte: u8,
    /// The 1 of `p[1]`, `*(p + 1)` or `PEEK(1)`.
    index: Option<u8>,
    is_equal: bool,
    token: usize,
}

/// What has been matched on the way into a block.
#[derive(Default)]
struct Block {
    outer: Vec<u8>,
    /// The character of the current `case`.
    label: Option<u8>,
}

struct Reader<'a> {
    block: Block,
    enclosing: Vec<Block>,
    /// The comparisons that the current condition needs all of.
    chain: Vec<Comparison>,
    spelled: List,
    nested: List,
    lists: &'a mut Vec<List>,
}

pub(super) fn read(tokens: &[Token], lists: &mut Vec<List>) {
    let mut reader = Reader {
        block: Block::default(),
        enclosing: Vec::new(),
        chain: Vec::new(),
        spelled: List::new(Origin::Spelled),
        nested: List::new(Origin::Nested),
        lists,
    };
    for (at, token) in tokens.iter().enumerate() {
        match (token.kind, token.text) {
            (Kind::Symbol, b"{") => reader.enter_block(),
            (Kind::Symbol, b"}") => reader.leave_block(token.ends_function()),
            (Kind::Symbol, b";") => drop(reader.end_chain()),
            (Kind::Name, b"case" | b"default") => reader.block.label = None,
            (Kind::Character | Kind::Number, _) if at > 0 => reader.read_byte(tokens, at),
            (Kind::String, rest) => reader.read_rest_of_keyword(rest),
            _ => {}
        }
    }
    reader.leave_block(true);
}

impl Reader<'_> {
    fn prefix(&self) -> Vec<u8> {
        [&self.block.outer, self.block.label.as_slice()].concat()
    }

    fn enter_block(&mut self) {
        let mut outer = self.end_chain().unwrap_or_else(|| self.prefix());
        outer.truncate(MAX_WORD_BYTES);
        let inner = Block { outer, label: None };
        let block = std::mem::replace(&mut self.block, inner);
        if self.enclosing.len() < MAX_DEPTH {
            self.enclosing.push(block);
        }
    }

    fn leave_block(&mut self, ends_function: bool) {
        self.end_chain();
        if ends_function {
            self.enclosing.clear();
            self.spelled.finish(self.lists);
            self.nested.finish(self.lists);
        }
        self.block = self.enclosing.pop().unwrap_or_default();
    }

    fn read_byte(&mut self, tokens: &[Token], at: usize) {
        let is_character = tokens[at].kind == Kind::Character;
        let next_is = |text| tokens.get(at + 1).is_some_and(|next| next.is(text));
        if is_character && (tokens[at - 1].is("case") || next_is("=>")) {
            self.block.label = tokens[at].byte();
            if !self.block.outer.is_empty() {
                self.nested.add(self.prefix());
            }
        } else if let Some(comparison) = comparison_at(tokens, at) {
            self.extend_chain(comparison, tokens);
        }
    }

    /// A keyword trie ends in a call such as `case 'e': return rest_is("lse")`.
    fn read_rest_of_keyword(&mut self, rest: &[u8]) {
        let is_word = |text: &[u8]| text.iter().all(|&byte| is_name_byte(byte));
        if self.block.label.is_some() && !rest.is_empty() && is_word(rest) {
            let prefix = self.prefix();
            if is_word(&prefix) && !rest.starts_with(&prefix) {
                self.nested.add([&prefix, rest].concat());
            }
        }
    }

    fn extend_chain(&mut self, next: Comparison, tokens: &[Token]) {
        if let Some(last) = self.chain.last() {
            let gap = &tokens[last.token..next.token];
            let is_near = gap.len() <= MAX_GAP_TOKENS && last.is_equal == next.is_equal;
            let has = |symbol| is_near && gap.iter().any(|token| token.is(symbol));
            // `a != 'x' || b != 'y'` is the negation of `a == 'x' && b == 'y'`.
            let (both, either) = match next.is_equal {
                true => (has("&&"), has("||")),
                false => (has("||"), has("&&")),
            };
            if either && next.index.is_some() && next.index == last.index {
                self.report();
                self.chain.pop();
            } else if either || !both || self.chain.len() == MAX_WORD_BYTES {
                self.end_chain();
            }
        }
        self.chain.push(next);
    }

    /// Returns what the input starts with if the condition holds, where that is known.
    fn end_chain(&mut self) -> Option<Vec<u8>> {
        let is_equal = self.chain.first()?.is_equal;
        if self.chain.iter().all(|link| link.index.is_some()) {
            self.chain.sort_by_key(|link| link.index);
        }
        let word = self.report();
        self.chain.clear();
        word.filter(|_| is_equal)
    }

    /// Adds the chain's words, and returns the first together with what enclosing blocks matched.
    fn report(&mut self) -> Option<Vec<u8>> {
        let are_adjacent = |a: &Comparison, b: &Comparison| match (a.index, b.index) {
            (Some(a), Some(b)) => a.checked_add(1) == Some(b),
            _ => true,
        };
        let bytes = |run: &[Comparison]| Vec::from_iter(run.iter().map(|link| link.byte));
        for run in self
            .chain
            .chunk_by(are_adjacent)
            .filter(|run| run.len() > 1)
        {
            self.spelled.add(bytes(run));
        }
        let first = self.chain.chunk_by(are_adjacent).next()?;
        let prefix = self.prefix();
        let continues = |index: u8| usize::from(index) == prefix.len();
        if prefix.is_empty() || !first[0].index.is_none_or(continues) {
            return Some(bytes(first));
        }
        let word = [prefix, bytes(first)].concat();
        self.nested.add(word.clone());
        Some(word)
    }
}

/// Reads `p[1] == 'a'`, `p[1] != 0x89` or `accept(lexer, 'a')`, whose constant is the token `at`.
fn comparison_at(tokens: &[Token], at: usize) -> Option<Comparison> {
    let (constant, before) = (&tokens[at], &tokens[at - 1]);
    let is_character = constant.kind == Kind::Character;
    let index = if before.is_equality() {
        let operand = tokens[..at - 1].iter().rev().take(MAX_GAP_TOKENS);
        let mut operand = operand.skip_while(|token| token.is(")") || token.is("]"));
        let number = operand.next().filter(|token| token.kind == Kind::Number);
        number.and_then(Token::byte)
    } else {
        let is_last_argument = (before.is("(") || before.is(",")) && tokens.get(at + 1)?.is(")");
        let follows_character = tokens[at.checked_sub(2)?].kind == Kind::Character;
        (is_character && is_last_argument && !follows_character).then_some(None)?
    };
    // Code compares numbers for many reasons, but those in hex beside an index are bytes.
    if !is_character && (index.is_none() || constant.hex_digits().is_none()) {
        return None;
    }
    Some(Comparison {
        byte: constant.byte()?,
        index,
        is_equal: !before.is("!="),
        token: at,
    })
}
