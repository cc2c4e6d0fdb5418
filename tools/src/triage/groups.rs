//! Gathers inputs by cause, and picks the one that shows each bug best.

use super::inputs::Input;
use super::journal::Journal;
use super::symptom::Symptom;
use super::{Severity, overruns};
use crate::fault::{Cause, Family, Fault};
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

const MAX_NAMED: usize = 5;
/// Kinds that say little of the mistake.
const VAGUE_KINDS: [&str; 2] = ["unknown-crash", "use-after-poison"];

/// One input of a group, with what its runs showed.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub input: &'a Input,
    pub runs: u32,
    pub reproduced: u32,
    pub symptom: &'a Symptom,
    /// Of the first input with this symptom.
    pub fault: &'a Fault,
}

/// How well an input shows its bug: reliably, at its worst, and by a telling kind.
pub type Merit = (bool, Severity, bool);

impl Member<'_> {
    pub fn is_reliable(&self) -> bool {
        self.reproduced == self.runs
    }

    pub fn merit(&self) -> Merit {
        let is_vague = self.fault.is_signal() || VAGUE_KINDS.contains(&&*self.symptom.kind);
        (self.is_reliable(), self.symptom.severity, !is_vague)
    }
}

/// The inputs that fail for one cause, and so count as one bug.
pub struct Group<'a> {
    pub cause: &'a Cause,
    pub members: Vec<Member<'a>>,
}

impl<'a> Group<'a> {
    pub fn best(&self) -> Member<'a> {
        let order = |member: &&Member<'a>| {
            let Input { bytes, hash, .. } = member.input;
            (member.merit(), Reverse((bytes, hash)))
        };
        *(self.members.iter().max_by_key(order)).expect("a group has a member")
    }

    /// Sentences for the user where the stacks leave open whether this is one bug or several.
    pub fn warnings(&self, all: &[Group]) -> impl Iterator<Item = String> + use<> {
        let Cause { family, sites } = self.cause;
        let twins = all.iter().map(|other| other.cause).filter(|other| {
            let is_blamed_on_caller = sites.len() > 1 && *family != Family::Race;
            let is_same_place = other.family == *family && other.sites.first() == sites.first();
            is_blamed_on_caller && is_same_place && other.sites != *sites
        });
        let twins: Vec<String> = twins.take(MAX_NAMED).map(Cause::id).collect();
        let callers: BTreeSet<&str> = (self.members.iter())
            .filter(|one| one.symptom.cause.sites.len() == sites.len())
            .flat_map(|one| one.symptom.caller.as_deref())
            .collect();
        let callers = Vec::from_iter(callers.into_iter().take(MAX_NAMED));
        let split = (!twins.is_empty()).then(|| {
            let twins = twins.join(", ");
            format!("Other calls fail at the same line, and are listed apart as {twins}. If the mistake is in that line, they are one bug.")
        });
        let joined = (callers.len() > 1).then(|| {
            let callers = callers.join(", ");
            format!("Inputs get here through several callers: {callers}. If the mistake is theirs, there are several bugs.")
        });
        split.into_iter().chain(joined)
    }
}

pub fn gather<'a>(inputs: &'a [Input], journal: &'a Journal) -> Vec<Group<'a>> {
    let mut by_cause: HashMap<&Cause, Vec<Member>> = HashMap::new();
    let causes = overruns::joined_causes(&journal.symptoms);
    for input in inputs {
        let Some(verdict) = journal.verdicts.get(&input.hash) else {
            continue;
        };
        for &(at, reproduced) in &verdict.shown {
            let (symptom, fault) = &journal.symptoms[at];
            by_cause.entry(causes[at]).or_default().push(Member {
                input,
                runs: verdict.runs,
                reproduced,
                symptom,
                fault,
            });
        }
    }
    // In the order of discovery, so that a bug keeps its id when inputs are added.
    let mut groups: Vec<Group> = (journal.symptoms.iter())
        .filter_map(|(Symptom { cause, .. }, _)| {
            let members = by_cause.remove(cause)?;
            Some(Group { cause, members })
        })
        .collect();
    groups.sort_by_key(|group| !group.cause.is_exact());
    let mut merged: Vec<Group> = Vec::new();
    for group in groups {
        // A cause with no line, such as a trap that several checks share, joins a similar one.
        let may_join = !group.cause.is_exact() && group.cause.family != Family::Hang;
        let host = (merged.iter_mut().take_while(|_| may_join))
            .find(|host| host.cause.resembles(group.cause));
        match host {
            Some(host) => host.members.extend(group.members),
            None => merged.push(group),
        }
    }
    merged
}
