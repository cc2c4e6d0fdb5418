//! How an instance was started, as AFL++'s `fuzzer_setup` file and our metadata tell it.

use super::command::AflCommand;
use super::folder::FOLDER_NAME;
use fuzzpilot_base::environment::{Environment, is_variable_name};
use fuzzpilot_base::files;
use serde_json::Value;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

pub const FILE_NAME: &str = "fuzzer_setup";
const COMMAND_HEADING: &[u8] = b"# command line:\n";

/// The last start of one instance.
pub struct Setup {
    pub command: AflCommand,
    /// The `AFL_*` variables that were set.
    pub variables: Environment,
    /// The `AFL_*` and `FUZZPILOT_*` variables as the library recorded them, with secrets blanked.
    pub recorded_variables: Environment,
    /// Our own, if none was recorded or that folder is gone.
    pub working_folder: PathBuf,
    /// `None` if there was no config file, or it is gone.
    pub config_file: Option<PathBuf>,
    pub is_private: bool,
}

impl Setup {
    pub fn read(instance: &Path) -> io::Result<Self> {
        let path = instance.join(FILE_NAME);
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
            let owned = |bytes| OsStr::from_bytes(bytes).to_owned();
            Some((owned(name), owned(&value[1..])))
        };
        // Plain AFL++ has no such file.
        let json = fs::read(instance.join(FOLDER_NAME).join("run_metadata.json"));
        let metadata: Value = serde_json::from_slice(&json.unwrap_or_default()).unwrap_or_default();
        let recorded = metadata["working_directory"].as_str();
        let recorded = recorded.map(|folder| exact_path(folder.as_ref()));
        let working_folder =
            (recorded.filter(|folder| folder.is_dir())).map_or_else(env::current_dir, Ok)?;
        let config_file = metadata["config_path"]
            .as_str()
            .map(|file| exact_path(&working_folder.join(file)));
        let command_line = metadata["command_line"].as_str().unwrap_or_default();
        let words = shlex::bytes::split(command_line.as_bytes()).unwrap_or_default();
        let assignments = (words.iter().map_while(|word| variable(word)))
            .take_while(|(name, _)| name.to_str().is_some_and(is_variable_name));
        let lines = text[..at].split(|&byte| byte == b'\n');
        Ok(Self {
            command: AflCommand::parse(argv.into_iter().map(OsString::from_vec)),
            variables: lines.filter_map(variable).collect(),
            recorded_variables: assignments.collect(),
            config_file: config_file.filter(|file| file.is_file()),
            working_folder,
            is_private: metadata["private"] == true,
        })
    }
}

/// JSON holds a replacement character where a name is not UTF-8. This finds the name that is meant.
fn exact_path(recorded: &Path) -> PathBuf {
    recorded.iter().fold(PathBuf::new(), |folder, name| {
        let literal = folder.join(name);
        if literal.exists() {
            return literal;
        }
        let reads_alike = |path: &PathBuf| path.to_string_lossy() == literal.to_string_lossy();
        let candidates: Vec<PathBuf> = files::children(&folder).filter(reads_alike).collect();
        <[PathBuf; 1]>::try_from(candidates).map_or(literal, |[only]| only)
    })
}
