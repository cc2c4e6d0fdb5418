//! Keeps the copy in which a project is built in step with the user's tree.

use crate::site::Site;
use anyhow::{Result, ensure};
use fuzzpilot_base::files;
use fuzzpilot_campaign::built::ORIGIN;
use fuzzpilot_tools::build::Tree;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::time::SystemTime;

/// The size and date of each file, by its path within the tree.
type Stamps = BTreeMap<String, (u64, SystemTime)>;

/// Copies the tree, or, if `may_keep` allows, only what has changed. Returns whether it copied.
pub fn update(tree: &Tree, copy: &Path, may_keep: bool, site: &Site) -> Result<bool> {
    let file = site.folder.root.join("build/copied.json");
    let earlier = fs::read(&file).ok().filter(|_| may_keep && copy.is_dir());
    let earlier = earlier.and_then(|json| serde_json::from_slice::<Stamps>(&json).ok());
    let mut stamps = Stamps::new();
    for path in tree.files() {
        let (within, facts) = (path.strip_prefix(&tree.root)?, path.metadata()?);
        if !within.starts_with(".git") {
            let name = within.to_string_lossy().into_owned();
            stamps.insert(name, (facts.len(), facts.modified()?));
        }
    }
    let is_same_files = |earlier: &&Stamps| earlier.keys().eq(stamps.keys());
    if let Some(earlier) = earlier.as_ref().filter(is_same_files) {
        for name in stamps.keys().filter(|&it| earlier[it] != stamps[it]) {
            // The project's build may have put links in the copy, which we must not write through.
            let to = copy.join(name);
            let folder = to.with_file_name("");
            ensure!(
                folder.canonicalize()?.starts_with(copy),
                "the build has made {folder:?} a link: delete {copy:?}"
            );
            let _ = fs::remove_file(&to);
            fs::copy(tree.root.join(name), &to)?;
            File::open(to)?.set_modified(SystemTime::now())?;
        }
    } else {
        // Builds that list their sources by a pattern may not notice a new or deleted file.
        // The new files keep their dates, which may be older than our objects.
        let _ = fs::remove_file(&file);
        fs::remove_dir_all(site.folder.made("build/objects")?)?;
        let work = copy.with_file_name("");
        fs::remove_dir_all(&work)?;
        fs::create_dir(work)?;
        tree.copy_to(copy, &site.context)?;
        site.context.cancel.check()?;
    }
    let origin = tree.root.as_os_str().as_encoded_bytes();
    files::replace(&copy.with_extension(ORIGIN), origin)?;
    files::replace(&file, serde_json::to_vec(&stamps)?)?;
    Ok(earlier != Some(stamps))
}
