//! Matches and samples the regular expressions of tokens.

use super::{Definition, Expr, MAX_NESTING, UNBOUNDED};
use fuzzpilot_engine::lexer::is_word_byte;
use fuzzpilot_engine::rng::Rng;
use std::ops::RangeInclusive;

/// A match is at most this long, so that a `u128` can hold every place where it may end.
const MAX_MATCH_BYTES: usize = 127;
/// How many expressions one match or one sample may visit.
const MAX_STEPS: usize = 4096;
/// How many expressions a pattern may be made from, once its fragments are written out.
const MAX_PARTS: usize = 32_768;
const MAX_SAMPLE_BYTES: usize = 128;
/// A set with more members is a class of characters, and no longer a list of operators.
const MAX_LISTED_BYTES: usize = 24;
/// Grammars list hundreds of Unicode ranges for their letters. A few stand for all.
const MAX_NON_ASCII_ALTERNATIVES: usize = 4;
/// Samples are made of few characters, so that the same names recur.
const PREFERRED_BYTES: &[u8] = b"aabbcx01127AB";

/// A byte set is a class of characters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct ByteSet([u128; 2]);

impl ByteSet {
    pub fn of(is_member: impl Fn(&u8) -> bool) -> Self {
        let mut set = Self::default();
        (0..=u8::MAX)
            .filter(is_member)
            .for_each(|byte| set.add(byte..=byte));
        set
    }

    pub fn add(&mut self, bytes: RangeInclusive<u8>) {
        bytes.for_each(|byte| self.0[usize::from(byte >> 7)] |= 1 << (byte & 127));
    }

    pub fn contains(self, byte: u8) -> bool {
        self.0[usize::from(byte >> 7)] >> (byte & 127) & 1 == 1
    }

    pub fn union(self, other: Self) -> Self {
        Self([self.0[0] | other.0[0], self.0[1] | other.0[1]])
    }

    pub fn complement(self) -> Self {
        Self(self.0.map(|bits| !bits))
    }

    pub fn without(self, other: Self) -> Self {
        self.complement().union(other).complement()
    }

    /// The set of an expression that matches just one byte.
    pub fn from_expr(expr: &Expr) -> Option<Self> {
        let mut set = Self::default();
        match expr {
            Expr::Set(set) => return Some(*set),
            Expr::Text(text) if text.len() == 1 => set.add(text[0]..=text[0]),
            Expr::Choice(items) => {
                for item in items {
                    set = set.union(Self::from_expr(item)?);
                }
            }
            _ => return None,
        }
        Some(set)
    }

    fn len(self) -> usize {
        (self.0[0].count_ones() + self.0[1].count_ones()) as usize
    }

    fn members(self) -> impl Iterator<Item = u8> {
        (0..=u8::MAX).filter(move |&byte| self.contains(byte))
    }

    /// Picks the plainest kind of member that the set has, since those end no string or comment.
    fn sample(self, rng: &mut Rng) -> u8 {
        let kinds: [fn(&u8) -> bool; 4] = [
            |byte| PREFERRED_BYTES.contains(byte),
            u8::is_ascii_alphanumeric,
            |byte| matches!(byte, b' '..=b'~' | b'\n'),
            |_| true,
        ];
        let mut kinds = kinds.into_iter().skip(usize::from(rng.one_in(4)));
        let pick = |kind| {
            rng.pick(&Vec::from_iter(self.members().filter(kind)))
                .copied()
        };
        kinds.find_map(pick).unwrap_or_default()
    }
}

/// A pattern is a regular expression with its fragments written out. Its texts match in any case.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pattern(Expr);

/// Writes fragments out, and simplifies the result.
struct Resolver<'a> {
    definition: &'a Definition,
    open_fragments: Vec<&'a str>,
    parts_left: usize,
}

impl<'a> Resolver<'a> {
    fn resolve(&mut self, expr: &'a Expr, depth: usize) -> Expr {
        if self.parts_left == 0 || depth > 2 * MAX_NESTING {
            return Expr::NEVER;
        }
        self.parts_left -= 1;
        let mut inner = |expr: &'a Expr| self.resolve(expr, depth + 1);
        match expr {
            Expr::Text(text) if text.is_empty() => Expr::EMPTY,
            Expr::Text(text) => Expr::Text(text[..text.len().min(MAX_SAMPLE_BYTES)].to_vec()),
            Expr::Set(set) => self.simple_set(*set),
            Expr::Inline(lexeme) => inner(&lexeme.pattern),
            Expr::Sequence(items) => joined(items.iter().map(inner)),
            Expr::Choice(items) => {
                let choice = merged(items.iter().map(inner));
                ByteSet::from_expr(&choice).map_or(choice, |set| self.simple_set(set))
            }
            Expr::Repeat { item, min, max } => match inner(item) {
                item if item == Expr::NEVER && *min == 0 => Expr::EMPTY,
                item if item == Expr::NEVER || item == Expr::EMPTY => item,
                item => item.repeat(*min, *max),
            },
            // A fragment that holds itself, as a nested comment does, is written without nesting.
            Expr::Name(name) if self.open_fragments.contains(&name.as_str()) => Expr::NEVER,
            Expr::Name(name) => {
                self.open_fragments.push(name);
                let fragment = self.definition.fragments.get(name);
                let resolved = fragment.map_or(Expr::NEVER, |expr| self.resolve(expr, depth + 1));
                self.open_fragments.pop();
                resolved
            }
        }
    }

    /// A set of one letter in both cases becomes text, so that `[iI][fF]` is the keyword `if`.
    fn simple_set(&self, set: ByteSet) -> Expr {
        let few: Vec<u8> = set.members().take(3).collect();
        match few[..] {
            [] => Expr::NEVER,
            [only] => Expr::Text(vec![only]),
            [upper, lower] if upper.eq_ignore_ascii_case(&lower) => Expr::Text(vec![lower]),
            _ if self.definition.ignores_case => Expr::Set(ByteSet::of(|byte| {
                set.contains(byte.to_ascii_lowercase()) || set.contains(byte.to_ascii_uppercase())
            })),
            _ => Expr::Set(set),
        }
    }
}

fn joined(items: impl Iterator<Item = Expr>) -> Expr {
    let mut joined = Vec::new();
    for item in items {
        match (joined.last_mut(), item) {
            (_, item) if item == Expr::NEVER => return item,
            (Some(Expr::Text(text)), Expr::Text(more)) if text.len() < MAX_SAMPLE_BYTES => {
                text.extend(more);
            }
            (_, item) => joined.push(item),
        }
    }
    Expr::sequence(joined)
}

fn merged(items: impl Iterator<Item = Expr>) -> Expr {
    let mut merged = Vec::new();
    for item in items {
        match item {
            Expr::Choice(inner) => merged.extend(inner),
            item => merged.push(item),
        }
    }
    let is_non_ascii = |item: &Expr| matches!(item, Expr::Text(text) if !text.is_ascii());
    let has_class = merged.iter().any(|item| matches!(item, Expr::Set(_)));
    let mut room = MAX_NON_ASCII_ALTERNATIVES * usize::from(!has_class);
    merged.retain(|item| {
        let is_kept = !is_non_ascii(item) || room > 0;
        room = room.saturating_sub(usize::from(is_non_ascii(item)));
        is_kept
    });
    Expr::choice(merged)
}

impl Pattern {
    /// `work_left` is shared by all patterns of a grammar. What is past it matches nothing.
    pub fn new(expr: &Expr, definition: &Definition, work_left: &mut usize) -> Self {
        let allowed = MAX_PARTS.min(*work_left);
        let mut resolver = Resolver {
            definition,
            open_fragments: Vec::new(),
            parts_left: allowed,
        };
        let resolved = resolver.resolve(expr, 0);
        *work_left -= allowed - resolver.parts_left;
        Self(resolved)
    }

    /// Matches `text` with any other words in place of its own.
    pub fn like(text: &[u8]) -> Self {
        let any_word = Expr::Set(ByteSet::of(|&byte| is_word_byte(byte))).repeat(1, UNBOUNDED);
        let runs = text.chunk_by(|&a, &b| is_word_byte(a) == is_word_byte(b));
        let part = |run: &[u8]| match is_word_byte(run[0]) {
            true => any_word.clone(),
            false => Expr::Text(run.to_vec()),
        };
        Self(Expr::Sequence(runs.map(part).collect()))
    }

    /// Whether it matches only the empty text.
    pub fn is_empty(&self) -> bool {
        self.0 == Expr::EMPTY
    }

    /// The alternatives that are plain text, and whether the pattern matches nothing else.
    pub fn texts(&self) -> (Vec<Vec<u8>>, bool) {
        let (mut texts, mut is_complete) = (Vec::new(), true);
        let alternatives = match &self.0 {
            Expr::Choice(alternatives) => alternatives,
            only => std::slice::from_ref(only),
        };
        for alternative in alternatives {
            match alternative {
                Expr::Text(text) => texts.push(text.clone()),
                Expr::Set(set) if set.len() <= MAX_LISTED_BYTES => {
                    texts.extend(set.members().map(|byte| vec![byte]));
                }
                _ => is_complete = false,
            }
        }
        (texts, is_complete)
    }

    /// The length of the longest match at the start of `text`, or 0.
    pub fn longest_match(&self, text: &[u8]) -> usize {
        let text = &text[..text.len().min(MAX_MATCH_BYTES)];
        let ends = advance(&self.0, text, 1, &mut { MAX_STEPS });
        ends.checked_ilog2().unwrap_or(0) as usize
    }

    pub fn matches(&self, text: &[u8]) -> bool {
        !text.is_empty() && self.longest_match(text) == text.len()
    }

    pub fn sample(&self, rng: &mut Rng) -> Option<Vec<u8>> {
        let (mut text, mut pending) = (Vec::new(), vec![&self.0]);
        for _ in 0..MAX_STEPS {
            match pending.pop() {
                None => return Some(text),
                Some(Expr::Text(more)) => text.extend(more),
                Some(Expr::Set(set)) => text.push(set.sample(rng)),
                Some(Expr::Sequence(items)) => pending.extend(items.iter().rev()),
                Some(Expr::Choice(items)) => pending.push(rng.pick(items)?),
                Some(Expr::Repeat { item, min, max }) => {
                    let count = min.saturating_add(rng.below(3) as u32).min(*max) as usize;
                    pending.extend(std::iter::repeat_n(&**item, count.min(MAX_STEPS)));
                }
                Some(Expr::Name(_) | Expr::Inline(_)) => break,
            }
            if text.len() > MAX_SAMPLE_BYTES || pending.len() >= MAX_STEPS {
                break;
            }
        }
        None
    }
}

/// Bit `i` of `starts` says that a match may start at `text[i]`. Returns where matches end.
fn advance(expr: &Expr, text: &[u8], starts: u128, steps_left: &mut usize) -> u128 {
    if starts == 0 || *steps_left == 0 {
        return 0;
    }
    *steps_left -= 1;
    let step = |len: usize, fits: &dyn Fn(&[u8]) -> bool| {
        let places = starts.trailing_zeros() as usize..=starts.ilog2() as usize;
        let places = places.filter(|at| starts >> at & 1 == 1);
        let matches = places.filter(|&at| text.get(at..at + len).is_some_and(fits));
        matches.fold(0, |ends, at| ends | 1 << (at + len))
    };
    let mut inner = |expr: &Expr, starts: u128| advance(expr, text, starts, steps_left);
    match expr {
        Expr::Text(wanted) => step(wanted.len(), &|found| found.eq_ignore_ascii_case(wanted)),
        Expr::Set(set) => step(1, &|found| set.contains(found[0])),
        Expr::Sequence(items) => {
            let go_on = |places, item| Some(inner(item, places)).filter(|&ends| ends != 0);
            items.iter().try_fold(starts, go_on).unwrap_or(0)
        }
        Expr::Choice(items) => (items.iter()).fold(0, |ends, item| ends | inner(item, starts)),
        Expr::Repeat { item, min, max } => {
            let (mut ends, mut latest) = (if *min == 0 { starts } else { 0 }, starts);
            for count in 1..=*max {
                latest = inner(item, latest) & !ends;
                if latest == 0 {
                    break;
                } else if count >= *min {
                    ends |= latest;
                }
            }
            ends
        }
        Expr::Name(_) | Expr::Inline(_) => 0,
    }
}
