//! Finds programs that a target carries in its own language, such as an interpreter's library.

use super::text::{self, MAX_PHRASE_BYTES};

/// Only the start of a longer text is read.
const MAX_TEXT_BYTES: usize = 64 << 10;
/// A piece ends at the first definition that begins after this many bytes.
const MIN_PIECE_BYTES: usize = 128;
const MAX_PIECE_BYTES: usize = 4096;

/// The definitions in the string at the start of `bytes`, if that is long and reads like code.
pub(super) fn pieces(bytes: &[u8]) -> Vec<Vec<u8>> {
    let head = bytes.iter().take(MAX_TEXT_BYTES);
    let code = &bytes[..head.take_while(|&&byte| text::is_text(byte)).count()];
    let count = |wanted: &[u8]| code.iter().filter(|byte| wanted.contains(byte)).count();
    // A help text or a licence has far fewer brackets, and a table of characters has no lines.
    if code.len() <= MAX_PHRASE_BYTES || count(b"()[]{}<>;=") * 20 < code.len() || count(b"\n") < 4
    {
        return Vec::new();
    }
    let mut pieces: Vec<Vec<u8>> = Vec::new();
    for line in code.split_inclusive(|&byte| byte == b'\n') {
        // An indented line, or one of a single token such as `end`, belongs to what it follows.
        let begins_definition = !line[0].is_ascii_whitespace() && line.trim_ascii().contains(&b' ');
        match pieces.last_mut() {
            Some(piece) if !begins_definition || piece.len() < MIN_PIECE_BYTES => {
                piece.extend_from_slice(line)
            }
            _ => pieces.push(line.to_vec()),
        }
    }
    pieces.retain(|piece| piece.len() <= MAX_PIECE_BYTES);
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_is_cut_between_definitions_and_prose_is_left_out() {
        let definition = format!("def f(a) {{\n{}}}\n", "  a = g(a[0], 1)\n".repeat(9));
        let found = pieces(format!("{}\0more", definition.repeat(4)).as_bytes());
        assert_eq!(found, vec![definition.into_bytes(); 4]);
        let help = "Usage: run the program with a file (or two)\n".repeat(20);
        assert!(pieces(help.as_bytes()).is_empty());
    }
}
