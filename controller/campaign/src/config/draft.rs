//! Applies the file's settings, and settles those that depend on each other.

use super::Loaded;
use super::file::{self, Setting, scalar};
use super::keys::{self, Action, Draft};
use super::safeguards;
use super::values::flag;
use super::wording::suggestion;
use fuzzpilot_base::secrets;
use serde_norway::Value;
use std::collections::BTreeMap;
use std::path::Path;

const MAX_UNKNOWN_KEYS: usize = 100;
const OLDER_SECTIONS: [&str; 2] = ["plateau.", "fuzzer."];
const GHIDRA_KEYS: [&str; 2] = ["static_analysis.ghidra_home", "static_analysis.timeout_sec"];

/// An error refuses the whole file.
pub(super) fn load(path: &Path) -> Result<Loaded, String> {
    let known = keys::known();
    let names = || known.keys().map(String::as_str);
    let sections: Vec<&str> = names()
        .filter_map(|name| Some(name.split_once('.')?.0))
        .collect();
    let mut settings = file::read(path, &sections)?;
    let is_unknown = |(name, _): &&Setting| !known.contains_key(name);
    if settings.iter().filter(is_unknown).count() > MAX_UNKNOWN_KEYS {
        return Err(format!("it has more than {MAX_UNKNOWN_KEYS} unknown keys"));
    }
    // The first spelling of a key wins, so the older ones go last.
    settings.sort_by_key(|(name, _)| OLDER_SECTIONS.iter().any(|older| name.starts_with(older)));

    let mut draft = Draft::default();
    let mut applied = BTreeMap::new();
    let mut run_keys = Vec::new();
    let mut ignored = Vec::new();
    for (name, value) in settings {
        let Some(key) = known.get(&name) else {
            let hint = suggestion(&name, names().chain(sections.iter().copied()));
            (draft.warnings).push(format!("unknown config key {name} is ignored{hint}"));
            ignored.push((name, value));
            continue;
        };
        if scalar(&value).is_some_and(|text| text.is_empty()) {
            continue;
        }
        if let Some(first) = applied.get(key.identity) {
            let warning = format!("config key {name} is ignored, because {first} is set");
            draft.warnings.push(warning);
            ignored.push((name, value));
            continue;
        }
        apply(&mut draft, key.action, &value).map_err(|cause| format!("{name}: {cause}"))?;
        run_keys.extend(key.is_for_launch.then(|| name.clone()));
        applied.insert(key.identity, name);
    }
    let run = &draft.config.run;
    if run.binary.is_none() && run.harnesses.len() == 1 {
        draft.config.choose_harness(&run.harness_names())?;
    }
    settle_ghidra(&mut draft, &applied);
    safeguards::keep_from_ignored(&ignored, &mut draft.config);
    withhold_keys(&mut draft);
    Ok(Loaded {
        config: draft.config,
        errors: Vec::new(),
        warnings: draft.warnings,
        run_keys,
    })
}

fn apply(draft: &mut Draft, action: Action, value: &Value) -> Result<(), String> {
    let text = || scalar(value).ok_or("expected a single value");
    match action {
        Action::Put(put) => put(draft, text()?),
        Action::Parse(parse) => parse(draft, &text()?)?,
        Action::Unfold(unfold) => unfold(draft, value)?,
        Action::Learner(name) => draft.config.learners.set(name, flag(&text()?)?)?,
    }
    Ok(())
}

fn settle_ghidra(draft: &mut Draft, applied: &BTreeMap<&str, String>) {
    if draft.uses_ghidra {
        // With this backend, `enabled` is about Ghidra alone.
        let is_enabled = std::mem::replace(&mut draft.config.static_analysis, true);
        draft.config.ghidra = is_enabled.then(|| draft.ghidra.clone());
        return;
    }
    for name in GHIDRA_KEYS.iter().filter_map(|key| applied.get(key)) {
        let warning = format!("config key {name} is ignored without `backend: ghidra`");
        draft.warnings.push(warning);
    }
}

/// `base_env` is printed, written into job scripts and given to runs without our library.
fn withhold_keys(draft: &mut Draft) {
    let mut base_env = std::mem::take(&mut draft.config.run.base_env);
    let keys = draft.config.secrets().key_variables();
    for name in keys.chain(secrets::WEBHOOK_VARIABLES) {
        if base_env.remove(name).is_some() {
            draft.warnings.push(format!(
                "{name} in afl.base_env is ignored: it is a secret, so set it in the environment"
            ));
        }
    }
    draft.config.run.base_env = base_env;
}
