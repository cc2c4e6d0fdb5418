//! Removes alternatives from a grammar, along with whatever cannot do without them.

use super::{Alternative, Part, Rules, START, split_reference};
use std::collections::{BTreeMap, HashSet};

/// What an alternative writes itself, and the rules that it leaves the rest to.
#[derive(Default)]
pub(crate) struct Outline<'a> {
    /// With a space in place of each rule.
    pub literals: Vec<u8>,
    rules: Vec<&'a str>,
}

impl Alternative {
    pub(crate) fn outline(&self, rules: &Rules) -> Outline<'_> {
        let mut outline = Outline::default();
        for part in &self.0 {
            let text = match part {
                Part::Text(text) => text,
                Part::Bytes(bytes) => {
                    outline.literals.extend_from_slice(bytes);
                    continue;
                }
            };
            for piece in text.split_inclusive('>') {
                match split_reference(piece).filter(|(_, name)| rules.contains_key(*name)) {
                    Some((before, name)) => {
                        outline.literals.extend(before.bytes().chain([b' ']));
                        outline.rules.push(name);
                    }
                    None => outline.literals.extend_from_slice(piece.as_bytes()),
                }
            }
        }
        outline
    }
}

/// Keeps the alternatives whose own text passes `is_kept` and whose rules can still end.
/// If the start rule cannot, nothing is left.
pub(crate) fn retain_alternatives(rules: &mut Rules, is_kept: impl Fn(&[u8]) -> bool) {
    let mut kept: BTreeMap<&str, Vec<(&Alternative, Vec<&str>)>> = BTreeMap::new();
    let mut is_changed = false;
    for (name, alternatives) in rules.iter() {
        for alternative in alternatives {
            let outline = alternative.outline(rules);
            match is_kept(&outline.literals) {
                true => (kept.entry(name).or_default()).push((alternative, outline.rules)),
                false => is_changed = true,
            }
        }
    }
    if !is_changed {
        return;
    }
    // Each pass finds the rules that end one level deeper, so the limit on depth bounds the work.
    let mut ending: HashSet<&str> = HashSet::new();
    for _ in 0..super::MAX_SHORTEST_DEPTH {
        let can_end = |(_, used): &(_, Vec<&str>)| used.iter().all(|rule| ending.contains(rule));
        let open = kept.iter().filter(|(name, _)| !ending.contains(*name));
        let found = open.filter(|(_, alternatives)| alternatives.iter().any(can_end));
        let found: Vec<&str> = found.map(|(&name, _)| name).collect();
        ending.extend(found);
    }
    let mut pruned = Rules::new();
    for (name, alternatives) in kept.into_iter().filter(|(name, _)| ending.contains(name)) {
        let usable = (alternatives.into_iter())
            .filter(|(_, used)| used.iter().all(|rule| ending.contains(rule)))
            .map(|(alternative, _)| alternative.clone());
        pruned.insert(name.to_owned(), usable.collect());
    }
    if !pruned.keys().any(|name| name.eq_ignore_ascii_case(START)) {
        pruned.clear();
    }
    *rules = pruned;
}
