//! The corpus that outlasts a launch: a folder for each harness, with files named by their content.

use crate::campaign::Campaign;
use crate::folder::files_below;
use crate::harness::{Harness, own};
use crate::names;
use crate::site::Site;
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::files;
use fuzzpilot_tools::paths;
use fuzzpilot_tools::triage::SavedFaults;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// Within the corpus. It is hidden, so that no tool takes the sources for inputs.
const HARNESSES: &str = ".harnesses";

/// The user's folder for the corpus.
pub struct Corpus(PathBuf);

impl Corpus {
    /// Creates the folder if there is none.
    pub fn open(folder: &Path, output: &Path) -> Result<Self> {
        ensure!(
            !paths::is_inside(output, folder) && !paths::is_inside(folder, output),
            "the corpus {folder:?} must lie apart from the output folder: name another with --corpus"
        );
        fs::create_dir_all(folder)
            .with_context(|| format!("--corpus must be a folder, not {folder:?}"))?;
        Ok(Self(folder.canonicalize()?))
    }

    /// Gives a new output folder the generated harnesses that the inputs belong to. Another search
    /// could choose others, and so lose sight of known bugs.
    pub fn restore_harnesses(&self, harnesses: &Path) -> Result<()> {
        if files::is_empty(harnesses) {
            copy_sources(&self.0.join(HARNESSES), harnesses)?;
        }
        Ok(())
    }

    pub fn keep_harnesses(&self, harnesses: &Path) -> Result<()> {
        let kept = self.subfolder(HARNESSES)?;
        copy_sources(harnesses, &kept)?;
        let is_deleted =
            |it: &PathBuf| !harnesses.join(it.file_name().unwrap_or_default()).exists();
        let sources = files::children(&kept).filter(|it| names::is_source(it));
        Ok(sources.filter(is_deleted).try_for_each(fs::remove_file)?)
    }

    /// Creates it if need be. Files are removed there, so it may not lead elsewhere.
    fn subfolder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.0.join(name);
        ensure!(
            !folder.is_symlink(),
            "{folder:?} is a link: make it a folder"
        );
        fs::create_dir_all(&folder).with_context(|| format!("cannot create {folder:?}"))?;
        Ok(folder)
    }

    /// Whether an earlier launch has fuzzed the harness.
    pub fn has(&self, harness: &Harness) -> bool {
        self.0.join(&harness.name).exists()
    }

    /// Gives a harness the inputs of its own folder, and those that lie in no harness's.
    pub fn seed(&self, harness: &Harness, site: &Site) -> Result<()> {
        let shared = files::children(&self.0).filter(|it| !files::is_hidden(it));
        let inputs = shared.chain(files_below(&self.0.join(&harness.name)));
        harness.add_seeds(inputs.filter_map(|it| content_within(&self.0, &it)), site)
    }

    /// Adds the campaign's minimised queue and the inputs of its `bugs`, so that the next launch finds
    /// those at once. Then removes the inputs that these make needless.
    pub fn update(&self, campaign: &Campaign, bugs: Vec<PathBuf>) -> Result<()> {
        let minimised = campaign.minimise()?;
        let folder = self.subfolder(&campaign.harness.name)?;
        let content = |file: PathBuf| content_within(&campaign.folder, &file);
        let (mut kept, mut seen) = (BTreeSet::new(), campaign.seen_seeds());
        for input in files_below(&minimised).chain(bugs).filter_map(content) {
            let name = names::by_content(&input);
            if !folder.join(&name).exists() {
                files::replace(&folder.join(&name), input)?;
            }
            kept.insert(name);
        }
        // Minimising leaves these out, though they are the most precious.
        let failing = SavedFaults::list(&campaign.folder)?
            .into_files()
            .filter_map(content);
        let failing = BTreeSet::from_iter(failing.map(names::by_content));
        let is_ours = |name: &&String| {
            own::content(&folder.join(name)).is_some_and(|it| names::by_content(it) == **name)
        };
        let earlier = Vec::from_iter(seen.iter().filter(is_ours));
        // A commit that makes the library refuse every input must not cost the corpus.
        if 2 * kept.len() >= earlier.len() {
            let seeds = campaign.harness.seeds_folder(campaign.site)?;
            for name in earlier
                .into_iter()
                .filter(|&it| !kept.contains(it) && !failing.contains(it))
            {
                fs::remove_file(folder.join(name))?;
                let _ = fs::remove_file(seeds.join(name));
            }
        }
        seen.extend(kept);
        campaign.note_seen_seeds(&seen)
    }
}

fn copy_sources(from: &Path, to: &Path) -> Result<()> {
    for source in files::children(from).filter(|it| names::is_source(it)) {
        if let Some((name, code)) = source.file_name().zip(content_within(from, &source)) {
            files::replace(&to.join(name), code)?;
        }
    }
    Ok(())
}

/// A link in a project's corpus, or one that its harness has made, could lead to any of the user's files.
fn content_within(root: &Path, file: &Path) -> Option<Vec<u8>> {
    own::content(
        &file
            .canonicalize()
            .ok()
            .filter(|it| it.starts_with(root) && it.is_file())?,
    )
}
