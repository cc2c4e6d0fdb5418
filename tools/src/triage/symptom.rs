//! The part of a fault that is kept for every input.

use super::Severity;
use crate::exec::Detector;
use crate::fault::{Access, Cause, Family, Fault, Frame};
use serde::{Deserialize, Serialize};

/// How a fault showed, in just enough detail to group and rank its input.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Symptom {
    pub cause: Cause,
    pub kind: String,
    pub severity: Severity,
    /// The first function that the cause leaves out.
    pub caller: Option<String>,
}

impl Symptom {
    pub fn of(fault: &Fault) -> Self {
        let cause = Cause::of(fault);
        let mut own = fault.own_frames();
        let is_one_place = !matches!(cause.family, Family::Race | Family::Recursion);
        Self {
            caller: (own.nth(cause.sites.len().max(1)).map(Frame::plain_name))
                .filter(|_| is_one_place),
            cause,
            kind: fault.kind.clone(),
            severity: severity(fault),
        }
    }

    /// Whether both show the same bug in the same way, through whichever caller.
    pub fn matches(&self, other: &Self) -> bool {
        self.cause.is_same(&other.cause)
            && self.kind == other.kind
            && self.severity == other.severity
    }
}

/// Claims only what this one run showed, though other inputs may do worse.
fn severity(fault: &Fault) -> Severity {
    use Severity::{DenialOfService, InvalidRead, MemoryCorruption, UndefinedBehaviour};
    let is_wild = fault.has_impossible_address || fault.address.is_some();
    match (Family::of(fault), fault.access) {
        _ if fault.is_null_dereference() => DenialOfService,
        (Family::BadAccess | Family::UseAfterFree, Some(Access::Read)) => InvalidRead,
        (Family::BadAccess | Family::UseAfterFree, Some(_)) => MemoryCorruption,
        // Whichever way it went, it was at least a read.
        (Family::BadAccess, None) if fault.is_signal() && is_wild => InvalidRead,
        (Family::BadAccess | Family::Undefined, _) if fault.is_signal() => DenialOfService,
        (Family::Leak, _) => Severity::Leak,
        (Family::Uninitialised, _) => InvalidRead,
        (Family::HeapCorruption, _) => MemoryCorruption,
        _ if fault.detector == Detector::Ubsan && !fault.is_signal() => match Family::of(fault) {
            Family::Recursion | Family::Abort => DenialOfService,
            _ => UndefinedBehaviour,
        },
        (Family::BadAccess | Family::UseAfterFree | Family::BadFree, _) => match &*fault.kind {
            "double-free" | "bad-free" | "negative-size-param" => MemoryCorruption,
            "stack-smashing" | "fortified-overflow" => MemoryCorruption,
            _ => UndefinedBehaviour,
        },
        (Family::Race | Family::Undefined, _) => UndefinedBehaviour,
        _ => DenialOfService,
    }
}
