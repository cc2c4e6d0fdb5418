//! Shares a function's unreached code among the branches that were never taken.

use super::leads::Lead;
use super::mapping::{Function, Passage, Position, Span};
use super::sources::Sources;
use serde::Serialize;
use std::collections::BTreeMap;

/// Why the code behind a line never ran.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[expect(clippy::enum_variant_names, reason = "they are the words in the JSON")]
pub enum Verdict {
    NeverTrue,
    NeverFalse,
    /// No branch is in the way: the line has run, and names functions that have not.
    NeverCalled,
}

impl Verdict {
    pub fn words(self) -> &'static str {
        match self {
            Self::NeverTrue => "never true",
            Self::NeverFalse => "never false",
            Self::NeverCalled => "names functions never called",
        }
    }
}

/// What one branch holds back.
#[derive(Default)]
pub struct Gate<'a> {
    pub condition: Option<&'a Passage>,
    pub own_lines: u64,
    pub callees: Vec<usize>,
}

/// The gates of a function, by the position of their branch.
pub fn of<'a>(
    function: &'a Function,
    leads: &[Lead],
    sources: &mut Sources,
) -> BTreeMap<(Position, Verdict), Gate<'a>> {
    let one_sided: Vec<(&Passage, Verdict)> = (function.branches.iter())
        .filter_map(|(condition, seen)| match seen {
            (false, true) => Some((condition, Verdict::NeverTrue)),
            (true, false) => Some((condition, Verdict::NeverFalse)),
            _ => None,
        })
        .collect();
    let mut gaps: Vec<(Span, Option<(&Passage, Verdict)>)> = Vec::new();
    for (&span, &has_run) in &function.regions {
        if let Some((outer, _)) = gaps.last_mut().filter(|(outer, _)| span.start < outer.end) {
            // A label can be reached in the midst of a gap, and ends it.
            if has_run && span.start > outer.start {
                outer.end = span.start;
            } else if !has_run {
                outer.end = outer.end.max(span.end);
            }
            continue;
        } else if has_run {
            continue;
        }
        // Blame the last one-sided branch before the gap, or for an `else`, before its `if` arm.
        let other_arm = (sources.follows_else(&function.file, span.start))
            .then(|| last_region_before(function, span.start));
        let limit = other_arm.flatten().unwrap_or(span.start);
        let before = one_sided.partition_point(|(condition, _)| condition.site.start <= limit);
        gaps.push((span, one_sided[..before].last().copied()));
    }

    let mut gates: BTreeMap<_, Gate> = BTreeMap::new();
    let gap_at = |first: Position, last: Position| {
        let next = gaps.get(gaps.partition_point(|(gap, _)| gap.end <= first));
        next.filter(|(gap, _)| gap.start <= last)?.1
    };
    // Code in a macro has the line of the macro's name, which may have run.
    let macro_on = |line: u32| {
        let is_on_line = |(condition, _): &(&Passage, _)| condition.site.start.0 == line;
        let next = one_sided.partition_point(|(condition, _)| condition.site.start.0 < line);
        let mut on_line = one_sided[next..].iter().copied().take_while(is_on_line);
        on_line.find(|(condition, _)| condition.in_macro.is_some())
    };
    for &line in &function.unreached_lines {
        if let Some((condition, verdict)) = gap_at((line, 0), (line, u32::MAX)) {
            let gate = gates.entry((condition.site.start, verdict)).or_default();
            (gate.condition, gate.own_lines) = (Some(condition), gate.own_lines + 1);
        }
    }
    for &Lead { position, callee } in leads.iter().filter(|lead| lead.position.0 > 0) {
        let branch = gap_at(position, position).or_else(|| macro_on(position.0));
        let key = branch.map(|(condition, verdict)| (condition.site.start, verdict));
        let key = key.unwrap_or(((position.0, 0), Verdict::NeverCalled));
        let gate = gates.entry(key).or_default();
        gate.condition = branch.map(|(condition, _)| condition);
        gate.callees.push(callee);
    }
    gates
}

/// The start of the widest of the regions that end last before `position`.
fn last_region_before(function: &Function, position: Position) -> Option<Position> {
    let ended = function.regions.keys().filter(|span| span.end <= position);
    let last = ended.max_by_key(|span| (span.end, std::cmp::Reverse(span.start)))?;
    Some(last.start)
}
