//! An instance's command as a line for a shell.

use super::{Instance, Launch, is_secret};
use fuzzpilot_controller::report::text::steers_display;
use std::ffi::OsStr;

impl Launch {
    /// Secrets appear as `"$NAME"`.
    pub fn shell_line(&self, instance: &Instance) -> String {
        let command = self.command(instance);
        let (mut words, mut settings) = (vec!["env".to_owned()], Vec::new());
        for (name, value) in command.get_envs() {
            let is_hidden = is_secret(&name.to_string_lossy(), &self.config);
            let name = quoted(name);
            match value {
                None => words.push(format!("-u {name}")),
                Some(_) if is_hidden => settings.push(format!("{name}=\"${name}\"")),
                Some(value) => settings.push(format!("{name}={}", quoted(value))),
            }
        }
        words.extend(settings);
        words.push(quoted(command.get_program()));
        words.extend(command.get_args().map(quoted));
        words.join(" ")
    }
}

/// Bytes that a terminal must not get are written in the `$'...'` form.
pub fn quoted(word: &OsStr) -> String {
    let text = word.to_str().filter(|text| !text.contains(steers_display));
    match text.map(shlex::try_quote) {
        Some(Ok(text)) => text.into_owned(),
        _ => format!("$'{}'", word.as_encoded_bytes().escape_ascii()),
    }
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
            let line: Vec<String> = words.iter().map(|word| quoted(OsStr::from_bytes(word))).collect();
            let script = format!("printf '%s\\0' {}", line.join(" "));
            prop_assert!(!script.contains(char::is_control));
            let output = Command::new("bash").args(["-c", &script]).output().unwrap();
            prop_assert_eq!(output.stdout, [words.join(&0), vec![0]].concat());
        }
    }
}
