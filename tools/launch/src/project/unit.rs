//! One source file with the flags that decide what it means.

use crate::names;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

/// Flags whose value is a path, joined to them or in the next word.
const PATH_FLAGS: [&str; 5] = ["-I", "-isystem", "-iquote", "-idirafter", "-include"];
/// Other flags whose value may be the next word, which is then no source file.
const VALUE_FLAGS: &str = "-o -MF -MT -MQ -x -Xclang -Xlinker -mllvm -arch";
const KEPT_FLAGS: &str = "-pthread -fno-strict-aliasing -fwrapv -fexceptions -fno-exceptions \
    -fno-rtti -fsigned-char -funsigned-char -fms-extensions -fgnu89-inline";
const KEPT_PREFIXES: [&str; 9] = [
    "-std=", "-march=", "-msse", "-mssse", "-mavx", "-mbmi", "-mfma", "-maes", "-mpclmul",
];

/// A translation unit. Its paths are absolute.
#[derive(Clone, Debug, PartialEq)]
pub struct Unit {
    pub source: PathBuf,
    /// Only flags that are known to be harmless, since libclang gets them outside the sandbox.
    pub flags: Vec<String>,
    pub is_cxx: bool,
}

impl Unit {
    pub fn new(source: PathBuf, flags: Vec<String>) -> Self {
        Self {
            is_cxx: names::is_cxx_source(&source),
            source,
            flags,
        }
    }

    /// The units that a compiler makes of these arguments in `folder`.
    pub fn of_command(folder: &Path, arguments: &[String], is_cxx: bool) -> Vec<Self> {
        let (mut sources, mut flags) = (Vec::new(), Vec::new());
        let mut words = arguments.iter().map(String::as_str);
        while let Some(word) = words.next() {
            let mut value_of = |flag: &str| match &word[flag.len()..] {
                "" => words.next().unwrap_or_default(),
                joined => joined,
            };
            if let Some(flag) = PATH_FLAGS.into_iter().find(|flag| word.starts_with(flag)) {
                let value = value_of(flag);
                let path = folder.join(value).canonicalize();
                flags.push(format!("{flag}{}", path.unwrap_or(value.into()).display()));
            } else if word.starts_with("-D") || word.starts_with("-U") {
                let flag = format!("{}{}", &word[..2], value_of("-D"));
                // This would hide calls of the C library from the sanitizer.
                flags.extend((!flag.contains("_FORTIFY_SOURCE")).then_some(flag));
            } else if names::is_in(word, VALUE_FLAGS) {
                words.next();
            } else if names::is_in(word, KEPT_FLAGS)
                || KEPT_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
            {
                flags.push(word.to_owned());
            } else if !word.starts_with('-') && names::is_source(word.as_ref()) {
                sources.extend(folder.join(word).canonicalize());
            }
        }
        let unit = |source: PathBuf| Self {
            is_cxx: is_cxx || names::is_cxx_source(&source),
            source,
            flags: flags.clone(),
        };
        sources.into_iter().map(unit).collect()
    }

    pub fn include_folders(&self) -> impl Iterator<Item = &Path> {
        let folders = self
            .flags
            .iter()
            .filter_map(|flag| (flag.strip_prefix("-I")).or_else(|| flag.strip_prefix("-isystem")));
        folders.map(Path::new)
    }

    /// Its entry in `compile_commands.json`.
    pub fn to_json(&self) -> Value {
        let (compiler, file) = (["clang", "clang++"], self.source.to_string_lossy());
        let start = [compiler[usize::from(self.is_cxx)], "-c", &file].map(String::from);
        let folder = self.source.with_file_name("");
        json!({
            "directory": folder.to_string_lossy(),
            "file": file,
            "arguments": ([&start[..], &self.flags].concat()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_harmless_flags_are_kept_with_absolute_paths() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        std::fs::write(root.join("a.c"), "").unwrap();
        let line = "-I . -D A=1 -DB -O3 -fplugin=x.so -Xclang -load -std=c89 -MT a.c -c a.c -o a.o";
        let words = Vec::from_iter(line.split(' ').map(String::from));
        let include = format!("-I{}", root.display());
        let flags = [&include, "-DA=1", "-DB", "-std=c89"].map(String::from);
        let expected = Unit::new(root.join("a.c"), flags.into());
        assert_eq!(Unit::of_command(&root, &words, false), [expected]);
    }
}
