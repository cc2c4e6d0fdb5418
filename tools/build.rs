//! Compiles the small C programs that the library carries: those that report a target's fatal
//! signals, exceptions and panics, and the launcher of cmplog binaries.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;

/// The unwinder is linked in, since loading a library at each crash would slow triage.
const PRELOADED: &str = "-fPIC -shared -static-libgcc -ldl";
const LAUNCHER: &str = "src/engines/afl/launcher.c";

fn main() -> Result<(), Box<dyn Error>> {
    // These are apart because the hooks replace a function of the unwinder that the probe links in.
    compile("src/exec/probe.c", PRELOADED, "probe.so")?;
    compile("src/fault/hooks.c", PRELOADED, "hooks.so")?;
    // Not every system has a static C library. The other kind fails only beside AFL_PRELOAD.
    compile(LAUNCHER, "-static -Wl,--gc-sections", "launcher")
        .or_else(|_| compile(LAUNCHER, "", "launcher"))
}

fn compile(source: &str, flags: &str, product: &str) -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={source}");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?);
    // Only the compiler is taken, because the user's `CFLAGS` may hold a sanitizer.
    let status = Command::new(cc::Build::new().try_get_compiler()?.path())
        .args(["-O2", "-Wall", "-s", "-Wl,-z,noseparate-code,-z,norelro"])
        .arg(source)
        .args(flags.split_whitespace())
        .arg("-o")
        .arg(out.join(product))
        .status()?;
    Ok((status.success().then_some(())).ok_or(format!("cannot compile {source}"))?)
}
