//! Finds the library's public headers, and the `#include` lines that bring them all in.

use super::{Compiler, Project, Toolchain, Unit};
use crate::folder::{files_below, text_of};
use crate::names;
use anyhow::{Result, ensure};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

const STANDARD_HEADERS: &str = "setjmp.h stddef.h stdint.h stdio.h stdlib.h string.h";
const PRIVATE_PARTS: &str = "priv internal impl. detail win32 windows compat xcode msvc";
/// An error within a template names the line that uses it only in a note.
const CAUSES: [&str; 3] = ["error: ", "requested here", "required here"];
const MAX_ATTEMPTS: usize = 24;

/// The public interface of a library, as a compiler needs it.
pub struct Headers {
    /// Canonical.
    pub files: BTreeSet<PathBuf>,
    /// The headers that compile together, each with its name for `#include`.
    pub included: Vec<(PathBuf, String)>,
    /// A unit that only includes them.
    pub unit: Unit,
}

impl Headers {
    pub fn find(compiler: &Compiler) -> Result<Self> {
        let (project, site) = (compiler.project, compiler.site);
        let mut files = public_headers(project);
        let is_cxx = project.is_cxx();
        files.retain(|file| is_cxx || names::has_extension(file, "h"));
        let name = if is_cxx { "headers.cpp" } else { "headers.c" };
        let source = site.folder.made("build/search")?.join(name);
        let mut unit = Unit::new(source, project.caller_flags());
        // C would guess that an undeclared function returns `int`, and cut its pointer short.
        unit.flags
            .push("-Werror=implicit-function-declaration".into());
        let standards = project.units.iter().flat_map(|unit| &unit.flags);
        let is_modern = |flag: &&String| flag.contains("++1") || flag.contains("++2");
        let standard = standards
            .filter(|flag| flag.starts_with("-std="))
            .find(is_modern);
        unit.flags.extend(standard.filter(|_| is_cxx).cloned());
        let mut included = Vec::new();
        for file in outermost(&files) {
            included.push((file.clone(), name_for(file, &mut unit)));
        }
        let log = site.folder.log("headers");
        let mut complaints = String::new();
        for _ in 0..MAX_ATTEMPTS {
            let lines = include_lines(included.iter().map(|(_, name)| name.as_str()));
            fs::write(&unit.source, &lines)?;
            let Err(complaint) = compiler.compile(&unit, Toolchain::Plain)? else {
                ensure!(
                    !included.is_empty(),
                    "no public header compiles: see {log:?}"
                );
                return Ok(Self {
                    files,
                    included,
                    unit,
                });
            };
            complaints += &complaint;
            fs::write(&log, &complaints)?;
            // Later errors may only follow from the first.
            let first = lines_named(&complaint, &unit.source).next();
            let line = first.and_then(|number| lines.lines().nth(number - 1));
            included.retain(|(_, name)| line != Some(&format!("#include <{name}>")));
        }
        anyhow::bail!("the public headers do not compile together: see {log:?}")
    }

    pub fn lines(&self) -> String {
        include_lines(self.included.iter().map(|(_, name)| name.as_str()))
    }

    /// The lines for those headers that declare a function of `used`, if all of them are included
    /// by name.
    pub fn lines_for(&self, used: &BTreeSet<&Path>) -> Option<String> {
        let wanted = (self.included.iter()).filter(|(file, _)| used.contains(file.as_path()));
        let names = Vec::from_iter(wanted.map(|(_, name)| name.as_str()));
        (names.len() == used.len()).then(|| include_lines(names.into_iter()))
    }

    /// The numbers of the lines of `source` that a compiler's complaint names.
    pub fn lines_at_fault(complaint: &str, source: &Path) -> BTreeSet<usize> {
        lines_named(complaint, source).collect()
    }
}

/// Old headers often count on the standard ones being included before them.
fn include_lines<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let line = |name: &str| format!("#include <{name}>\n");
    let standard = String::from_iter(STANDARD_HEADERS.split(' ').map(line));
    format!("{standard}\n{}", String::from_iter(names.map(line)))
}

fn lines_named<'a>(complaint: &'a str, source: &Path) -> impl Iterator<Item = usize> + use<'a> {
    let place = format!("{}:", source.display());
    complaint.lines().filter_map(move |line| {
        let (_, rest) = line.split_once(&place)?;
        let is_cause = line.starts_with("In file") || CAUSES.iter().any(|it| rest.contains(it));
        rest.split(':').next()?.parse().ok().filter(|_| is_cause)
    })
}

/// Those that the project installs or, if it installs none, those that do not look private.
fn public_headers(project: &Project) -> BTreeSet<PathBuf> {
    let install = project.work.join("install");
    let headers = files_below(&project.work).filter(|file| names::is_header(file));
    let (installed, own): (Vec<_>, Vec<_>) = headers.partition(|it| it.starts_with(&install));
    let folders = BTreeSet::from_iter(project.units.iter().flat_map(Unit::include_folders));
    let twin = |copy: &PathBuf| {
        let named = own.iter().filter(|it| it.file_name() == copy.file_name());
        let same = named.filter(|it| fs::read(it).ok() == fs::read(copy).ok());
        same.min_by_key(|file| !file.parent().is_some_and(|it| folders.contains(it)))
    };
    let twins = BTreeSet::from_iter(installed.iter().filter_map(twin).cloned());
    if !twins.is_empty() {
        return twins;
    }
    let is_public = |file: &PathBuf| {
        let within = file.strip_prefix(&project.copy);
        within.is_ok_and(|it| {
            !names::is_side_code(it) && !names::has_part(&it.to_string_lossy(), PRIVATE_PARTS)
        })
    };
    let public = BTreeSet::from_iter(own.into_iter().filter(is_public));
    let is_apart = |file: &&PathBuf| file.starts_with(project.copy.join("include"));
    let apart = BTreeSet::from_iter(public.iter().filter(is_apart).cloned());
    if apart.is_empty() { public } else { apart }
}

/// The headers in an order that suits most projects: first those that no other includes, from
/// the top folder down.
fn outermost(files: &BTreeSet<PathBuf>) -> Vec<&PathBuf> {
    let mut inner = BTreeSet::new();
    for file in files {
        for line in text_of(file).lines() {
            let directive = line.trim_start().strip_prefix('#').map(str::trim_start);
            let named =
                directive.and_then(|it| it.strip_prefix("include")?.split(['"', '<', '>']).nth(1));
            let name = named.and_then(|name| Path::new(name).file_name());
            inner.extend(
                name.filter(|&it| Some(it) != file.file_name())
                    .map(PathBuf::from),
            );
        }
    }
    let mut ordered = Vec::from_iter(files);
    let is_inner = |file: &Path| inner.contains(Path::new(file.file_name().unwrap_or_default()));
    ordered.sort_by_key(|file| (is_inner(file), file.components().count()));
    ordered
}

/// The header's name within the nearest include folder. Adds such a folder if there is none.
fn name_for(header: &Path, unit: &mut Unit) -> String {
    let within = unit
        .include_folders()
        .filter_map(|it| header.strip_prefix(it).ok());
    if let Some(name) = within.min_by_key(|name| name.as_os_str().len()) {
        return name.display().to_string();
    }
    let include = header
        .ancestors()
        .take(4)
        .find(|it| it.ends_with("include"));
    let folder = include.or(header.parent()).unwrap_or(header);
    // Given both ways, clang would take the folder for one of the system's.
    unit.flags
        .retain(|flag| *flag != format!("-idirafter{}", folder.display()));
    unit.flags.push(format!("-I{}", folder.display()));
    header
        .strip_prefix(folder)
        .unwrap_or(header)
        .display()
        .to_string()
}
