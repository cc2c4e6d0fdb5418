//! The lcov file that the user gets.

use crate::build::Originals;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const SOURCE_FILE: &[u8] = b"SF:";

/// Copies llvm-cov's export, and names the user's own files in place of `fpctl build`'s copies.
pub fn publish(exported: &Path, to: &Path) -> io::Result<()> {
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
