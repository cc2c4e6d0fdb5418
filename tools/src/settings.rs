//! Reads the configuration as the library will.

use crate::Context;
use anyhow::Result;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_campaign::config::Config;
use std::path::Path;

pub const CONFIG_VARIABLE: &str = "FUZZPILOT_CONFIG";
pub const SOURCE_VARIABLE: &str = "FUZZPILOT_SOURCE";

/// The settings, and the caller's environment with `file` as its config. Passes on any warnings.
pub fn load(file: Option<&Path>, context: &Context) -> Result<(Config, Environment)> {
    let mut environment = with_config(file, context);
    let (config, warnings) = Config::load_strictly(&environment).map_err(anyhow::Error::msg)?;
    warnings.iter().for_each(|warning| context.warn(warning));
    environment.insert("FUZZPILOT_CONFIG_CHECKED".into(), "1".into());
    Ok((config, environment))
}

/// The caller's environment, with `file` as its config if one is given.
pub fn with_config(file: Option<&Path>, context: &Context) -> Environment {
    let mut environment = context.environment.clone();
    environment.extend(file.map(|file| (CONFIG_VARIABLE.into(), file.into())));
    environment
}

/// The environment for targets, builds and tools.
/// Fails if the config file is unusable, as it may name the variable of the model's key.
pub fn child_environment(context: &Context) -> Result<Environment> {
    let (config, _) = Config::load_strictly(&context.environment).map_err(anyhow::Error::msg)?;
    Ok(config.secrets().for_child(&context.environment))
}
