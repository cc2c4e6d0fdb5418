//! The list of libraries in `AFL_CUSTOM_MUTATOR_LIBRARY`, which may name others beside ours.

use fuzzpilot_base::environment::Environment;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

pub const VARIABLE: &str = "AFL_CUSTOM_MUTATOR_LIBRARY";

/// The libraries, in the order in which AFL++ calls their hooks.
pub fn paths(environment: &Environment) -> Vec<&Path> {
    let list = environment.get(OsStr::new(VARIABLE)).into_iter();
    let paths = list.flat_map(|list| list.as_bytes().split(|byte| b";:,".contains(byte)));
    let paths = paths.filter(|path| !path.is_empty());
    paths.map(|path| OsStr::from_bytes(path).as_ref()).collect()
}

/// Whether an item of the list is `library`, or another copy of FuzzPilot.
pub fn is_ours(path: &Path, library: &Path) -> bool {
    library.ends_with(path) || path.ends_with("libfuzzpilot.so")
}

/// The list as the user gave it, from the content of `/proc/self/environ`.
///
/// afl-fuzz overwrites the separators with zeros as it loads the list, so the variable shows only
/// the first library, and the others look like variables without a name.
pub fn as_given(environ: &[u8]) -> Option<OsString> {
    let prefix = format!("{VARIABLE}=");
    let mut pieces = environ.split(|&byte| byte == 0);
    let first = pieces.find_map(|piece| piece.strip_prefix(prefix.as_bytes()))?;
    let is_variable = |piece: &[u8]| {
        let text = String::from_utf8_lossy(piece);
        (text.split_once('=')).is_some_and(|(name, _)| !name.contains('/'))
    };
    let others = pieces.take_while(|piece| !is_variable(piece));
    let mut paths: Vec<&[u8]> = [first].into_iter().chain(others).collect();
    paths.retain(|path| !path.is_empty());
    Some(OsString::from_vec(paths.join(&b';')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_afl_fuzz_has_cut_is_whole_again() {
        for rest in ["", "B=1\0c.so\0"] {
            let environ = format!("A=1\0{VARIABLE}=a.so\0\0/x=y/b.so\0c.so,d.so\0{rest}");
            let list = as_given(environ.as_bytes()).unwrap();
            let environment = Environment::from([(VARIABLE.into(), list)]);
            let expected = ["a.so", "/x=y/b.so", "c.so", "d.so"].map(Path::new);
            assert_eq!(paths(&environment), expected);
        }
    }
}
