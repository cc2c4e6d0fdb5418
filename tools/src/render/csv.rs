//! Foreign text in CSV.

use fuzzpilot_base::text::clean;

/// A leading apostrophe keeps a spreadsheet from taking the text for a formula.
pub fn field(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    let guard = if is_formula { "'" } else { "" };
    format!("\"{guard}{}\"", clean(text).replace('"', "\"\""))
}

/// One row of quoted fields, without its line break.
pub fn line<'a>(fields: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(fields.map(field)).join(",")
}
