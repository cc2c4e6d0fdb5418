//! The command line of afl-fuzz: reading one, and writing one.

use crate::engine::Engine;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::process::{self, find_program};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The letters that take a value in afl-fuzz's getopt string.
const FLAGS_WITH_VALUE: &[u8] = b"abBceEfFgGiIKlLmMopPrsStTVwx";
/// CoreSight, FRIDA, QEMU, Unicorn, Wine and Nyx: AFL++ gets coverage without a compiler.
pub const BINARY_ONLY_FLAGS: &[u8] = b"AOQUWXY";

/// The command of fpctl that stands in for afl-fuzz. The engine's name follows it.
const INSTANCE_COMMAND: &str = "instance";

/// One of afl-fuzz's options.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flag {
    pub letter: u8,
    pub value: Option<OsString>,
}

impl Flag {
    pub fn new(letter: u8, value: impl Into<OsString>) -> Self {
        Self {
            letter,
            value: Some(value.into()),
        }
    }

    pub fn switch(letter: u8) -> Self {
        Self {
            letter,
            value: None,
        }
    }
}

/// A command line of afl-fuzz, or of another of AFL++'s tools.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AflCommand {
    pub program: PathBuf,
    /// For any but AFL++, the program is fpctl, which takes the same flags.
    pub engine: Engine,
    pub flags: Vec<Flag>,
    /// As it was written; empty if the line names none.
    pub target: PathBuf,
    pub target_args: Vec<OsString>,
}

impl AflCommand {
    /// `argv[0]` is afl-fuzz itself. Flags end at `--` or at the first other word.
    pub fn parse(argv: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let mut words = argv.into_iter().map(Into::into).peekable();
        let (program, mut flags) = (words.next().unwrap_or_default().into(), Vec::new());
        let stands_in = words.next_if(|word| word == INSTANCE_COMMAND);
        let engine = stands_in.and_then(|_| words.next()?.to_str()?.parse().ok());
        while let Some(word) =
            words.next_if(|word| word.len() > 1 && word.as_bytes().starts_with(b"-"))
            && word != "--"
        {
            let letters = &word.as_bytes()[1..];
            let takes_value = |letter| FLAGS_WITH_VALUE.contains(letter);
            let count = (letters.iter().position(takes_value)).unwrap_or(letters.len());
            flags.extend(letters[..count].iter().copied().map(Flag::switch));
            match &letters[count..] {
                [] => {}
                // Its number is optional in AFL++ 5.
                b"L" => flags.push(Flag {
                    letter: b'L',
                    value: words.next_if(|word| word.to_string_lossy().parse::<i64>().is_ok()),
                }),
                &[letter] => flags.extend(words.next().map(|value| Flag::new(letter, value))),
                [letter, value @ ..] => flags.push(Flag::new(*letter, OsStr::from_bytes(value))),
            }
        }
        let target = words.next().unwrap_or_default().into();
        Self {
            program,
            engine: engine.unwrap_or_default(),
            flags,
            target,
            target_args: words.collect(),
        }
    }

    pub fn has(&self, letter: u8) -> bool {
        self.flags.iter().any(|flag| flag.letter == letter)
    }

    /// The values of each use of a flag, in order.
    pub fn values(&self, letter: u8) -> impl Iterator<Item = &OsStr> {
        let given = self.flags.iter().filter(move |flag| flag.letter == letter);
        given.filter_map(|flag| flag.value.as_deref())
    }

    /// The last value of a flag, which is the one that counts.
    pub fn value(&self, letter: u8) -> Option<&str> {
        self.values(letter).last()?.to_str()
    }

    /// Those of the flags that have one of these letters.
    pub fn flags_among(&self, letters: &[u8]) -> Vec<Flag> {
        let is_among = |flag: &&Flag| letters.contains(&flag.letter);
        self.flags.iter().filter(is_among).cloned().collect()
    }

    pub fn to_command(&self, environment: &Environment) -> Command {
        let mut command = process::command(&self.program, environment);
        if self.engine != Engine::Afl {
            command.args([INSTANCE_COMMAND, self.engine.name()]);
        }
        for Flag { letter, value } in &self.flags {
            command.arg(format!("-{}", char::from(*letter))).args(value);
        }
        command.arg("--").arg(&self.target).args(&self.target_args);
        command
    }
}

/// As afl-fuzz finds its target: a bare name in `PATH`, and any other as a file, executable or not.
pub fn find_target(name: &Path, environment: &Environment) -> Option<PathBuf> {
    match is_bare(name) {
        true => find_program(name, environment),
        false => name.is_file().then(|| name.to_owned()),
    }
}

/// The name by which to find a program that was named in `folder`.
pub fn program_in(folder: &Path, name: &Path) -> PathBuf {
    if is_bare(name) {
        name.to_owned()
    } else {
        folder.join(name)
    }
}

fn is_bare(name: &Path) -> bool {
    !name.as_os_str().as_bytes().contains(&b'/')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> AflCommand {
        AflCommand::parse(line.split(' '))
    }

    #[test]
    fn finds_every_dictionary_and_the_target() {
        for separator in [" -- ", " "] {
            let command = parse(&format!(
                "afl-fuzz -i - -x a -xb@2 -Dx c -dZxd -T -x -oxout{separator}./t -x e @@"
            ));
            assert_eq!(
                command.values(b'x').collect::<Vec<_>>(),
                ["a", "b@2", "c", "d"]
            );
            assert_eq!(command.target, Path::new("./t"));
            assert_eq!(command.target_args, ["-x", "e", "@@"]);
            assert_eq!(
                command.flags[3..5],
                [Flag::switch(b'D'), Flag::new(b'x', "c")]
            );
        }
    }

    #[test]
    fn the_flags_of_version_5_do_not_hide_the_target() {
        for flags in ["-r 60", "-r60", "-L", "-L 0", "-L -1", "-L -r 0"] {
            let command = parse(&format!("afl-fuzz {flags} -i in ./t @@"));
            assert_eq!(command.target, Path::new("./t"), "{flags}");
            assert_eq!(command.value(b'i'), Some("in"), "{flags}");
        }
    }

    #[test]
    fn a_cut_off_line_has_no_target() {
        for line in ["afl-fuzz", "afl-fuzz -x", "afl-fuzz -i in --"] {
            assert_eq!(parse(line).target, Path::new(""));
        }
        assert_eq!(AflCommand::parse([""; 0]), AflCommand::default());
    }

    #[test]
    fn a_bare_name_is_searched_in_the_given_path() {
        let environment = Environment::from([("PATH".into(), "/absent:/bin".into())]);
        assert_eq!(
            find_target(Path::new("sh"), &environment),
            Some("/bin/sh".into())
        );
        assert_eq!(find_target(Path::new("sh"), &Environment::new()), None);
        assert_eq!(find_target(Path::new("./sh"), &environment), None);
        assert_eq!(
            find_target(Path::new("/bin/sh"), &Environment::new()),
            Some("/bin/sh".into())
        );
    }
}
