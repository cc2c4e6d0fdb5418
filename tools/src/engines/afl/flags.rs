//! afl-fuzz's own flags, as the user passes them on.

use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_campaign::afl::command::{AflCommand, Flag};
use std::path::Path;

/// Splits `text` as a shell would, and reads it as afl-fuzz would.
pub(super) fn parse(text: &str) -> Result<Vec<Flag>> {
    /// Stands where the target would. A flag that lacks its value takes this instead.
    const END: &str = "\0";
    let words =
        shlex::split(text).with_context(|| format!("--afl {text:?} lacks a closing quote"))?;
    let command = AflCommand::parse([vec!["afl-fuzz".into()], words, vec![END.into()]].concat());
    let word = &command.target;
    ensure!(
        word != Path::new(""),
        "the last flag in --afl {text:?} lacks its value: quote the two together"
    );
    ensure!(
        word == Path::new(END),
        "--afl takes flags, and {word:?} is none: put the target after `--`"
    );
    for &Flag { letter, .. } in &command.flags {
        if let Some(reason) = refusal(letter) {
            bail!("--afl cannot pass -{}: {reason}", letter.escape_ascii());
        }
    }
    Ok(command.flags)
}

fn refusal(letter: u8) -> Option<&'static str> {
    Some(match letter {
        b'L' => "AFL++ does not allow MOpt beside a custom mutator, so leave it out",
        b'n' => "FuzzPilot needs coverage, so build the target with afl-clang-fast",
        b'i' | b'o' => "give it to fpctl itself",
        b'M' | b'S' => "fpctl names the instances; -j sets their number",
        b'V' => "use --time",
        _ if !letter.is_ascii_alphabetic() => "afl-fuzz's flags are single letters",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_joined_and_quoted_flags() {
        let expected = [
            Flag::switch(b'D'),
            Flag::new(b't', "50"),
            Flag::new(b'T', "-L 0"),
        ];
        assert_eq!(parse("-Dt50 -T '-L 0'").unwrap(), expected);
        assert_eq!(parse(" ").unwrap(), []);
    }

    #[test]
    fn refuses_with_the_reason() {
        for (text, reason) in [
            ("-L 0", "MOpt"),
            ("-DL0", "MOpt"),
            ("-t", "lacks its value"),
            ("-D ./target", "after `--`"),
            ("-T 'open", "closing quote"),
            ("--help", "single letters"),
            ("-V 5", "--time"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.contains(reason), "{text}: {message}");
        }
    }
}
