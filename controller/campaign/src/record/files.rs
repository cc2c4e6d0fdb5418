//! The plain files beside the database.

use super::learned::FOLDER as LEARNED;
use super::room::check_room;
use super::spending::FILE_NAME as SPENDING;
use super::summary::FILE_NAME as SUMMARY;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub(super) const EVENTS: &str = "events.jsonl";
pub(super) const COVERAGE: &str = "coverage.csv";
pub const DECISIONS: &str = "agent_decisions.jsonl";
/// It outlasts a campaign, unlike the others.
pub const MEMORY: &str = "agent_memory.jsonl";
pub(super) const METADATA: &str = "run_metadata.json";

pub(super) struct Files {
    folder: PathBuf,
    /// The campaign whose files must move away before ours are written.
    earlier_campaign: Option<String>,
    unsaved_metadata: Option<String>,
}

impl Files {
    pub(super) fn new(folder: &Path, earlier_campaign: Option<String>) -> Self {
        Self {
            folder: folder.to_owned(),
            earlier_campaign,
            unsaved_metadata: None,
        }
    }

    pub(super) fn set_metadata(&mut self, json: String) -> io::Result<()> {
        self.unsaved_metadata = Some(json);
        self.catch_up()
    }

    /// Writes a file in one step.
    pub(super) fn replace(&self, name: &str, content: &str) -> io::Result<()> {
        fuzzpilot_base::files::replace(&self.folder.join(name), content)
    }

    /// Like [`Self::replace`], in a folder that may be new, and only if the disk has room.
    pub(super) fn replace_large(&mut self, name: &str, content: &str) -> io::Result<()> {
        self.catch_up()?;
        check_room(&self.folder, content.len() as u64)?;
        fs::create_dir_all(self.folder.join(name).with_file_name(""))?;
        self.replace(name, content)
    }

    /// The file may never have been written.
    pub(super) fn remove(&self, name: &str) {
        let _ = fs::remove_file(self.folder.join(name));
    }

    /// Appends a line, after `header` if the file is new.
    pub(super) fn append(&mut self, name: &str, header: &str, line: &str) -> io::Result<()> {
        self.catch_up()?;
        check_room(&self.folder, line.len() as u64)?;
        let mut file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(self.folder.join(name))?;
        let is_new = drop_torn_line(&file)? == 0;
        let header = if is_new { header } else { "" };
        file.write_all(format!("{header}{line}\n").as_bytes())
    }

    /// Archives the earlier campaign and saves the metadata, if a full disk or the like put that off.
    pub(super) fn catch_up(&mut self) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        if let Some(campaign_id) = &self.earlier_campaign {
            archive(&self.folder, campaign_id)?;
            self.earlier_campaign = None;
        }
        if let Some(json) = &self.unsaved_metadata {
            self.replace(METADATA, json)?;
            self.unsaved_metadata = None;
        }
        Ok(())
    }
}

/// The last run's metadata; null if there is none.
pub(super) fn read_metadata(folder: &Path) -> serde_json::Value {
    serde_json::from_slice(&fs::read(folder.join(METADATA)).unwrap_or_default()).unwrap_or_default()
}

pub(super) fn recorded_campaign(folder: &Path) -> Option<String> {
    Some(read_metadata(folder)["campaign_id"].as_str()?.to_owned())
}

fn archive(folder: &Path, campaign_id: &str) -> io::Result<()> {
    // The metadata names the campaign, so it moves last.
    let mut names = vec![
        EVENTS,
        COVERAGE,
        DECISIONS,
        SUMMARY,
        SPENDING,
        LEARNED,
        "report.md",
        METADATA,
    ];
    names.retain(|name| folder.join(name).exists());
    let earlier_runs = folder.join("earlier_runs");
    let mut destination = earlier_runs.join(campaign_id);
    let mut copy = 1;
    while names.iter().any(|name| destination.join(name).exists()) {
        copy += 1;
        destination = earlier_runs.join(format!("{campaign_id}.{copy}"));
    }
    names.into_iter().try_for_each(|name| {
        fs::create_dir_all(&destination)?;
        fs::rename(folder.join(name), destination.join(name))
    })
}

/// Cuts off what a kill or a full disk left of the last line, and returns the file's length.
fn drop_torn_line(file: &File) -> io::Result<u64> {
    let length = file.metadata()?.len();
    let mut end = length;
    let mut buffer = [0; 512];
    while end > 0 {
        let start = end.saturating_sub(buffer.len() as u64);
        let chunk = &mut buffer[..(end - start) as usize];
        file.read_exact_at(chunk, start)?;
        if let Some(newline) = memchr::memrchr(b'\n', chunk) {
            end = start + newline as u64 + 1;
            break;
        }
        end = start;
    }
    if end < length {
        file.set_len(end)?;
    }
    Ok(end)
}
