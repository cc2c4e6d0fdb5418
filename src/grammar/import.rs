//! Reads the JSON grammars of AFL++'s Grammar-Mutator.
//!
//! In that format, keys are `<names>`, an alternative is a list of symbols, and a symbol is a rule
//! only if it equals a key. Inputs start from `<start>`, or else from the rules that no other uses.

use super::{Alternative, GrammarError, Part, Rules, START, split_reference};
use serde_json::{Map, Value};
use std::collections::{BTreeMap, HashMap, HashSet};

type MutatorGrammar = BTreeMap<String, Vec<Vec<String>>>;

pub(crate) fn is_grammar_mutator(fields: &Map<String, Value>) -> bool {
    !fields.is_empty()
        && fields
            .keys()
            .all(|key| key.starts_with('<') && key.ends_with('>'))
}

pub(crate) fn import(grammar: MutatorGrammar) -> Result<Rules, GrammarError> {
    let names: HashMap<&String, String> = (grammar.keys().enumerate())
        .map(|(number, key)| match &key[1..key.len() - 1] {
            name if name == START || name.contains(['<', '>']) => (key, format!("rule#{number}")),
            name => (key, name.to_owned()),
        })
        .collect();
    let rule_names: HashSet<&str> = names.values().map(String::as_str).chain([START]).collect();
    let would_expand = |text: &str| {
        let mut references = text.split_inclusive('>').filter_map(split_reference);
        references.any(|(_, name)| rule_names.contains(name))
    };
    let part = |symbol: &String| match names.get(symbol) {
        Some(name) => Part::Text(format!("<{name}>")),
        None if would_expand(symbol) => Part::Bytes(symbol.as_str().into()),
        None => Part::Text(symbol.clone()),
    };
    let mut rules = Rules::new();
    for (key, alternatives) in &grammar {
        let convert = |symbols: &Vec<String>| Alternative(symbols.iter().map(part).collect());
        rules.insert(
            names[key].clone(),
            alternatives.iter().map(convert).collect(),
        );
    }
    let entries = entry_points(&grammar);
    if entries.is_empty() {
        return Err(GrammarError::NoStart);
    }
    let starts = entries.into_iter().map(|key| Alternative(vec![part(key)]));
    rules.insert(START.to_owned(), starts.collect());
    Ok(rules)
}

fn entry_points(grammar: &MutatorGrammar) -> Vec<&String> {
    let is_start = |key: &&String| key.eq_ignore_ascii_case("<start>");
    if let Some(start) = grammar.keys().find(is_start) {
        return vec![start];
    }
    let mut used = HashSet::new();
    for (key, alternatives) in grammar {
        used.extend(alternatives.iter().flatten().filter(|&name| name != key));
    }
    grammar.keys().filter(|key| !used.contains(key)).collect()
}
