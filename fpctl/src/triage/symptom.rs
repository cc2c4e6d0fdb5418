//! The part of a fault that is kept for every input.

use super::Severity;
use crate::fault::{Access, Cause, Detector, Family, Fault};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Symptom {
    pub cause: Cause,
    pub kind: String,
    pub severity: Severity,
}

impl Symptom {
    pub fn of(fault: &Fault) -> Self {
        Self {
            cause: Cause::of(fault),
            kind: fault.kind.clone(),
            severity: severity(fault),
        }
    }
}

/// No more than this one run showed.
fn severity(fault: &Fault) -> Severity {
    use Severity::{DenialOfService, InvalidRead, MemoryCorruption, UndefinedBehaviour};
    match (Family::of(fault), fault.access) {
        _ if fault.is_null_dereference() => DenialOfService,
        (Family::BadAccess | Family::UseAfterFree, Some(Access::Read)) => InvalidRead,
        (Family::BadAccess | Family::UseAfterFree, Some(_)) => MemoryCorruption,
        (Family::BadAccess | Family::Undefined, _) if fault.is_signal() => DenialOfService,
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
