//! The environment for programs that are not ours: targets, builds and the tools that run them.

use anyhow::{Result, anyhow};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_campaign::config::Config;

/// Ours, without secrets and `FUZZPILOT_*`.
/// Fails if the config file is unusable, as it may name the variable of the model's key.
pub fn environment() -> Result<Environment> {
    let ours: Environment = std::env::vars_os().collect();
    let (config, _) = Config::load_strictly(&ours).map_err(|cause| anyhow!(cause))?;
    Ok(withheld_from(ours, &config))
}

/// The same, for a command that has read its own config file.
pub fn withheld_from(environment: Environment, config: &Config) -> Environment {
    config.secrets().for_child(&environment)
}
