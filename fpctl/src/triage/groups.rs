//! Gathers inputs by cause, and picks the one that shows each bug best.

use super::Severity;
use super::inputs::Input;
use super::journal::{Journal, Verdict};
use super::symptom::Symptom;
use crate::fault::{Cause, Family, Fault};
use std::cmp::Reverse;
use std::collections::HashMap;

/// Kinds that say little of the mistake.
const VAGUE_KINDS: [&str; 2] = ["unknown-crash", "use-after-poison"];

#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub input: &'a Input,
    pub verdict: Verdict,
    pub symptom: &'a Symptom,
    /// Of the first input with this symptom.
    pub fault: &'a Fault,
}

/// How well an input shows its bug: reliably, at its worst, and by a telling kind.
pub type Merit = (bool, Severity, bool);

impl Member<'_> {
    pub fn merit(&self) -> Merit {
        let is_vague = self.fault.is_signal() || VAGUE_KINDS.contains(&&*self.symptom.kind);
        (self.verdict.is_reliable(), self.symptom.severity, !is_vague)
    }
}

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
}

pub fn gather<'a>(inputs: &'a [Input], journal: &'a Journal) -> Vec<Group<'a>> {
    let mut by_cause: HashMap<&Cause, Vec<Member>> = HashMap::new();
    for input in inputs {
        if let Some(&verdict) = journal.verdicts.get(&input.hash)
            && let Some((symptom, fault)) = verdict.symptom.map(|at| &journal.symptoms[at])
        {
            by_cause.entry(&symptom.cause).or_default().push(Member {
                input,
                verdict,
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
        // A trap that the compiler shares between checks has no line.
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
