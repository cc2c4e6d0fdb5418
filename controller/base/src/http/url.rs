//! Checking a URL, and showing it.

use reqwest::Url;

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
