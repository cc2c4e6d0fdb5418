//! The user's own builds: a folder for each commit, named by its hash, short hash or tag.

use super::git::Repository;
use crate::Context;
use anyhow::{Context as _, Result, ensure};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf, absolute};

/// git's shortest abbreviation.
const MIN_DIGITS: usize = 4;

/// A folder of builds that the user made.
pub struct Prebuilt {
    root: PathBuf,
    /// Names of folders by the commit's hash; without a repository, by themselves.
    folders: BTreeMap<String, String>,
    is_by_hash: bool,
}

impl Prebuilt {
    pub fn list(root: &Path, repository: Option<&Repository>, context: &Context) -> Result<Self> {
        let entries = fs::read_dir(root).with_context(|| format!("cannot read {root:?}"))?;
        let mut names: Vec<String> = (entries.flatten())
            .filter(|entry| entry.path().is_dir())
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| !name.starts_with('.'))
            .collect();
        names.sort();
        let ids = match repository {
            Some(repository) => repository.resolve(&names)?,
            None => names.iter().cloned().map(Some).collect(),
        };
        let (mut folders, mut unused) = (BTreeMap::new(), Vec::new());
        for (id, name) in ids.into_iter().zip(names) {
            match id.filter(|id| !folders.contains_key(id)) {
                Some(id) => drop(folders.insert(id, name)),
                None => unused.push(name),
            }
        }
        ensure!(
            !folders.is_empty(),
            "{root:?} holds no commit's folder: name each by a hash, a short hash or a tag"
        );
        if let Some(name) = unused.first() {
            context.warn(&format!(
                "leaving out {} of the folders in {root:?}, such as {name:?}: each names no commit, or the same as another",
                unused.len()
            ));
        }
        Ok(Self {
            root: absolute(root)?,
            folders,
            is_by_hash: repository.is_some(),
        })
    }

    /// The folders' names in natural order, so that `v1.9` comes before `v1.10`.
    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<String> = self.folders.values().cloned().collect();
        names.sort_by_cached_key(|name| {
            let runs = (name.as_bytes()).chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
            let digits = |run: &[u8]| run.iter().filter(|byte| byte.is_ascii_digit()).count();
            Vec::from_iter(runs.map(|run| (digits(run), run.to_owned())))
        });
        names
    }

    /// The folder with this id, or the only one whose hash is a longer or shorter form of it.
    pub fn find(&self, id: &str) -> Option<PathBuf> {
        let abbreviated = || {
            let mut found = (self.folders.iter()).filter(|(other, _)| is_same_hash(id, other));
            let (_, first) = found.next().filter(|_| !self.is_by_hash)?;
            found.next().is_none().then_some(first)
        };
        Some(self.root.join(self.folders.get(id).or_else(abbreviated)?))
    }
}

fn is_same_hash(one: &str, other: &str) -> bool {
    let is_hash =
        |text: &str| text.len() >= MIN_DIGITS && text.bytes().all(|c| c.is_ascii_hexdigit());
    let mut pairs = one.bytes().zip(other.bytes());
    is_hash(one) && is_hash(other) && pairs.all(|(a, b)| a.eq_ignore_ascii_case(&b))
}
