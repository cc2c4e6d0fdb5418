//! What faults must share to be one bug: a family of kinds, and a place in the target's own code.

use super::frame::base_name;
use super::{Access, Fault, Frame};
use crate::exec::Detector;
use regex::Regex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::sync::LazyLock;

const MAX_SITES: usize = 4;
/// A function that hands on to the C library within this many lines adds little of its own.
const WRAPPER_LINES: u32 = 3;
/// A function that is in a stack this often is part of its recursion.
const MIN_RECURSIVE_CALLS: usize = 4;

static ERROR_ROUTINE: LazyLock<Regex> = LazyLock::new(|| {
    let name =
        r"(?i-u)(\b|_)x?((die|fatal|panic|abort|fail|failed|assert|throw|bail)(\b|_)|err(or)?\b)";
    Regex::new(name).expect("the pattern is valid")
});

/// Kinds of fault that one mistake can give: a bad index may hit a red zone or an unmapped page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Family {
    BadAccess,
    UseAfterFree,
    BadFree,
    /// Noticed by the allocator, long after the mistake.
    HeapCorruption,
    Uninitialised,
    Undefined,
    Race,
    Abort,
    Recursion,
    Hang,
    OutOfMemory,
    Leak,
    /// Such as a signal from outside.
    Other,
}

impl Family {
    pub fn of(fault: &Fault) -> Self {
        let kind = fault.kind.strip_prefix("SIG").unwrap_or(&fault.kind);
        let has = |parts: &[&str]| parts.iter().any(|part| kind.contains(part));
        match kind {
            // AFL++'s builds with UBSan trap, whatever the check.
            "SEGV" | "BUS" | "ILL" | "TRAP" => Self::BadAccess,
            "FPE" => Self::Undefined,
            "ABRT" | "deadly-signal" | "fuzz-target-exited" | "crash-exit-code" => Self::Abort,
            "assertion-failure" | "uncaught-exception" | "panic" => Self::Abort,
            "stack-overflow" => Self::Recursion,
            "hang" | "timeout" => Self::Hang,
            "memory-leak" => Self::Leak,
            "heap-corruption" => Self::HeapCorruption,
            "use-of-uninitialized-value" => Self::Uninitialised,
            "double-free" | "bad-free" | "alloc-dealloc-mismatch" => Self::BadFree,
            "new-delete-type-mismatch" => Self::BadFree,
            _ if has(&["out-of-memory", "too-big", "calloc-", "rss-limit"]) => Self::OutOfMemory,
            _ if has(&["after-free", "after-return", "after-scope"]) => Self::UseAfterFree,
            _ if has(&["pointer", "bounds", "object-size", "nullptr"]) => Self::BadAccess,
            "stack-smashing" | "fortified-overflow" => Self::BadAccess,
            _ => match fault.detector {
                Detector::Asan | Detector::Msan | Detector::Libfuzzer => Self::BadAccess,
                Detector::Ubsan => Self::Undefined,
                Detector::Tsan => Self::Race,
                _ => Self::Other,
            },
        }
    }
}

/// A place in the target's code.
/// It holds no address, folder or absolute line, so it lasts through rebuilds and edits elsewhere.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Site {
    pub function: String,
    pub file: String,
    /// Counted from the function's first line.
    pub line: Option<u32>,
}

impl Site {
    fn of(frame: &Frame) -> Self {
        Self {
            line: (frame.line.checked_sub(frame.function_line)).filter(|_| frame.line > 0),
            ..Self::anywhere_in(frame)
        }
    }

    fn anywhere_in(frame: &Frame) -> Self {
        let file = if frame.has_source() { &frame.file } else { "" };
        Self {
            function: frame.name(),
            file: base_name(file).to_owned(),
            line: None,
        }
    }
}

/// What identifies a bug: faults with an equal cause are grouped as one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cause {
    pub family: Family,
    /// The faulting place, then the callers that share the blame. For a race both places,
    /// and for a recursion its functions.
    pub sites: Vec<Site>,
}

impl Cause {
    pub fn of(fault: &Fault) -> Self {
        let mut family = Family::of(fault);
        let own: Vec<&Frame> = fault.own_frames().collect();
        let function = || Vec::from_iter(own.first().map(|frame| Site::anywhere_in(frame)));
        let sites = match family {
            Family::HeapCorruption | Family::Other => Vec::new(),
            Family::Recursion => recursion(&own).unwrap_or_else(function),
            // A limit stops the target at an arbitrary line, so only the function counts.
            _ if family == Family::Hang || fault.detector == Detector::Limit => function(),
            Family::Race => {
                let other_stack = fault.other_stacks.first();
                let other = other_stack.and_then(|stack| first_own(&stack.frames));
                let both = own.first().copied().into_iter().chain(other);
                let mut sites: Vec<Site> = both.map(Site::of).collect();
                sites.sort();
                sites
            }
            _ => blamed(fault, family, &own),
        };
        // A wild copy hits freed memory as easily as any other.
        if family == Family::UseAfterFree && sites.len() > 1 {
            family = Family::BadAccess;
        }
        Self { family, sites }
    }

    /// Twelve hex digits.
    pub fn id(&self) -> String {
        let text = serde_json::to_vec(self).expect("a cause is plain data");
        hex::encode(&Sha256::digest(text)[..6])
    }

    /// Whether it names one place, and not a stretch of code.
    pub fn is_exact(&self) -> bool {
        self.sites.iter().all(|site| site.line.is_some())
    }

    /// Compares within one build. The part of a recursion that fits in a report varies by run.
    pub fn is_same(&self, other: &Self) -> bool {
        self == other || self.family == Family::Recursion && self.resembles(other)
    }

    /// Whether this may be the same bug in another version of the source.
    pub fn resembles(&self, other: &Self) -> bool {
        let is_same = |(a, b): (&Site, &Site)| a.function == b.function;
        let mut pairs = self.sites.iter().zip(&other.sites);
        self.family == other.family
            && match self.family {
                _ if self.sites.is_empty() || other.sites.is_empty() => self.sites == other.sites,
                Family::Recursion => {
                    (self.sites.iter()).any(|a| other.sites.iter().any(|b| is_same((a, b))))
                }
                _ => pairs.all(is_same),
            }
    }
}

fn first_own(stack: &[Frame]) -> Option<&Frame> {
    stack.iter().find(|frame| frame.is_own)
}

/// A function that only hands its arguments to `memcpy` or `abort` is not the cause: its caller is.
/// So is a caller whose own buffer it overfills.
fn blamed(fault: &Fault, family: Family, own: &[&Frame]) -> Vec<Site> {
    let is_in_runtime = fault.stack.first().is_some_and(|frame| !frame.is_own);
    let is_own_check = ["assertion-failure", "stack-smashing"].contains(&fault.kind.as_str());
    let holds_the_memory = |frame: &Frame| {
        let users = fault.other_stacks.iter().flat_map(|s| first_own(&s.frames));
        let mut owners = users.chain(fault.owner());
        family == Family::BadAccess && owners.any(|owner| owner.function == frame.function)
    };
    let fills_for_caller = family == Family::BadAccess
        && fault.access == Some(Access::Write)
        && (fault.owner().zip(own.get(1))).is_some_and(|(a, b)| a.function == b.function);
    let passes_blame = |&(depth, frame): &(usize, &&Frame)| {
        let lines = if depth == 0 { WRAPPER_LINES } else { 1 };
        let line = Site::of(frame).line;
        let is_short = line.map_or(depth == 0, |line| line <= lines);
        // Reports name no owner for a global, and one is seldom passed through two wrappers.
        let is_wrapper = match depth {
            0 => is_short || fills_for_caller,
            _ => is_short && fault.kind != "global-buffer-overflow",
        };
        family == Family::Abort && ERROR_ROUTINE.is_match(&frame.function)
            || is_in_runtime && is_wrapper && !is_own_check && !holds_the_memory(frame)
    };
    let wrappers = own.iter().enumerate().take_while(passes_blame).count();
    let frames = own.iter().take((wrappers + 1).min(MAX_SITES));
    frames.map(|frame| Site::of(frame)).collect()
}

fn recursion(own: &[&Frame]) -> Option<Vec<Site>> {
    let mut counts: BTreeMap<Site, usize> = BTreeMap::new();
    for frame in own {
        *counts.entry(Site::anywhere_in(frame)).or_default() += 1;
    }
    counts.retain(|_, count| *count >= MIN_RECURSIVE_CALLS);
    (!counts.is_empty()).then(|| counts.into_keys().collect())
}
