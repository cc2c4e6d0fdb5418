//! The output folder of a launch.

use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::files;
use fuzzpilot_campaign::built::LAUNCH_MARKER;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use walkdir::{DirEntry, WalkDir};

/// Tells backup programs, and our own search for samples, to pass over the builds.
const CACHE_TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

/// The output folder, locked against another launch.
#[derive(Clone)]
pub struct Folder {
    /// Canonical.
    pub root: PathBuf,
    _lock: Arc<File>,
}

impl Folder {
    pub fn claim(output: &Path) -> Result<Self> {
        let marker = output.join(LAUNCH_MARKER);
        ensure!(
            marker.exists() || files::is_empty(output),
            "{output:?} holds files that `fpctl launch` did not make: name a new folder with -o"
        );
        let lock = fs::create_dir_all(output).and_then(|()| File::create(marker));
        let lock = lock.with_context(|| format!("cannot write in {output:?}"))?;
        (lock.try_lock()).with_context(|| format!("another launch is using {output:?}"))?;
        let folder = Self {
            root: output.canonicalize()?,
            _lock: lock.into(),
        };
        // The programs for one profile go on PATH, and compilers' flags are text.
        ensure!(
            (folder.root.to_str()).is_some_and(|path| !path.contains([':', '\n', '"'])),
            "builds cannot work in {:?}: give -o a UTF-8 path without `:`, quotes or line breaks",
            folder.root
        );
        fs::write(folder.made("build")?.join("CACHEDIR.TAG"), CACHE_TAG)?;
        folder.made("logs")?;
        Ok(folder)
    }

    /// A folder within this one, which is created if need be.
    pub fn made(&self, name: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.root.join(name);
        fs::create_dir_all(&path).with_context(|| format!("cannot create {path:?}"))?;
        Ok(path)
    }

    pub fn log(&self, step: &str) -> PathBuf {
        self.root.join("logs").join(format!("{step}.log"))
    }
}

/// The regular files below a folder, in the order of their paths. Hidden ones are left out.
pub fn files_below(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_visible = |entry: &DirEntry| {
        entry.depth() == 0 || !files::is_hidden(entry.path()) || entry.file_name() == ".libs"
    };
    let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
    let entries = walk.filter_entry(is_visible).flatten();
    (entries.filter(|entry| entry.file_type().is_file())).map(DirEntry::into_path)
}

/// The text of a source file or a log, which is empty if the file cannot be read.
pub fn text_of(path: &Path) -> String {
    const MAX_BYTES: u64 = 16 << 20;
    String::from_utf8_lossy(&files::read_tail(path, MAX_BYTES).unwrap_or_default()).into_owned()
}

/// Keeps the date of a file that has this content already, so that nothing is rebuilt for it.
pub fn write_if_changed(path: &Path, content: &str) -> Result<()> {
    if !fs::read(path).is_ok_and(|old| old == content.as_bytes()) {
        files::replace(path, content)?;
    }
    Ok(())
}
