//! The output folder. Results are drafted aside and then moved in; only our own files are removed.

use crate::{Context, lock};
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::files;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use walkdir::WalkDir;

/// Lists our files, each ended by a zero byte, and is locked while they are replaced.
pub const MANIFEST: &str = ".fpctl-cover";
const DRAFT: &str = ".fpctl-cover-draft";

/// The output folder, locked against other runs of `fpctl cover`.
pub struct Folder {
    path: PathBuf,
    _lock: File,
}

pub fn check(path: &Path) -> Result<()> {
    ensure!(
        !path.is_file() && (path.join(MANIFEST).exists() || files::is_empty(path)),
        "{path:?} holds files that `fpctl cover` did not make: name a new folder with -o"
    );
    Ok(())
}

/// What the manifest lists, relative to `folder`.
pub fn own_files(folder: &Path) -> io::Result<BTreeSet<PathBuf>> {
    let is_inside = |part: Component| matches!(part, Component::Normal(_));
    Ok(fs::read(folder.join(MANIFEST))?
        .split(|&byte| byte == 0)
        .map(|name| PathBuf::from(OsStr::from_bytes(name)))
        .filter(|name| name.file_name().is_some() && name.components().all(is_inside))
        .collect())
}

impl Folder {
    /// Waits for another `fpctl cover` that is writing here.
    pub fn claim(path: &Path, context: &Context) -> Result<Self> {
        check(path)?;
        let open = || {
            fs::create_dir_all(path)?;
            let notice = format!("waiting for another `fpctl cover` to leave {path:?}");
            let lock = lock::take(&path.join(MANIFEST), &notice, context)?;
            // A run that was killed leaves its draft behind.
            let _ = fs::remove_dir_all(path.join(DRAFT));
            anyhow::Ok(fs::create_dir(path.join(DRAFT)).map(|()| lock)?)
        };
        Ok(Self {
            _lock: open().with_context(|| format!("cannot write in {path:?}"))?,
            path: path.to_owned(),
        })
    }

    pub fn draft(&self) -> PathBuf {
        self.path.join(DRAFT)
    }

    pub fn publish(self) -> Result<()> {
        (self.move_in()).with_context(|| format!("cannot write in {:?}", self.path))
    }

    fn move_in(&self) -> Result<()> {
        let draft = self.draft();
        let mut new = BTreeSet::new();
        for entry in WalkDir::new(&draft) {
            let entry = entry?;
            if entry.file_type().is_file() {
                new.insert(entry.path().strip_prefix(&draft)?.to_owned());
            }
        }
        let old = own_files(&self.path)?;
        self.list(old.union(&new))?;
        for name in &new {
            let place = self.path.join(name);
            fs::create_dir_all(place.parent().unwrap_or(&self.path))?;
            fs::rename(draft.join(name), place)?;
        }
        for name in old.difference(&new) {
            // Either may fail: the user has removed the file, or the folder is not empty.
            let _ = fs::remove_file(self.path.join(name));
            for folder in name.ancestors().skip(1) {
                let _ = fs::remove_dir(self.path.join(folder));
            }
        }
        self.list(new.iter())
    }

    fn list<'a>(&self, names: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
        let terminated = |name: &PathBuf| [name.as_os_str().as_bytes(), b"\0"].concat();
        let bytes: Vec<u8> = names.flat_map(terminated).collect();
        Ok(fs::write(self.path.join(MANIFEST), bytes)?)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(self.draft());
    }
}
