//! A report's content, as plain text that each format escapes in its own way.

use super::figures::{Figure, figures, headline};
use super::sections;
use fuzzpilot_base::text::{clean, count};
use fuzzpilot_campaign::overview::History;
use fuzzpilot_campaign::overview::Overview;
use serde::Serialize;
use std::path::Path;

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
        let subject = named.or(Path::new(&program)
            .file_name()
            .and_then(|name| name.to_str()));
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

#[derive(Clone, Debug, Serialize)]
pub struct Table {
    pub title: &'static str,
    pub note: String,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
}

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
        let note = match rows.next() {
            Some(_) => format!(
                "{note} Only the first {} rows are shown.",
                count(most as u64)
            ),
            None => note.to_owned(),
        };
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
