//! Reads a campaign's files, FuzzPilot's or plain AFL++'s, and writes `report.md`.
//!
//! Readers open no database and take no lock, so they are safe beside a live campaign.

mod curve;
mod document;
mod edges;
mod events;
mod faults;
mod figures;
mod history;
mod instance;
mod lines;
mod markdown;
mod overview;
mod sections;
mod stages;
pub mod text;

pub use curve::{Plateau, Sample, Trend};
pub use document::{Document, Table};
pub use events::{Event, Events};
pub(crate) use faults::count_saved;
pub use faults::{crash_files, folders as fault_folders};
pub use figures::{Figure, figures, headline};
pub use history::History;
pub use instance::{Instance, State};
pub use overview::{Overview, RecipeYield, Totals};

use crate::campaign::FOLDER_NAME;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub const FILE_NAME: &str = "report.md";

/// The instances of an output folder, by name, or the folder itself if it is an instance's.
pub fn instances(out: &Path) -> io::Result<Vec<PathBuf>> {
    if is_instance(out) {
        return Ok(vec![out.to_owned()]);
    }
    let refusal = |kind: ErrorKind, cause: &str| {
        let fix = "give the folder that afl-fuzz or fpctl run had as -o";
        io::Error::new(kind, format!("{}: {cause}; {fix}", out.display()))
    };
    let entries = fs::read_dir(out).map_err(|cause| refusal(cause.kind(), &cause.to_string()))?;
    let mut folders: Vec<PathBuf> = entries
        .flatten()
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .map(|entry| entry.path())
        .filter(|folder| is_instance(folder))
        .collect();
    if folders.is_empty() {
        return Err(refusal(
            ErrorKind::NotFound,
            "no AFL++ instance has started here",
        ));
    }
    folders.sort();
    Ok(folders)
}

/// AFL++ writes `fuzzer_setup` before it runs the seeds, and `fuzzer_stats` after.
fn is_instance(folder: &Path) -> bool {
    let marks = [crate::stats::FILE_NAME, "fuzzer_setup"];
    marks.iter().any(|name| folder.join(name).is_file())
}

/// Writes `<instance>/fuzzpilot/report.md`.
pub fn write_for_instance(instance: &Path) -> io::Result<()> {
    let overview = Overview::new(instance, vec![Instance::read(instance)]);
    let folder = instance.join(FOLDER_NAME);
    fs::create_dir_all(&folder)?;
    let document = Document::new(&overview, &History::read(&overview));
    replace_file(&folder.join(FILE_NAME), &document.to_markdown())
}

/// A reader of `path` sees the old text or the new, even with writers on several hosts.
pub fn replace_file(path: &Path, text: &str) -> io::Result<()> {
    let nanos = std::time::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .subsec_nanos();
    let draft = path.with_file_name(format!(".report-{}-{nanos}.tmp", std::process::id()));
    let outcome = fs::write(&draft, text).and_then(|()| fs::rename(&draft, path));
    outcome.map_err(|cause| {
        let _ = fs::remove_file(&draft);
        io::Error::new(
            cause.kind(),
            format!("cannot write {}: {cause}", path.display()),
        )
    })
}
