//! The two files of ours that a campaign runs: libfuzzpilot.so, and fpctl itself.

use crate::cache::{CachedFile, path_in};
use anyhow::{Result, ensure};
use fuzzpilot_base::environment::Environment;
use std::borrow::Cow;
use std::path::{Path, PathBuf, absolute};

const OVERRIDE_VARIABLE: &str = "FUZZPILOT_LIBRARY";
/// afl-fuzz splits its list of mutators at these.
pub(crate) const SEPARATORS: &[u8] = b";:,";

/// The mutator that campaigns load.
#[derive(Clone)]
pub struct Library {
    /// Absolute.
    pub path: PathBuf,
    /// The program that has the command `instance`, through which the other engines run.
    pub fpctl: Option<PathBuf>,
    /// What belongs at `path`, unless the file is the user's.
    cached: Option<CachedFile>,
}

impl Library {
    /// The file that `FUZZPILOT_LIBRARY` names, or else a place in the cache for the caller's own.
    pub fn find(
        environment: &Environment,
        own: impl FnOnce() -> Result<Cow<'static, [u8]>>,
    ) -> Result<Self> {
        let (path, cached, chosen_by) = match path_in(environment, OVERRIDE_VARIABLE) {
            Some(path) => {
                ensure!(
                    path.is_file(),
                    "{OVERRIDE_VARIABLE} names {path:?}, which is no file: unset it to use fpctl's own"
                );
                (absolute(path)?, None, OVERRIDE_VARIABLE)
            }
            None => {
                let cached = CachedFile::new("libfuzzpilot.so", own()?, environment)?;
                (cached.path.clone(), Some(cached), "XDG_CACHE_HOME")
            }
        };
        let bytes = path.as_os_str().as_encoded_bytes();
        ensure!(
            !bytes.iter().any(|byte| SEPARATORS.contains(byte)),
            "afl-fuzz cannot load {path:?}: set {chosen_by} to a path without `;`, `:` and `,`"
        );
        Ok(Self {
            path,
            fpctl: None,
            cached,
        })
    }

    /// Writes the file if it is missing or damaged, and returns its path.
    pub fn unpack(&self) -> Result<&Path> {
        (self.cached.as_ref()).map_or(Ok(&self.path), CachedFile::unpack)
    }
}
