//! The URL of chat completions.

use super::ModelError;
use fuzzpilot_base::http::{Url, parse_url};

const COMPLETIONS_PATH: &str = "/chat/completions";

/// Completes a base URL, and keeps any other as it is.
pub(super) fn completions_url(text: &str) -> Result<Url, ModelError> {
    let mut url = parse_url(text.trim()).map_err(ModelError::BadEndpoint)?;
    let path = url.path().trim_end_matches('/').to_owned();
    let last_segment = path.rsplit('/').next().unwrap_or_default().to_lowercase();
    let is_version = matches!(last_segment.as_bytes(), [b'v', b'0'..=b'9', ..]);
    if path.is_empty() {
        url.set_path(&format!("/v1{COMPLETIONS_PATH}"));
    } else if is_version || last_segment == "openai" {
        url.set_path(&format!("{path}{COMPLETIONS_PATH}"));
    } else if path.ends_with(COMPLETIONS_PATH) {
        url.set_path(&path);
    }
    Ok(url)
}
