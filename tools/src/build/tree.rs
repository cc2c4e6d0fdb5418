//! Copies the user's source tree, so that a build changes nothing in it and reuses no object.

use super::products::is_compiled;
use super::{LAUNCH_MARKER, MARKER};
use crate::Context;
use anyhow::{Context as _, Result, ensure};
use sha2::{Digest, Sha256};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use walkdir::{DirEntry, WalkDir};

const MAX_ENTRIES: usize = 1_000_000;
const MAX_TREE_GIB: u64 = 16;
/// A folder that holds one of these is output: of CMake or Meson, whose files lead back to the
/// original tree, of a tool that keeps a cache, of afl-fuzz, or our own.
const OUTPUT_MARKERS: [&str; 6] = [
    "CMakeCache.txt",
    "meson-private",
    "CACHEDIR.TAG",
    "fuzzer_setup",
    MARKER,
    LAUNCH_MARKER,
];
/// These would hand an earlier choice of compiler on to the copy.
const CACHES: [&str; 3] = ["CMakeCache.txt", "CMakeFiles", "config.cache"];
/// The extensions of the files by which two builds are told to be of the same code.
const CODE: [&str; 13] = [
    "c", "cc", "cpp", "cxx", "c++", "h", "hh", "hpp", "hxx", "inc", "l", "y", "rs",
];

/// The date of compiled files in a copy. Being older than any source, they are rebuilt if there is
/// a rule for them, and are still there if there is none.
pub fn long_ago() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(86_400)
}

/// The files of the user's source tree, listed once and copied for each profile.
pub struct Tree {
    pub root: PathBuf,
    entries: Vec<DirEntry>,
}

impl Tree {
    /// `root` is canonical.
    pub fn list(root: PathBuf) -> Result<Self> {
        let (mut entries, mut bytes) = (Vec::new(), 0);
        let walk = WalkDir::new(&root).min_depth(1).into_iter();
        for entry in walk.filter_entry(is_source) {
            let entry = entry.context("cannot read the source tree")?;
            bytes += entry.metadata()?.len();
            entries.push(entry);
            ensure!(
                entries.len() <= MAX_ENTRIES && bytes <= MAX_TREE_GIB << 30,
                "{} holds more than {MAX_ENTRIES} files or {MAX_TREE_GIB} GiB, and each profile copies it: run this in the project's own folder",
                root.display()
            );
        }
        Ok(Self { root, entries })
    }

    /// The regular files.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let files = self.entries.iter().filter(|it| it.file_type().is_file());
        files.map(DirEntry::path)
    }

    /// Stops early once cancelled.
    pub fn copy_to(&self, copy: &Path, context: &Context) -> Result<()> {
        fs::create_dir(copy).with_context(|| format!("cannot create {}", copy.display()))?;
        for entry in self.entries.iter().take_while(|_| !context.is_cancelled()) {
            self.copy_entry(entry, copy)
                .with_context(|| format!("cannot copy {}", entry.path().display()))?;
        }
        Ok(())
    }

    /// Changes with the code, but not with the seeds and logs that also lie in a project's folder.
    pub fn digest(&self) -> io::Result<String> {
        let is_code = |path: &&Path| {
            let extension = path.extension().unwrap_or_default();
            CODE.iter().any(|&code| extension == code) && path.is_file()
        };
        let files = self.entries.iter().map(DirEntry::path).filter(is_code);
        let mut digest = Sha256::new();
        for file in BTreeSet::from_iter(files) {
            digest.update(Sha256::digest(fs::read(file)?));
        }
        Ok(hex::encode(digest.finalize()))
    }

    /// The place in `copy` of a path within the tree. Any other path stays as it is.
    pub fn relocate(&self, path: &Path, copy: &Path) -> PathBuf {
        let within = path.strip_prefix(&self.root);
        within.map_or_else(|_| path.to_owned(), |within| copy.join(within))
    }

    fn copy_entry(&self, entry: &DirEntry, copy: &Path) -> Result<()> {
        let (from, to) = (entry.path(), self.relocate(entry.path(), copy));
        if entry.file_type().is_dir() {
            fs::create_dir(to)?;
        } else if entry.file_type().is_symlink() {
            symlink(self.link_target(from, copy)?, to)?;
        } else if entry.file_type().is_file() {
            fs::copy(from, &to)?;
            // Other dates are kept, or autotools would regenerate what is up to date.
            let date = match is_compiled(from)? {
                true => long_ago(),
                false => entry.metadata()?.modified()?,
            };
            File::open(to)?.set_modified(date)?;
        }
        Ok(())
    }

    /// A link into the tree leads into the copy, and a link out of it to the same place as before.
    fn link_target(&self, link: &Path, copy: &Path) -> Result<PathBuf> {
        let written = fs::read_link(link)?;
        Ok(match link.canonicalize() {
            Ok(target) if written.is_absolute() || !target.starts_with(&self.root) => {
                self.relocate(&target, copy)
            }
            _ => self.relocate(&written, copy),
        })
    }
}

fn is_source(entry: &DirEntry) -> bool {
    let holds = |marker: &&str| entry.path().join(marker).exists();
    let is_output = entry.file_type().is_dir() && OUTPUT_MARKERS.iter().any(holds);
    !is_output && CACHES.iter().all(|&cache| entry.file_name() != cache)
}
