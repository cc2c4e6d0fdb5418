//! Keeps the model's key and the webhooks' URLs from Slurm, which stores a job's environment on disk.

use anyhow::{Context, Result, bail};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::secrets::{KEY_FILE_VARIABLE, Secrets};
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;

/// Every variable that holds one, under whatever name. Fails if the tasks would have no key.
pub fn variables_to_withhold(
    key_variables: &[String],
    environment: &Environment,
) -> Result<Vec<OsString>> {
    let value_of = |name: &str| {
        let value = environment.get(OsStr::new(name));
        value.filter(|value| !value.as_encoded_bytes().trim_ascii().is_empty())
    };
    let key_variables: Vec<&str> = key_variables.iter().map(String::as_str).collect();
    let holder = key_variables.iter().find(|name| value_of(name).is_some());
    match (value_of(KEY_FILE_VARIABLE), holder) {
        (Some(file), _) => {
            File::open(file).with_context(|| {
                format!("{KEY_FILE_VARIABLE} must name a file that holds the key, not {file:?}")
            })?;
        }
        (None, Some(name)) => bail!(
            "{name} is not passed to Slurm, which stores a job's environment: put the key in a \
             file that only you can read, and set {KEY_FILE_VARIABLE} to its path"
        ),
        (None, None) => {}
    }
    let secrets = key_variables.iter().map(|&name| Secrets {
        key_variable: Some(name),
    });
    let names: BTreeSet<OsString> = secrets
        .chain([Secrets::default()])
        .flat_map(|secrets| secrets.credentials(environment))
        .collect();
    Ok(names.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn withheld(variables: &[(&str, &str)]) -> Result<Vec<OsString>> {
        let pairs = variables
            .iter()
            .map(|&(name, value)| (name.into(), value.into()));
        variables_to_withhold(&["KEY".into(), "OTHER_KEY".into()], &pairs.collect())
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
