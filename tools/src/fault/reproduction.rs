//! The command with which anyone can see a fault again.

use crate::exec::{self, Detector};
use crate::fault::Fault;
use fuzzpilot_base::environment::{Environment, variable};
use fuzzpilot_campaign::target::Target;
use std::path::Path;

const ASAN_SIGNALS: &str = "handle_abort=1:handle_sigill=1:handle_sigtrap=1";
const UBSAN_STACKS: &str = "print_stacktrace=1:report_error_type=1";

/// A line for a shell that runs the target on `input` and shows this fault, with its stack.
pub fn reproduction_command(
    target: &Target,
    fault: &Fault,
    input: &Path,
    caller: &Environment,
) -> String {
    let mut settings = target.inherited_from(caller);
    settings.retain(|name, _| !name.ends_with("SAN_OPTIONS"));
    settings.extend(sanitizer_setting(target, fault, caller));
    target.shell_line(input, &settings)
}

fn sanitizer_setting(
    target: &Target,
    fault: &Fault,
    caller: &Environment,
) -> Option<(String, String)> {
    let halting = format!("halt_on_error=1:{UBSAN_STACKS}");
    let (name, own) = match fault.detector {
        Detector::Asan => ("ASAN_OPTIONS", ASAN_SIGNALS),
        Detector::Ubsan if fault.follows_warning => ("UBSAN_OPTIONS", UBSAN_STACKS),
        Detector::Ubsan => ("UBSAN_OPTIONS", halting.as_str()),
        Detector::Msan => ("MSAN_OPTIONS", "handle_abort=1"),
        Detector::Tsan => ("TSAN_OPTIONS", "halt_on_error=1"),
        _ => return None,
    };
    let given = variable(&target.environment(caller), name);
    let mut options = exec::default_options(name, target);
    // Options that were set for afl-fuzz have symbols off.
    options.extend(given.iter().flat_map(|given| [given, "symbolize=1"]));
    options.push(own);
    Some((name.into(), options.join(":")))
}
