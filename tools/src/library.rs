//! Where afl-fuzz finds libfuzzpilot.so.

use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::files;
use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::{Path, PathBuf, absolute};
use std::{env, fs};

const OVERRIDE_VARIABLE: &str = "FUZZPILOT_LIBRARY";
/// afl-fuzz splits its list of mutators at these.
pub(crate) const SEPARATORS: &[u8] = b";:,";

/// The mutator that campaigns load.
#[derive(Clone)]
pub struct Library {
    /// Absolute.
    pub path: PathBuf,
    /// What belongs at `path`, unless the file is the user's.
    content: Option<Cow<'static, [u8]>>,
}

impl Library {
    /// The file that `FUZZPILOT_LIBRARY` names, or else a place in the cache for the caller's own.
    ///
    /// Each version has its own place, so that an upgrade or a rebuild disturbs no running campaign.
    pub fn find(
        environment: &Environment,
        own: impl FnOnce() -> Result<Cow<'static, [u8]>>,
    ) -> Result<Self> {
        let (path, content, chosen_by) = match path_in(environment, OVERRIDE_VARIABLE) {
            Some(path) => {
                ensure!(
                    path.is_file(),
                    "{OVERRIDE_VARIABLE} names {path:?}, which is no file: unset it to use fpctl's own"
                );
                (absolute(path)?, None, OVERRIDE_VARIABLE)
            }
            None => {
                let (cache, content) = (cache_folder(environment)?, own()?);
                let version = format!("{:08x}{:08x}", crc32fast::hash(&content), content.len());
                let path = cache.join(version).join("libfuzzpilot.so");
                (path, Some(content), "XDG_CACHE_HOME")
            }
        };
        let bytes = path.as_os_str().as_encoded_bytes();
        ensure!(
            !bytes.iter().any(|byte| SEPARATORS.contains(byte)),
            "afl-fuzz cannot load {path:?}: set {chosen_by} to a path without `;`, `:` and `,`"
        );
        Ok(Self { path, content })
    }

    /// Writes the file if it is missing or damaged, and returns its path.
    pub fn unpack(&self) -> Result<&Path> {
        let path = &self.path;
        if let Some((content, folder)) = self.content.as_deref().zip(path.parent())
            && !fs::read(path).is_ok_and(|old| old == content)
        {
            let written = fs::create_dir_all(folder).and_then(|()| files::replace(path, content));
            written.with_context(|| {
                format!("set XDG_CACHE_HOME to a writable folder, as {path:?} cannot be written")
            })?;
        }
        Ok(path)
    }
}

pub(crate) fn cache_folder(environment: &Environment) -> Result<PathBuf> {
    let home = path_in(environment, "HOME").or_else(env::home_dir);
    let usual = home.map(|home| home.join(".cache"));
    let folders = [path_in(environment, "XDG_CACHE_HOME"), usual];
    let cache = (folders.into_iter().flatten().find(|one| one.is_absolute()))
        .context("there is no home folder for the cache: set XDG_CACHE_HOME to a writable one")?;
    Ok(cache.join("fuzzpilot"))
}

fn path_in(environment: &Environment, name: &str) -> Option<PathBuf> {
    let value = environment.get(OsStr::new(name))?;
    (!value.is_empty()).then(|| value.into())
}
