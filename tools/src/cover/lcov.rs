//! Writes the lcov file that the user gets, and reads such files.

use crate::build::Originals;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// A longer line is damage, and is read in pieces that mean nothing.
const MAX_LINE_BYTES: u64 = 64 << 10;
const SOURCE_FILE: &[u8] = b"SF:";

/// What ran of one source file.
#[derive(Default)]
pub struct Record {
    /// Where it begins, from where the reading began.
    pub offset: u64,
    pub file: String,
    /// Each line with code, and how often it ran.
    pub lines: Vec<(u32, u64)>,
    pub functions: Vec<Function>,
}

/// A function by its symbol, which for a static one follows its file's name and a colon.
pub struct Function {
    pub symbol: String,
    pub line: u32,
    pub runs: u64,
}

/// The whole records, one at a time, since a file may be larger than we would hold.
pub fn records(mut reader: impl BufRead) -> impl Iterator<Item = io::Result<Record>> {
    let (mut offset, mut row) = (0, Vec::new());
    std::iter::from_fn(move || {
        let (mut record, mut runs) = (
            Record {
                offset,
                ..Record::default()
            },
            HashMap::new(),
        );
        loop {
            row.clear();
            match (&mut reader)
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut row)
            {
                Ok(0) => return None,
                Ok(length) => offset += length as u64,
                Err(cause) => return Some(Err(cause)),
            }
            let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
            match row.trim_ascii_end() {
                [b'D', b'A', b':', rest @ ..] => {
                    let (line, rest) = leading_number(rest);
                    record.lines.push((line as u32, leading_number(rest).0));
                }
                [b'F', b'N', b':', rest @ ..] => {
                    let (line, symbol) = leading_number(rest);
                    record.functions.push(Function {
                        symbol: text(symbol),
                        line: line as u32,
                        runs: 0,
                    });
                }
                [b'F', b'N', b'D', b'A', b':', rest @ ..] => {
                    let (count, symbol) = leading_number(rest);
                    runs.insert(text(symbol), count);
                }
                [b'S', b'F', b':', file @ ..] => record.file = text(file),
                b"end_of_record" => break,
                _ => {}
            }
        }
        for function in &mut record.functions {
            function.runs = runs.get(&function.symbol).copied().unwrap_or(0);
        }
        Some(Ok(record))
    })
}

/// The number at the start, and what follows its comma.
fn leading_number(field: &[u8]) -> (u64, &[u8]) {
    let (mut number, mut rest) = (0u64, field);
    while let [digit @ b'0'..=b'9', later @ ..] = rest {
        (number, rest) = (
            number
                .saturating_mul(10)
                .saturating_add(u64::from(digit - b'0')),
            later,
        );
    }
    (number, rest.get(1..).unwrap_or_default())
}

/// Copies llvm-cov's export, and names the user's own files in place of `fpctl build`'s copies.
pub(super) fn publish(exported: &Path, to: &Path) -> io::Result<()> {
    let (mut out, mut originals) = (BufWriter::new(File::create(to)?), Originals::default());
    for row in BufReader::new(File::open(exported)?).split(b'\n') {
        let mut row = row?;
        if let Some(file) = row.strip_prefix(SOURCE_FILE) {
            let original = originals.of(OsStr::from_bytes(file).as_ref());
            row = [SOURCE_FILE, original.as_os_str().as_bytes()].concat();
        }
        row.push(b'\n');
        out.write_all(&row)?;
    }
    out.flush()
}
