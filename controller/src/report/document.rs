//! A report's content, as plain text that each format escapes in its own way.

use super::figures::{Figure, figures, headline};
use super::sections;
use fuzzpilot_base::text::{clean, count};
use fuzzpilot_campaign::overview::{History, Overview};
use serde::Serialize;
use std::path::Path;

/// A whole report, ready to be written as Markdown or HTML.
#[derive(Clone, Debug, Serialize)]
pub struct Document {
    /// What was fuzzed.
    pub subject: String,
    pub headline: String,
    pub figures: Vec<Figure>,
    pub tables: Vec<Table>,
}

impl Document {
    pub fn new(overview: &Overview, history: &History) -> Self {
        let named = ["target_name", "project"]
            .iter()
            .find_map(|key| history.metadata[key].as_str());
        let program = overview.lead().target().unwrap_or_default();
        let subject = named.or_else(|| Path::new(&program).file_name()?.to_str());
        let mut tables = sections::all(overview, history);
        tables.retain(|table| !table.rows.is_empty());
        Self {
            subject: clean(subject.unwrap_or(&overview.lead().name)),
            headline: headline(overview),
            figures: figures(overview),
            tables,
        }
    }
}

/// A titled table whose cells are safe to print.
#[derive(Clone, Debug, Serialize)]
pub struct Table {
    pub title: &'static str,
    pub note: String,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
}

/// A table's column, which is aligned to the right if it holds numbers.
#[derive(Clone, Debug, Serialize)]
pub struct Column {
    pub name: &'static str,
    pub is_number: bool,
}

impl Table {
    /// A column whose name begins with `#` holds numbers. Rows past `most` are counted in the note.
    pub fn new<const N: usize>(
        title: &'static str,
        note: &str,
        columns: [&'static str; N],
        rows: impl IntoIterator<Item = [String; N]>,
        most: usize,
    ) -> Self {
        let mut rows = rows.into_iter();
        let cleaned = |row: [String; N]| row.iter().map(|cell| clean(cell)).collect();
        let shown = rows.by_ref().take(most).map(cleaned).collect();
        let mut note = note.to_owned();
        if rows.next().is_some() {
            note += &format!(" Only the first {} rows are shown.", count(most as u64));
        }
        let column = |name: &'static str| Column {
            name: name.trim_start_matches('#'),
            is_number: name.starts_with('#'),
        };
        Self {
            title,
            note: clean(note.trim()),
            columns: columns.map(column).into(),
            rows: shown,
        }
    }
}
