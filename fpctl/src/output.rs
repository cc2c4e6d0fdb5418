//! Warnings, JSON, tables and exit codes, in the same form for every command.

use comfy_table::{CellAlignment, Table, presets};
use fuzzpilot_base::cancel::Cancelled;
use fuzzpilot_base::text::{printable, printable_json};
use serde::Serialize;
use std::io::{self, Write};
use std::process::ExitCode;

pub const CRASHES_FOUND: u8 = 3;
pub const INTERRUPTED: u8 = 130;

pub fn warn(message: &str) {
    // A closed stderr must not end a campaign.
    let _ = writeln!(io::stderr(), "fpctl: {}", printable(message));
}

pub fn print_json(value: &impl Serialize, out: &mut impl Write) -> io::Result<()> {
    writeln!(
        out,
        "{}",
        printable_json(&serde_json::to_string_pretty(value)?)
    )
}

/// A line that may hold foreign text.
pub fn print_line(line: &str, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{}", printable(line))
}

pub fn failure_if(has_failed: bool) -> ExitCode {
    u8::from(has_failed).into()
}

/// The rows in columns two spaces apart. The columns for which `is_number` holds are flush right.
pub fn table(
    rows: impl IntoIterator<Item = Vec<String>>,
    is_number: impl Fn(usize) -> bool,
) -> Vec<String> {
    let rows = (rows.into_iter()).map(|row| {
        row.into_iter()
            .map(|cell| printable(&cell))
            .collect::<Vec<_>>()
    });
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).add_rows(rows);
    for (at, column) in table.column_iter_mut().enumerate() {
        let alignment = if is_number(at) {
            CellAlignment::Right
        } else {
            CellAlignment::Left
        };
        column.set_padding((0, 2)).set_cell_alignment(alignment);
    }
    table
        .lines()
        .map(|line| line.trim_end().to_owned())
        .collect()
}

/// For a command whose results appear all at once.
pub fn warn_if_cancelled(error: &anyhow::Error) {
    if error.is::<Cancelled>() {
        warn("interrupted, so nothing was written");
    }
}
