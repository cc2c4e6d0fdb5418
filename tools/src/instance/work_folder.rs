//! The folders through which an engine takes inputs and leaves its finds.
//!
//! They lie in the instance's `fuzzpilot/engine`, and are made anew from the queue at each start.

use super::Run;
use super::folder::read_input;
use anyhow::{Context as _, Result};
use fuzzpilot_base::files;
use fuzzpilot_campaign::afl::folder::FOLDER_NAME;
use fuzzpilot_engine::dictionary;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf, absolute};

/// A folder that we and an engine both write to.
pub struct WorkFolder {
    /// Absolute.
    pub path: PathBuf,
    /// With their lengths, so that a file which was read as it was being written is read again.
    known: HashSet<(PathBuf, u64)>,
    added: usize,
}

impl WorkFolder {
    /// Keeps what an earlier run has left, which [`Self::new_files`] then gives.
    pub fn kept(run: &Run, name: &str) -> Result<Self> {
        let path = absolute(run.folder.path.join(FOLDER_NAME).join("engine").join(name))?;
        fs::create_dir_all(&path).with_context(|| format!("cannot create {path:?}"))?;
        Ok(Self {
            path,
            known: HashSet::new(),
            added: 0,
        })
    }

    pub fn empty(run: &Run, name: &str) -> Result<Self> {
        let folder = Self::kept(run, name)?;
        files::children(&folder.path).try_for_each(fs::remove_file)?;
        Ok(folder)
    }

    /// The file is written elsewhere first, as honggfuzz takes and removes whatever it sees.
    pub fn add(&mut self, input: &[u8]) -> Result<()> {
        let draft = self.path.with_extension("draft");
        let path = self.path.join(format!("fuzzpilot-{}", self.added));
        (fs::write(&draft, input).and_then(|()| fs::rename(&draft, &path)))
            .with_context(|| format!("cannot write {path:?}"))?;
        self.added += 1;
        self.known.insert((path, input.len() as u64));
        Ok(())
    }

    /// The files that the engine has written since the last call, with their contents.
    pub fn new_files(&mut self) -> Vec<(PathBuf, Vec<u8>)> {
        let with_length = |path: PathBuf| Some((path.clone(), path.metadata().ok()?.len()));
        let present = HashSet::from_iter(files::children(&self.path).filter_map(with_length));
        let read = |(path, _): &(PathBuf, u64)| Some((path.clone(), read_input(path).ok()?));
        let new = present.difference(&self.known).filter_map(read).collect();
        self.known = present;
        new
    }

    /// Removes the files that hold `input`, and returns whether there was one.
    pub fn remove(&self, input: &[u8]) -> bool {
        let holds_it = |path: &PathBuf| {
            path.metadata()
                .is_ok_and(|file| file.len() >= input.len() as u64)
                && !input.is_empty()
                && read_input(path).is_ok_and(|content| content == input)
        };
        let copies = files::children(&self.path).filter(holds_it);
        copies.flat_map(fs::remove_file).count() > 0
    }

    /// Writes the user's dictionaries and `more` as one, since these engines take no second.
    pub fn write_dictionary(
        &self,
        run: &Run,
        more: &[Vec<u8>],
        max_token_bytes: usize,
    ) -> Result<Option<PathBuf>> {
        let mut tokens = Vec::new();
        for path in run.target().afl.values(b'x').map(Path::new) {
            tokens.extend(dictionary::load(path)?.into_iter().map(|token| token.0));
        }
        tokens.extend_from_slice(more);
        tokens.retain(|token| (1..=max_token_bytes).contains(&token.len()));
        if tokens.is_empty() {
            return Ok(None);
        }
        let path = self.path.with_file_name("tokens.dict");
        let lines = tokens.iter().map(|token| dictionary::quote(token) + "\n");
        files::replace(&path, String::from_iter(lines))?;
        Ok(Some(path))
    }
}
