//! The model server's key.

use super::ModelError;
use fuzzpilot_base::environment::{Environment, variable};
use fuzzpilot_base::files::read_text;
use fuzzpilot_base::secrets::KEY_FILE_VARIABLE;
use fuzzpilot_campaign::config::Config;
use std::fmt;
use std::path::Path;

const MAX_FILE_KIB: u64 = 16;

/// Printable ASCII without spaces, so it fits a header.
#[derive(Clone)]
pub struct ApiKey(String);

impl ApiKey {
    /// The first of the config's key variables that is set, else the key file's content.
    pub fn find(config: &Config, environment: &Environment) -> Result<Option<Self>, ModelError> {
        let unusable = |name: &str, cause: String| ModelError::BadVariable {
            variable: name.to_owned(),
            cause,
        };
        for name in config.secrets().key_variables() {
            if let Some(key) = variable(environment, name) {
                return Self::parse(&key)
                    .map(Some)
                    .map_err(|cause| unusable(name, cause));
            }
        }
        // The error leaves out the path, which may be the key itself in the wrong variable.
        variable(environment, KEY_FILE_VARIABLE)
            .map(|path| Self::parse(read_text(Path::new(&path), MAX_FILE_KIB)?.trim()))
            .transpose()
            .map_err(|cause| unusable(KEY_FILE_VARIABLE, cause))
    }

    /// Like [`Self::find`], but a key that no server would get is not looked for, and so cannot fail.
    pub fn if_needed(
        config: &Config,
        environment: &Environment,
    ) -> Result<Option<Self>, ModelError> {
        let model = &config.model;
        match model.enabled && model.endpoint.is_some() && model.replay.is_none() {
            true => Self::find(config, environment),
            false => Ok(None),
        }
    }

    fn parse(key: &str) -> Result<Self, String> {
        if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("expected the key alone, as one word of ASCII".into());
        }
        Ok(Self(key.to_owned()))
    }

    pub(super) fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for ApiKey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("ApiKey(REDACTED)")
    }
}
