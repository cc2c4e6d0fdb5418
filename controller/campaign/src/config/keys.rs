//! The config file's keys and what each one does.

use super::values::{self, flag, limit, seconds, whole};
use super::wording::quoted;
use super::{Config, GhidraSettings, Learners};
use serde_norway::Value;
use std::collections::BTreeMap;
use std::time::Duration;

/// afl-fuzz refuses a lower `-t` or `-m`.
const MIN_AFL_LIMIT: u32 = 5;
const DAY_MS: u32 = 86_400_000;
const MAX_TRIALS: usize = 16;
const MAX_CALL_TOKENS: u32 = 1_000_000;

/// The settings so far, and what takes effect only together with other keys.
#[derive(Default)]
pub(super) struct Draft {
    pub config: Config,
    pub uses_ghidra: bool,
    pub ghidra: GhidraSettings,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) enum Action {
    /// Takes any text.
    Put(fn(&mut Draft, String)),
    Parse(fn(&mut Draft, &str) -> Result<(), String>),
    /// Takes a list or a map.
    Unfold(fn(&mut Draft, &Value) -> Result<(), String>),
    Learner(&'static str),
}
use Action::{Parse, Put, Unfold};

/// A setting's spellings, separated by spaces, and its effect.
type Row = (&'static str, Action);

#[rustfmt::skip]
const LAUNCH_KEYS: &[Row] = &[
    ("target.binary", Put(|d, text| d.config.run.binary = Some(text.into()))),
    ("target.args", Unfold(|d, value| values::arguments(value).map(|v| d.config.run.args = v))),
    ("target.input_dir", Put(|d, text| d.config.run.input_dir = Some(text.into()))),
    ("target.cmplog_binary", Put(|d, text| d.config.run.cmplog_binary = Some(text.into()))),
    ("target.engines", Unfold(|d, value| values::engines(value).map(|v| d.config.run.engines = v))),
    ("target.binary_only", Parse(|d, text| flag(text).map(|v| d.config.run.is_binary_only = v))),
    ("target.function", Put(|d, text| d.config.run.function = Some(text))),
    ("target.timeout_ms fuzzer.timeout_ms", Parse(|d, text| {
        whole(text, MIN_AFL_LIMIT..=DAY_MS).map(|v| d.config.run.timeout_ms = Some(v))
    })),
    ("target.memory_mb", Parse(|d, text| {
        limit(text, |text| whole(text, MIN_AFL_LIMIT..=u32::MAX))
            .map(|v| d.config.run.memory_mb = v)
    })),
    ("afl.afl_fuzz", Put(|d, text| d.config.run.afl_fuzz = Some(text.into()))),
    ("afl.base_env", Unfold(|d, value| {
        values::variables(value).map(|v| d.config.run.base_env = v)
    })),
    ("afl.main_budget_sec", Parse(|d, text| {
        limit(text, seconds).map(|v| d.config.run.budget = v)
    })),
    ("build.command", Put(|d, text| d.config.run.build_command = Some(text))),
    ("harnesses", Unfold(|d, value| values::harnesses(value).map(|v| d.config.run.harnesses = v))),
];

#[rustfmt::skip]
const LIBRARY_KEYS: &[Row] = &[
    ("project", Put(|d, text| d.config.project = Some(text))),
    ("memory", Put(|d, text| d.config.memory = Some(text.into()))),
    ("target.name", Put(|d, text| d.config.target_name = Some(text))),
    ("target.contained", Parse(|d, text| flag(text).map(|v| d.config.is_contained = v))),
    ("target.source", Put(|d, text| d.config.source = Some(text.into()))),
    ("target.solver", Put(|d, text| d.config.solver = Some(text.into()))),
    ("target.dict target.dictionary", Put(|d, text| d.config.dictionary = Some(text.into()))),
    ("afl.plateau_window_sec plateau.window_sec", Parse(|d, text| {
        seconds(text).map(|v| d.config.plateau_window = Some(v))
    })),
    ("afl.plateau_min_new_edges plateau.threshold_paths", Parse(|d, text| {
        whole(text, 0..=u32::MAX).map(|v| d.config.plateau_min_new_edges = Some(v))
    })),

    ("micro_campaign.enabled", Parse(|d, text| flag(text).map(|v| d.config.trials.enabled = v))),
    ("micro_campaign.budget_sec", Parse(|d, text| {
        seconds(text).map(|v| d.config.trials.budget = Some(v))
    })),
    ("micro_campaign.num_candidates", Parse(|d, text| {
        whole(text, 1..=MAX_TRIALS).map(|v| d.config.trials.candidates = v)
    })),
    ("micro_campaign.max_parallel", Parse(|d, text| {
        whole(text, 1..=MAX_TRIALS).map(|v| d.config.trials.parallel = v)
    })),

    ("mutation_strategy.enabled", Parse(|d, text| {
        flag(text).map(|v| d.config.mutation_enabled = v)
    })),
    ("mutation_strategy.recipe_store", Put(|d, text| d.config.recipe_store = Some(text.into()))),
    ("mutation_strategy.custom_mutator_path", Put(refuse_other_mutator)),

    ("static_analysis.enabled", Parse(|d, text| flag(text).map(|v| d.config.static_analysis = v))),
    ("static_analysis.backend", Put(choose_backend)),
    ("static_analysis.ghidra_home", Put(|d, text| d.ghidra.home = Some(text.into()))),
    ("static_analysis.timeout_sec", Parse(|d, text| seconds(text).map(|v| d.ghidra.timeout = v))),
];

/// The keys of the section that has two names.
#[rustfmt::skip]
const MODEL_KEYS: &[Row] = &[
    // Either of these two turns the model off, in whichever order they come.
    ("enabled", Parse(|d, text| flag(text).map(|v| d.config.model.enabled &= v))),
    ("provider", Parse(|d, text| values::provider(text).map(|v| d.config.model.enabled &= v))),
    ("endpoint", Parse(|d, text| {
        values::endpoint(text).map(|v| d.config.model.endpoint = Some(v))
    })),
    ("model model_name", Put(|d, text| d.config.model.name = Some(text))),
    ("api_key_env", Parse(|d, text| {
        values::key_variable(text).map(|v| d.config.model.api_key_variable = Some(v))
    })),
    ("max_output_tokens", Parse(|d, text| {
        whole(text, 1..=MAX_CALL_TOKENS).map(|v| d.config.model.max_output_tokens = v)
    })),
    ("max_prompt_tokens", Parse(|d, text| {
        whole(text, 500..=MAX_CALL_TOKENS).map(|v| d.config.model.max_prompt_tokens = v)
    })),
    ("timeout_ms", Parse(|d, text| {
        whole(text, 1..=DAY_MS).map(|v| d.config.model.timeout = Duration::from_millis(v.into()))
    })),
    ("temperature", Parse(|d, text| {
        values::temperature(text).map(|v| d.config.model.temperature = Some(v))
    })),
    ("max_calls", Parse(|d, text| {
        whole(text, 1..=1_000_000_000).map(|v| d.config.model.max_calls = v)
    })),
    ("max_total_tokens", Parse(|d, text| {
        whole(text, 1..=1_000_000_000_000).map(|v| d.config.model.max_tokens = v)
    })),
    ("private", Parse(|d, text| flag(text).map(|v| d.config.model.is_private = v))),
    ("replay", Put(|d, text| d.config.model.replay = Some(text.into()))),
];
const MODEL_SECTIONS: [&str; 2] = ["model_api.", "model."];

#[derive(Clone, Copy)]
pub(super) struct Key {
    /// The same for every spelling of a setting, and for no other.
    pub identity: &'static str,
    pub action: Action,
    pub is_for_launch: bool,
}

/// Every key, by its lower-case `section.key`.
pub(super) fn known() -> BTreeMap<String, Key> {
    let mut known = BTreeMap::new();
    let mut add = |section: &str, rows: &[Row], is_for_launch: bool| {
        for &(identity, action) in rows {
            let key = Key {
                identity,
                action,
                is_for_launch,
            };
            let names = identity.split(' ').map(|name| format!("{section}{name}"));
            known.extend(names.map(|name| (name, key)));
        }
    };
    add("", LAUNCH_KEYS, true);
    add("", LIBRARY_KEYS, false);
    for section in MODEL_SECTIONS {
        add(section, MODEL_KEYS, false);
    }
    let mut learners = Learners::default();
    let learners = (learners.switches()).map(|(name, _)| (name, Action::Learner(name)));
    add("learning.", &learners, false);
    known
}

fn refuse_other_mutator(draft: &mut Draft, _path: String) {
    let warning = "config key mutation_strategy.custom_mutator_path is ignored: \
                   FuzzPilot's own library is the mutator";
    draft.warnings.push(warning.into());
}

fn choose_backend(draft: &mut Draft, name: String) {
    match name.to_lowercase().replace(['-', '_'], "").as_str() {
        "ghidra" => draft.uses_ghidra = true,
        "builtin" => {}
        _ => draft.warnings.push(format!(
            "config key static_analysis.backend is ignored: expected ghidra or builtin, found {}",
            quoted(&name)
        )),
    }
}
