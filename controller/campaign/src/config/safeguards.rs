//! The settings that protect the user, which hold even if the file or their line is ignored.
//!
//! Such a file may not be YAML at all, so it is read as a mere series of words.

use super::file::Setting;
use super::{Config, values};
use fuzzpilot_base::files::read_up_to;
use std::path::Path;

/// More than a usable file may hold, since one that is too large is refused too.
const MAX_SCANNED_BYTES: u64 = 4 << 20;
/// Of one setting. Each mention may cost a pass over the file.
const MAX_MENTIONS: usize = 16;
/// A word that is this few edits from a setting's name is taken for it.
const MAX_TYPOS: usize = 2;

/// Keeps the key's variable secret, and the budget no larger than the file asks.
pub(super) fn keep_from_refused(path: &Path, config: &mut Config) {
    let text = scan(path);
    let words = words_of(&text);
    keep_keys(&words, config);
    for (setting, limit) in [
        ("maxcalls", &mut config.model.max_calls),
        ("maxtotaltokens", &mut config.model.max_tokens),
    ] {
        let numbers = values_of(setting, &words).map(|text| values::whole(text, 0..=u64::MAX));
        *limit = numbers.flatten().fold(*limit, u64::min);
    }
}

/// Keeps the key's variable secret if its setting is mistyped, misplaced or given twice.
pub(super) fn keep_from_ignored(settings: &[Setting], config: &mut Config) {
    let text = serde_norway::to_string(settings).unwrap_or_default();
    keep_keys(&words_of(&text), config);
}

fn keep_keys(words: &[&str], config: &mut Config) {
    let names =
        values_of("apikeyenv", words).filter(|text| !["null", "Null", "NULL"].contains(text));
    let names = names.filter_map(|text| values::key_variable(text).ok());
    for name in names {
        let first = config.model.api_key_variable.get_or_insert(name.clone());
        if *first != name {
            config.withheld_variables.push(name);
        }
    }
}

fn scan(path: &Path) -> String {
    // Opening a pipe could block for ever.
    let bytes = path.is_file().then(|| read_up_to(path, MAX_SCANNED_BYTES));
    let mut bytes = bytes.and_then(Result::ok).unwrap_or_default();
    // This makes ASCII of UTF-16.
    bytes.retain(|&byte| byte != 0);
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The words outside comments. An anchor keeps its `&`, an alias its `*`, a tag its `!` and a
/// setting's name its `:`.
fn words_of(text: &str) -> Vec<&str> {
    let lines = text.split(['\n', '\r']);
    let lines = lines.filter(|line| !line.trim_start().starts_with('#'));
    let code = lines.flat_map(|line| line.split(" #").next());
    let is_separator = |c: char| !c.is_ascii_alphanumeric() && !"_-&*!:./+".contains(c);
    let words = code.flat_map(|line| line.split(is_separator));
    let words = words.flat_map(|word| word.split_inclusive(':'));
    let has_letters = |word: &&str| word.contains(|c: char| c.is_ascii_alphanumeric());
    words.filter(has_letters).collect()
}

/// The word after each mention of `setting`, which is given in lower case and without underscores.
fn values_of<'a>(setting: &'a str, words: &'a [&'a str]) -> impl Iterator<Item = &'a str> {
    let is_setting = move |word: &str| {
        let key = word.rsplit('.').next().unwrap_or(word);
        let letters = key.to_lowercase().replace(['_', '-', ':'], "");
        // A word with dashes in front is one of the target's options.
        !word.starts_with('-')
            && letters.len().abs_diff(setting.len()) <= MAX_TYPOS
            && strsim::damerau_levenshtein(&letters, setting) <= MAX_TYPOS
    };
    let after = move |at: usize| {
        let mut rest = words[at + 1..].iter().copied();
        rest.find(|word| !word.starts_with(['&', '!']))
    };
    let value = move |at: usize| match after(at)?.strip_prefix('*') {
        Some(anchor) => {
            let is_anchor = |word: &&str| word.strip_prefix('&') == Some(anchor);
            after(words[..at].iter().rposition(is_anchor)?)
        }
        None => after(at),
    };
    let mentions = (0..words.len()).filter(move |&at| is_setting(words[at]));
    mentions.take(MAX_MENTIONS).filter_map(value)
}
