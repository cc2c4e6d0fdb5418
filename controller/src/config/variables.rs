//! The `FUZZPILOT_*` variables, which override the file.

use super::{Ablation, Config, Environment, Remarks, parse_window, shortened, suggestion};
use std::ffi::OsStr;

type Setter = fn(&mut Config, &str) -> Result<(), String>;

const TEXT_VARIABLES: [(&str, Setter); 4] = [
    ("FUZZPILOT_PLATEAU_WINDOW_SEC", |config, text| {
        parse_window(text).map(|window| config.plateau_window = Some(window))
    }),
    ("FUZZPILOT_PACKS", |config, text| {
        text.parse().map(|packs| config.packs = packs)
    }),
    ("FUZZPILOT_ABLATION", |config, text| {
        text.parse().map(|mode| config.ablation = mode)
    }),
    ("FUZZPILOT_LEARN", |config, text| {
        config
            .learners
            .changed_by(text)
            .map(|learners| config.learners = learners)
    }),
];
const PATH_VARIABLES: [&str; 2] = ["FUZZPILOT_CONFIG", "FUZZPILOT_RECIPE_STORE"];
const WITHOUT_EFFECT: [&str; 4] = [
    "FUZZPILOT_MODEL_ENDPOINT",
    "FUZZPILOT_MODEL",
    "FUZZPILOT_MODEL_API_KEY",
    "FUZZPILOT_MICRO_BUDGET_SEC",
];

/// A blank variable counts as unset.
pub(super) fn get<'a>(environment: &'a Environment, name: &str) -> Option<&'a OsStr> {
    let value = environment.get(OsStr::new(name))?;
    (!value.as_encoded_bytes().trim_ascii().is_empty()).then_some(value)
}

pub(super) fn apply(environment: &Environment, config: &mut Config, remarks: &mut Remarks) {
    if let Some(folder) = get(environment, "FUZZPILOT_RECIPE_STORE") {
        config.recipe_store = Some(folder.into());
    }
    for (name, set) in TEXT_VARIABLES {
        if let Some(value) = get(environment, name)
            && let Err(cause) = set(config, value.to_string_lossy().trim())
        {
            remarks.warn(format!("{name} is ignored: {cause}"));
        }
    }
    let idle = WITHOUT_EFFECT
        .into_iter()
        .filter(|name| get(environment, name).is_some());
    remarks.without_effect.extend(idle.map(String::from));
    warn_of_typos(environment, remarks);

    match config.ablation {
        Ablation::FullAgent => {}
        Ablation::NoStaticAnalysis => config.static_analysis = false,
        Ablation::NoMutator | Ablation::BaselineAfl => config.mutation_enabled = false,
        planning_mode => remarks
            .without_effect
            .push(format!("FUZZPILOT_ABLATION={}", planning_mode.name())),
    }
}

/// Other programs may use the prefix too, so only names close to ours are questioned.
fn warn_of_typos(environment: &Environment, remarks: &mut Remarks) {
    const PREFIX: &str = "FUZZPILOT_";
    let known: Vec<&str> = (TEXT_VARIABLES.iter().map(|&(name, _)| name))
        .chain(PATH_VARIABLES)
        .chain(WITHOUT_EFFECT)
        .map(|name| &name[PREFIX.len()..])
        .collect();
    for name in environment
        .keys()
        .filter_map(|name| name.to_str()?.strip_prefix(PREFIX))
    {
        if known.contains(&name) {
            continue;
        }
        let hint = suggestion(&shortened(name), known.iter().copied());
        if !hint.is_empty() {
            remarks.warn(format!("unknown variable {PREFIX}{name} is ignored{hint}"));
        }
    }
}
