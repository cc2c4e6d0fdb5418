//! Names what a failed build lacked, and the Debian package that has it.

use crate::sandbox::Sandbox;
use regex::Regex;
use std::path::Path;

/// How shells, compilers, linkers and build systems say that something is missing.
const COMPLAINT: &str = r#"(?m-u)([\w+.-]+): (?:command )?not found$|Can't exec "([\w.-]+)"|'([\w/.+-]+)' file not found|Could NOT find (\w+)|(?:No package|Package|Dependency|Program) ['"]([\w.+-]+)['"],? (?:not found|found|required)|cannot find -l([\w+-]+)"#;
/// Programs whose package has another name. Those that are missing here are packages themselves.
const PROGRAMS: [(&str, &str); 8] = [
    ("aclocal", "automake"),
    ("autoreconf", "autoconf"),
    ("lex", "flex"),
    ("libtoolize", "libtool"),
    ("makeinfo", "texinfo"),
    ("ninja", "ninja-build"),
    ("pkgconfig", "pkg-config"),
    ("yacc", "bison"),
];

/// A clause for an error message, such as `zlib.h is missing (try the package zlib1g-dev)`.
pub fn explain(log: &str, sandbox: &Sandbox, folder: &Path) -> Option<String> {
    let name = missing_in(log)?;
    Some(match package_of(&name, sandbox, folder) {
        Some(package) => format!("{name} is missing (try the package {package})"),
        None => format!("{name} is missing"),
    })
}

/// The last complaint, as a build goes on after those about optional parts.
fn missing_in(log: &str) -> Option<String> {
    let complaint = Regex::new(COMPLAINT).expect("the pattern is valid");
    let last = complaint.captures_iter(log).last()?;
    Some(last.iter().skip(1).flatten().next()?.as_str().to_owned())
}

fn package_of(name: &str, sandbox: &Sandbox, folder: &Path) -> Option<String> {
    let name = name.to_ascii_lowercase();
    if let Some((_, package)) = PROGRAMS.iter().find(|(program, _)| *program == name) {
        return Some(package.to_string());
    }
    let stem = name.trim_start_matches("lib").split(['/', '.']).next()?;
    let stem = stem.replace('+', "[+]");
    let search = |pattern: String| {
        let mut apt = sandbox.command("apt-cache", folder);
        let listing = sandbox.printed(apt.args(["search", "--names-only", &pattern]))?;
        let packages = listing.lines().filter_map(|line| line.split(' ').next());
        packages.min_by_key(|it| it.len()).map(String::from)
    };
    let program = || (!name.contains('.')).then(|| search(format!("^{stem}$")))?;
    search(format!("^(lib)?{stem}[0-9.g-]*-dev$")).or_else(program)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tools_complaint_is_understood() {
        for (log, name) in [
            ("sh: 1: meson: not found\n", "meson"),
            ("a.c:1:10: fatal error: 'x/y.h' file not found", "x/y.h"),
            (
                "Could NOT find Doxygen\nCould NOT find ZLIB (missing: A)",
                "ZLIB",
            ),
            (
                "ERROR: Dependency \"glib-2.0\" not found, tried",
                "glib-2.0",
            ),
            ("No package 'ogg' found", "ogg"),
            ("/usr/bin/ld: cannot find -lbz2: No such file", "bz2"),
        ] {
            assert_eq!(missing_in(log).as_deref(), Some(name));
        }
        assert_eq!(missing_in("error: expected ';'"), None);
    }
}
