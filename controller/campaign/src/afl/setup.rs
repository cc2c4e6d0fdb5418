//! How an instance was started, as AFL++'s `fuzzer_setup` file and our metadata tell it.

use crate::afl::folder::FOLDER_NAME;
use serde_json::Value;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

const COMMAND_HEADING: &[u8] = b"# command line:\n";

pub struct Setup {
    pub argv: Vec<OsString>,
    /// The `AFL_*` variables that were set.
    pub variables: Vec<(OsString, OsString)>,
    /// Our own, if it was not recorded.
    pub working_directory: PathBuf,
    pub is_private: bool,
}

impl Setup {
    pub fn read(instance: &Path) -> io::Result<Self> {
        let path = instance.join("fuzzer_setup");
        let failure = |cause: &dyn std::fmt::Display| {
            io::Error::other(format!("{}: {cause}", path.display()))
        };
        let text = fs::read(&path).map_err(|cause| failure(&cause))?;
        let at = memchr::memmem::rfind(&text, COMMAND_HEADING);
        let argv = at.and_then(|at| shlex::bytes::split(&text[at + COMMAND_HEADING.len()..]));
        let (at, argv) = at
            .zip(argv)
            .ok_or_else(|| failure(&"it holds no command line"))?;
        let variable = |line: &[u8]| {
            let (name, value) = line.split_at(memchr::memchr(b'=', line)?);
            Some((
                OsString::from_vec(name.to_vec()),
                OsString::from_vec(value[1..].to_vec()),
            ))
        };
        let metadata = metadata(instance);
        Ok(Self {
            is_private: metadata["private"] == true,
            argv: argv.into_iter().map(OsString::from_vec).collect(),
            variables: text[..at]
                .split(|&byte| byte == b'\n')
                .filter_map(variable)
                .collect(),
            working_directory: working_directory(&metadata)?,
        })
    }
}

/// The config file that an instance was started with.
pub struct ConfigFile {
    pub path: PathBuf,
    /// Where the relative paths in it start.
    pub working_directory: PathBuf,
}

impl ConfigFile {
    /// `None` if it had none, or the file is gone.
    pub fn of(instance: &Path) -> Option<Self> {
        let metadata = metadata(instance);
        let working_directory = working_directory(&metadata).ok()?;
        let path = working_directory.join(metadata["config_path"].as_str()?);
        path.is_file().then_some(Self {
            path,
            working_directory,
        })
    }
}

/// Null for plain AFL++.
fn metadata(instance: &Path) -> Value {
    let json = fs::read(instance.join(FOLDER_NAME).join("run_metadata.json"));
    serde_json::from_slice(&json.unwrap_or_default()).unwrap_or_default()
}

fn working_directory(metadata: &Value) -> io::Result<PathBuf> {
    let recorded = metadata["working_directory"].as_str().map(PathBuf::from);
    (recorded.filter(|folder| folder.is_dir())).map_or_else(std::env::current_dir, Ok)
}
