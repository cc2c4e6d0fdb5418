//! Reads the configuration as the library will.

use crate::terminal;
use anyhow::{Result, anyhow};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_campaign::config::Config;
use std::path::Path;

/// The settings, and our environment with `file` as its `FUZZPILOT_CONFIG`. Prints any warnings.
pub fn load(file: Option<&Path>) -> Result<(Config, Environment)> {
    let mut environment: Environment = std::env::vars_os().collect();
    if let Some(file) = file {
        environment.insert("FUZZPILOT_CONFIG".into(), file.into());
    }
    let (config, warnings) = Config::load_strictly(&environment).map_err(|cause| anyhow!(cause))?;
    warnings.iter().for_each(|warning| terminal::warn(warning));
    environment.insert("FUZZPILOT_CONFIG_CHECKED".into(), "1".into());
    Ok((config, environment))
}
