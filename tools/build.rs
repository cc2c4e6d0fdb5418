//! Compiles the probe, a small library that reports a target's fatal signals.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;

const SOURCE: &str = "src/exec/probe.c";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={SOURCE}");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?);
    // Only the compiler is taken, because the user's `CFLAGS` may hold a sanitizer. The unwinder is
    // linked in, since loading a library at each crash would slow triage.
    let status = Command::new(cc::Build::new().try_get_compiler()?.path())
        .args(["-O2", "-Wall", "-fPIC", "-shared", "-static-libgcc", "-s"])
        .args(["-Wl,-z,noseparate-code,-z,norelro", SOURCE, "-o"])
        .arg(out.join("probe.so"))
        .status()?;
    Ok((status.success().then_some(())).ok_or("cannot compile the crash probe")?)
}
