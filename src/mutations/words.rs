//! Operators that change single words, numbers, symbols and strings.

use super::Job;
use super::job::between;
use crate::lexer::{Kind, Token, is_quote};
use crate::playbook::{RecipeView, Section};
use crate::span::Span;

/// Values at which text parsers and arithmetic change their behaviour.
#[rustfmt::skip]
const NUMBERS: &[&str] = &[
    "0", "1", "2", "-1", "-0", "00", "0.0", "0.5", "-1.5", "1e3", "1E-7", "1e308", "1e999", "0x10",
    "0xFFFFFFFF", "127", "128", "255", "256", "1000", "4096", "32767", "65535", "65536", "1114111",
    "2147483647", "2147483648", "-2147483648", "4294967295", "4294967296", "9007199254740993",
    "9223372036854775807", "-9223372036854775808", "18446744073709551616",
];

#[rustfmt::skip]
const SYMBOLS: &[&str] = &[
    "+", "-", "*", "/", "%", "^", "&", "|", "~", "!", "<", ">", "=", "?", ":", ".", ",", ";", "#",
    "@", "$", "==", "!=", "<=", ">=", "<>", "~=", "<<", ">>", "&&", "||", "..", "...", "::", "//",
    "**", "->", "=>", "+=", ":=", "\\", "\n",
];

/// The characters that start a conversion or an escape, the usual ones twice, and what may follow.
const ESCAPES: &[u8] = b"%%%\\\\$&[";
const MODIFIERS: &[u8] = b"0123456789.-+# *^lxu{";

fn is_word(token: &Token) -> bool {
    token.is(Kind::Word)
}

pub(super) fn replace_word(job: &mut Job<'_>) -> Option<()> {
    let at = if job.rng.one_in(4) {
        job.site(|token| token.is_any(&[Kind::Word, Kind::Number]))?
    } else {
        job.site(is_word)?
    };
    let word = job.vocabulary_word()?;
    job.write(word);
    job.replace(job.tokens[at].range())
}

pub(super) fn reuse_word(job: &mut Job<'_>) -> Option<()> {
    let at = job.site(|token| token.is_any(&[Kind::Word, Kind::Number]))?;
    let word = job.own_word()?;
    job.write(word);
    job.replace(job.tokens[at].range())
}

/// Replaces a word by one from the same group or, failing that, by a neighbour in sorted order.
pub(super) fn neighbor_word(job: &mut Job<'_>) -> Option<()> {
    let mut at = job.site(is_word)?;
    let mut word = None;
    if job.word_source.has(Section::Groups) && !job.rng.one_in(4) {
        // Most words are in no group, so try the next few words too.
        let tokens = job.tokens;
        let mut words = (at..tokens.len())
            .take(if job.focus.is_empty() { 16 } else { 1 })
            .filter(|&at| is_word(&tokens[at]));
        if let Some((member, other)) =
            words.find_map(|at| Some((at, word_from_same_group(job, at)?)))
        {
            (at, word) = (member, Some(other));
        }
    }
    // Another library has other members, so `a.b` may need both words changed.
    if let (Some(_), [owner, dot, member, ..]) = (word, &job.tokens[at..])
        && dot.is(Kind::Symbol) & is_word(member) & (member.start() == owner.end() + 1)
        && let Some(other) = job.word_source.strings(Section::GroupWords).pick(job.rng)
        && job.rng.one_in(2)
    {
        job.write(other);
        job.replace(member.range());
    }
    let word = word.or_else(|| sorted_neighbor(job, job.text_of(at)))?;
    job.write(word);
    job.replace(job.tokens[at].range())
}

fn word_from_same_group<'a>(job: &mut Job<'a>, at: usize) -> Option<&'a [u8]> {
    let source = job.word_source;
    let words = source.strings(Section::GroupWords);
    let member = source.look_up(Section::GroupIndex, job.tokens[at].word_key(), job.rng)?;
    if !words.get(member)?.eq_ignore_ascii_case(job.text_of(at)) {
        return None;
    }
    let group = source.section::<Span>(Section::Groups)[member];
    words.get(group.start as usize + job.rng.below(group.len as usize))
}

/// How many of the recipe's words come before `word` when they are sorted.
pub(super) fn rank_of(recipe: RecipeView<'_>, word: &[u8]) -> usize {
    let tokens = recipe.strings(Section::Words);
    let sorted = recipe.section::<u32>(Section::SortedTokens);
    sorted.partition_point(|&at| {
        let token = tokens.get(at as usize);
        token.is_some_and(|token| (token.first(), token) < (word.first(), word))
    })
}

fn sorted_neighbor<'a>(job: &mut Job<'a>, word: &[u8]) -> Option<&'a [u8]> {
    let tokens = job.word_source.strings(Section::Words);
    let sorted = job.word_source.section::<u32>(Section::SortedTokens);
    let rank = rank_of(job.word_source, word);
    let last = (rank + 6).min(sorted.len().checked_sub(1)?);
    tokens.get(sorted[job.rng.between(rank.saturating_sub(6), last)] as usize)
}

/// Inserts one to three words at a token boundary, sometimes with an operand behind them.
pub(super) fn insert_word(job: &mut Job<'_>) -> Option<()> {
    let after = job.site(|_| true)?;
    for number in 0..job.rng.small(3) {
        let word = job.vocabulary_word()?;
        job.write(if number > 0 { b" " } else { b"" });
        job.write(word);
    }
    if job.rng.one_in(3)
        && let Some(operand) = job.own_operand()
    {
        job.write(b" ");
        job.write(operand);
    }
    let at = job.tokens[after].end();
    job.replace_text(at..at)
}

/// Replaces a word wherever it occurs, so that definitions and uses still agree.
pub(super) fn rename(job: &mut Job<'_>) -> Option<()> {
    let at = job.site(is_word)?;
    let (key, word) = (job.tokens[at].key, job.vocabulary_word()?);
    let mut renamed = None;
    for tokens in job.tokens.chunks(64) {
        let mut matches = tokens.iter().rfold(0, |matches, token| {
            matches << 1 | u64::from(token.key == key)
        });
        while matches != 0 && !job.draft.is_full() {
            job.write(word);
            renamed = job
                .replace(tokens[matches.trailing_zeros() as usize].range())
                .or(renamed);
            matches &= matches - 1;
        }
    }
    renamed
}

/// Replaces or extends the content of a string literal, or turns an operand into one.
pub(super) fn fill_string(job: &mut Job<'_>) -> Option<()> {
    let input = job.input;
    let opens_string = |token: &Token| token.is(Kind::Open) && is_quote(input[token.start()]);
    let string = (!job.rng.one_in(4)).then(|| job.site(opens_string));
    let Some(open) = string.flatten() else {
        let at = job.site(Token::starts_value)?;
        let quote = if job.rng.one_in(2) { b"'" } else { b"\"" };
        let word = job.vocabulary_word()?;
        [quote, word, quote].iter().for_each(|part| job.write(part));
        return job.replace(job.operand_at(at));
    };
    let mut content = between(job.tokens, open, open + job.tokens[open].reach());
    if job.rng.one_in(2) {
        content.start = job.rng.between(content.start, content.end);
        content.end = content.start;
    }
    for _ in 0..1 + usize::from(job.rng.one_in(8)) {
        let word = job.vocabulary_word()?;
        job.write(word);
    }
    job.replace(content)
}

/// Puts a few printable characters into a string, or into any other token. Formats, patterns and
/// escapes are small languages of their own, whose words are single characters.
pub(super) fn edit_characters(job: &mut Job<'_>) -> Option<()> {
    let input = job.input;
    let is_in_string = |token: &Token| {
        token.is_quoted() | (token.is(Kind::Close) && is_quote(input[token.start()]))
    };
    let string = (!job.rng.one_in(4)).then(|| job.site(is_in_string));
    let token = job.tokens[string.flatten().or_else(|| job.site(|_| true))?];
    let dice = job.rng.bits().to_le_bytes();
    let from = |list: &[u8], die: u8| list[(usize::from(die) * list.len()) >> 8];
    let printable = |die: u8| b' ' + ((u16::from(die) * 95) >> 8) as u8;
    let (bytes, len) = match dice[0] % 4 {
        0 => ([from(ESCAPES, dice[1]), printable(dice[2]), 0], 2),
        1 => (
            [
                from(ESCAPES, dice[1]),
                from(MODIFIERS, dice[2]),
                printable(dice[3]),
            ],
            3,
        ),
        _ => (
            [printable(dice[1]), printable(dice[2]), 0],
            1 + usize::from(dice[3] < 64),
        ),
    };
    job.draft.write_prefix(bytes, len);
    if token.is(Kind::Close) {
        return job.replace(token.start()..token.start());
    }
    let start = job.rng.between(token.start(), token.end());
    job.replace(match dice[4] % 4 {
        0 => token.range(),
        1 => start..token.end().min(start + 1),
        _ => start..start,
    })
}

/// Turns an operand into an argument of a call.
pub(super) fn wrap_call(job: &mut Job<'_>) -> Option<()> {
    let at = job.site(Token::starts_value)?;
    let operand = job.operand_at(at);
    let name = job.vocabulary_word()?;
    job.write(name);
    job.write(b"(");
    job.write(&job.input[operand.clone()]);
    if job.rng.one_in(3) {
        job.write(b",");
        write_any_operand(job);
    }
    job.write(b")");
    job.replace_text(operand)
}

pub(super) fn write_any_operand(job: &mut Job<'_>) {
    let own = (!job.rng.one_in(3)).then(|| job.own_operand());
    match own.flatten() {
        Some(operand) => job.write(operand),
        None => write_number(job, 0),
    }
}

pub(super) fn change_number(job: &mut Job<'_>) -> Option<()> {
    let number = job
        .site(|token| token.is(Kind::Number))
        .filter(|_| !job.rng.one_in(8));
    let at = number.or_else(|| job.site(Token::starts_operand))?;
    let old = str::from_utf8(job.text_of(at))
        .ok()
        .and_then(|digits| digits.parse().ok());
    write_number(job, old.unwrap_or(0));
    job.replace(job.operand_at(at))
}

fn write_number(job: &mut Job<'_>, near: i64) {
    let value = match job.rng.below(6) {
        0 => near.wrapping_add(job.rng.small(16) as i64),
        1 => near.wrapping_sub(job.rng.small(16) as i64),
        2 => job.rng.small(1 << 17) as i64,
        _ => {
            let number = NUMBERS[job.rng.below(NUMBERS.len())];
            return job.write(number.as_bytes());
        }
    };
    job.write(itoa::Buffer::new().format(value).as_bytes());
}

/// Swaps an operator for another, or extends an operand into an expression.
pub(super) fn change_symbol(job: &mut Job<'_>) -> Option<()> {
    let symbol = SYMBOLS[job.rng.below(SYMBOLS.len())].as_bytes();
    job.write(symbol);
    if job.rng.one_in(2)
        && let Some(at) = job.site(|token| token.is_any(&[Kind::Symbol, Kind::Comma]))
    {
        return job.replace(job.tokens[at].range());
    }
    let operand = job
        .site(Token::starts_operand)
        .map(|at| job.operand_at(at))?;
    if job.rng.one_in(4) {
        return job.replace(operand.start..operand.start);
    }
    write_any_operand(job);
    job.replace_text(operand.end..operand.end)
}

/// Inserts a phrase with its conversions filled in, as a statement or between any two tokens.
pub(super) fn insert_phrase(job: &mut Job<'_>) -> Option<()> {
    let mut rest = job.recipe.strings(Section::Phrases).pick_ranked(job.rng)?;
    while let Some(percent) = memchr::memchr(b'%', rest) {
        job.write(&rest[..percent]);
        let modifiers = rest[percent + 1..]
            .iter()
            .take_while(|byte| b"0123456789.-+#*lhj".contains(byte));
        let end = percent + 1 + modifiers.count();
        match rest.get(end) {
            Some(b'd' | b'i' | b'u' | b'x' | b'X' | b'o' | b'f' | b'g' | b'e') => {
                write_number(job, 0)
            }
            Some(letter) if letter.is_ascii_alphabetic() => {
                let word = job.own_word().unwrap_or(b"a");
                job.write(word);
            }
            _ => job.write(&rest[percent..end]),
        }
        let is_consumed = rest
            .get(end)
            .is_some_and(|byte| byte.is_ascii_alphabetic() || *byte == b'%');
        rest = &rest[end + usize::from(is_consumed)..];
    }
    job.write(rest);
    let statement = job
        .site(Token::bounds_statement)
        .filter(|_| job.rng.one_in(2));
    let after = statement.or_else(|| job.site(|_| true))?;
    if statement.is_some() {
        let separator = job.source(|token| token.is(Kind::Separator));
        job.write(separator.map_or(b"\n", |at| job.text_of(at)));
    }
    let at = job.tokens[after].end();
    job.replace_text(at..at)
}
