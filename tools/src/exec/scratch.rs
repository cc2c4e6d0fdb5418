//! The files through which a run gets its input and leaves its reports.
//!
//! They stay open between runs: making and removing files would add a tenth to a short run.

use anyhow::{Context as _, Result};
use fuzzpilot_base::files::read_head;
use fuzzpilot_base::process::ScratchFolder;
use fuzzpilot_campaign::target::Target;
use rustix::fs::Dir;
use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

const MAX_LOG_BYTES: u64 = 1 << 20;
const LOGS: &str = "logs";
const LOG_NAME: &str = "log";

/// A runner's temporary folder, with the input's file, the sanitizers' logs and a working folder.
pub struct Scratch {
    pub folder: ScratchFolder,
    /// Where the target runs.
    pub working_folder: PathBuf,
    pub input: PathBuf,
    /// With the inode and mode that it had when it was made.
    input_file: Option<(File, (u64, u32))>,
    /// The probe appends to this file. Sanitizers add a dot and a process's number to its name.
    pub log: PathBuf,
    log_file: File,
    log_folder: Dir,
}

impl Scratch {
    pub fn new(target: &Target) -> Result<Self> {
        let folder = ScratchFolder::new_in(&env::temp_dir())?;
        folder.check_room()?;
        let input = (target.input_file.clone()).unwrap_or(target.input_name("input").into());
        let logs = folder.path().join(LOGS);
        let log = logs.join(LOG_NAME);
        let open_logs = || {
            fs::create_dir(&logs)?;
            io::Result::Ok((File::create_new(&log)?, Dir::read_from(File::open(&logs)?)?))
        };
        let (log_file, log_folder) =
            open_logs().with_context(|| format!("cannot write {log:?}"))?;
        Ok(Self {
            working_folder: target.mirror_working_folder(&folder.path().join("work"))?,
            input: folder.path().join(input),
            input_file: None,
            log,
            log_file,
            log_folder,
            folder,
        })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Called before every run, as the target may have changed, replaced or removed the file.
    pub fn write_input(&mut self, input: &[u8]) -> Result<()> {
        let identity = |file: fs::Metadata| (file.ino(), file.mode());
        let mut write = || {
            let now = fs::symlink_metadata(&self.input).map(identity).ok();
            let (file, now) = match self.input_file.take() {
                Some((file, ours)) if Some(ours) == now => (file, ours),
                _ => {
                    let _ = fs::remove_file(&self.input);
                    let file = File::create_new(&self.input)?;
                    let now = identity(file.metadata()?);
                    (file, now)
                }
            };
            file.write_all_at(input, 0)?;
            file.set_len(input.len() as u64)?;
            self.input_file = Some((file, now));
            io::Result::Ok(())
        };
        write().with_context(|| format!("cannot write {:?}", self.input))
    }

    /// All that was reported since the last call.
    pub fn take_log(&mut self) -> io::Result<String> {
        let mut log = Vec::new();
        (&self.log_file).take(MAX_LOG_BYTES).read_to_end(&mut log)?;
        if !log.is_empty() && self.log_file.stream_position()? >= MAX_LOG_BYTES {
            self.log_file.set_len(0)?;
            self.log_file.rewind()?;
        }
        self.log_folder.rewind();
        let mut files = Vec::new();
        for entry in &mut self.log_folder {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if ![".", "..", LOG_NAME].map(OsStr::new).contains(&name) {
                files.push(self.log.with_file_name(name));
            }
        }
        files.sort();
        for file in files {
            let room = MAX_LOG_BYTES.saturating_sub(log.len() as u64);
            log.extend(read_head(&file, room).unwrap_or_default());
            fs::remove_file(file)?;
        }
        Ok(String::from_utf8_lossy(&log).into_owned())
    }
}
