//! Compiles the small libraries that report a target's fatal signals, exceptions and panics.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;

/// They are apart because the hooks replace a function of the unwinder that the probe links in.
const LIBRARIES: [(&str, &str); 2] = [
    ("src/exec/probe.c", "probe.so"),
    ("src/fault/hooks.c", "hooks.so"),
];

fn main() -> Result<(), Box<dyn Error>> {
    LIBRARIES.into_iter().try_for_each(compile)
}

fn compile((source, library): (&str, &str)) -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={source}");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?);
    // Only the compiler is taken, because the user's `CFLAGS` may hold a sanitizer. The unwinder is
    // linked in, since loading a library at each crash would slow triage.
    let status = Command::new(cc::Build::new().try_get_compiler()?.path())
        .args(["-O2", "-Wall", "-fPIC", "-shared", "-static-libgcc", "-s"])
        .args(["-Wl,-z,noseparate-code,-z,norelro", source, "-ldl", "-o"])
        .arg(out.join(library))
        .status()?;
    Ok((status.success().then_some(())).ok_or("cannot compile the crash probe")?)
}
