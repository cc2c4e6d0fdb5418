//! What faults must share to be one bug: a family of kinds, and a place in the target's own code.

use super::frame::base_name;
use super::{Fault, Frame, blame, names};
use crate::exec::Detector;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;

/// Raised when faults are grouped differently, so that stored bugs can be told from new ones.
const RULES: u32 = 1;
const MAX_SITES: usize = 4;
/// A function that is in a stack this often is part of its recursion.
const MIN_RECURSIVE_CALLS: usize = 4;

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
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Site {
    pub function: String,
    pub file: String,
    /// Counted from the function's first line.
    pub line: Option<u32>,
    /// The digest of the code there, if the source was at hand. It lasts through edits around it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub statement: Option<String>,
}

impl Site {
    pub(super) fn of(frame: &Frame) -> Self {
        let statement = frame.statement.as_ref().map(|found| found.digest.clone());
        let function = Self::anywhere_in(frame);
        Self {
            // Only the statement tells overloads and lambdas apart once their names are plain.
            function: match statement.is_none() && frame.line > 0 {
                true => frame.name(),
                false => function.function,
            },
            file: function.file,
            line: (frame.line.checked_sub(frame.function_line)).filter(|_| frame.line > 0),
            statement,
        }
    }

    fn anywhere_in(frame: &Frame) -> Self {
        let (function, file) = match frame.has_source() {
            true => (names::plain(&frame.name()), base_name(&frame.file)),
            false => (frame.name(), ""),
        };
        Self {
            function,
            file: file.to_owned(),
            line: None,
            statement: None,
        }
    }

    pub(super) fn is_in_same_function(&self, other: &Self) -> bool {
        let is_file_unknown = self.file.is_empty() || other.file.is_empty();
        self.function == other.function && (self.file == other.file || is_file_unknown)
    }

    /// Whether this is `other` in some version of the source. Without a line, any place will do.
    pub(super) fn is_at(&self, other: &Self) -> bool {
        self.is_in_same_function(other)
            && match (&self.statement, &other.statement) {
                (Some(one), Some(other)) => one == other,
                _ => self.line.zip(other.line).is_none_or(|(a, b)| a == b),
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
    /// The version of the rules that chose the sites.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub rules: u32,
}

fn is_zero(number: &u32) -> bool {
    *number == 0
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
        Self {
            family,
            sites,
            rules: RULES,
        }
    }

    /// Twelve hex digits, which differ for all causes in one build.
    pub fn id(&self) -> String {
        let cause = Self {
            rules: 0,
            ..self.clone()
        };
        let text = serde_json::to_vec(&cause).expect("a cause is plain data");
        hex::encode(&Sha256::digest(text)[..6])
    }

    /// Like [`Self::id`], but the same wherever the statements move within their functions.
    pub fn lasting_id(&self) -> String {
        let mut cause = self.clone();
        for site in &mut cause.sites {
            site.line = site.line.filter(|_| site.statement.is_none());
        }
        if cause.family == Family::Race {
            cause.sites.sort();
        }
        cause.id()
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
        let is_same = |(a, b): (&Site, &Site)| {
            a.function == b.function
                || (a.statement.is_some() != b.statement.is_some())
                    && names::plain(&a.function) == names::plain(&b.function)
        };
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

/// The failing place, and the helpers that lead from the caller to blame to it.
fn blamed(fault: &Fault, family: Family, own: &[&Frame]) -> Vec<Site> {
    let frames = own.iter().take(blame::helpers(fault, family, own) + 1);
    let mut sites: Vec<Site> = frames.map(|frame| Site::of(frame)).collect();
    if sites.len() > MAX_SITES {
        sites.drain(1..=sites.len() - MAX_SITES);
    }
    sites
}

fn recursion(own: &[&Frame]) -> Option<Vec<Site>> {
    let mut counts: BTreeMap<Site, usize> = BTreeMap::new();
    for frame in own {
        *counts.entry(Site::anywhere_in(frame)).or_default() += 1;
    }
    counts.retain(|_, count| *count >= MIN_RECURSIVE_CALLS);
    (!counts.is_empty()).then(|| counts.into_keys().collect())
}
