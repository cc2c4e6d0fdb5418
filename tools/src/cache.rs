//! Files that fpctl carries, and that other programs load from the user's cache folder.

use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::files;
use memchr::memmem;
use std::borrow::Cow;
use std::env;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The size of each array of a C template that [`fill_in`] writes to.
const MAX_TEXT_BYTES: usize = 4096;

/// A file with its place in the cache. Each content has its own place, so that an upgrade or a
/// rebuild disturbs no running campaign.
#[derive(Clone)]
pub struct CachedFile {
    /// Absolute.
    pub path: PathBuf,
    content: Cow<'static, [u8]>,
}

impl CachedFile {
    pub fn new(
        name: &str,
        content: impl Into<Cow<'static, [u8]>>,
        environment: &Environment,
    ) -> Result<Self> {
        let content = content.into();
        let version = format!("{:08x}{:08x}", crc32fast::hash(&content), content.len());
        let path = folder(environment)?.join(version).join(name);
        Ok(Self { path, content })
    }

    /// Writes the file if it is missing or damaged, and returns its path.
    pub fn unpack(&self) -> Result<&Path> {
        let path = &self.path;
        let write = || {
            if !fs::read(path).is_ok_and(|old| old == *self.content) {
                fs::create_dir_all(path.with_file_name(""))?;
                files::replace(path, &self.content)?;
            }
            // Whoever may read it may run it.
            let mode = path.metadata()?.permissions().mode();
            match mode & 0o100 {
                0 => fs::set_permissions(path, Permissions::from_mode(mode | (mode & 0o444) >> 2)),
                _ => Ok(()),
            }
        };
        write().map(|()| &**path).with_context(|| {
            format!("set XDG_CACHE_HOME to a writable folder, as {path:?} cannot be written")
        })
    }
}

pub fn folder(environment: &Environment) -> Result<PathBuf> {
    let home = path_in(environment, "HOME").or_else(env::home_dir);
    let usual = home.map(|home| home.join(".cache"));
    let folders = [path_in(environment, "XDG_CACHE_HOME"), usual];
    let cache = (folders.into_iter().flatten().find(|one| one.is_absolute()))
        .context("there is no home folder for the cache: set XDG_CACHE_HOME to a writable one")?;
    Ok(cache.join("fuzzpilot"))
}

pub fn path_in(environment: &Environment, name: &str) -> Option<PathBuf> {
    let value = environment.get(OsStr::new(name))?;
    (!value.is_empty()).then(|| value.into())
}

/// A compiled C program with a text written over each of its placeholders.
pub fn fill_in(template: &[u8], texts: &[(&str, &OsStr)]) -> Result<Vec<u8>> {
    let mut program = template.to_vec();
    for (placeholder, text) in texts {
        let bytes = [text.as_encoded_bytes(), b"\0"].concat();
        ensure!(bytes.len() <= MAX_TEXT_BYTES, "{text:?} is too long");
        let at = memmem::find(template, placeholder.as_bytes()).context("fpctl is damaged")?;
        program[at..at + bytes.len()].copy_from_slice(&bytes);
    }
    Ok(program)
}
