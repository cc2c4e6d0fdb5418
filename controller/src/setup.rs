//! How an instance was started, as AFL++'s `fuzzer_setup` file and our metadata tell it.

use crate::campaign::FOLDER_NAME;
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
    /// As it was given, so it may be relative to that.
    pub config_path: Option<PathBuf>,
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
        let metadata =
            fs::read(instance.join(FOLDER_NAME).join("run_metadata.json")).unwrap_or_default();
        let metadata: serde_json::Value = serde_json::from_slice(&metadata).unwrap_or_default();
        let recorded = metadata["working_directory"].as_str().map(PathBuf::from);
        Ok(Self {
            config_path: metadata["config_path"].as_str().map(PathBuf::from),
            is_private: metadata["private"] == true,
            argv: argv.into_iter().map(OsString::from_vec).collect(),
            variables: text[..at]
                .split(|&byte| byte == b'\n')
                .filter_map(variable)
                .collect(),
            working_directory: recorded
                .filter(|folder| folder.is_dir())
                .map_or_else(std::env::current_dir, Ok)?,
        })
    }
}
