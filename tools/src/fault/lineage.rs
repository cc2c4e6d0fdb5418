//! Knows stored bugs again among present ones, through edits and across releases.

use super::frame::mark_runtime_by_position;
use super::thrown::ENDED_HERE;
use super::{Cause, Family, Fault, Frame, Site, base_name, names};
use std::collections::{BTreeSet, HashMap, HashSet};

/// The parts of a bug by which it is known again.
pub struct Record<'a> {
    pub cause: &'a Cause,
    pub fault: &'a Fault,
    /// The paths of the inputs that show it.
    pub inputs: &'a [String],
}

/// A record with the names that the present rules give, reduced to what is compared.
struct Sketch<'a> {
    record: &'a Record<'a>,
    id: String,
    sites: Vec<Site>,
    /// Of all its stacks, beginning with the failing place.
    frames: Vec<Site>,
    column: u32,
    inputs: HashSet<&'a str>,
}

type Test = fn(&Sketch, &Sketch) -> bool;
/// From the strongest evidence to the weakest. Each takes the present bug, then the stored one.
const TESTS: [Test; 4] = [
    |now, then| now.id == then.id && now.sites == then.sites,
    |now, then| now.id == then.id || now.shares_input(then) && is_at_same_places(now, then),
    is_moved_or_reworded,
    is_at_same_places,
];

/// For each present bug, the indexes of the stored ones that are the same bug, best first.
pub fn predecessors(present: &[Record], stored: &[Record]) -> Vec<Vec<usize>> {
    let [present, stored] = [present, stored].map(|all| Vec::from_iter(all.iter().map(Sketch::of)));
    let (mut found, mut is_taken) = (vec![Vec::new(); present.len()], vec![false; stored.len()]);
    let mut by_id: HashMap<&str, Vec<usize>> = HashMap::new();
    let mut by_function: HashMap<&str, BTreeSet<usize>> = HashMap::new();
    for (at, then) in stored.iter().enumerate() {
        by_id.entry(&then.id).or_default().push(at);
        for name in then.first_functions() {
            by_function.entry(name).or_default().insert(at);
        }
    }
    let nearby = |now: &Sketch| {
        let names = now
            .frames
            .iter()
            .chain(&now.sites)
            .map(|site| site.function.as_str());
        let names: BTreeSet<&str> = names.chain([""]).collect();
        BTreeSet::from_iter(
            names
                .into_iter()
                .flat_map(|name| by_function.get(name))
                .flatten()
                .copied(),
        )
    };
    for (round, test) in TESTS.into_iter().enumerate() {
        for (now, found) in present.iter().zip(&mut found) {
            // Most bugs are unchanged, and are paired without a search.
            let same_id = by_id.get(&*now.id).into_iter().flatten().copied();
            let mut candidates: Vec<usize> = same_id.collect();
            let is_open = |at: &usize| {
                !is_taken[*at] && now.is_related(&stored[*at]) && test(now, &stored[*at])
            };
            if !found.is_empty() {
                continue;
            } else if round > 0 && !candidates.iter().any(is_open) {
                candidates = Vec::from_iter(nearby(now));
            }
            if let Some(at) = candidates.into_iter().find(is_open) {
                found.push(at);
                is_taken[at] = true;
            }
        }
    }
    // The first rules listed some bugs several times, and some several bugs as one.
    if stored.iter().any(Sketch::is_by_first_rules) {
        for (now, found) in present.iter().zip(&mut found) {
            let is_regrouped = |&at: &usize| {
                let then = &stored[at];
                then.is_by_first_rules()
                    && now.is_related(then)
                    && (was_part_of(now, then) || !is_taken[at] && is_at_same_places(now, then))
            };
            let more: Vec<usize> = nearby(now)
                .into_iter()
                .filter(|at| !found.contains(at))
                .filter(is_regrouped)
                .collect();
            found.extend(more);
        }
    }
    found
}

fn is_at_same_places(now: &Sketch, then: &Sketch) -> bool {
    let shares_function = || {
        now.sites
            .iter()
            .any(|a| then.sites.iter().any(|b| a.is_in_same_function(b)))
    };
    match now.record.cause.family {
        _ if now.sites.is_empty() => then.sites.is_empty(),
        Family::Recursion => shares_function(),
        Family::Race => then.shows(&now.sites),
        _ => {
            then.frames
                .first()
                .is_some_and(|top| top.is_at(&now.sites[0]))
                && then.shows(&now.sites)
                && (then.is_by_first_rules() || now.shows(&then.sites))
        }
    }
}

/// The same input fails in the same way and function, where the line or its words have changed.
fn is_moved_or_reworded(now: &Sketch, then: &Sketch) -> bool {
    let is_alike = |site: &Site| {
        then.frames.iter().any(|other| {
            let has_moved = (site.statement.is_none() || other.statement.is_none())
                && now.column == then.column;
            site.is_in_same_function(other)
                && (has_moved || site.line == other.line || site.is_at(other))
        })
    };
    now.record.fault.kind == then.record.fault.kind
        && (now.sites.first().zip(then.frames.first()))
            .is_some_and(|(a, b)| a.is_in_same_function(b))
        && now.shares_input(then)
        && now.sites.iter().all(is_alike)
}

/// The stored bug's place is a helper or a handler that the present one passes through.
fn was_part_of(now: &Sketch, then: &Sketch) -> bool {
    let (fault, stored) = (now.record.fault, then.record.fault);
    let is_relayed = fault
        .other_stacks
        .iter()
        .any(|stack| stack.heading == ENDED_HERE);
    let is_same_failure =
        is_relayed && !fault.message.is_empty() && fault.message == stored.message;
    // The first rules took a panic hook or a terminate handler for the target's own code.
    let stacks = [&fault.stack]
        .into_iter()
        .chain(fault.other_stacks.iter().map(|stack| &stack.frames));
    let passes = |site: &Site| {
        stacks
            .clone()
            .flatten()
            .any(|frame| comparable(&Site::of(frame)).is_in_same_function(site))
    };
    let is_other_place = (now.frames.first().zip(then.sites.first()))
        .is_some_and(|(a, b)| a.is_in_same_function(b) && !a.is_at(b) && now.column != then.column);
    (is_same_failure || now.shares_input(then)) && then.sites.iter().all(passes) && !is_other_place
}

impl<'a> Sketch<'a> {
    fn of(record: &'a Record<'a>) -> Self {
        let fault = record.fault;
        let others = fault
            .other_stacks
            .iter()
            .filter(|stack| stack.heading == ENDED_HERE || record.cause.family == Family::Race);
        let stacks = [&fault.stack]
            .into_iter()
            .chain(others.map(|stack| &stack.frames));
        let frames: Vec<Frame> = stacks
            .flat_map(|stack| renewed(stack))
            .filter(|frame| frame.is_own)
            .collect();
        Self {
            record,
            id: record.cause.lasting_id(),
            sites: record.cause.sites.iter().map(comparable).collect(),
            frames: frames
                .iter()
                .map(|frame| comparable(&Site::of(frame)))
                .collect(),
            column: frames.first().map_or(0, |frame| frame.column),
            inputs: record.inputs.iter().map(|path| base_name(path)).collect(),
        }
    }

    fn is_by_first_rules(&self) -> bool {
        self.record.cause.rules == 0
    }

    fn is_related(&self, other: &Self) -> bool {
        let [one, other] = [self, other].map(|sketch| sketch.record);
        one.cause.family == other.cause.family || Family::of(one.fault) == Family::of(other.fault)
    }

    fn shares_input(&self, other: &Self) -> bool {
        !self.inputs.is_disjoint(&other.inputs)
    }

    /// An empty name stands for a bug without a place.
    fn first_functions(&self) -> impl Iterator<Item = &str> {
        [&self.sites, &self.frames]
            .into_iter()
            .map(|sites| sites.first().map_or("", |site| site.function.as_str()))
    }

    fn shows(&self, sites: &[Site]) -> bool {
        sites
            .iter()
            .all(|site| self.frames.iter().any(|frame| frame.is_at(site)))
    }
}

/// Compilers differ in whether they give an inlined function its scope.
fn comparable(site: &Site) -> Site {
    let name = match site.file.is_empty() && site.function.contains("+0x") {
        true => site.function.clone(),
        false => names::plain(&names::readable(&site.function)),
    };
    Site {
        function: if names::is_unnamed(&name) {
            "{}"
        } else {
            names::short(&name)
        }
        .to_owned(),
        ..site.clone()
    }
}

/// A stored stack, with its frames named and marked as they would be now.
fn renewed(stack: &[Frame]) -> Vec<Frame> {
    let mut stack = stack.to_vec();
    for frame in &mut stack {
        frame.function = names::readable(&frame.function);
        frame.is_own = (frame.is_own || frame.has_source()) && !frame.is_of_runtime();
    }
    mark_runtime_by_position(&mut stack);
    stack
}
