//! What stays out of a job's environment, which Slurm stores on disk.

use crate::Context;
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::environment::{Environment, variable};
use fuzzpilot_base::files;
use fuzzpilot_base::secrets::{
    ENDPOINT_VARIABLE, KEY_FILE_VARIABLE, Redactor, Secrets, is_secret_name,
};
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;

const MAX_KEY_FILE_KIB: u64 = 64;

/// Every variable that holds a secret, under whatever name. Fails if the tasks would have no key.
pub fn to_withhold(secrets: &[Secrets], context: &Context) -> Result<BTreeSet<OsString>> {
    let environment = &context.environment;
    let mut redactor = Redactor::default();
    redactor.add(saved_key(secrets, environment)?.trim());
    let credentials = |secrets: &Secrets| secrets.credentials(environment);
    let mut names: BTreeSet<OsString> = secrets.iter().flat_map(credentials).collect();
    for value in names.iter().filter_map(|name| environment.get(name)) {
        redactor.add(value.to_string_lossy().trim());
    }
    let mut others = Vec::new();
    for (name, value) in environment {
        let (text, value) = (name.to_string_lossy(), value.to_string_lossy());
        // Slurm's own variables are its to keep, and sbatch may need them.
        let is_secret = is_secret_name(&text) && !text.starts_with("SLURM_");
        let holds_secret = redactor.hide(&value) != value || has_url_with_secret(&value);
        if (is_secret || holds_secret) && names.insert(name.clone()) && !value.is_empty() {
            others.push(text);
        }
    }
    ensure!(
        !names.contains(OsStr::new(ENDPOINT_VARIABLE)),
        "{ENDPOINT_VARIABLE} holds a secret, and Slurm stores a job's environment: give the URL as \
         model.endpoint in a config file that only you can read"
    );
    if !others.is_empty() {
        context.warn(&format!(
            "Slurm stores a job's environment, so the tasks do not get {}: set what they need in \
             the config's afl.base_env",
            others.join(", ")
        ));
    }
    Ok(names)
}

/// The content of the key's file, or nothing if the tasks need no key.
fn saved_key(secrets: &[Secrets], environment: &Environment) -> Result<String> {
    if let Some(file) = variable(environment, KEY_FILE_VARIABLE) {
        File::open(&file).with_context(|| {
            format!("{KEY_FILE_VARIABLE} must name a file that holds the key, not {file:?}")
        })?;
        return Ok(files::read_text(file.as_ref(), MAX_KEY_FILE_KIB).unwrap_or_default());
    }
    let mut key_variables = secrets.iter().flat_map(|secrets| secrets.key_variables());
    if let Some(name) = key_variables.find(|name| variable(environment, name).is_some()) {
        bail!(
            "{name} is not passed to Slurm, which stores a job's environment: put the key in a \
             file that only you can read, and set {KEY_FILE_VARIABLE} to its path"
        );
    }
    Ok(String::new())
}

/// Whether a URL in the text has a user or a password, or a secret in its query.
fn has_url_with_secret(text: &str) -> bool {
    text.split("://").skip(1).any(|url| {
        let url = url.split(' ').next().unwrap_or_default();
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        let mut names = query
            .split('&')
            .filter_map(|pair| Some(pair.split_once('=')?.0));
        address
            .split('/')
            .next()
            .is_some_and(|host| host.contains('@'))
            || names.any(|name| is_secret_name(name) || ["code", "sig"].contains(&name))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn withheld(variables: &[(&str, &str)]) -> Result<Vec<OsString>> {
        let pairs = variables
            .iter()
            .map(|&(name, value)| (name.into(), value.into()));
        to_withhold(
            &["KEY", "OTHER_KEY"].map(|name| Secrets {
                key_variable: Some(name),
            }),
            &Context::new(pairs.collect()),
        )
        .map(Vec::from_iter)
    }

    #[test]
    fn copies_of_a_key_are_withheld_too() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let variables = [
            (KEY_FILE_VARIABLE, file.path().to_str().unwrap()),
            ("OTHER_KEY", "secret-1"),
            ("COPY", "secret-1"),
            ("KEY", ""),
            ("BLANK", ""),
        ];
        assert_eq!(withheld(&variables).unwrap(), ["COPY", "KEY", "OTHER_KEY"]);
    }

    #[test]
    fn a_webhook_is_withheld_and_needs_no_file() {
        let variables = [("DISCORD_WEBHOOK_URL", "https://a.invalid/secret")];
        assert_eq!(withheld(&variables).unwrap(), ["DISCORD_WEBHOOK_URL"]);
    }

    #[test]
    fn a_key_needs_its_file() {
        let message = withheld(&[("KEY", "secret")]).unwrap_err().to_string();
        assert!(message.contains(KEY_FILE_VARIABLE) && !message.contains("secret"));
        assert!(withheld(&[(KEY_FILE_VARIABLE, "/no/such/file")]).is_err());
        assert!(withheld(&[("PATH", "/bin")]).unwrap().is_empty());
    }
}
