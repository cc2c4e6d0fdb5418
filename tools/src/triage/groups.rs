//! Gathers inputs by cause, and picks the one that shows each bug best.

use super::inputs::Input;
use super::journal::Journal;
use super::symptom::Symptom;
use super::{Severity, overruns};
use crate::fault::{Cause, Family, Fault, Site};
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

    /// A sentence for the user, if the stacks leave open whether this is one bug or several.
    pub fn doubt(&self) -> Option<String> {
        let callers: BTreeSet<&str> = (self.members.iter())
            .filter(|one| one.symptom.cause.sites.len() == self.cause.sites.len())
            .flat_map(|one| one.symptom.caller.as_deref())
            .collect();
        let callers = Vec::from_iter(callers.into_iter().take(MAX_NAMED));
        (callers.len() > 1).then(|| {
            let callers = callers.join(", ");
            format!("Inputs get here through several callers: {callers}. If the mistake is theirs, there are several bugs.")
        })
    }
}

/// For each cause, a sentence if others fail at its line and differ only in their callers.
pub fn twins(causes: &[(&Cause, &str)]) -> Vec<Option<String>> {
    let mut by_place: HashMap<(Family, Option<&Site>), Vec<&str>> = HashMap::new();
    for (cause, id) in causes {
        by_place
            .entry((cause.family, cause.sites.first()))
            .or_default()
            .push(id);
    }
    let sentence = |&(cause, id): &(&Cause, &str)| {
        let others = by_place
            .get(&(cause.family, cause.sites.first()))?
            .iter()
            .filter(|other| **other != id);
        let twins = Vec::from_iter(others.copied().take(MAX_NAMED)).join(", ");
        let is_doubtful =
            cause.sites.len() > 1 && ![Family::Race, Family::Recursion].contains(&cause.family);
        (is_doubtful && !twins.is_empty()).then(|| {
            format!("Other calls fail at the same line, and are listed apart as {twins}. If the mistake is in that line, they are one bug.")
        })
    };
    causes.iter().map(sentence).collect()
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
    let mut by_function: HashMap<(Family, &str), Vec<usize>> = HashMap::new();
    for group in groups {
        let Cause { family, sites, .. } = group.cause;
        let functions = sites.iter().take(if *family == Family::Recursion {
            sites.len()
        } else {
            1
        });
        let keys = functions.map(|site| (*family, site.function.as_str()));
        // A cause with no line, such as a trap that several checks share, joins a similar one.
        let may_join = !group.cause.is_exact() && *family != Family::Hang;
        let hosts = keys.clone().filter(|_| may_join).filter_map(|key| {
            let mut hosts = by_function.get(&key)?.iter().copied();
            hosts.find(|&host| merged[host].cause.resembles(group.cause))
        });
        match hosts.min() {
            Some(host) => merged[host].members.extend(group.members),
            None => {
                keys.for_each(|key| by_function.entry(key).or_default().push(merged.len()));
                merged.push(group);
            }
        }
    }
    merged
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A search of all causes for each would take minutes.
    #[test]
    fn twins_are_found_among_very_many_bugs() {
        let site = |number: u32| Site {
            function: format!("f{number}"),
            file: String::new(),
            line: Some(1),
            statement: None,
        };
        let cause = |number| Cause {
            family: Family::BadAccess,
            sites: vec![site(number / 2), site(number)],
            rules: 1,
        };
        let causes = Vec::from_iter((0..100_000).map(|number| (cause(number), number.to_string())));
        let twins = twins(&Vec::from_iter(
            causes.iter().map(|(cause, id)| (cause, id.as_str())),
        ));
        assert!(twins[99_999].as_ref().unwrap().contains("apart as 99998."));
    }
}
