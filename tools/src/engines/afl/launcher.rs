//! Makes the program of `launcher.c`, which keeps afl-fuzz from fuzzing the cmplog binary in place
//! of the target.

use anyhow::{Context as _, Result, ensure};
use memchr::memmem;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const TEMPLATE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/launcher"));
/// The size of each path's array in the program.
const MAX_PATH_BYTES: usize = 4096;
/// afl-fuzz searches the launcher for these, to learn what it should know of the target.
const MARKS: [&[u8]; 4] = [
    b"__AFL_SHM_ID",
    b"__asan_init",
    b"__lsan_init",
    b"__msan_init",
];

/// The content of a launcher for these two absolute paths.
pub fn make(target: &Path, cmplog: &Path) -> Result<Vec<u8>> {
    let mut launcher = TEMPLATE.to_vec();
    for (placeholder, path) in [
        (b"FPCTL-TARGET-PATH", target),
        (b"FPCTL-CMPLOG-PATH", cmplog),
    ] {
        let text = [path.as_os_str().as_bytes(), b"\0"].concat();
        ensure!(text.len() <= MAX_PATH_BYTES, "{path:?} is too long");
        let at = memmem::find(TEMPLATE, placeholder).context("the launcher is damaged")?;
        launcher[at..at + text.len()].copy_from_slice(&text);
    }
    let program = fs::read(target).with_context(|| format!("cannot read {target:?}"))?;
    for mark in MARKS {
        if memmem::find(&program, mark).is_some() {
            launcher.extend([mark, b"\0"].concat());
        }
    }
    Ok(launcher)
}
