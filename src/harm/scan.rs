//! Finds the words of any bytes that could name something for an interpreter to do.

use crate::lexer::looks_like_text;

const MAX_WORD_BYTES: usize = 64;
const MIN_WORD_BYTES: usize = 2;
/// Binary data spells shorter words by chance.
const MIN_BINARY_WORD_BYTES: usize = 4;

/// The identifiers of `bytes`. A URL's scheme and host count as one word, and so does the start
/// of a shell's redirection to an absolute path, as in `>/dev`.
pub(super) fn words(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let shortest = match looks_like_text(bytes) {
        true => MIN_WORD_BYTES,
        false => MIN_BINARY_WORD_BYTES,
    };
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let mut end = 0;
    let next = move || {
        let mut start = end + bytes[end..].iter().position(is_letter)?;
        end = start + bytes[start..].iter().take_while(|b| is_letter(b)).count();
        if let Some(rest) = bytes[end..].strip_prefix(b"://") {
            let is_host = |byte: &&u8| is_letter(byte) || b".-".contains(byte);
            let room = MAX_WORD_BYTES.saturating_sub(end + 3 - start);
            end += 3 + rest.iter().take(room).take_while(is_host).count();
        } else if bytes[..start].ends_with(b">/") {
            start -= 2;
        }
        Some(&bytes[start..end])
    };
    std::iter::from_fn(next).filter(move |word| (shortest..=MAX_WORD_BYTES).contains(&word.len()))
}
