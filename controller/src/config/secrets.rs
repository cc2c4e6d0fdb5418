//! Which variables are secret. No fuzzed program, build or file may get them.

use super::{Config, Environment, variables};
use std::ffi::{OsStr, OsString};

/// Names a file that holds the model's key.
pub const KEY_FILE_VARIABLE: &str = "FUZZPILOT_MODEL_API_KEY_FILE";
/// Where alerts go, in the order in which they are tried. Whoever has such a URL can post to it.
pub const WEBHOOK_VARIABLES: [&str; 2] = ["FUZZPILOT_WEBHOOK_URL", "DISCORD_WEBHOOK_URL"];
/// One leads to the key, and the other may hold a password.
const MODEL_ACCESS: [&str; 2] = [KEY_FILE_VARIABLE, variables::ENDPOINT];
/// A shorter secret, such as the placeholder key `ollama`, could be an ordinary word.
pub(crate) const MIN_DISTINCT_BYTES: usize = 8;

impl Config {
    /// The variables that may hold the model's key, in the order in which they are tried.
    pub fn key_variables(&self) -> Vec<&str> {
        let mut names = vec![variables::API_KEY];
        names.extend(self.model.api_key_variable.as_deref());
        names.dedup();
        names
    }

    /// The secret variables that the library needs in order to ask a model.
    pub fn model_variables(&self) -> Vec<&str> {
        [self.key_variables(), MODEL_ACCESS.into()].concat()
    }

    /// The names of the secret variables in `environment`.
    pub fn secrets_in(&self, environment: &Environment) -> Vec<OsString> {
        let mut names = credentials_in(environment, &self.key_variables());
        let access = MODEL_ACCESS.map(OsString::from).into_iter();
        names.extend(access.filter(|name| environment.contains_key(name)));
        names
    }

    pub fn without_secrets(&self, mut environment: Environment) -> Environment {
        for name in self.secrets_in(&environment) {
            environment.remove(&name);
        }
        environment
    }
}

/// The names of the variables that hold a key or a webhook's URL, and of copies of those.
pub fn credentials_in(environment: &Environment, key_variables: &[&str]) -> Vec<OsString> {
    let is_named = |name: &OsStr| {
        (key_variables.iter().chain(&WEBHOOK_VARIABLES)).any(|secret| name == *secret)
    };
    let values =
        || (environment.iter()).map(|(name, value)| (name, value.as_encoded_bytes().trim_ascii()));
    let secrets: Vec<&[u8]> = values()
        .filter(|(name, value)| is_named(name) && value.len() >= MIN_DISTINCT_BYTES)
        .map(|(_, value)| value)
        .collect();
    values()
        .filter(|(name, value)| is_named(name) || secrets.contains(value))
        .map(|(name, _)| name.clone())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_and_their_copies_go_but_a_placeholder_takes_nothing_along() {
        let environment = [
            ("FUZZPILOT_MODEL_API_KEY", "1"),
            ("AFL_SKIP_CPUFREQ", "1"),
            ("MY_KEY", "hush-0000"),
            ("KEY_COPY", "hush-0000"),
            (KEY_FILE_VARIABLE, "key"),
            ("FUZZPILOT_MODEL_ENDPOINT", "http://me:hush@model.invalid"),
            ("FUZZPILOT_WEBHOOK_URL", " https://a.invalid/hush\r\n"),
            ("DISCORD_WEBHOOK_URL", "https://b.invalid/hush"),
            ("HOOK_COPY", "https://a.invalid/hush"),
            ("HOME", "/home"),
        ];
        let environment = environment.map(|(name, value)| (name.into(), value.into()));
        let (mut config, warnings) = Config::load(&environment.clone().into());
        assert_eq!(warnings, [""; 0]);
        config.model.api_key_variable = Some("MY_KEY".into());
        let kept: Vec<OsString> =
            (config.without_secrets(environment.into()).into_keys()).collect();
        assert_eq!(kept, ["AFL_SKIP_CPUFREQ", "HOME"]);
    }
}
