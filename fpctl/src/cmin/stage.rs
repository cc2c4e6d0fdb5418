//! A temporary folder with copies of the inputs, all under names that a shell takes as they are.
//!
//! afl-cmin pastes paths into shell commands, and writes into the folder that it reads.

use crate::terminal::Interrupt;
use anyhow::{Context, Result, ensure};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf, absolute};
use tempfile::TempDir;

pub struct Input {
    /// Of the copy.
    pub name: String,
    pub original: PathBuf,
}

pub struct Stage(TempDir);

impl Stage {
    pub fn new() -> Result<Self> {
        let usual = absolute(std::env::temp_dir())?;
        let parent = if is_plain(&usual) {
            usual
        } else {
            "/tmp".into()
        };
        let folder = tempfile::Builder::new()
            .prefix("fpctl-cmin-")
            .tempdir_in(&parent)
            .with_context(|| format!("cannot write in {parent:?}: set TMPDIR to another folder"))?;
        Ok(Self(folder))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn inputs(&self) -> PathBuf {
        self.path("inputs")
    }

    pub fn faulty(&self) -> PathBuf {
        self.path("faulty")
    }

    /// Returns the smallest first.
    pub fn copy_in(&self, originals: Vec<PathBuf>, interrupt: &Interrupt) -> Result<Vec<Input>> {
        fs::create_dir(self.inputs())?;
        let mut inputs = Vec::new();
        for (index, original) in originals.into_iter().enumerate() {
            ensure!(!interrupt.has_come(), "interrupted");
            let name = format!("{index:08}");
            let copy = self.inputs().join(&name);
            // Not `fs::copy`, which would hand on a read-only mode.
            let copied = File::open(&original)
                .and_then(|mut file| io::copy(&mut file, &mut File::create(&copy)?));
            match copied {
                // A running afl-fuzz rewrites the entries that it trims.
                Ok(0) => fs::remove_file(&copy)?,
                Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                copied => {
                    let len = copied.with_context(|| format!("cannot copy to {copy:?}"))?;
                    inputs.push((len, Input { name, original }));
                }
            }
        }
        inputs.sort_by_key(|&(len, _)| len);
        Ok(inputs.into_iter().map(|(_, input)| input).collect())
    }

    pub fn set_aside(&self, inputs: &[Input]) -> io::Result<()> {
        fs::create_dir(self.faulty())?;
        (inputs.iter()).try_for_each(|Input { name, .. }| {
            fs::rename(self.inputs().join(name), self.faulty().join(name))
        })
    }

    /// `path` itself if it is plain, and otherwise a link to it.
    pub fn plain_name_for(&self, path: &Path, link_name: &str) -> io::Result<PathBuf> {
        if is_plain(path) {
            return Ok(path.to_owned());
        }
        let link = self.path(link_name);
        symlink(path, &link).map(|()| link)
    }
}

pub fn is_plain(path: &Path) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-+,".contains(byte);
    path.as_os_str().as_encoded_bytes().iter().all(is_plain)
}
