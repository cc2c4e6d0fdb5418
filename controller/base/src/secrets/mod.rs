//! The one rule for secrets.
//!
//! FuzzPilot's own credentials, and copies of them under other names, are withheld from every
//! child. Any other variable whose name suggests a secret is passed on, because the target or its
//! build may need it. Neither kind is ever saved or printed.

mod redactor;

pub(crate) use redactor::basic_credentials;
pub use redactor::{Redactor, is_hidden_name, one_line};

use crate::environment::{Environment, remove_prefixed};
use crate::files::read_head;
use std::ffi::{OsStr, OsString};
use std::path::Path;

pub const KEY_VARIABLE: &str = "FUZZPILOT_MODEL_API_KEY";
/// Names a file that holds the model's key.
pub const KEY_FILE_VARIABLE: &str = "FUZZPILOT_MODEL_API_KEY_FILE";
/// The model's URL may hold a password.
pub const ENDPOINT_VARIABLE: &str = "FUZZPILOT_MODEL_ENDPOINT";
/// Where alerts go, in the order in which they are tried. Whoever has such a URL can post to it.
pub const WEBHOOK_VARIABLES: [&str; 2] = ["FUZZPILOT_WEBHOOK_URL", "DISCORD_WEBHOOK_URL"];
/// Whoever has this can start programs through the dashboard.
pub const TOKEN_VARIABLE: &str = "FUZZPILOT_DASHBOARD_TOKEN";
pub const REDACTED: &str = "REDACTED";
/// A shorter secret, such as the placeholder key `ollama`, could be an ordinary word.
const MIN_DISTINCT_BYTES: usize = 8;
const SECRET_ENDINGS: [&str; 6] = [
    "key",
    "token",
    "secret",
    "password",
    "credentials",
    "authorization",
];

/// Decides which variables are secret.
#[derive(Clone, Copy, Debug, Default)]
pub struct Secrets<'a> {
    /// A further variable that the config names for the model's key.
    pub key_variable: Option<&'a str>,
}

impl<'a> Secrets<'a> {
    /// The variables that may hold the model's key, in the order in which they are tried.
    pub fn key_variables(self) -> impl Iterator<Item = &'a str> {
        [KEY_VARIABLE].into_iter().chain(self.key_variable)
    }

    /// Whether the library needs this variable in order to ask a model.
    pub fn is_for_model(self, name: &OsStr) -> bool {
        self.key_variables().any(|key| name == key)
            || name == KEY_FILE_VARIABLE
            || name == ENDPOINT_VARIABLE
    }

    /// The variables that hold the model's key, a webhook's URL or the dashboard's token, under any name.
    pub fn credentials(self, environment: &Environment) -> Vec<OsString> {
        let named: Vec<&str> = (self.key_variables().chain(WEBHOOK_VARIABLES))
            .chain([TOKEN_VARIABLE])
            .collect();
        let is_named = |name: &OsStr| named.iter().any(|known| name == *known);
        let values = environment
            .iter()
            .map(|(name, value)| (name, value.as_encoded_bytes().trim_ascii()));
        let secrets: Vec<&[u8]> = values
            .clone()
            .filter(|(name, value)| is_named(name) && value.len() >= MIN_DISTINCT_BYTES)
            .map(|(_, value)| value)
            .collect();
        let holders = values.filter(|(name, value)| is_named(name) || secrets.contains(value));
        holders.map(|(name, _)| name.clone()).collect()
    }

    /// The model's key and the webhooks' URLs, which a script in a source tree may spell out.
    pub fn values(self, environment: &Environment) -> Vec<Vec<u8>> {
        const MAX_KEY_BYTES: u64 = 4 << 10;
        let names = self.credentials(environment);
        let values = names.iter().filter_map(|name| environment.get(name));
        // Reading a pipe would take the key away from the model's client.
        let key_file = environment
            .get(OsStr::new(KEY_FILE_VARIABLE))
            .map(Path::new);
        let key_file = key_file.filter(|path| path.is_file());
        (values.map(|value| value.as_encoded_bytes().to_vec()))
            .chain(key_file.and_then(|path| read_head(path, MAX_KEY_BYTES)))
            .collect()
    }

    /// The variables that no target, build or tool may get.
    pub fn withheld(self, environment: &Environment) -> Vec<OsString> {
        let mut names = self.credentials(environment);
        let for_model = environment.keys().filter(|name| self.is_for_model(name));
        names.extend(for_model.cloned());
        names
    }

    /// The environment for a program that is not ours, which needs no `FUZZPILOT_*` setting either.
    pub fn for_child(self, environment: &Environment) -> Environment {
        let (mut passed, withheld) = (environment.clone(), self.withheld(environment));
        passed.retain(|name, _| !withheld.contains(name));
        remove_prefixed(&mut passed, &["FUZZPILOT_"]);
        passed
    }

    /// The variables whose values may be saved or printed.
    pub fn shareable(self, environment: &Environment) -> Environment {
        let (mut shown, withheld) = (environment.clone(), self.withheld(environment));
        shown
            .retain(|name, _| !withheld.contains(name) && !is_secret_name(&name.to_string_lossy()));
        shown
    }

    /// Blanks the values that [`Self::shareable`] leaves out, and the secrets within other values,
    /// wherever they turn up.
    pub fn redactor(self, environment: &Environment) -> Redactor {
        let (mut redactor, shown) = (Redactor::default(), self.shareable(environment));
        for (name, value) in environment {
            let value = value.to_string_lossy();
            // A variable such as `SSH_AUTH_SOCK` only says where the secret is.
            let is_hidden = is_hidden_name(&name.to_string_lossy()) && !value.starts_with('/');
            if is_hidden || !shown.contains_key(name) {
                redactor.add(value.trim());
            }
            redactor.add_within(&value);
        }
        redactor
    }
}

/// Whether a variable or an option with this name is likely to hold a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.contains("webhook") || SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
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
        let secrets = Secrets {
            key_variable: Some("MY_KEY"),
        };
        let mut environment = Environment::from(environment);
        environment.insert("GITHUB_TOKEN".into(), "hush-1111".into());
        let passed: Vec<OsString> = secrets.for_child(&environment).into_keys().collect();
        assert_eq!(passed, ["AFL_SKIP_CPUFREQ", "GITHUB_TOKEN", "HOME"]);
        let text = secrets.redactor(&environment).hide("1 hush-0000 hush-1111");
        assert_eq!(text, "1 REDACTED REDACTED");
        let kept: Vec<OsString> = secrets.shareable(&environment).into_keys().collect();
        assert_eq!(kept, ["AFL_SKIP_CPUFREQ", "HOME"]);
    }
}
