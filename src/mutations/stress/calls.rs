//! Misuses what a language offers: calls with odd arguments, and things used after their end.

use crate::lexer::{self, Kind, Token, is_word_byte, key_of, pair_key};
use crate::mutations::words::rank_of;
use crate::mutations::{Job, splice};
use crate::operators::Operator;
use crate::playbook::Section;

/// Values of each type that many languages have, with the empty and the extreme ones. A `"` stands
/// for the quote that the input uses.
#[rustfmt::skip]
const ODD_VALUES: &[&str] = &[
    "0", "1", "-1", "0.5", "256", "2147483647", "-2147483648", "4294967296", "9223372036854775807",
    "1e308", "-1e308", "(0/0)", "(1/0)", "\"\"", "\"a\"", "\"é€\"", "\"\\0\"", "\"-1\"", "[]",
    "[1,2]", "[[]]", "{}", "true", "false",
];
/// Each is used only if the target knows the word.
const ODD_WORDS: [&str; 6] = ["null", "nil", "None", "undefined", "this", "self"];
/// How the names of functions and statements start that end, empty, move or resize a thing.
#[rustfmt::skip]
const TEARDOWN_VERBS: [&str; 22] = [
    "abort", "alter", "clear", "close", "collect", "commit", "delete", "destroy", "detach", "drop",
    "free", "gc", "pop", "release", "remove", "reset", "resize", "rollback", "shift", "splice",
    "truncate", "unset",
];
const TEARDOWN_KEYS: [u32; TEARDOWN_VERBS.len()] = {
    let (mut keys, mut at) = ([0; TEARDOWN_VERBS.len()], 0);
    while at < keys.len() {
        keys[at] = key_of(TEARDOWN_VERBS[at].as_bytes());
        at += 1;
    }
    keys
};
/// How many words or statements are drawn in search of one that suits.
const MAX_DRAWS: usize = 16;
/// How many tokens are searched for a verb, or backwards for the start of a call.
const MAX_SEARCH_TOKENS: usize = 12;
const VALUE_VARIANTS: usize = ODD_VALUES.len() + ODD_WORDS.len() + 6;

fn own_name<'a>(job: &mut Job<'a>) -> Option<&'a [u8]> {
    let keywords = job.keywords;
    let is_name =
        |token: &Token| token.starts_value() && token.is(Kind::Word) && !keywords.has(token);
    job.source(is_name).map(|at| job.text_of(at))
}

/// Writes one of [`VALUE_VARIANTS`] values. The last are the input's own, which have its types.
fn write_value(job: &mut Job<'_>, variant: usize) {
    if let Some(value) = ODD_VALUES.get(variant) {
        let head = &job.input[..job.input.len().min(256)];
        let quote = if head.contains(&b'\'') { b"'" } else { b"\"" };
        for byte in value.as_bytes().chunks(1) {
            job.write(if byte == b"\"" { quote } else { byte });
        }
        return;
    }
    let word = ODD_WORDS
        .get(variant - ODD_VALUES.len())
        .map(|word| word.as_bytes());
    let known = word.filter(|word| job.keywords.has_key(key_of(word)));
    let value = known.or_else(|| match job.rng.one_in(2) {
        true => own_name(job),
        false => job.own_operand(),
    });
    job.write(value.unwrap_or(b"0"));
}

/// The key of what the operand at `at` is an argument of, and of its position there.
fn argument_context(tokens: &[Token], at: usize) -> u32 {
    let mut earlier = (at.saturating_sub(MAX_SEARCH_TOKENS)..at).rev();
    let opener = earlier.find(|&open| open + tokens[open].reach() > at);
    opener.map_or(pair_key(tokens, at - 1), |open| {
        let commas = tokens[open..at].iter().filter(|it| it.is(Kind::Comma));
        pair_key(tokens, open).wrapping_add(commas.count() as u32)
    })
}

/// Replaces an argument, or any operand, by an empty or extreme value or one of another type.
pub(in crate::mutations) fn odd_value(job: &mut Job<'_>) -> Option<()> {
    let (tokens, variant) = (job.tokens, job.rng.below(VALUE_VARIANTS));
    let at = job.untried(Operator::OddValue, variant, |job| {
        let at = match job.rng.one_in(3) {
            true => job.site(Token::starts_value)?,
            false => 1 + job.site(|token| token.is_any(&[Kind::Open, Kind::Comma]))?,
        };
        // A bracket behind a word holds arguments, and is no value itself.
        let is_list = tokens[at].is(Kind::Open) && tokens[at - 1].is(Kind::Word);
        let at = if tokens[at].is_quoted() { at - 1 } else { at };
        (tokens[at].starts_value() && !is_list).then(|| (at, argument_context(tokens, at)))
    })?;
    write_value(job, variant);
    job.replace_text(job.operand_at(at))
}

/// A function that the target may know.
#[derive(Clone, Copy)]
struct Callee<'a> {
    name: &'a [u8],
    /// Known if the word is a signature, such as `insert(_,_)`.
    arguments: Option<usize>,
}

impl<'a> Callee<'a> {
    fn of(word: &'a [u8]) -> Option<Self> {
        let len = word.iter().take_while(|&&byte| is_word_byte(byte)).count();
        let (name, rest) = word.split_at(len);
        let arguments = match rest {
            [] => None,
            b"()" => Some(0),
            [b'(', inner @ .., b')'] => Some(inner.split(|&byte| byte == b',').count()),
            _ => return None,
        };
        let starts_with_letter = name.first().is_some_and(u8::is_ascii_alphabetic);
        starts_with_letter.then_some(Self { name, arguments })
    }

    /// Writes the name and the arguments. A method may be a property, which has none.
    fn write(self, job: &mut Job<'_>, is_method: bool) {
        job.write(self.name);
        if is_method && self.arguments.is_none() && job.rng.one_in(3) {
            return;
        }
        job.write(b"(");
        for number in 0..self.arguments.unwrap_or_else(|| job.rng.below(4)) {
            job.write(if number > 0 { b"," } else { b"" });
            let variant = job.rng.below(VALUE_VARIANTS);
            write_value(job, variant);
        }
        job.write(b")");
    }
}

/// The symbol between an object and its method, if the input calls one.
fn member_symbol<'a>(job: &mut Job<'a>) -> Option<&'a [u8]> {
    let input = job.input;
    let is_member = |token: &Token| {
        let is_between_words = token.start() > 0
            && is_word_byte(input[token.start() - 1])
            && input.get(token.end()).is_some_and(u8::is_ascii_alphabetic);
        is_between_words && !token.is_quoted() && matches!(&input[token.range()], b"." | b":")
    };
    job.source(is_member).map(|at| job.text_of(at))
}

/// Writes something to call a method on: a name of the input, a class of the target or a value.
fn write_receiver(job: &mut Job<'_>) {
    let is_class = |word: &&[u8]| {
        matches!(word, [b'A'..=b'Z', b'a'..=b'z', ..]) && word.iter().all(u8::is_ascii_alphanumeric)
    };
    let name = match job.rng.below(4) {
        0 => (0..MAX_DRAWS).find_map(|_| job.vocabulary_word().filter(is_class)),
        1 => own_name(job),
        _ => None,
    };
    let values = ["(1)", "\"abc\"", "[1,2]", "({})"];
    let value = values[job.rng.below(values.len())].as_bytes();
    job.write(name.unwrap_or(value));
}

/// Calls a word of the target with odd arguments: in place of a call or an operand, or as a method
/// in a statement of its own.
pub(in crate::mutations) fn call_word(job: &mut Job<'_>) -> Option<()> {
    let callee = (0..MAX_DRAWS).find_map(|_| Callee::of(job.vocabulary_word()?))?;
    let member = member_symbol(job);
    if let Some(member) = member.filter(|_| job.focus.is_empty() && job.rng.one_in(2)) {
        job.write(b"\n");
        write_receiver(job);
        job.write(member);
        callee.write(job, true);
        job.write(b"\n");
        return job.replace(job.input.len()..job.input.len());
    }
    let (input, tokens) = (job.input, job.tokens);
    let is_called = |token: &Token| token.is(Kind::Word) && input.get(token.end()) == Some(&b'(');
    let call = job.site(is_called).filter(|_| !job.rng.one_in(4));
    let at = call.or_else(|| job.site(Token::starts_value))?;
    let is_method = member.is_some_and(|member| input[..tokens[at].start()].ends_with(member));
    callee.write(job, is_method);
    job.replace_text(job.operand_at(at))
}

/// One of the recipe's words that starts with `verb`. A withheld word is never among them.
fn known_teardown<'a>(job: &mut Job<'a>) -> Option<Callee<'a>> {
    let source = job.word_source;
    let verb = TEARDOWN_VERBS[job.rng.below(TEARDOWN_VERBS.len())].as_bytes();
    let sorted = source.section::<u32>(Section::SortedTokens);
    let at = *sorted.get(rank_of(source, verb) + usize::from(job.rng.one_in(3)))?;
    let word = source.strings(Section::Words).get(at as usize)?;
    Callee::of(word).filter(|_| word.starts_with(verb))
}

/// Ends, empties or resizes something before a statement that may still use it, which may be in a
/// loop or a callback. The new statement is a donor's, or else a call of one of the target's words.
pub(in crate::mutations) fn splice_teardown(job: &mut Job<'_>) -> Option<()> {
    let (input, tokens, donors) = (job.input, job.tokens, job.donors());
    let starts_block = |token: &Token| {
        token.bounds_statement() || token.is(Kind::Open) && input[token.start()] == b'{'
    };
    let after = job
        .site(starts_block)
        .filter(|&at| !tokens[at + 1].ends_group())?;
    let is_teardown = |piece: &std::ops::Range<usize>| {
        let mut head = donors.tokens[piece.clone()].iter().take(MAX_SEARCH_TOKENS);
        head.any(|token| TEARDOWN_KEYS.contains(&token.key))
    };
    let mut draw = |_| Some(job.rng.pick(donors.statements)?.range()).filter(is_teardown);
    match (0..MAX_DRAWS * 2).find_map(&mut draw) {
        Some(piece) => splice::write_tokens(job, &donors, piece, after),
        None => {
            let callee = (0..MAX_DRAWS).find_map(|_| known_teardown(job))?;
            let name = own_name(job)?;
            match member_symbol(job) {
                Some(member) => {
                    [name, member].iter().for_each(|part| job.write(part));
                    callee.write(job, false);
                }
                None => [callee.name, b"(", name, b")"]
                    .iter()
                    .for_each(|part| job.write(part)),
            }
        }
    }
    let has_semicolons = lexer::ends_with_semicolon(input);
    job.write(if has_semicolons { b";" } else { b"\n" });
    let at = tokens[after + 1].start();
    job.replace_text(at..at)
}
