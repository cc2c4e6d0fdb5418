//! Makes the program of `function.c`, which calls one function of a shared library on each input.

use super::traceable;
use crate::cache::{self, CachedFile};
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::environment::Environment;
use object::{Object, ObjectSymbol, SymbolKind};
use std::fs;
use std::path::{Path, PathBuf};

const TEMPLATE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/function"));
/// Those that the calling convention passes in registers.
const MAX_ARGUMENTS: usize = 6;
const WORDS: [&str; 6] = ["data", "size", "string", "out", "out_size", "&out_size"];
const MAX_SUGGESTIONS: usize = 5;
const MAX_FILE_NAME_CHARS: usize = 100;

/// A call as the user writes it, such as `parse(data, size, 0)`.
#[derive(Debug, PartialEq)]
struct Call<'a> {
    function: &'a str,
    /// Each is one of [`WORDS`], or a decimal number.
    arguments: Vec<String>,
}

impl<'a> Call<'a> {
    fn parse(text: &'a str) -> Result<Self> {
        // A terminated buffer with its length suits both a function of a string and one of a buffer.
        let (function, list) = text.split_once('(').unwrap_or((text, "string, size)"));
        let list = (list.trim_end_matches([' ', ';']).strip_suffix(')'))
            .with_context(|| format!("--function {text:?} lacks its closing bracket"))?;
        let arguments: Vec<String> = list.split(',').map(argument).collect::<Result<_>>()?;
        let count = |word: &str| arguments.iter().filter(|it| *it == word).count();
        ensure!(
            count("data") + count("string") > 0,
            "--function {text:?} does not pass the input: write `data` or `string` where it goes"
        );
        ensure!(
            count("data") == 0 || count("size") > 0,
            "--function {text:?} passes `data` without its `size`: write `string` for a C string"
        );
        ensure!(
            arguments.len() <= MAX_ARGUMENTS,
            "--function passes at most {MAX_ARGUMENTS} arguments"
        );
        Ok(Self {
            function: function.trim(),
            arguments,
        })
    }
}

fn argument(text: &str) -> Result<String> {
    let word = text.trim().to_ascii_lowercase();
    let number = match word.strip_prefix("0x") {
        _ if WORDS.contains(&&*word) => return Ok(word),
        _ if word == "null" => Ok(0),
        Some(digits) => u64::from_str_radix(digits, 16).map(u64::cast_signed),
        None => word.parse(),
    };
    let words = WORDS.join(", ");
    (number.ok().map(|number| number.to_string())).with_context(|| {
        format!(
            "--function cannot pass {:?}: each argument is a number, NULL or one of {words}",
            text.trim()
        )
    })
}

/// Writes the harness to the cache, and returns its path.
pub fn harness(library: &Path, call: &str, environment: &Environment) -> Result<PathBuf> {
    let Call {
        function,
        arguments,
    } = Call::parse(call)?;
    check_exported(library, function)?;
    let call = format!("{function} {}", arguments.join(" "));
    let texts = [
        ("FPCTL-NEEDED-LIBRARY", library.as_os_str()),
        ("FPCTL-FUNCTION-CALL", call.as_ref()),
    ];
    let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || *letter == '_';
    let name = String::from_iter(function.chars().filter(is_plain).take(MAX_FILE_NAME_CHARS));
    let file = CachedFile::new(
        &format!("fuzz_{name}"),
        cache::fill_in(TEMPLATE, &texts)?,
        environment,
    )?;
    file.unpack().map(Path::to_owned)
}

fn check_exported(library: &Path, function: &str) -> Result<()> {
    let content =
        fs::read(library).with_context(|| format!("cannot read the library {library:?}"))?;
    let file = traceable::parse(library, &content)?;
    let symbols = file.dynamic_symbols();
    let functions = symbols.filter(|it| !it.is_undefined() && it.kind() == SymbolKind::Text);
    let mut names = Vec::from_iter(functions.flat_map(|symbol| symbol.name()));
    if names.contains(&function) {
        return Ok(());
    }
    // This also finds the mangled names of a C++ function.
    let wanted = function
        .rsplit("::")
        .next()
        .unwrap_or_default()
        .to_lowercase();
    names.retain(|name| name.to_lowercase().contains(&wanted));
    names.sort_by_key(|name| name.len());
    names.truncate(MAX_SUGGESTIONS);
    let hint = match names.is_empty() {
        true => "`nm -D --defined-only` lists those that it has".into(),
        false => format!("it has {}", names.join(", ")),
    };
    bail!("{library:?} exports no function {function:?}: {hint}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_call_as_people_type_it() {
        let read = |text| {
            Call::parse(text).map(|it| format!("{} {}", it.function, it.arguments.join(" ")))
        };
        assert_eq!(read("parse").unwrap(), "parse string size");
        assert_eq!(
            read(" f (Data,size, NULL, 0x10, -1); ").unwrap(),
            "f data size 0 16 -1"
        );
        for (text, cause) in [
            ("f(data, size", "closing bracket"),
            ("f(const char *text)", "cannot pass"),
            ("f(0)", "does not pass the input"),
            ("f(data)", "without its `size`"),
            ("f(string,0,0,0,0,0,0)", "at most 6"),
        ] {
            assert!(
                read(text).unwrap_err().to_string().contains(cause),
                "{text}"
            );
        }
    }
}
