//! The crashes, leaks and hangs that a campaign holds now, beside those that triage has seen.
//!
//! Files are matched by name, since paths change when a campaign is moved or resumed.

use super::{Bug, Findings, inputs};
use crate::fault::base_name;
use anyhow::Result;
use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A campaign's failing inputs, by their names.
#[derive(Default)]
pub struct SavedFaults(HashMap<String, Vec<PathBuf>>);

impl SavedFaults {
    pub fn list(campaign: &Path) -> Result<Self> {
        let mut files = HashMap::<_, Vec<_>>::new();
        for file in inputs::list(campaign)? {
            let name = file
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            files.entry(name).or_default().push(file);
        }
        Ok(Self(files))
    }

    pub fn into_files(self) -> impl Iterator<Item = PathBuf> {
        self.0.into_values().flatten()
    }

    /// How many are not among the names that a triage has seen.
    pub fn count_untriaged<'a>(&self, triaged: impl Iterator<Item = &'a str>) -> usize {
        let mut left = HashMap::<_, _>::from_iter(
            self.0
                .iter()
                .map(|(name, files)| (name.as_str(), files.len())),
        );
        for name in triaged {
            left.entry(name)
                .and_modify(|files| *files = files.saturating_sub(1));
        }
        left.values().sum()
    }

    /// When the first and the last of a bug's inputs were saved, in Unix seconds.
    pub fn first_and_last(&self, bug: &Bug) -> Option<[i64; 2]> {
        let files = bug.inputs.iter().filter_map(|path| {
            let namesakes = self.0.get(base_name(path))?;
            namesakes
                .iter()
                .find(|it| *it == Path::new(path))
                .or(namesakes.first())
        });
        let times = Vec::from_iter(files.flat_map(|file| file.metadata()).map(|it| it.mtime()));
        Some([*times.iter().min()?, *times.iter().max()?])
    }
}

impl Findings {
    /// The names of all the files that this triage has seen.
    pub fn input_names(&self) -> impl Iterator<Item = &str> {
        (self.bugs.iter().flat_map(|bug| &bug.inputs))
            .chain(&self.not_reproduced)
            .chain(self.skipped.iter().map(|file| &file.path))
            .map(|path| base_name(path))
    }
}
