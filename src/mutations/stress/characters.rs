//! Puts into a text what its reader may not expect: an early end, or a strange character.

use crate::lexer::{Kind, Token};
use crate::mutations::Job;
use crate::operators::Operator;

/// The starts of escapes, characters, numbers and groups, after which a reader looks for more.
#[rustfmt::skip]
const UNFINISHED: &[&[u8]] = &[
    b"\\", b"\\u1", b"\\x", b"\\x{", b"%", b"&", b"&#", b"\"", b"'", b"/*", b"<", b"(", b"[", b"{",
    b"0x", b"1e", b"1.", b"\r", b"\xc3", b"\xe2\x82", b"\xf0\x9f", b"\xf0",
];

#[rustfmt::skip]
const ODD_CHARACTERS: &[&[u8]] = &[
    // Control characters, and the end of a line where none may be.
    b"\0", b"\0", b"\r", b"\n", b"\x7f", b"\x1b",
    // UTF-8 that is cut, stray, too long, a surrogate or out of range.
    b"\xc3", b"\xe2\x82", b"\xf0\x9f", b"\x80", b"\xff", b"\xc0\x80", b"\xed\xa0\x80",
    b"\xf7\xbf\xbf\xbf", b"\xfc\x84\x80\x80\x80\x80",
    // Valid characters of each length, and letters whose other case has another length.
    "é".as_bytes(), "€".as_bytes(), "𐐀".as_bytes(), "\u{10ffff}".as_bytes(), "\u{feff}".as_bytes(),
    "\u{301}".as_bytes(), "ß".as_bytes(), "İ".as_bytes(), "ﬃ".as_bytes(), "ΐ".as_bytes(),
    "\u{212a}".as_bytes(),
    // Escapes and conversions with extreme numbers.
    b"\\0", b"\\777", b"\\xff", b"\\xf0", b"\\x{7fffffff}", b"\\u0000", b"\\ud800", b"\\uffff",
    b"\\u{110000}", b"\\Uffffffff", b"\\99999", b"&#0;", b"&#x110000;", b"%00", b"%n%s%s%s",
    b"%99999d", b"%.999f", b"\\",
];

/// A byte of the token, chosen by `die`: often its start or its end.
fn place_in(token: &Token, die: usize, job: &mut Job<'_>) -> usize {
    match die % 3 {
        0 => token.start(),
        1 => token.end(),
        _ => job.rng.between(token.start(), token.end()),
    }
}

/// Ends the text at or inside a token, often with the start of something else. Or ends only a
/// string there, since its content may go to a second parser.
pub(in crate::mutations) fn cut_text(job: &mut Job<'_>) -> Option<()> {
    let variant = job.rng.below(3 * 2 * UNFINISHED.len());
    let ending = UNFINISHED.get(variant / 3).copied().unwrap_or_default();
    let variant = variant.min(3 * UNFINISHED.len() + variant % 3);
    let is_in_string = job.rng.one_in(2);
    let fits = |token: &Token| !token.is(Kind::Edge) && (token.is_quoted() || !is_in_string);
    let at = job.untried_site(
        Operator::CutText,
        variant * 2 + usize::from(is_in_string),
        fits,
    )?;
    let start = place_in(&job.tokens[at], variant, job);
    let end = match is_in_string {
        true => job.tokens[at..]
            .iter()
            .find(|token| !token.is_quoted())?
            .start(),
        false => job.input.len(),
    };
    job.write(ending);
    job.replace(start..end)
}

/// Inserts a control character, a character of several bytes, broken UTF-8 or an extreme escape.
pub(in crate::mutations) fn odd_character(job: &mut Job<'_>) -> Option<()> {
    let variant = job.rng.below(3 * ODD_CHARACTERS.len());
    // Outside strings and words, nearly all of them are the same syntax error.
    let is_anywhere = job.rng.one_in(3);
    let fits = |token: &Token| is_anywhere | token.is_quoted() | token.is(Kind::Word);
    let at = job.untried_site(Operator::OddCharacter, variant, fits)?;
    let token = job.tokens[at];
    job.write(ODD_CHARACTERS[variant / 3]);
    let start = place_in(&token, variant, job);
    let old = match job.rng.below(4) {
        0 => token.range(),
        _ => start..start,
    };
    job.replace(old)
}
