//! A report as GitHub-flavoured Markdown.

use super::document::{Document, Table};

impl Document {
    pub fn to_markdown(&self) -> String {
        let (subject, headline) = (escape(&self.subject), escape(&self.headline));
        let mut page = format!("# Fuzzing report: {subject}\n\n{headline}.\n\n");
        page += "| Figure | Value | Note |\n|---|---|---|\n";
        for figure in &self.figures {
            page += &row([figure.label, &figure.value, &figure.note]);
        }
        page.extend(self.tables.iter().map(section));
        page
    }
}

fn section(table: &Table) -> String {
    let mut text = format!("\n## {}\n\n", table.title);
    if !table.note.is_empty() {
        text += &format!("{}\n\n", escape(&table.note));
    }
    text += &row(table.columns.iter().map(|column| column.name));
    for column in &table.columns {
        text += if column.is_number { "|--:" } else { "|---" };
    }
    text += "|\n";
    for cells in &table.rows {
        text += &row(cells.iter().map(String::as_str));
    }
    text
}

fn row<'a>(cells: impl IntoIterator<Item = &'a str>) -> String {
    let cells: Vec<String> = cells.into_iter().map(escape).collect();
    format!("| {} |\n", cells.join(" | "))
}

/// Leaves alone what has no meaning where it stands, so that the file also reads well unrendered.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (at, letter) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + letter.len_utf8()..]);
        let is_in_word =
            || before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
        match letter {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '\\' | '`' | '*' | '[' | ']' | '|' | '~' | '#' | '$' | '@' => {
                escaped.extend(['\\', letter])
            }
            '_' if !is_in_word() => escaped += "\\_",
            // Bare addresses would become links.
            ':' if after.starts_with("//") => escaped += "\\:",
            '.' if before.ends_with("www") => escaped += "\\.",
            _ => escaped.push(letter),
        }
    }
    escaped
}
