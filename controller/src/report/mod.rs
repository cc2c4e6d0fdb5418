//! Lays a campaign out as a report, and writes `report.md` when an instance ends.

mod document;
mod figures;
mod markdown;
mod sections;

pub use document::{Document, Table};
pub use figures::{Figure, figures, headline};

use fuzzpilot_base::files;
use fuzzpilot_campaign::afl::folder::FOLDER_NAME;
use fuzzpilot_campaign::overview::{History, Instance, Overview};
use std::path::Path;
use std::{fs, io};

pub const FILE_NAME: &str = "report.md";

/// Writes `<instance>/fuzzpilot/report.md`.
pub fn write_for_instance(instance: &Path) -> io::Result<()> {
    let overview = Overview::new(instance, vec![Instance::read(instance)]);
    let folder = instance.join(FOLDER_NAME);
    fs::create_dir_all(&folder)?;
    let document = Document::new(&overview, &History::read(&overview));
    files::replace(&folder.join(FILE_NAME), document.to_markdown())
}
