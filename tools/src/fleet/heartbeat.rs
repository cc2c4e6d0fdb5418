//! `fpctl/<instance>.running`: a file that only the orderly end of `fpctl run` removes.
//!
//! The instances of a killed fpctl end in order, so nothing else shows that it was killed.

use super::folder::{Folder, remove};
use anyhow::{Context as _, Result};
use fuzzpilot_base::files;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

const EXTENSION: &str = "running";
const TOUCH_INTERVAL: Duration = Duration::from_secs(20);
/// Another host's lock may not show here, so its heartbeat is judged by its age.
const MAX_SILENCE: Duration = Duration::from_secs(180);

/// The file of one `fpctl run`. It holds the host's name, and is locked while that process lives.
pub struct Heartbeat {
    path: PathBuf,
    file: File,
    touched: Instant,
}

impl Heartbeat {
    /// Named after the first instance, so that each Slurm task has its own.
    pub fn start(folder: &Folder, instance: &str) -> Result<Self> {
        let path = folder.own().join(format!("{instance}.{EXTENSION}"));
        let create = || -> io::Result<File> {
            fs::create_dir_all(folder.own())?;
            let mut file = File::create(&path)?;
            // With no lock it names no host, and so only its age counts.
            if file.try_lock().is_ok() {
                file.write_all(&host())?;
            }
            Ok(file)
        };
        Ok(Self {
            file: create().with_context(|| format!("cannot write {path:?}"))?,
            path,
            touched: Instant::now(),
        })
    }

    pub fn keep_fresh(&mut self) {
        if self.touched.elapsed() >= TOUCH_INTERVAL {
            // At worst a watcher raises a false alarm, which is no reason to stop fuzzing.
            let _ = self.file.set_modified(SystemTime::now());
            self.touched = Instant::now();
        }
    }

    pub fn remove(self) -> Result<()> {
        remove(&self.path)
    }

    /// Removes the files of earlier runs, whose instances may have had other names.
    pub fn remove_all(folder: &Folder) -> Result<()> {
        paths(folder).try_for_each(|path| remove(&path))
    }

    /// The first instance of an fpctl that still shows signs of life, on this host or another.
    pub fn any_alive(folder: &Folder) -> Option<String> {
        let path = paths(folder).find(|path| abandoned_at(path).is_none())?;
        Some(path.file_stem()?.to_string_lossy().into_owned())
    }

    /// For each fpctl that is gone: its first instance, and its last sign of life in Unix seconds.
    pub fn abandoned(folder: &Folder) -> Vec<(String, u64)> {
        let entry = |path: PathBuf| {
            let instance = path.file_stem()?.to_string_lossy().into_owned();
            Some((instance, abandoned_at(&path)?))
        };
        paths(folder).filter_map(entry).collect()
    }
}

fn paths(folder: &Folder) -> impl Iterator<Item = PathBuf> + use<> {
    files::children(&folder.own())
        .filter(|path| path.extension() == Some(EXTENSION.as_ref()) && path.is_file())
}

fn abandoned_at(path: &Path) -> Option<u64> {
    let file = File::open(path).ok()?;
    let is_local = files::read_up_to(path, 256).ok()? == host();
    if let Err(TryLockError::WouldBlock) = file.try_lock_shared() {
        return None;
    }
    // It may have been removed since it was opened.
    let heartbeat = file.metadata().ok().filter(|file| file.nlink() > 0)?;
    let age = heartbeat.modified().ok()?.elapsed().unwrap_or_default();
    (is_local || age > MAX_SILENCE).then_some(heartbeat.mtime() as u64)
}

fn host() -> Vec<u8> {
    rustix::system::uname().nodename().to_bytes().to_vec()
}
