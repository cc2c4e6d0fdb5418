//! The harnesses that people wrote, with their seeds and dictionaries.

use super::{Author, Harness};
use crate::folder::{files_below, text_of};
use crate::names;
use crate::project::{self, Compiler, Toolchain, Unit};
use crate::site::Site;
use anyhow::{Result, ensure};
use fuzzpilot_base::files;
use regex::Regex;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

const MAX_SEEDS: usize = 2000;
const MAX_SEED_BYTES: u64 = 1 << 20;
const MAX_HELPERS: usize = 32;
const CORPUS_PARTS: &str = "corpus corpora seed inputs testcases";
/// How build scripts gather their seeds.
const FIND: &str = r#"(?-u)find\s+"?(?:\$\{?SRC\}?/[\w.+-]+/?)?([\w./-]*)"?\s+(?:-type f\s+)?-i?name\s+["']?([\w.*-]+)["']?(?:\s*\|\s*grep -v (\w+))?"#;

/// The harnesses in `sources`. One that the build compiles with several sets of macros is several.
pub fn gather(sources: &[PathBuf], flags: &[String], compiler: &Compiler) -> Result<Vec<Harness>> {
    let (project, site) = (compiler.project, compiler.site);
    let (mut harnesses, mut configured) = (Vec::<Harness>::new(), None);
    for source in sources {
        let mut units = variants(source, &project.compiled);
        if units.is_empty() {
            units.push(Unit::new(source.clone(), flags.to_vec()));
        }
        if compiler.compile(&units[0], Toolchain::Sanitized)?.is_err() {
            if configured.is_none() {
                configured = Some(project.fuzzing_units(site)?);
            }
            let found = variants(source, configured.as_deref().unwrap_or_default());
            units = if found.is_empty() { units } else { found };
        }
        let stem = source.file_stem().unwrap_or_default().to_string_lossy();
        for unit in &units {
            let is_own = |flag: &&String| !units.iter().all(|other| other.flags.contains(flag));
            let values = unit
                .flags
                .iter()
                .filter(is_own)
                .filter_map(|it| it.strip_prefix("-D"));
            let values = values.filter_map(|it| it.rsplit('=').next());
            let mut name = names::for_file(&format!("{stem} {}", Vec::from_iter(values).join(" ")));
            while name.is_empty() || harnesses.iter().any(|other| other.name == name) {
                name += "_2";
            }
            let mut harness = Harness::new(name, Author::Own, unit.clone());
            harness.helpers = helpers(unit, compiler);
            add_kit(&mut harness, &stem, compiler)?;
            harnesses.push(harness);
        }
    }
    Ok(harnesses)
}

fn variants(source: &Path, compiled: &[Unit]) -> Vec<Unit> {
    let mut seen = BTreeSet::new();
    let mut units = Vec::from_iter(compiled.iter().filter(|it| it.source == source).cloned());
    let macros = |unit: &Unit| {
        let flags = unit
            .flags
            .iter()
            .filter(|it| it.starts_with("-D") && *it != "-DPIC");
        Vec::from_iter(flags.cloned())
    };
    units.retain(|unit| seen.insert(macros(unit)));
    units.sort_by_key(macros);
    units
}

/// The sources beside the headers that the harness includes by a relative path.
fn helpers(harness: &Unit, compiler: &Compiler) -> Vec<Unit> {
    let (mut found, mut pending) = (Vec::<Unit>::new(), vec![harness.source.clone()]);
    let mut seen = BTreeSet::new();
    while let Some(file) = pending.pop().filter(|_| found.len() < MAX_HELPERS) {
        let text = text_of(&file);
        let includes = text
            .lines()
            .filter(|it| it.contains("include"))
            .filter_map(|it| it.split('"').nth(1));
        for header in includes.flat_map(|name| file.with_file_name(name).canonicalize()) {
            if !names::is_header(&header) || !seen.insert(header.clone()) {
                continue;
            }
            let beside = ["c", "cc", "cpp"].map(|extension| header.with_extension(extension));
            for source in beside.into_iter().filter(|it| it.is_file()) {
                let is_library = compiler.project.units.iter().any(|it| it.source == source);
                let code = text_of(&source);
                if !is_library && !project::is_harness(&code) && !code.contains(" main(") {
                    found.push(Unit::new(source.clone(), harness.flags.clone()));
                    pending.push(source);
                }
            }
            pending.push(header);
        }
    }
    found
}

/// Adds what lies beside the harness, or in an OSS-Fuzz build's `$OUT`, under the usual names.
fn add_kit(harness: &mut Harness, stem: &str, compiler: &Compiler) -> Result<()> {
    let (project, site) = (compiler.project, compiler.site);
    let (home, out) = (
        harness.unit.source.with_file_name(""),
        project.work.join("out"),
    );
    let mut beside = Vec::from_iter(files::children(&out).chain(files::children(&home)));
    beside.sort();
    let name_of = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
    let is_named = |path: &Path| {
        let name = name_of(path);
        name.match_indices(stem)
            .any(|(at, _)| !name[..at].ends_with(char::is_alphabetic))
    };
    // What bears the harness's name is its own. Without any such, the unnamed ones are meant.
    let choose = |is_kind: &dyn Fn(&Path) -> bool, is_general: &dyn Fn(&Path) -> bool| {
        let named = Vec::from_iter(beside.iter().filter(|it| is_kind(it) && is_named(it)));
        let general = beside.iter().filter(|it| is_kind(it) && is_general(it));
        Vec::from_iter(
            if named.is_empty() {
                general.collect()
            } else {
                named
            }
            .into_iter()
            .cloned(),
        )
    };
    harness.dictionaries = choose(&|it| names::has_extension(it, "dict"), &|_| true);
    for options in choose(&|it| names::has_extension(it, "options"), &|_| false) {
        for (key, value) in text_of(&options)
            .lines()
            .filter_map(|it| it.split_once('='))
        {
            match key.trim().to_ascii_lowercase().as_str() {
                "max_len" => harness.max_len = value.trim().parse().ok().filter(|&it| it > 0),
                "dict" => harness.dictionaries = vec![options.with_file_name(value.trim())],
                _ => {}
            }
        }
    }
    let is_corpus = |path: &Path| path.is_dir() || names::has_extension(path, "zip");
    let is_safe = |file: &Path| {
        [&site.folder.root, &home]
            .iter()
            .any(|it| file.starts_with(it))
    };
    harness.dictionaries.retain(|file| {
        file.canonicalize().is_ok_and(|it| is_safe(&it))
            && fuzzpilot_engine::dictionary::load(file).is_ok()
    });
    let mut seeds = Vec::new();
    for corpus in choose(&is_corpus, &|it| {
        names::has_part(&name_of(it), CORPUS_PARTS)
    }) {
        let own = Some(corpus.join(stem)).filter(|own| own.is_dir());
        match seed_files(own.as_ref().unwrap_or(&corpus), site) {
            // A project's link could lead to any of the user's files.
            Ok(files) => seeds.extend(
                files
                    .iter()
                    .flat_map(|it| it.canonicalize())
                    .filter(|it| is_safe(it)),
            ),
            Err(cause) => site.context.warn(&format!("{cause:#}")),
        }
    }
    let find = Regex::new(FIND)?;
    for script in beside.iter().filter(|it| names::has_extension(it, "sh")) {
        for found in find
            .captures_iter(&text_of(script))
            .filter(|it| !it[1].starts_with('/') && !it[1].contains(".."))
        {
            let pattern = Regex::new(&format!(
                "^{}$",
                regex::escape(&found[2]).replace(r"\*", ".*")
            ))?;
            let files = files_below(&project.copy.join(&found[1]));
            let is_left_out = |file: &Path| {
                found
                    .get(3)
                    .is_some_and(|it| file.to_string_lossy().contains(it.as_str()))
            };
            seeds.extend(files.filter(|it| pattern.is_match(&name_of(it)) && !is_left_out(it)));
        }
    }
    harness.add_seeds(contents(seeds), site)
}

/// The files in a folder, or in a zip archive, which is unpacked for that.
pub fn seed_files(corpus: &Path, site: &Site) -> Result<Vec<PathBuf>> {
    if corpus.is_dir() {
        let walk = WalkDir::new(corpus).follow_links(true).sort_by_file_name();
        let entries = walk
            .into_iter()
            .filter_entry(|it| it.depth() == 0 || !files::is_hidden(it.path()));
        return Ok(entries
            .flatten()
            .map(DirEntry::into_path)
            .filter(|it| it.is_file())
            .collect());
    }
    let name = names::by_content(fs::read(corpus)?);
    let folder = site.folder.made(format!("build/unpacked/{name}"))?;
    let mut unzip = site.sandbox.command("unzip", &folder);
    let complaint = site.sandbox.complaint(unzip.arg("-qo").arg(corpus))?;
    ensure!(
        complaint.is_none(),
        "cannot unpack {corpus:?}: it must be a zip archive, and the package unzip installed"
    );
    Ok(files_below(&folder).collect())
}

/// The content of the smallest files, within the limits.
pub fn contents(mut files: Vec<PathBuf>) -> Vec<Vec<u8>> {
    files.retain(|file| is_fit(file));
    files.sort_by_cached_key(|file| file.metadata().map_or(0, |it| it.len()));
    files.iter().take(MAX_SEEDS).flat_map(fs::read).collect()
}

/// A file's content, unless it is empty or too large for a seed.
pub fn content(file: &Path) -> Option<Vec<u8>> {
    is_fit(file).then(|| fs::read(file).ok())?
}

fn is_fit(file: &Path) -> bool {
    (file.metadata()).is_ok_and(|it| (1..=MAX_SEED_BYTES).contains(&it.len()))
}
