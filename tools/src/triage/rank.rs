//! How urgent a bug is, with the evidence for it. In doubt, it gets the lower rank.

use super::Rank::{self, HarnessBug, Leak, Noise, ReportCandidate, TargetBug};
use super::Severity;
use super::examination::Examination;
use crate::exec::Detector;
use crate::fault::{Access, Cause, Family, Fault};
use libcasr::execution_class::ExecutionClass;

pub use super::harness::Harness;

/// The rank, and sentences that give the reasons for it and for the severity.
pub fn judge(cause: &Cause, seen: &Examination, harness: &Harness) -> (Rank, Vec<String>) {
    let (fault, (is_reliable, severity, _)) = (&seen.fault, seen.merit);
    let site = fault.own_frames().next();
    let freer = (fault.other_stacks.iter())
        .find(|stack| stack.heading.starts_with("freed by"))
        .and_then(|stack| stack.frames.iter().find(|frame| frame.is_own))
        .filter(|_| cause.family == Family::UseAfterFree);
    let is_resource = matches!(cause.family, Family::Hang | Family::OutOfMemory);
    let is_placed = !cause.sites.is_empty();
    let (rank, reason) = if cause.family == Family::Other {
        (Noise, "This signal comes from outside, or on purpose.")
    } else if !is_reliable && is_resource {
        (Noise, "It depends on the load of the machine.")
    } else if !is_placed && (!is_reliable || cause.family == Family::Leak) {
        (Noise, "Nothing ties it to the target's code.")
    } else if cause.family == Family::HeapCorruption {
        let reason = "The allocator noticed damage that was done earlier, perhaps by another \
                      bug listed here. Triage with an AddressSanitizer build to find the place.";
        (TargetBug, reason)
    } else if site.is_some_and(|frame| harness.holds(frame)) {
        (HarnessBug, "It happens in the harness's own code.")
    } else if freer.is_some_and(|frame| harness.holds(frame)) {
        (HarnessBug, "The harness freed the memory.")
    } else if cause.family == Family::Leak {
        let reason = "The target's code allocated memory that was never freed. That harms only a \
                      program that runs for long.";
        (Leak, reason)
    } else if !is_placed && fault.detector == Detector::ExitCode {
        let reason = "No caller of exit was seen, as when main returns this code, so several \
                      causes may be grouped here.";
        (TargetBug, reason)
    } else if !is_placed {
        let reason =
            "The stack has none of the target's code, so several causes may be grouped here.";
        (TargetBug, reason)
    } else if !is_reliable {
        let reason = "It is in the target's code, but does not happen every time.";
        (TargetBug, reason)
    } else if severity < Severity::InvalidRead {
        let reason = "It is in the target's code. No misuse of memory that an attacker could gain from was shown.";
        (TargetBug, reason)
    } else {
        let reason = "It is a memory error in the target's code, and happens every time.";
        (ReportCandidate, reason)
    };
    let mut evidence = vec![observation(fault, severity), reason.to_owned()];
    evidence.extend(casr_class(fault).filter(|_| severity == Severity::MemoryCorruption));
    if site.is_some_and(|frame| !frame.has_source()) {
        evidence.push("The build has no line numbers, so grouping is coarse: add -g.".into());
    } else if site.is_some_and(|frame| frame.line == 0) && !is_resource {
        let advice = "The compiler merged several lines here, which may be several bugs: \
                      triage with a build at -O0.";
        evidence.push(advice.into());
    }
    (rank, evidence)
}

fn observation(fault: &Fault, severity: Severity) -> String {
    let access = match fault.access {
        Some(Access::Read) => "a read",
        Some(Access::Write) => "a write",
        Some(Access::Execute) => "a jump",
        None => "an access",
    };
    let seen = match fault.detector {
        _ if Family::of(fault) == Family::Abort => format!("The target gave up: {}", fault.kind),
        Detector::Signal => format!("The target died of {}", fault.kind),
        Detector::Limit => return format!("{}.", fault.message),
        sanitizer => format!("{} reported {}", sanitizer.words(), fault.kind),
    };
    let kind = fault.kind.trim_start_matches("SIG");
    match fault.address {
        _ if fault.is_null_dereference() => format!(
            "{seen}: {access} at or near address 0. That is a denial of service unless an input \
             is found that moves the address further."
        ),
        None if fault.has_impossible_address => {
            format!("{seen}: {access} at an address that no memory can have.")
        }
        Some(_) if severity >= Severity::InvalidRead && fault.is_signal() => {
            format!("{seen}: {access} at an invalid address, far from 0.")
        }
        Some(_) if severity >= Severity::InvalidRead => {
            format!("{seen}: {access} outside of any live object.")
        }
        _ if kind == "ILL" || kind == "TRAP" => format!(
            "{seen}, as a failed check does in AFL++'s builds with UBSan. A build with plain \
             -fsanitize=undefined names the check."
        ),
        _ if fault.detector == Detector::Ubsan && Family::of(fault) == Family::BadAccess => {
            format!("{seen}. A build with AddressSanitizer alone shows what the access does.")
        }
        _ => format!("{seen}."),
    }
}

fn casr_class(fault: &Fault) -> Option<String> {
    let access = match fault.access {
        Some(Access::Read) => Some("READ"),
        Some(Access::Write) => Some("WRITE"),
        _ => None,
    };
    let class =
        ExecutionClass::san_find(fault.kind.trim_start_matches("SIG"), access, false).ok()?;
    let estimate = class.severity.to_lowercase().replace('_', " ");
    Some(format!(
        "Going by the kind alone, the crash analyser CASR calls it {} and {estimate}. No exploit was tried.",
        class.short_description
    ))
}
