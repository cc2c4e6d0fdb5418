//! Which release of AFL++ is installed.

use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::process;
use fuzzpilot_base::text::without_colours;
use std::io;
use std::path::Path;

/// A release of AFL++.
#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    /// `(4, 4)` for 4.04c.
    pub number: (u32, u32),
    pub name: String,
}

impl Version {
    /// `None` if the program is not AFL++'s.
    pub fn of(
        afl_fuzz: &Path,
        environment: &Environment,
        cancel: &Cancel,
    ) -> io::Result<Option<Self>> {
        // Older releases lack the option, but print their version before they say so.
        let mut command = process::command(afl_fuzz, environment);
        let banner = process::output(command.arg("--version"), b"", cancel)?.stdout;
        Ok(Self::in_banner(&without_colours(&String::from_utf8_lossy(
            &banner,
        ))))
    }

    /// From a banner such as `afl-fuzz++4.04c based on afl`.
    fn in_banner(banner: &str) -> Option<Self> {
        let (_, rest) = banner.split_once("afl-fuzz++")?;
        let name = rest.split_whitespace().next()?;
        let (major, minor) = name.trim_end_matches(char::is_alphabetic).split_once('.')?;
        Some(Self {
            number: (major.parse().ok()?, minor.parse().ok()?),
            name: name.into(),
        })
    }

    /// Whether `-w` takes an instrumented build. It came with 4.31c, where such a build would write
    /// into the target's coverage map.
    pub fn runs_sanitizers(&self) -> bool {
        self.number >= (4, 33)
    }

    /// Whether `-c FILE` also replaces the main target. 4.22a is the branch that became 4.30c.
    pub fn confuses_cmplog(&self) -> bool {
        ((4, 22)..=(5, 2)).contains(&self.number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers() {
        let number = |banner| Version::in_banner(banner).map(|version| version.number);
        assert_eq!(number("afl-fuzz++4.04c based on afl"), Some((4, 4)));
        assert!(number("afl-fuzz++3.14c\n") < Some((4, 4)));
        assert!(number("afl-fuzz++4.40c") > Some((4, 4)));
        assert_eq!(number("afl-fuzz 2.52b by <lcamtuf>"), None);
    }

    #[test]
    fn only_some_releases_confuse_cmplog() {
        let version = |name| Version::in_banner(&format!("afl-fuzz++{name}")).unwrap();
        let confused =
            ["4.21c", "4.30c", "5.02c", "5.03a"].map(|name| version(name).confuses_cmplog());
        assert_eq!(confused, [false, true, true, false]);
    }
}
