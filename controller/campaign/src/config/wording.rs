//! How messages speak of what the user wrote.

const MAX_SHOWN_CHARS: usize = 80;

/// ` (did you mean x?)`, or nothing if no known name is close.
pub(super) fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let name = shortened(name);
    let last_part = |name: &str| name.rsplit('.').next().map(str::to_owned);
    known
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(&name, candidate), candidate))
        .filter(|&(distance, candidate)| {
            distance <= name.len() / 3 || last_part(&name) == last_part(candidate)
        })
        .min()
        .map(|(_, nearest)| format!(" (did you mean {nearest}?)"))
        .unwrap_or_default()
}

/// Cuts user text to a length that suits a one-line message.
pub(super) fn shortened(text: &str) -> String {
    text.chars().take(MAX_SHOWN_CHARS).collect()
}

/// A value for a message, unless it may be a secret that was pasted on the wrong line.
pub(super) fn quoted(text: &str) -> String {
    if text.contains("://") || looks_like_key(text) {
        return "what may be a secret".into();
    }
    format!("{:?}", shortened(text))
}

/// Providers' keys hold a long run of letters and digits; names break into short words.
pub(super) fn looks_like_key(text: &str) -> bool {
    text.starts_with("sk-")
        || text
            .split(|letter: char| !letter.is_ascii_alphanumeric())
            .any(|run| run.len() >= 20)
}
