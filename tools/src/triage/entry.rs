//! Puts together all that is known of one bug.

use super::examination::Examination;
use super::groups::Group;
use super::inputs::Input;
use super::rank::{self, Harness};
use super::store::Store;
use super::{Bug, Reliability, origin};
use crate::Context;
use crate::fault::{reproduction_command, title};
use fuzzpilot_campaign::target::Target;
use std::collections::BTreeSet;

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
    let (rank, evidence) = rank::judge(group.cause, seen, harness);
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
        inputs: names(inputs()),
        flaky_inputs: names((group.members.iter().filter(|m| !m.is_reliable())).map(|m| m.input)),
    }
}

pub fn names<'a>(inputs: impl Iterator<Item = &'a Input>) -> Vec<String> {
    let paths = inputs.flat_map(|input| &input.paths);
    paths.map(|path| path.to_string_lossy().into()).collect()
}
