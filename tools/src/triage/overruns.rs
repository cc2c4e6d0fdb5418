//! Groups the faults of one overlong copy. It may write past its destination, or with a greater
//! length read past its source. Only the write tells whose buffer is too small, so its cause wins.

use super::symptom::Symptom;
use crate::fault::{Access, Cause, Family, Fault, Frame, Site};
use std::collections::{BTreeSet, HashMap};

/// The cause that each symptom counts for.
pub fn joined_causes(symptoms: &[(Symptom, Fault)]) -> Vec<&Cause> {
    let mut writes: HashMap<&Site, BTreeSet<&Cause>> = HashMap::new();
    for (Symptom { cause, .. }, fault) in symptoms {
        if let Some(line) = line_of(cause).filter(|_| is_write(fault)) {
            writes.entry(line).or_default().insert(cause);
        }
    }
    let joined = symptoms.iter().map(|(symptom, fault)| {
        let at_line = line_of(&symptom.cause).and_then(|line| writes.get(line));
        let write = at_line.and_then(|writes| matching_write(writes, symptom, fault));
        write.unwrap_or(&symptom.cause)
    });
    joined.collect()
}

fn matching_write<'a>(
    writes: &BTreeSet<&'a Cause>,
    symptom: &Symptom,
    fault: &Fault,
) -> Option<&'a Cause> {
    let (sites, mut writes) = (&symptom.cause.sites, writes.iter().copied());
    if sites.len() > 1 {
        // The last is the one that agrees in most callers.
        return writes.rfind(|write| !is_write(fault) && sites.starts_with(&write.sites));
    }
    // The buffer's owner is to blame even if the input came by a detour.
    let owner = fault
        .owner()
        .filter(|_| is_write(fault))
        .map(Frame::plain_name);
    let suspect = owner.as_ref().or(symptom.caller.as_ref())?;
    writes.find(|write| (write.sites.get(1)).is_some_and(|caller| caller.function == *suspect))
}

fn line_of(cause: &Cause) -> Option<&Site> {
    (cause.sites.first()).filter(|_| cause.family == Family::BadAccess)
}

fn is_write(fault: &Fault) -> bool {
    fault.access == Some(Access::Write)
}
