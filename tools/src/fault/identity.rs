//! How a bug is named, and known again in another version of the source.

use super::{Cause, Family, Fault};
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
        // A read and a write at one line may blame more or fewer callers.
        let mut sites = self.cause.sites.iter().zip(&other.cause.sites);
        let is_same_line = self.cause.family == Family::BadAccess
            && self.cause.is_exact()
            && sites.all(|(a, b)| a == b);
        self.cause == other.cause
            || self.cause.resembles(&other.cause) && (is_same_line || !is_other_kind)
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
    let mut names: Vec<String> = (cause.sites.iter().take(MAX_NAMES))
        .map(|site| bare(&site.function))
        .collect();
    names.dedup();
    if !names.is_empty() {
        title += &format!(" in {}", names.join(joint));
    }
    title
}

/// A C++ function without its lists of parameters and types.
fn bare(function: &str) -> String {
    let has_parameters = function.trim_end_matches(" const").ends_with(')');
    if !has_parameters || function.contains("operator") {
        return function.to_owned();
    }
    let mut depth = 0u32;
    let is_outside = |letter: &char| {
        let was_outside = depth == 0;
        match letter {
            '(' | '<' => depth += 1,
            ')' | '>' => depth = depth.saturating_sub(1),
            _ => {}
        }
        was_outside && depth == 0
    };
    let name: String = function.chars().filter(is_outside).collect();
    // A template's name begins with the type that it returns.
    let word = name.split(' ').rfind(|word| *word != "const");
    let word = word.filter(|word| !word.is_empty()).unwrap_or(function);
    word.trim_start_matches(':').to_owned()
}
