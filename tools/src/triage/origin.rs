//! What found a bug, from the name that AFL++ gave its first input.

use super::Finder;
use fuzzpilot_campaign::afl::folder::FAULTS_FOLDER;
use std::path::{Path, PathBuf};

pub fn of_earliest<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Option<Finder> {
    let known = paths.filter_map(|path| {
        let saved = path.metadata().and_then(|file| file.modified());
        Some((saved.ok(), of_file(path)?))
    });
    // A trial's crash is imported under its recipe's name, which says more.
    let earliest = known.min_by_key(|(saved, finder)| (finder.operator == TRIAL, *saved));
    earliest.map(|(_, finder)| finder)
}

const TRIAL: &str = "trial";

fn of_file(path: &Path) -> Option<Finder> {
    let finder = |recipe: Option<&str>, operator: &str| Finder {
        recipe: recipe.map(String::from),
        operator: operator.to_owned(),
    };
    if path.parent()?.parent()?.ends_with(FAULTS_FOLDER) {
        return Some(finder(None, TRIAL));
    }
    let fields = path.file_name()?.to_str()?.strip_prefix("id:")?.split(',');
    let mut fields = fields.take_while(|field| !field.starts_with("orig:"));
    fields.find_map(|field| match field.split('.').next()?.split_once(':')? {
        ("op", stage) => Some(finder(None, stage)),
        ("fp", tag) => {
            (tag.split_once(':')).map(|(recipe, operator)| finder(Some(recipe), operator))
        }
        _ => None,
    })
}
