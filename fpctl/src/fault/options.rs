//! The variables that make sanitizers, and our probe, report in one form.

use super::{Detector, Fault};
use crate::program::Program;
use anyhow::{Result, anyhow};
use fuzzpilot_base::environment::Environment;
use rustix::fs::{MemfdFlags, memfd_create};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::LazyLock;

/// Ends each frame that a sanitizer prints for us. What a target prints by itself lacks it.
pub const FRAME_MARK: &str = " ~";
/// Also marks the processes of one executor.
pub const LOG_VARIABLE: &str = "FPCTL_LOG_PATH";
/// The exit code when UBSan ends the target. Its own, 1, is also that of most refusals of an input.
pub const HALTED: i32 = 199;
const LOADER_VARIABLES: [&str; 2] = ["LD_LIBRARY_PATH", "LD_PRELOAD"];
const SANITIZER_VARIABLES: [&str; 5] = [
    "ASAN_OPTIONS",
    "LSAN_OPTIONS",
    "MSAN_OPTIONS",
    "TSAN_OPTIONS",
    "UBSAN_OPTIONS",
];
/// Symbols are looked up afterwards, once for each address.
const REQUIRED: &str = "symbolize=0:color=never:print_summary=1:log_exe_name=0:abort_on_error=0:\
    strip_path_prefix='':handle_segv=1:handle_sigbus=1:handle_sigfpe=1:handle_sigill=1:\
    handle_abort=1:handle_sigtrap=1:disable_coredump=1";

/// In memory, since a temporary folder may forbid running code.
static PROBE: LazyLock<io::Result<File>> = LazyLock::new(|| {
    let mut file = File::from(memfd_create("fpctl-probe", MemfdFlags::CLOEXEC)?);
    file.write_all(include_bytes!(concat!(env!("OUT_DIR"), "/probe.so")))?;
    Ok(file)
});

pub fn add_reporting(environment: &mut Environment, program: &Program, log_path: &Path) {
    for name in SANITIZER_VARIABLES {
        let own = match name {
            "ASAN_OPTIONS" => ":print_legend=0:verify_asan_link_order=0",
            "TSAN_OPTIONS" => ":halt_on_error=1:atexit_sleep_ms=0",
            "UBSAN_OPTIONS" => {
                &format!(":print_stacktrace=1:report_error_type=1:exitcode={HALTED}")
            }
            _ => "",
        };
        let mut value = OsString::from(defaults(name, program).join(":") + ":");
        value.push(environment.remove(OsStr::new(name)).unwrap_or_default());
        value.push(format!(
            ":{REQUIRED}{own}:stack_trace_format='    #%n %p (%m+%o){FRAME_MARK}':log_path=\""
        ));
        value.extend([log_path.as_os_str(), "\"".as_ref()]);
        environment.insert(name.into(), value);
    }
    environment.insert(LOG_VARIABLE.into(), log_path.into());
}

pub fn add_probe(environment: &mut Environment) -> Result<()> {
    let probe = (PROBE.as_ref()).map_err(|cause| anyhow!("cannot load the probe: {cause}"))?;
    let list = environment.entry("LD_PRELOAD".into()).or_default();
    list.push(format!(
        ":/proc/{}/fd/{}",
        std::process::id(),
        probe.as_raw_fd()
    ));
    Ok(())
}

/// The user's own options override these.
fn defaults(variable: &str, program: &Program) -> Vec<&'static str> {
    let has_allocator = ["ASAN_OPTIONS", "MSAN_OPTIONS"].contains(&variable);
    Vec::from_iter((has_allocator && program.is_from_afl).then_some("allocator_may_return_null=1"))
}

/// The variables with which a plain run of the target shows this fault, with its stack.
pub fn reproduction_settings(program: &Program, fault: &Fault) -> Vec<(&'static str, String)> {
    let inherited = LOADER_VARIABLES.map(|name| Some((name, std::env::var(name).ok()?)));
    let mut settings: Vec<_> = inherited.into_iter().flatten().collect();
    settings.retain(|(name, value)| !(value.is_empty() || program.variables.contains_key(*name)));
    settings.extend(sanitizer_setting(program, fault));
    settings
}

fn sanitizer_setting(program: &Program, fault: &Fault) -> Option<(&'static str, String)> {
    let (name, own) = match fault.detector {
        Detector::Asan => (
            "ASAN_OPTIONS",
            "handle_abort=1:handle_sigill=1:handle_sigtrap=1",
        ),
        Detector::Ubsan if fault.follows_warning => {
            ("UBSAN_OPTIONS", "print_stacktrace=1:report_error_type=1")
        }
        Detector::Ubsan => (
            "UBSAN_OPTIONS",
            "halt_on_error=1:print_stacktrace=1:report_error_type=1",
        ),
        Detector::Msan => ("MSAN_OPTIONS", "handle_abort=1"),
        Detector::Tsan => ("TSAN_OPTIONS", "halt_on_error=1"),
        _ => return None,
    };
    let given = (program.variables.get(name).cloned()).or(std::env::var(name).ok());
    let mut options = defaults(name, program);
    // Options that were set for afl-fuzz have symbols off.
    options.extend(given.iter().flat_map(|given| [given, "symbolize=1"]));
    options.push(own);
    Some((name, options.join(":")))
}
