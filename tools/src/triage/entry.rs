//! Puts together all that is known of one bug.

use super::examination::Examination;
use super::groups::{self, Group};
use super::inputs::Input;
use super::rank::{self, Harness};
use super::store::Store;
use super::{Bug, Reliability, origin};
use crate::Context;
use crate::fault::{self, Cause, Record, Site, reproduction_command, title};
use fuzzpilot_campaign::target::Target;
use std::collections::{BTreeSet, HashMap, HashSet};

pub fn describe(
    group: &Group,
    seen: &Examination,
    harness: &Harness,
    target: &Target,
    store: &Store,
    context: &Context,
) -> Bug {
    let (id, fault) = (group.cause.id(), &seen.fault);
    let [input, report] = store.paths(&id, target);
    let (rank, mut evidence) = rank::judge(group.cause, seen, harness);
    evidence.extend(group.doubt());
    let (is_reliable, severity, _) = seen.merit;
    let mut kinds: BTreeSet<&String> = group.members.iter().map(|m| &m.symptom.kind).collect();
    kinds.remove(&fault.kind);
    let inputs = || group.members.iter().map(|member| member.input);
    Bug {
        id,
        title: title(group.cause, fault),
        rank,
        severity,
        evidence,
        reliability: match is_reliable {
            true => Reliability::Reliable,
            false => Reliability::Flaky,
        },
        reproduced: seen.reproduced,
        runs: seen.runs,
        cause: group.cause.clone(),
        fault: fault.clone(),
        other_kinds: kinds.into_iter().cloned().collect(),
        input_bytes: seen.input.len() as u64,
        is_minimised: seen.is_minimised,
        original: seen.original.clone(),
        original_bytes: seen.original_bytes,
        program: (seen.build > 0).then(|| target.path.clone()),
        command: reproduction_command(target, fault, &input, &context.environment),
        input,
        backtrace: seen.backtrace.clone(),
        influence: seen.influence.clone(),
        found_by: origin::of_earliest(inputs().flat_map(|input| &input.paths)),
        report,
        details: Default::default(),
        inputs: names(inputs()),
        flaky_inputs: names((group.members.iter().filter(|m| !m.is_reliable())).map(|m| m.input)),
    }
}

/// Gives each bug its lasting id, or the one that it has in the folder, and names its twins.
/// `targets` has the build that shows each bug.
pub fn relate(bugs: &mut [Bug], targets: &[&Target], store: &Store, context: &Context) {
    let ids = ids(bugs, &store.earlier_bugs());
    let causes = bugs
        .iter()
        .zip(&ids)
        .map(|(bug, id)| (&bug.cause, id.as_str()));
    let twins = groups::twins(&Vec::from_iter(causes));
    for (((bug, target), id), twins) in bugs.iter_mut().zip(targets).zip(ids).zip(twins) {
        [bug.input, bug.report] = store.paths(&id, target);
        bug.command = reproduction_command(target, &bug.fault, &bug.input, &context.environment);
        bug.evidence.extend(twins);
        bug.id = id;
    }
}

fn ids(bugs: &[Bug], earlier: &[Bug]) -> Vec<String> {
    // An id names a folder, and a stored file may have been edited.
    let is_sound = |id: &&str| id.len() == 12 && hex::decode(id).is_ok();
    let predecessors = Bug::predecessors(bugs, earlier);
    let mut heirs: HashMap<&str, usize> = HashMap::new();
    // Where one bug has become several, its id goes to the one that its page showed.
    let is_shown = |at: usize, old: &Bug| bugs[at].inputs.contains(&old.original);
    for (at, found) in predecessors.iter().enumerate() {
        if let Some(old) = found
            .first()
            .map(|&first| &earlier[first])
            .filter(|old| is_sound(&old.id.as_str()))
        {
            let heir = heirs.entry(&old.id).or_insert(at);
            if is_shown(at, old) {
                *heir = at;
            }
        }
    }
    let mut taken: HashSet<String> = earlier.iter().map(|old| old.id.clone()).collect();
    let kept: HashMap<usize, &str> = heirs.into_iter().map(|(id, at)| (at, id)).collect();
    let id = |(at, bug): (usize, &Bug)| match kept.get(&at) {
        Some(id) => id.to_string(),
        None => new_id(&bug.cause, &mut taken),
    };
    bugs.iter().enumerate().map(id).collect()
}

/// The cause's lasting id, or another if that is among `taken`, to which it is added.
pub fn new_id(cause: &Cause, taken: &mut HashSet<String>) -> String {
    // Equal code in equally named files and functions differs only in its lines.
    let mut cause = cause.clone();
    let mut id = cause.lasting_id();
    while !taken.insert(id.clone()) {
        cause.sites.push(Site {
            function: id,
            ..Site::default()
        });
        id = cause.id();
    }
    id
}

impl Bug {
    /// For each present bug, the indexes of the stored ones that are the same bug, best first.
    /// They may come from any release, and from another version of the source.
    pub fn predecessors(present: &[Self], stored: &[Self]) -> Vec<Vec<usize>> {
        let [present, stored] =
            [present, stored].map(|bugs| Vec::from_iter(bugs.iter().map(Self::record)));
        fault::predecessors(&present, &stored)
    }

    fn record(&self) -> Record<'_> {
        Record {
            cause: &self.cause,
            fault: &self.fault,
            inputs: &self.inputs,
        }
    }
}

pub fn names<'a>(inputs: impl Iterator<Item = &'a Input>) -> Vec<String> {
    let paths = inputs.flat_map(|input| &input.paths);
    paths.map(|path| path.to_string_lossy().into()).collect()
}
