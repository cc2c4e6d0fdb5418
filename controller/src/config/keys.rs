//! The config file's keys and what each one does.

use super::file::{Setting, scalar};
use super::{Config, Learners, Remarks, parse_window, shortened, suggestion};
use std::collections::BTreeMap;

const MAX_UNKNOWN_KEYS: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Project,
    TargetName,
    Dictionary,
    PlateauWindow,
    PlateauMinNewEdges,
    MutationEnabled,
    RecipeStore,
    CustomMutatorPath,
    AnalysisEnabled,
    AnalysisBackend,
    ApiKeyVariable,
    Learner(&'static str),
    WithoutEffect,
}

const KEYS: &[(&str, Key)] = &[
    ("project", Key::Project),
    ("target.name", Key::TargetName),
    ("target.dict", Key::Dictionary),
    ("target.dictionary", Key::Dictionary),
    ("target.binary", Key::WithoutEffect),
    ("target.args", Key::WithoutEffect),
    ("target.input_dir", Key::WithoutEffect),
    ("target.cmplog_binary", Key::WithoutEffect),
    ("target.timeout_ms", Key::WithoutEffect),
    ("target.memory_mb", Key::WithoutEffect),
    ("afl.afl_fuzz", Key::WithoutEffect),
    ("afl.base_env", Key::WithoutEffect),
    ("afl.main_budget_sec", Key::WithoutEffect),
    ("afl.plateau_window_sec", Key::PlateauWindow),
    ("afl.plateau_min_new_edges", Key::PlateauMinNewEdges),
    ("micro_campaign.enabled", Key::WithoutEffect),
    ("micro_campaign.budget_sec", Key::WithoutEffect),
    ("micro_campaign.num_candidates", Key::WithoutEffect),
    ("micro_campaign.max_parallel", Key::WithoutEffect),
    ("mutation_strategy.enabled", Key::MutationEnabled),
    ("mutation_strategy.recipe_store", Key::RecipeStore),
    (
        "mutation_strategy.custom_mutator_path",
        Key::CustomMutatorPath,
    ),
    ("static_analysis.enabled", Key::AnalysisEnabled),
    ("static_analysis.backend", Key::AnalysisBackend),
    ("static_analysis.ghidra_home", Key::WithoutEffect),
    ("static_analysis.timeout_sec", Key::WithoutEffect),
    ("fuzzer.timeout_ms", Key::WithoutEffect),
    ("plateau.window_sec", Key::PlateauWindow),
    ("plateau.threshold_paths", Key::PlateauMinNewEdges),
];

/// The keys of the section that is called either `model_api` or `model`.
const MODEL_KEYS: &[(&str, Key)] = &[
    ("enabled", Key::WithoutEffect),
    ("provider", Key::WithoutEffect),
    ("endpoint", Key::WithoutEffect),
    ("model", Key::WithoutEffect),
    ("model_name", Key::WithoutEffect),
    ("api_key_env", Key::ApiKeyVariable),
    ("max_output_tokens", Key::WithoutEffect),
    ("timeout_ms", Key::WithoutEffect),
    ("temperature", Key::WithoutEffect),
];
const MODEL_SECTIONS: [&str; 2] = ["model_api", "model"];
const LEARNING_SECTION: &str = "learning";

pub(super) fn sections<'a>() -> impl Iterator<Item = &'a str> {
    KEYS.iter()
        .filter_map(|(name, _)| Some(name.split_once('.')?.0))
        .chain(MODEL_SECTIONS)
        .chain([LEARNING_SECTION])
}

fn known_keys() -> BTreeMap<String, Key> {
    let mut known: BTreeMap<_, _> = KEYS
        .iter()
        .map(|&(name, key)| (name.to_owned(), key))
        .collect();
    for section in MODEL_SECTIONS {
        known.extend(
            MODEL_KEYS
                .iter()
                .map(|&(name, key)| (format!("{section}.{name}"), key)),
        );
    }
    for (name, _) in Learners::default().switches() {
        known.insert(format!("{LEARNING_SECTION}.{name}"), Key::Learner(name));
    }
    known
}

/// An error refuses the whole file.
pub(super) fn apply(mut settings: Vec<Setting>) -> Result<(Config, Remarks), String> {
    let known = known_keys();
    let unknown = settings
        .iter()
        .filter(|(name, _)| !known.contains_key(name));
    if unknown.count() > MAX_UNKNOWN_KEYS {
        return Err(format!("it has more than {MAX_UNKNOWN_KEYS} unknown keys"));
    }
    // The first spelling of a key wins, so the older ones go last.
    settings.sort_by_key(|(name, _)| name.starts_with("plateau."));

    let (mut config, mut remarks) = (Config::default(), Remarks::default());
    let mut applied = BTreeMap::new();
    for (name, value) in settings {
        let Some(&key) = known.get(&name) else {
            let hint = suggestion(&name, known.keys().map(String::as_str).chain(sections()));
            remarks.warn(format!("unknown config key {name} is ignored{hint}"));
            continue;
        };
        if key == Key::WithoutEffect {
            remarks.without_effect.push(name);
            continue;
        }
        let text = scalar(&value).ok_or_else(|| format!("{name}: expected a single value"))?;
        if text.is_empty() {
            continue;
        }
        if let Some((first, _)) = applied.get(&key) {
            remarks.warn(format!(
                "config key {name} is ignored, because {first} is set"
            ));
            continue;
        }
        set(&mut config, key, &text).map_err(|cause| format!("{name}: {cause}"))?;
        match key {
            Key::CustomMutatorPath => remarks.warn(format!(
                "config key {name} is ignored: this library, from AFL_CUSTOM_MUTATOR_LIBRARY, is the mutator"
            )),
            Key::ApiKeyVariable | Key::AnalysisBackend => remarks.without_effect.push(name.clone()),
            _ => {}
        }
        applied.insert(key, (name, text));
    }
    // With that backend, `enabled` is about Ghidra alone.
    if applied
        .get(&Key::AnalysisBackend)
        .is_some_and(|(_, backend)| backend.eq_ignore_ascii_case("ghidra"))
    {
        config.static_analysis = true;
        remarks
            .without_effect
            .extend(applied.remove(&Key::AnalysisEnabled).map(|(name, _)| name));
    }
    Ok((config, remarks))
}

fn set(config: &mut Config, key: Key, text: &str) -> Result<(), String> {
    match key {
        Key::Project => config.project = Some(text.into()),
        Key::TargetName => config.target_name = Some(text.into()),
        Key::Dictionary => config.dictionary = Some(text.into()),
        Key::RecipeStore => config.recipe_store = Some(text.into()),
        Key::ApiKeyVariable => config.api_key_variable = Some(text.into()),
        Key::PlateauWindow => config.plateau_window = Some(parse_window(text)?),
        Key::PlateauMinNewEdges => {
            config.plateau_min_new_edges = text
                .parse()
                .map_err(|_| format!("expected a whole number, found {:?}", shortened(text)))?;
        }
        Key::MutationEnabled => config.mutation_enabled = parse_flag(text)?,
        Key::AnalysisEnabled => config.static_analysis = parse_flag(text)?,
        Key::Learner(name) => config.learners.set(name, parse_flag(text)?)?,
        Key::CustomMutatorPath | Key::AnalysisBackend | Key::WithoutEffect => {}
    }
    Ok(())
}

fn parse_flag(text: &str) -> Result<bool, String> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err(format!(
            "expected true or false, found {:?}",
            shortened(text)
        )),
    }
}
