//! Reads what the script wrote. Its content comes from the target, so nothing is taken on trust.

use super::Decompiled;
use crate::mining::FrontierFunction;
use crate::source::squeeze;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

const MAX_RESULT_BYTES: u64 = 4 << 20;
const MAX_CONSTANTS: usize = 64;

/// One function, with hex for text and bytes.
#[derive(serde::Deserialize)]
struct Entry {
    code: String,
    constants: Vec<String>,
}

pub(super) fn read(
    path: &Path,
    functions: &[(u64, &FrontierFunction)],
) -> Result<BTreeMap<String, Decompiled>, String> {
    let file = fs::metadata(path).ok().filter(fs::Metadata::is_file);
    if file.ok_or("it wrote no result")?.len() > MAX_RESULT_BYTES {
        return Err(format!("its result is over {} MiB", MAX_RESULT_BYTES >> 20));
    }
    let bytes = fs::read(path).map_err(|cause| format!("cannot read its result: {cause}"))?;
    let malformed = || "its result is malformed".to_owned();
    let by_address: BTreeMap<String, Entry> =
        serde_json::from_slice(&bytes).map_err(|_| malformed())?;
    let mut by_name = BTreeMap::new();
    for (address, function) in functions {
        if let Some(entry) = by_address.get(&format!("{address:x}")) {
            let decompiled = decode(entry).map_err(|_| malformed())?;
            by_name.entry(function.name.clone()).or_insert(decompiled);
        }
    }
    Ok(by_name)
}

fn decode(entry: &Entry) -> Result<Decompiled, hex::FromHexError> {
    let code = hex::decode(&entry.code)?;
    let code = String::from_utf8_lossy(&code);
    let constants = entry.constants.iter().take(MAX_CONSTANTS).map(hex::decode);
    let mut constants: Vec<Vec<u8>> = constants.collect::<Result<_, _>>()?;
    constants.retain(|constant| (2..=8).contains(&constant.len()));
    Ok(Decompiled {
        code: squeeze(code.lines().filter(|line| !is_clutter(line.trim()))),
        constants,
    })
}

/// Declarations and coverage counters would fill the room that a function has in a prompt.
fn is_clutter(line: &str) -> bool {
    let fits_declaration = |letter: char| letter.is_alphanumeric() || " _*[]:;".contains(letter);
    let is_jump = line.starts_with("return ") || line.starts_with("goto ");
    let is_declaration = line.contains(' ') && line.chars().all(fits_declaration) && !is_jump;
    line.starts_with("/* WARNING")
        || line.ends_with(';') && (is_declaration || line.contains("__afl_area_ptr"))
}
