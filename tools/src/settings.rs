//! Reads the configuration as the library will.

use crate::Context;
use anyhow::Result;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_campaign::config::Config;
use std::path::Path;
use std::time::Duration;

pub const CONFIG_VARIABLE: &str = "FUZZPILOT_CONFIG";
pub const SOLVER_VARIABLE: &str = "FUZZPILOT_SOLVER";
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

/// A duration above zero, such as `90s` or `1h30m`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let duration = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    let duration = duration.filter(|duration| !duration.is_zero());
    duration.ok_or_else(|| "expected a duration above zero, such as 90s, 30m or 2h".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_durations() {
        assert_eq!(parse_duration("90"), Ok(Duration::from_secs(90)));
        assert_eq!(parse_duration("1h30m"), Ok(Duration::from_secs(5400)));
        assert_eq!(parse_duration("0.2"), Ok(Duration::from_millis(200)));
        for text in ["0", "nan", "inf", "1e30", "0s", "-1", "soon", ""] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
