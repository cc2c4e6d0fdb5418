//! Makes the program of `launcher.c`, which keeps afl-fuzz from fuzzing the cmplog binary in place
//! of the target.

use crate::cache;
use anyhow::{Context as _, Result};
use memchr::memmem;
use std::fs;
use std::path::Path;

const TEMPLATE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/launcher"));
/// afl-fuzz searches the launcher for these, to learn what it should know of the target.
const MARKS: [&[u8]; 4] = [
    b"__AFL_SHM_ID",
    b"__asan_init",
    b"__lsan_init",
    b"__msan_init",
];

/// The content of a launcher for these two absolute paths.
pub fn make(target: &Path, cmplog: &Path) -> Result<Vec<u8>> {
    let paths = [
        ("FPCTL-TARGET-PATH", target.as_os_str()),
        ("FPCTL-CMPLOG-PATH", cmplog.as_os_str()),
    ];
    let mut launcher = cache::fill_in(TEMPLATE, &paths)?;
    let program = fs::read(target).with_context(|| format!("cannot read {target:?}"))?;
    for mark in MARKS {
        if memmem::find(&program, mark).is_some() {
            launcher.extend([mark, b"\0"].concat());
        }
    }
    Ok(launcher)
}
