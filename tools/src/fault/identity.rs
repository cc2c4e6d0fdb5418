//! How a bug is named, and known again in another version of the source.

use super::{Cause, Family, Fault, Site, names};
use crate::exec::Detector;

const MAX_NAMES: usize = 3;
/// In a title, before each caller.
pub const CALLED_BY: &str = ", called by ";

/// What is compared to recognise a bug in a build of another commit.
#[derive(Clone, PartialEq)]
pub struct Identity {
    cause: Cause,
    kind: String,
    detector: Detector,
}

impl Identity {
    pub fn of(fault: &Fault) -> Self {
        Self {
            cause: Cause::of(fault),
            kind: fault.kind.clone(),
            detector: fault.detector,
        }
    }

    pub fn detector(&self) -> Detector {
        self.detector
    }

    /// The line may move or the kind may change, but both at once make it another bug.
    pub fn matches(&self, other: &Self) -> bool {
        let is_other_kind = self.detector == other.detector && self.kind != other.kind;
        let is_same_line = |(a, b): (&Site, &Site)| {
            a.line == b.line || a.statement.is_some() && a.statement == b.statement
        };
        let (sites, others) = (&self.cause.sites, &other.cause.sites);
        // A read and a write at one line may blame more or fewer callers.
        let is_same_place = sites.iter().zip(others).all(is_same_line)
            && (sites.len() == others.len()
                || self.cause.family == Family::BadAccess && self.cause.is_exact());
        self.cause.resembles(&other.cause) && (is_same_place || !is_other_kind)
    }

    /// Whether the two differ in nothing but the names of functions and files.
    pub fn is_like(&self, other: &Self) -> bool {
        let lines = |one: &Self| Vec::from_iter(one.cause.sites.iter().map(|site| site.line));
        self.kind == other.kind && self.cause.is_exact() && lines(self) == lines(other)
    }
}

/// Such as `heap-buffer-overflow in put, called by indent`.
pub fn title(cause: &Cause, fault: &Fault) -> String {
    let mut title = fault.kind.clone();
    if fault.is_null_dereference() && fault.is_signal() {
        title += " (null dereference)";
    }
    let joint = match cause.family {
        Family::Race | Family::Recursion => " and ",
        _ => CALLED_BY,
    };
    let mut names: Vec<String> = (cause.sites.iter())
        .map(|site| names::plain(&site.function))
        .collect();
    names.dedup();
    // The last caller is the one to blame.
    if names.len() > MAX_NAMES {
        names.drain(1..=names.len() - MAX_NAMES);
    }
    if !names.is_empty() {
        title += &format!(" in {}", names.join(joint));
    }
    title
}
