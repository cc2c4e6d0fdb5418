//! The `FUZZPILOT_*` variables, which override the file.

use super::values::{endpoint, flag, seconds};
use super::wording::suggestion;
use super::{Config, Loaded};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::secrets;
use std::ffi::OsStr;
use std::path::PathBuf;

pub(super) const CONFIG: &str = "FUZZPILOT_CONFIG";
pub const HARNESS: &str = "FUZZPILOT_HARNESS";
pub(super) const CONFIG_CHECKED: &str = "FUZZPILOT_CONFIG_CHECKED";

type TextSetter = fn(&mut Config, &str) -> Result<(), String>;
type PathSetter = fn(&mut Config, PathBuf);

const TEXT_VARIABLES: [(&str, TextSetter); 10] = [
    (HARNESS, Config::choose_harness),
    ("FUZZPILOT_CONTAINED", |config, text| {
        // A mistyped "false" must not leave the file's "true" in force.
        config.is_contained = flag(text).unwrap_or(false);
        flag(text).map(drop)
    }),
    ("FUZZPILOT_PLATEAU_WINDOW_SEC", |config, text| {
        seconds(text).map(|window| config.plateau_window = Some(window))
    }),
    ("FUZZPILOT_MICRO_BUDGET_SEC", |config, text| {
        seconds(text).map(|budget| config.trials.budget = Some(budget))
    }),
    ("FUZZPILOT_PACKS", |config, text| {
        text.parse().map(|packs| config.packs = packs)
    }),
    ("FUZZPILOT_ABLATION", |config, text| {
        text.parse().map(|mode| config.ablation = mode)
    }),
    ("FUZZPILOT_LEARN", |config, text| {
        config.learners = config.learners.changed_by(text)?;
        Ok(())
    }),
    (secrets::ENDPOINT_VARIABLE, |config, text| {
        config.model.endpoint = Some(endpoint(text)?);
        config.model.enabled = true;
        // The file's recording would answer in this server's place.
        config.model.replay = None;
        Ok(())
    }),
    ("FUZZPILOT_MODEL", |config, text| {
        config.model.name = Some(text.to_owned());
        Ok(())
    }),
    ("FUZZPILOT_MODEL_PRIVATE", |config, text| {
        // A mistyped "true" must not let inputs leave the machine.
        config.model.is_private = flag(text).unwrap_or(true);
        flag(text)
            .map(drop)
            .map_err(|cause| format!("{cause}; prompts stay private"))
    }),
];

const PATH_VARIABLES: [(&str, PathSetter); 6] = [
    ("FUZZPILOT_SOLVER", |config, path| {
        config.solver = Some(path)
    }),
    ("FUZZPILOT_SOURCE", |config, path| {
        config.source = Some(path)
    }),
    (CONFIG, |config, file| config.path = Some(file)),
    ("FUZZPILOT_RECIPE_STORE", |config, folder| {
        config.recipe_store = Some(folder)
    }),
    ("FUZZPILOT_MEMORY", |config, path| {
        config.memory = Some(path)
    }),
    ("FUZZPILOT_MODEL_REPLAY", |config, file| {
        config.model.replay = Some(file);
        config.model.enabled = true;
    }),
];

/// Variables that are read where they are used.
const OTHER_VARIABLES: [&str; 8] = [
    secrets::TOKEN_VARIABLE,
    CONFIG_CHECKED,
    secrets::KEY_VARIABLE,
    secrets::KEY_FILE_VARIABLE,
    secrets::WEBHOOK_VARIABLES[0],
    "FUZZPILOT_LIBRARY",
    "FUZZPILOT_SANITIZERS",
    "FUZZPILOT_TRIAL",
];

/// A blank variable counts as unset.
pub(super) fn get<'a>(environment: &'a Environment, name: &str) -> Option<&'a OsStr> {
    let value = environment.get(OsStr::new(name))?;
    (!value.as_encoded_bytes().trim_ascii().is_empty()).then_some(value)
}

pub(super) fn apply(environment: &Environment, loaded: &mut Loaded) {
    for (name, set) in TEXT_VARIABLES {
        if let Some(value) = get(environment, name)
            && let Err(cause) = set(&mut loaded.config, value.to_string_lossy().trim())
        {
            loaded.errors.push(super::Refusal {
                subject: name.to_owned(),
                fallback: "is ignored",
                cause,
            });
        }
    }
    for (name, set) in PATH_VARIABLES {
        if let Some(path) = get(environment, name) {
            set(&mut loaded.config, path.into());
        }
    }
    loaded.warnings.extend(typos(environment));
    // A mistyped name for the setting, here or in the file, must not let inputs leave the machine.
    for warning in &mut loaded.warnings {
        if warning.to_lowercase().ends_with("private?)") {
            loaded.config.model.is_private = true;
            warning.push_str("; prompts stay private");
        }
    }
}

/// Other programs may use the prefix too, so only names close to ours are questioned.
fn typos(environment: &Environment) -> impl Iterator<Item = String> {
    const PREFIX: &str = "FUZZPILOT_";
    let known: Vec<&str> = (TEXT_VARIABLES.iter().map(|&(name, _)| name))
        .chain(PATH_VARIABLES.iter().map(|&(name, _)| name))
        .chain(OTHER_VARIABLES)
        .map(|name| &name[PREFIX.len()..])
        .collect();
    environment.keys().filter_map(move |name| {
        let name = name.to_str()?.strip_prefix(PREFIX)?;
        let hint =
            suggestion(name, known.iter().copied()).replace("mean ", &format!("mean {PREFIX}"));
        (!known.contains(&name) && !hint.is_empty())
            .then(|| format!("unknown variable {PREFIX}{name} is ignored{hint}"))
    })
}
