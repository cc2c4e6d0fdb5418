//! What afl-fuzz's own command line says about the campaign.

use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::process::find_program;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The letters that take a value in afl-fuzz's getopt string.
const OPTIONS_WITH_VALUE: &[u8] = b"abBceEfFgGiIKlLmMopPsStTVwx";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AflCommand {
    /// Each option's letter and value, in order.
    pub options: Vec<(u8, Option<OsString>)>,
    pub target: Option<OsString>,
    pub target_args: Vec<OsString>,
    /// Each `-x`, with its `@level` if it has one.
    pub dictionaries: Vec<PathBuf>,
    /// Where the value of each `-I` starts: the argument's index and an offset within it.
    pub crash_commands: Vec<(usize, usize)>,
}

impl AflCommand {
    /// `argv[0]` is afl-fuzz itself. Options end at `--` or at the first other word.
    pub fn parse(argv: &[OsString]) -> AflCommand {
        let mut command = AflCommand::default();
        let mut words = argv.iter().enumerate().skip(1).peekable();
        while let Some((index, word)) =
            words.next_if(|(_, word)| word.len() > 1 && word.as_bytes().starts_with(b"-"))
        {
            let letters = word.as_bytes();
            if letters == b"--" {
                break;
            }
            let at = letters
                .iter()
                .position(|letter| OPTIONS_WITH_VALUE.contains(letter));
            let switches = &letters[1..at.unwrap_or(letters.len())];
            command
                .options
                .extend(switches.iter().map(|&letter| (letter, None)));
            let Some(at) = at else { continue };
            let (place, value) = match &letters[at + 1..] {
                [] => match words.next() {
                    Some((index, value)) => ((index, 0), value.as_os_str()),
                    None => break,
                },
                attached => ((index, at + 1), OsStr::from_bytes(attached)),
            };
            command.options.push((letters[at], Some(value.into())));
            match letters[at] {
                b'x' => command.dictionaries.push(value.into()),
                b'I' => command.crash_commands.push(place),
                _ => {}
            }
        }
        command.target = words.next().map(|(_, word)| word.clone());
        command.target_args = words.map(|(_, word)| word.clone()).collect();
        command
    }

    /// The target's file; a bare name is looked up in `PATH`.
    pub fn target_path(&self, environment: &Environment) -> Option<PathBuf> {
        find_target(self.target.as_ref()?.as_ref(), environment)
    }
}

/// As afl-fuzz finds its target: a bare name in `PATH`, and any other as a file, executable or not.
pub fn find_target(name: &Path, environment: &Environment) -> Option<PathBuf> {
    if name.as_os_str().as_bytes().contains(&b'/') {
        name.is_file().then(|| name.to_owned())
    } else {
        find_program(name.as_os_str(), environment)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> AflCommand {
        AflCommand::parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn finds_every_dictionary_and_the_target() {
        for separator in [" -- ", " "] {
            let command = parse(&format!(
                "afl-fuzz -i - -x a -xb@2 -Dx c -dZxd -T -x -oxout{separator}./t -x e @@"
            ));
            assert_eq!(
                command.dictionaries,
                ["a", "b@2", "c", "d"].map(PathBuf::from)
            );
            assert_eq!(command.target, Some("./t".into()));
            assert_eq!(command.target_args, ["-x", "e", "@@"]);
            assert_eq!(
                command.options[3..5],
                [(b'D', None), (b'x', Some("c".into()))]
            );
        }
    }

    #[test]
    fn a_cut_off_line_has_no_target() {
        for line in ["afl-fuzz", "afl-fuzz -x", "afl-fuzz -i in --"] {
            assert_eq!(parse(line).target, None);
        }
        assert_eq!(AflCommand::parse(&[]), AflCommand::default());
    }

    #[test]
    fn a_bare_name_is_searched_in_the_given_path() {
        let environment = Environment::from([("PATH".into(), "/absent:/bin".into())]);
        assert_eq!(
            parse("afl-fuzz sh").target_path(&environment),
            Some("/bin/sh".into())
        );
        assert_eq!(parse("afl-fuzz sh").target_path(&Environment::new()), None);
        assert_eq!(parse("afl-fuzz ./sh").target_path(&environment), None);
        assert_eq!(
            parse("afl-fuzz /bin/sh").target_path(&Environment::new()),
            Some("/bin/sh".into())
        );
    }
}
