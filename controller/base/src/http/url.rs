//! Checking a URL, and finding the proxy on the way to it.

use super::HttpError;
use crate::environment::{Environment, variable};
use reqwest::Url;
use std::net::IpAddr;

/// An HTTP URL. The error never quotes the URL, which may hold secrets.
pub fn parse_url(text: &str) -> Result<Url, String> {
    let lower = text.to_lowercase();
    if !lower.starts_with("http://") && !lower.starts_with("https://") {
        return Err("it does not start with http:// or https://".into());
    }
    let url = Url::parse(text).map_err(|cause| format!("it is not a valid URL ({cause})"))?;
    // With `/`, `?` or `#` in a password, the user's name would be taken for the host.
    let after_host = [Some(url.path()), url.query(), url.fragment()];
    if after_host.iter().flatten().any(|part| part.contains('@')) {
        return Err("it has an @ after its host (percent-encode that, and any password)".into());
    }
    Ok(url)
}

/// The URL without its user, password and query.
pub fn address(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path()
}

/// The first of a proxy variable's two spellings that is set, with its value.
pub(super) fn proxy_variable(environment: &Environment, name: &str) -> Option<(String, String)> {
    [name.to_owned(), name.to_uppercase()]
        .into_iter()
        .find_map(|name| variable(environment, &name).map(|value| (name, value)))
}

pub fn proxy_for(url: &Url, environment: &Environment) -> Result<Option<Url>, HttpError> {
    if is_this_machine(url) {
        return Ok(None);
    }
    proxy_variable(environment, &format!("{}_proxy", url.scheme()))
        .or_else(|| proxy_variable(environment, "all_proxy"))
        .map(|(variable, value)| {
            let scheme = if value.contains("://") { "" } else { "http://" };
            parse_url(&format!("{scheme}{value}"))
                .map_err(|cause| HttpError::BadVariable { variable, cause })
        })
        .transpose()
}

fn is_this_machine(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
    }
}
