//! The variables that make sanitizers, and our probe, report in one form.

use fuzzpilot_base::environment::Environment;
use fuzzpilot_campaign::target::Target;
use rustix::fs::{MemfdFlags, memfd_create};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::Path;

/// Ends each frame that a sanitizer prints for us. What a target prints by itself lacks it.
pub const FRAME_MARK: &str = " ~";
/// Tells the probe where to write.
const LOG_VARIABLE: &str = "FPCTL_LOG_PATH";
/// Replaces UBSan's default of 1, with which most targets also reject a bad input.
pub const UBSAN_EXIT_CODE: i32 = 199;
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

pub fn add_reporting(environment: &mut Environment, target: &Target, log_path: &Path) {
    for name in SANITIZER_VARIABLES {
        let own = match name {
            "ASAN_OPTIONS" => ":print_legend=0:verify_asan_link_order=0",
            "TSAN_OPTIONS" => ":halt_on_error=1:atexit_sleep_ms=0",
            "UBSAN_OPTIONS" => {
                &format!(":print_stacktrace=1:report_error_type=1:exitcode={UBSAN_EXIT_CODE}")
            }
            _ => "",
        };
        let mut value = OsString::from(default_options(name, target).join(":") + ":");
        value.push(environment.remove(OsStr::new(name)).unwrap_or_default());
        // Without the stack of an allocation, leaks and overflows cannot be told apart.
        if value.to_string_lossy().contains("malloc_context_size=0") {
            value.push(":malloc_context_size=30");
        }
        value.push(format!(
            ":{REQUIRED}{own}:stack_trace_format='    #%n %p (%m+%o){FRAME_MARK}':log_path=\""
        ));
        value.extend([log_path.as_os_str(), "\"".as_ref()]);
        environment.insert(name.into(), value);
    }
    environment.insert(LOG_VARIABLE.into(), log_path.into());
}

/// Has the probe and its hooks preloaded for as long as the returned files are open.
pub fn add_probe(environment: &mut Environment) -> io::Result<[File; 2]> {
    let probe = include_bytes!(concat!(env!("OUT_DIR"), "/probe.so"));
    let hooks = include_bytes!(concat!(env!("OUT_DIR"), "/hooks.so"));
    Ok([preload(probe, environment)?, preload(hooks, environment)?])
}

/// The library is preloaded for as long as the returned file is open.
pub fn preload(library: &[u8], environment: &mut Environment) -> io::Result<File> {
    // In memory, since a temporary folder may forbid running code.
    let mut probe = File::from(memfd_create("fpctl-probe", MemfdFlags::CLOEXEC)?);
    probe.write_all(library)?;
    let path = format!(":/proc/{}/fd/{}", std::process::id(), probe.as_raw_fd());
    let list = environment.entry("LD_PRELOAD".into()).or_default();
    list.push(path);
    Ok(probe)
}

/// Those of afl-fuzz's options that decide whether and how a run fails. The user's own override them.
pub fn default_options(variable: &str, target: &Target) -> Vec<&'static str> {
    let has_allocator = ["ASAN_OPTIONS", "MSAN_OPTIONS"].contains(&variable);
    let may_return_null = has_allocator && target.is_from_afl && !target.has_own_options;
    // That check ends a program at its start, whatever the input.
    let odr = (variable == "ASAN_OPTIONS").then_some("detect_odr_violation=0");
    let allocator = may_return_null.then_some("allocator_may_return_null=1");
    odr.into_iter().chain(allocator).collect()
}

/// Makes the loader's relative paths absolute. A stack names each library as it was loaded, and is
/// read from another folder.
pub fn anchor_libraries(environment: &mut Environment, folder: &Path) {
    for (name, is_searched) in [("LD_LIBRARY_PATH", false), ("LD_PRELOAD", true)] {
        let Some(list) = environment.get_mut(OsStr::new(name)) else {
            continue;
        };
        let anchored = std::env::split_paths(list).map(|path| {
            let text = path.as_os_str().as_encoded_bytes();
            let is_bare = is_searched && !text.contains(&b'/');
            let stays = is_bare || text.starts_with(b"$") || text.is_empty();
            if stays { path } else { folder.join(path) }
        });
        // The loader splits the preloaded files at spaces too.
        let has_space = is_searched && folder.as_os_str().as_encoded_bytes().contains(&b' ');
        if let Some(joined) = std::env::join_paths(anchored).ok().filter(|_| !has_space) {
            *list = joined;
        }
    }
}
