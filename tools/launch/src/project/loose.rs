//! The units of a project that has no build system.

use super::Unit;
use super::record::Recorded;
use crate::folder::{files_below, text_of, write_if_changed};
use crate::names;
use anyhow::Result;
use regex::Regex;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Every source file, and one in `implementations` for each library that lives in a single header.
pub fn units(root: &Path, implementations: &Path) -> Result<Recorded> {
    let is_wanted = |path: &PathBuf| !path.strip_prefix(root).is_ok_and(names::is_side_code);
    let files = Vec::from_iter(files_below(root).filter(is_wanted));
    let headers = || files.iter().filter(|file| names::is_header(file));
    let folders = headers().flat_map(|header| header.ancestors().skip(1).take(2));
    let folders = BTreeSet::from_iter(folders.filter(|folder| folder.starts_with(root)));
    let mut flags = Vec::from_iter(
        folders
            .iter()
            .map(|it| format!("-idirafter{}", it.display())),
    );
    flags.push(format!("-iquote{}", root.display()));
    let mut sources = Vec::from_iter(files.iter().filter(|it| names::is_source(it)).cloned());
    let switch = Regex::new(r"(?-u)#\s*if(?:def\s+|\s+defined\s*\(?\s*)(\w+_IMPLEMENTATION)\b")?;
    let written = String::from_iter(sources.iter().map(|source| text_of(source)));
    for header in headers() {
        let text = text_of(header);
        if let Some(found) = switch.captures(&text)
            && !written.contains(&format!("define {}", &found[1]))
        {
            let extension = if names::has_extension(header, "h") {
                "c"
            } else {
                "cpp"
            };
            let name = names::by_content(header.as_os_str().as_encoded_bytes());
            let source = implementations.join(name).with_extension(extension);
            let within = header.strip_prefix(root)?.display();
            let code = format!("#define {}\n#include \"{within}\"\n", &found[1]);
            write_if_changed(&source, &code)?;
            sources.push(source);
        }
    }
    let unit = |source: PathBuf| Unit::new(source, flags.clone());
    Ok(Recorded {
        all: sources.into_iter().map(unit).collect(),
        ..Recorded::default()
    })
}
