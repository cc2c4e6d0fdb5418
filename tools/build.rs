//! Compiles the small C programs that the library carries. Each file says what it is for.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;

/// The unwinder is linked in, since loading a library at each crash would slow triage.
const PRELOADED: &str = "-fPIC -shared -static-libgcc -ldl";
const LAUNCHER: &str = "src/engines/afl/launcher.c";
const HOOK: &str = "src/instance/libfuzzer/hook.c";
const HEADERS: [&str; 4] = [
    "src/engines/binary/persistent.h",
    "src/engines/binary/cmplog.h",
    "src/engines/counters.h",
    "src/engines/forkserver.h",
];

fn main() -> Result<(), Box<dyn Error>> {
    for header in HEADERS {
        println!("cargo::rerun-if-changed={header}");
    }
    // These are apart because the hooks replace a function of the unwinder that the probe links in.
    compile("src/exec/probe.c", PRELOADED, "probe.so")?;
    compile("src/fault/hooks.c", PRELOADED, "hooks.so")?;
    compile("src/engines/counters.c", PRELOADED, "counters.so")?;
    compile(HOOK, &format!("{PRELOADED} -DMUTATOR"), "mutator.so")?;
    compile(HOOK, PRELOADED, "pause.so")?;
    compile("src/instance/radamsa.c", "-ldl", "radamsa")?;

    let mut tracer = format!("{PRELOADED} -Wl,-z,now");
    if std::env::var("CARGO_CFG_TARGET_ARCH")? == "x86_64" {
        tracer += " -mgeneral-regs-only -fno-stack-protector";
    }
    compile("src/engines/binary/tracer.c", &tracer, "tracer.so")?;
    // The harness needs a library whose name is long enough to be replaced by any path. The
    // placeholder has no content of its own, so any source will do.
    let name = format!("{:x<4095}", "FPCTL-NEEDED-LIBRARY");
    let flags = format!("-shared -fPIC -fvisibility=hidden -Wl,-soname,{name}");
    compile(LAUNCHER, &flags, "libplaceholder.so")?;
    let flags = "-fPIE -pie -rdynamic -Wl,--no-as-needed -L. -lplaceholder -ldl";
    compile("src/engines/binary/function.c", flags, "function")?;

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
        .arg(std::path::absolute(source)?)
        .args(flags.split_whitespace())
        .args(["-o", product])
        .current_dir(out)
        .status()?;
    Ok((status.success().then_some(())).ok_or(format!("cannot compile {source}"))?)
}
