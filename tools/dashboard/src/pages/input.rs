//! An input as text and as hex.

use crate::confined;
use crate::reply::{Reply, not_found};
use anyhow::Result;
use fuzzpilot_base::secrets::Redactor;
use serde::Serialize;
use std::io::Read;
use std::path::Path;

/// Triage takes no larger input.
const MAX_DOWNLOAD_BYTES: u64 = 16 << 20;
const HEX_COLUMNS: usize = 16;

/// The start of an input.
#[derive(Serialize)]
pub struct Excerpt {
    bytes: u64,
    shown_bytes: usize,
    text: String,
    /// Empty if the input holds a secret, which hex would give away.
    hex: String,
}

impl Excerpt {
    pub fn read(root: &Path, path: &Path, most_bytes: u64, redactor: &Redactor) -> Option<Self> {
        let (file, mut start) = (confined::open(root, path)?, Vec::new());
        let bytes = file.metadata().ok()?.len();
        file.take(most_bytes).read_to_end(&mut start).ok()?;
        let pieces = start
            .utf8_chunks()
            .map(|it| format!("{}{}", it.valid(), it.invalid().escape_ascii()));
        let text = String::from_iter(pieces);
        let rows = start.chunks(HEX_COLUMNS).enumerate().map(|(row, bytes)| {
            let digits = String::from_iter(bytes.iter().map(|byte| format!("{byte:02x} ")));
            let letters = String::from_iter(bytes.iter().map(|&it| {
                if it.is_ascii_graphic() {
                    it as char
                } else {
                    '.'
                }
            }));
            format!("{:06x}  {digits:48} {letters}\n", row * HEX_COLUMNS)
        });
        Some(Self {
            bytes,
            shown_bytes: start.len(),
            hex: if redactor.hide(&text) == text {
                rows.collect()
            } else {
                String::new()
            },
            text,
        })
    }
}

pub fn download(root: &Path, path: &Path, name: String) -> Result<Reply> {
    let file = confined::open(root, path)
        .filter(|it| it.metadata().is_ok_and(|it| it.len() <= MAX_DOWNLOAD_BYTES));
    let mut content = Vec::new();
    let file = file.ok_or_else(|| {
        not_found("That input is gone, is too large, or leads out of its folder.")
    })?;
    file.take(MAX_DOWNLOAD_BYTES).read_to_end(&mut content)?;
    Ok(Reply::Download { name, content })
}
