//! Which files in a campaign's `corpus`, `triage` and `coverage` folders are ours to erase.

use super::folder::Folder;
use crate::corpus::Draft;
use crate::{cover, triage};
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::files;
use fuzzpilot_campaign::afl::folder::TRIAGE_MARK;
use fuzzpilot_campaign::blockers;
use sha2::{Digest, Sha256};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

/// Our files in one of these folders.
pub struct Product {
    pub folder: PathBuf,
    names: Vec<PathBuf>,
    mark: Option<&'static str>,
}

/// The folders that hold a file of ours.
pub fn all(campaign: &Folder) -> Vec<Product> {
    let mut products = vec![corpus(campaign), findings(campaign), coverage(campaign)];
    products.retain(|product| match product.mark {
        Some(mark) => product.folder.join(mark).is_file(),
        None => !product.names.is_empty(),
    });
    products
}

impl Product {
    /// Folders go as they become empty, so a user's files stay.
    pub fn erase(&self) -> Result<()> {
        for name in &self.names {
            super::folder::remove(&self.folder.join(name))?;
            for folder in name.ancestors().skip(1) {
                let _ = fs::remove_dir(self.folder.join(folder));
            }
        }
        if let Some(mark) = self.mark {
            if names_in(&self.folder).len() > 1 {
                // The next campaign's results may then go beside the user's files.
                return Ok(fs::write(self.folder.join(mark), "")?);
            }
            super::folder::remove(&self.folder.join(mark))?;
            let _ = fs::remove_dir(&self.folder);
        }
        Ok(())
    }
}

/// Nothing, once the user has added or changed a file: the corpus is then theirs.
fn corpus(campaign: &Folder) -> Product {
    let folder = campaign.corpus();
    let names = is_corpus_ours(campaign).then(|| names_in(&folder));
    Product {
        names: names.unwrap_or_default(),
        folder,
        mark: None,
    }
}

fn findings(campaign: &Folder) -> Product {
    let folder = campaign.0.join("triage");
    Product {
        names: triage::own_files(&folder),
        folder,
        mark: Some(TRIAGE_MARK),
    }
}

fn coverage(campaign: &Folder) -> Product {
    let folder = campaign.0.join(blockers::FOLDER_NAME);
    let listed = cover::own_files(&folder).unwrap_or_default();
    let names = (listed.into_iter()).filter(|name| folder.join(name).is_file());
    Product {
        names: names.collect(),
        folder,
        mark: Some(cover::MANIFEST),
    }
}

fn names_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().into()).collect()
}

pub fn check_triage_is_writable(campaign: &Folder) -> Result<()> {
    let folder = findings(campaign).folder;
    ensure!(
        folder.join(TRIAGE_MARK).is_file() || files::is_empty(&folder),
        "--triage would write into {folder:?}, which holds other files: move them away"
    );
    Ok(())
}

/// Refuses a user's folder, and ours while it holds the campaign's seeds.
pub fn check_corpus_is_replaceable(campaign: &Folder, seeds: Option<&Path>) -> Result<()> {
    let corpus = campaign.corpus();
    let seeds = seeds.and_then(|seeds| seeds.canonicalize().ok());
    let holds_seeds = (seeds.zip(corpus.canonicalize().ok()))
        .is_some_and(|(seeds, corpus)| seeds.starts_with(corpus));
    ensure!(
        !holds_seeds,
        "--triage would replace the seeds in {corpus:?}: copy them elsewhere, and name the copy with -i"
    );
    ensure!(
        is_corpus_ours(campaign),
        "--triage would replace {corpus:?}, which holds files that it did not write: move them away"
    );
    Ok(())
}

pub fn replace_corpus(campaign: &Folder, draft: Draft) -> Result<()> {
    check_corpus_is_replaceable(campaign, None)?;
    let new = fingerprints(&draft.folder()).context("cannot read the new corpus")?;
    let record = |lines: &BTreeSet<String>| {
        let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
        files::replace(&campaign.corpus_list(), &text)
    };
    // If we are killed meanwhile, both the old and the new corpus must be recognised as ours.
    record(&(&new | &recorded(campaign)))?;
    draft.replace()?;
    Ok(record(&new)?)
}

/// True too if it is missing or empty. The list lies elsewhere, or afl-fuzz would take it for a seed.
fn is_corpus_ours(campaign: &Folder) -> bool {
    let corpus = campaign.corpus();
    let is_recorded = |found: BTreeSet<String>| found.is_subset(&recorded(campaign));
    !corpus.is_symlink() && (!corpus.exists() || fingerprints(&corpus).is_ok_and(is_recorded))
}

fn recorded(campaign: &Folder) -> BTreeSet<String> {
    let list = fs::read_to_string(campaign.corpus_list()).unwrap_or_default();
    list.lines().map(String::from).collect()
}

/// Each file's hash and name, as `sha256sum` prints them. Fails on anything but files.
fn fingerprints(folder: &Path) -> io::Result<BTreeSet<String>> {
    let fingerprint = |entry: io::Result<fs::DirEntry>| {
        let (entry, mut digest) = (entry?, Sha256::new());
        if !entry.file_type()?.is_file() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        io::copy(&mut File::open(entry.path())?, &mut digest)?;
        let (hash, name) = (hex::encode(digest.finalize()), entry.file_name());
        Ok(format!("{hash}  {}", name.display()))
    };
    fs::read_dir(folder)?.map(fingerprint).collect()
}
