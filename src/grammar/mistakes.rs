//! Finds what a grammar may hold, but probably holds by mistake.

use super::{Part, Rules, START, split_reference};
use std::collections::BTreeSet;

/// Each unknown name is compared with every rule, so only the first few are looked at.
const MAX_EXAMINED_NAMES: usize = 64;
const MAX_NAME_BYTES: usize = 64;
const MAX_NAMED: usize = 8;

/// One sentence for each kind of mistake that the rules seem to have.
pub(crate) fn warnings(rules: &Rules) -> Vec<String> {
    let texts = rules.values().flatten().flat_map(|one| &one.0);
    let texts = texts.filter_map(|part| match part {
        Part::Text(text) => Some(text),
        Part::Bytes(_) => None,
    });
    let pieces = texts.clone().flat_map(|text| text.split_inclusive('>'));
    let references: Vec<(&str, &str)> = pieces.filter_map(split_reference).collect();
    let used: BTreeSet<&str> = references.iter().map(|&(_, name)| name).collect();
    let is_markup = texts.clone().any(|text| text.contains("</"));

    // In markup most unknown names are tags, and after a word they are types, as in `List<int>`.
    let stands_alone = |before: &str| !before.ends_with(char::is_alphanumeric);
    let alone = references.iter().filter(|(before, _)| stands_alone(before));
    let alone: BTreeSet<&str> = alone.map(|&(_, name)| name).collect();
    let is_tag = |name: &str| used.contains(format!("/{name}").as_str());
    let describe = |name: &str| match nearest_rule(name, rules) {
        Some(rule) => Some(format!("<{name}> (did you mean <{rule}>?)")),
        None => (!is_markup && alone.contains(name)).then(|| format!("<{name}>")),
    };
    let mistyped: Vec<String> = (used.iter().copied())
        .filter(|name| !rules.contains_key(*name) && is_like_a_name(name) && !is_tag(name))
        .take(MAX_EXAMINED_NAMES)
        .filter_map(describe)
        .take(MAX_NAMED)
        .collect();
    let unused: Vec<&str> = (rules.keys().map(String::as_str))
        .filter(|name| !used.contains(name) && !name.eq_ignore_ascii_case(START))
        .collect();

    let mut warnings = Vec::new();
    if !unused.is_empty() {
        warnings.push(format!(
            "nothing uses the grammar rules {unused:?}; a rule is defined as \"name\" and used as <name>"
        ));
    }
    if !mistyped.is_empty() {
        warnings.push(format!(
            "the grammar has no rule for {}, which is written as it stands; if that is meant, split it as in [\"<\", \"name>\"]",
            mistyped.join(", ")
        ));
    }
    warnings
}

/// Formats put other things between angle brackets too: single letters, hex digits and operators.
fn is_like_a_name(name: &str) -> bool {
    (3..=MAX_NAME_BYTES).contains(&name.len())
        && name.starts_with(char::is_alphabetic)
        && (name.chars()).all(|letter| letter.is_alphanumeric() || "_-".contains(letter))
        && !(name.len() >= 4 && name.chars().all(|letter| letter.is_ascii_hexdigit()))
}

/// The rule that differs from `name` only in letter case and a slip or two of the fingers.
fn nearest_rule<'a>(name: &str, rules: &'a Rules) -> Option<&'a String> {
    let (name, max_slips) = (name.to_lowercase(), 1 + name.len() / 8);
    let similar = (rules.keys()).filter(|rule| rule.len().abs_diff(name.len()) <= max_slips);
    let scored = similar.map(|rule| (strsim::osa_distance(&rule.to_lowercase(), &name), rule));
    let (slips, rule) = scored.min()?;
    (slips <= max_slips).then_some(rule)
}
