//! Turns a range or a list into commits.

use super::git::{Commit, Repository};
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::text::count;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;

const MAX_COMMITS: usize = 1_000_000;
const MAX_LIST_MIB: u64 = 16;

/// B's line of first parents, oldest first, from the newest commit on it that A contains.
/// That is A itself unless A is on another branch. Without `A..`, from the root.
pub fn of_range(repository: &Repository, range: &str) -> Result<Vec<Commit>> {
    ensure!(
        !range.contains("..."),
        "write the range with two dots, as A..B"
    );
    let or_head = |end| if str::is_empty(end) { "HEAD" } else { end };
    let (old, new) = match range.split_once("..") {
        Some((old, new)) => (Some(or_head(old)), or_head(new)),
        None => (None, range),
    };
    let ends: Vec<&str> = [new].into_iter().chain(old).collect();
    let hashes = repository.resolve_all(&ends)?;
    let mut limits = hashes.clone();
    limits[1..].iter_mut().for_each(|old| old.insert(0, '^'));
    let most = format!("--max-count={MAX_COMMITS}");
    let mut commits = repository.list(&["--first-parent", &most], &limits)?;
    ensure!(
        commits.len() < MAX_COMMITS,
        "the range has {} commits or more: narrow it",
        count(MAX_COMMITS as u64)
    );
    let base = match commits.last() {
        Some(oldest) => oldest.parents.first().cloned(),
        None if hashes[0] == hashes[1] => Some(hashes[0].clone()),
        None => anyhow::bail!("the range {range:?} is empty: put the older commit first"),
    };
    if let Some(base) = base {
        commits.extend(repository.list(&["--no-walk"], &[base])?);
    }
    commits.reverse();
    name(&mut commits, &hashes, &ends);
    Ok(commits)
}

/// In the order given, each commit once.
pub fn of_names(repository: Option<&Repository>, names: &[String]) -> Result<Vec<Commit>> {
    let Some(repository) = repository else {
        let mut seen = HashSet::new();
        let commit = |name: &String| Commit {
            id: name.clone(),
            ..Commit::default()
        };
        let names = names.iter().filter(|name| seen.insert(*name));
        return Ok(names.map(commit).collect());
    };
    let hashes = repository.resolve_all(names)?;
    let mut commits = repository.list(&["--no-walk=unsorted"], &hashes)?;
    name(&mut commits, &hashes, names);
    Ok(commits)
}

/// Ancestors first, and otherwise by date. Returns the position of the first commit that does not
/// descend from the one before it.
pub fn sort(repository: &Repository, commits: &mut Vec<Commit>) -> Result<Option<usize>> {
    let hashes: Vec<String> = commits.iter().map(|commit| commit.id.clone()).collect();
    let ancestry = repository.ancestry(&hashes)?;
    let mut by_hash: HashMap<String, Commit> = hashes.into_iter().zip(commits.drain(..)).collect();
    // The latest of `commits` so far, and its descendants.
    let (mut descendants, mut fork) = (HashSet::new(), None);
    for line in ancestry.lines() {
        let (hash, parents) = line.split_once(' ').unwrap_or((line, ""));
        let descends = parents
            .split(' ')
            .any(|parent| descendants.contains(parent));
        if let Some(commit) = by_hash.remove(hash) {
            fork = fork.or((!descends && !commits.is_empty()).then_some(commits.len()));
            commits.push(commit);
            descendants = HashSet::from([hash]);
        } else if descends {
            descendants.insert(hash);
        }
    }
    Ok(fork)
}

/// The first word of each line, so that the output of `git log --oneline` will do.
pub fn read_list(file: &Path) -> Result<Vec<String>> {
    let (mut bytes, most) = (Vec::new(), MAX_LIST_MIB << 20);
    (File::open(file).and_then(|file| file.take(most + 1).read_to_end(&mut bytes)))
        .with_context(|| format!("cannot read the list of commits {file:?}"))?;
    ensure!(
        bytes.len() as u64 <= most,
        "{file:?} is over {MAX_LIST_MIB} MiB: use --range"
    );
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.trim_start_matches('\u{feff}').split(['\r', '\n']);
    let words = lines.filter_map(|line| line.split_whitespace().next());
    let words = words.filter(|word| !word.starts_with('#'));
    Ok(words.map(String::from).collect())
}

/// Gives each commit the name by which the user chose it, unless that is just its hash.
fn name(commits: &mut [Commit], hashes: &[String], names: &[impl AsRef<str>]) {
    let pairs = hashes.iter().zip(names.iter().map(AsRef::as_ref));
    let names: HashMap<&String, &str> = pairs
        .filter(|(hash, name)| !hash.starts_with(&name.to_lowercase()))
        .collect();
    for commit in commits {
        commit.name = names.get(&commit.id).map(|&name| name.to_owned());
    }
}
