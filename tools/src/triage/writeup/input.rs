//! An input on a page: to look at, and to make again.

use super::markdown::{block, code};
use base64::prelude::{BASE64_STANDARD, Engine};
use fuzzpilot_base::shell;
use fuzzpilot_base::text::count;
use sha2::{Digest, Sha256};

const MAX_SHOWN_BYTES: usize = 1024;
const MAX_PRINTF_BYTES: usize = 256;
/// As base64 it leaves room for the rest of the page in a GitHub issue's 65,536 characters.
const MAX_EMBEDDED_BYTES: usize = 16 << 10;
const DUMP_WIDTH: usize = 16;

/// `file` is the name to write, as a shell's word.
pub fn paragraphs(input: &[u8], file: &str) -> Vec<String> {
    let mut parts = Vec::new();
    let shown = &input[..input.len().min(MAX_SHOWN_BYTES)];
    if shown.len() < input.len() {
        parts.push(format!("Its first {} bytes:", count(shown.len() as u64)));
    }
    let is_text = |byte: &u8| matches!(byte, b' '..=b'~' | b'\n' | b'\t');
    if shown.iter().all(is_text) && !shown.trim_ascii().is_empty() {
        parts.push(block("text", &String::from_utf8_lossy(shown)));
    } else if !shown.is_empty() {
        parts.push(block("text", &hex_dump(shown)));
    }
    match printing_command(input) {
        Some(command) => {
            parts.push("To recreate it:".into());
            // The page's one `sh` block is the command that shows the bug.
            parts.push(block("bash", &format!("{command} > {file}")));
        }
        None => parts.push(format!(
            "It is over {} KiB, too large for this page: the file must go with the report.",
            MAX_EMBEDDED_BYTES >> 10
        )),
    }
    let digest = hex::encode(Sha256::digest(input));
    parts.push(format!("SHA-256: {}", code(&digest)));
    parts
}

fn printing_command(input: &[u8]) -> Option<String> {
    if input.len() <= MAX_PRINTF_BYTES {
        return Some(shell::printf(input));
    }
    (input.len() <= MAX_EMBEDDED_BYTES)
        .then(|| format!("echo {} | base64 -d", BASE64_STANDARD.encode(input)))
}

fn hex_dump(bytes: &[u8]) -> String {
    let letter = |&byte: &u8| match byte {
        b' '..=b'~' => char::from(byte),
        _ => '.',
    };
    let row = |(number, bytes): (usize, &[u8])| {
        let digits: String = bytes.iter().map(|byte| format!("{byte:02x} ")).collect();
        let letters: String = bytes.iter().map(letter).collect();
        let (offset, width) = (number * DUMP_WIDTH, DUMP_WIDTH * 3);
        format!("{offset:08x}  {digits:width$} |{letters}|\n")
    };
    bytes.chunks(DUMP_WIDTH).enumerate().map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use std::process::Command;

    #[test]
    fn a_large_input_is_shown_in_part_and_not_embedded() {
        let largest = paragraphs(&[0; MAX_EMBEDDED_BYTES], "input").concat();
        assert!(largest.contains("base64 -d") && largest.len() < 28_000);
        let larger = paragraphs(&[0; MAX_EMBEDDED_BYTES + 1], "input").concat();
        assert!(larger.contains("over 16 KiB") && !larger.contains("base64"));
        assert!(larger.contains("first 1,024 bytes") && larger.contains("000003f0  00 00"));
    }

    proptest! {
        #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn shells_recreate_the_input(input in prop_oneof![
            vec(any::<u8>(), 0..2 * MAX_PRINTF_BYTES),
            r"-?[-%\\'`$!0-9cns\x00\n]{0,12}".prop_map(String::into_bytes),
        ]) {
            let command = printing_command(&input).unwrap();
            prop_assert!(!command.contains(char::is_control));
            for shell in ["sh", "bash"] {
                let output = Command::new(shell).args(["-c", &command]).output().unwrap();
                prop_assert_eq!(&output.stdout, &input);
            }
        }
    }
}
