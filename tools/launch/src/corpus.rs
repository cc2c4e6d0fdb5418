//! The corpus that outlasts a launch: a folder for each harness, with files named by their content.

use crate::campaign::Campaign;
use crate::folder::files_below;
use crate::harness::{Harness, own};
use crate::names;
use crate::site::Site;
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::files;
use fuzzpilot_tools::paths;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// The user's folder for the corpus.
pub struct Corpus(PathBuf);

impl Corpus {
    /// Creates the folder if there is none.
    pub fn open(folder: &Path, output: &Path) -> Result<Self> {
        fs::create_dir_all(folder)
            .with_context(|| format!("--corpus must be a folder, not {folder:?}"))?;
        ensure!(
            !paths::is_inside(output, folder),
            "the corpus {folder:?} holds the output folder: name another with --corpus"
        );
        Ok(Self(folder.canonicalize()?))
    }

    /// Gives a harness the inputs of its own folder, and those that lie in no harness's.
    pub fn seed(&self, harness: &Harness, site: &Site) -> Result<()> {
        let shared = files::children(&self.0).filter(|it| it.is_file() && !files::is_hidden(it));
        let inputs = shared.chain(files_below(&self.0.join(&harness.name)));
        harness.add_seeds(inputs.filter_map(|it| own::content(&it)), site)
    }

    /// Adds the campaign's minimised queue, and then removes the inputs that this makes needless.
    /// A file stays if we did not name it, or if the campaign has not seen it.
    pub fn update(&self, campaign: &Campaign) -> Result<()> {
        let (minimised, folder) = (campaign.minimise()?, self.0.join(&campaign.harness.name));
        fs::create_dir_all(&folder).with_context(|| format!("cannot create {folder:?}"))?;
        let (mut kept, mut seen) = (BTreeSet::new(), campaign.seen_seeds());
        for input in files_below(&minimised).filter_map(|it| own::content(&it)) {
            let name = names::by_content(&input);
            if !folder.join(&name).exists() {
                files::replace(&folder.join(&name), input)?;
            }
            kept.insert(name);
        }
        let seeds = campaign.harness.seeds_folder(campaign.compiler.site)?;
        for name in seen.difference(&kept) {
            let is_ours = |input: Vec<u8>| names::by_content(input) == *name;
            if own::content(&folder.join(name)).is_some_and(is_ours) {
                fs::remove_file(folder.join(name))?;
                let _ = fs::remove_file(seeds.join(name));
            }
        }
        seen.extend(kept);
        campaign.note_seen_seeds(&seen)
    }
}
