//! Words for a shell, in lines that people read and paste.

use crate::text::steers_display;
use std::ffi::OsStr;

/// One word of a command line, with nothing in it that a terminal would obey or JSON would refuse.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref();
    let text = word.to_str().filter(|text| !text.contains(steers_display));
    if let Some(Ok(quoted)) = text.map(shlex::try_quote) {
        return quoted.into_owned();
    }
    let bytes = word.as_encoded_bytes();
    // `$(...)` drops the line breaks at its end. `$'...'` keeps them, but older shells lack it.
    if bytes.ends_with(b"\n") {
        return format!("$'{}'", bytes.escape_ascii());
    }
    format!("\"$({})\"", printf(bytes))
}

/// A command that prints exactly these bytes.
pub fn printf(bytes: &[u8]) -> String {
    let spell = |(at, &byte): (usize, &u8)| match byte {
        b'%' => "%%".to_owned(),
        b'\n' => r"\n".to_owned(),
        b'\\' => r"\\".to_owned(),
        // A leading dash would be an option.
        b' '..=b'~' if byte != b'\'' && (at, byte) != (0, b'-') => char::from(byte).to_string(),
        _ => format!(r"\{byte:03o}"),
    };
    let spelled: String = bytes.iter().enumerate().map(spell).collect();
    format!("printf '{spelled}'")
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use std::os::unix::ffi::OsStrExt;
    use std::process::Command;

    proptest! {
        #![proptest_config(Config { cases: 20, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn a_shell_reads_back_every_word(
            words in vec(prop_oneof![vec(1..=255u8, 0..9), vec(32..127u8, 0..9)], 1..30)
        ) {
            let line: Vec<String> = words.iter().map(|word| quote(OsStr::from_bytes(word))).collect();
            let script = format!("printf '%s\\0' {}", line.join(" "));
            prop_assert!(!script.contains(char::is_control));
            let output = Command::new("bash").args(["-c", &script]).output().unwrap();
            prop_assert_eq!(output.stdout, [words.join(&0), vec![0]].concat());
        }
    }
}
