//! Blanks secrets in text, such as a command line or the reply of a server that echoes requests.

use super::{MIN_DISTINCT_BYTES, REDACTED, is_secret_name};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use reqwest::Url;
use serde_json::Value;
use std::cmp::Reverse;

const MAX_QUOTE_CHARS: usize = 200;

/// The secrets to blank, the longest first so that removing a part of one cannot break it up.
#[derive(Default)]
pub struct Redactor(Vec<String>);

impl Redactor {
    /// Adds the secret, and the ways that JSON encoders spell it.
    pub fn add(&mut self, secret: &str) {
        let quoted = Value::from(secret).to_string();
        let escaped = &quoted[1..quoted.len() - 1];
        for spelling in [secret, escaped, &escaped.replace('/', "\\/")] {
            if !spelling.is_empty() && !self.0.iter().any(|known| known == spelling) {
                self.0.push(spelling.to_owned());
            }
        }
        self.0.sort_by_key(|secret| Reverse(secret.len()));
    }

    /// Adds the URL's user, password and query.
    pub fn add_url(&mut self, url: &Url) {
        let query = url.query().unwrap_or_default();
        let values = query
            .split('&')
            .map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
        let parts = [url.username(), url.password().unwrap_or_default(), query];
        for part in parts.into_iter().chain(values) {
            self.add(part);
            self.add(&percent_decode_str(part).decode_utf8_lossy());
        }
        if let Some(credentials) = basic_credentials(url) {
            self.add(&credentials);
        }
    }

    /// The text without the secrets that are too long to be ordinary words.
    pub fn hide(&self, text: &str) -> String {
        let is_long = |secret: &&String| secret.len() >= MIN_DISTINCT_BYTES;
        let blank = |text: String, secret: &String| text.replace(secret, REDACTED);
        self.0.iter().filter(is_long).fold(text.to_owned(), blank)
    }

    /// An argument or a variable's value, also without `NAME=secret` and the credentials in URLs.
    pub fn hide_in_setting(&self, text: &str) -> String {
        let words: Vec<String> = self.hide(text).split(' ').map(redact_word).collect();
        words.join(" ")
    }

    /// A server's words as part of an error: without any secret, short and on one line.
    pub fn quote(&self, text: &str) -> String {
        let is_short = |secret: &&String| secret.len() < MIN_DISTINCT_BYTES;
        let short = self.0.iter().filter(is_short);
        one_line(&short.fold(self.hide(text), |text, secret| hide_word(&text, secret)))
    }
}

/// The URL's user and password as HTTP's basic authentication sends them.
pub(crate) fn basic_credentials(url: &Url) -> Option<String> {
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    (pair != ":").then(|| BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<u8>>()))
}

pub fn one_line(text: &str) -> String {
    text.split(|letter: char| letter.is_whitespace() || letter.is_control())
        .filter(|word| !word.is_empty())
        .flat_map(|word| " ".chars().chain(word.chars()))
        .skip(1)
        .take(MAX_QUOTE_CHARS)
        .collect()
}

/// Replaces `word` except inside longer words.
fn hide_word(text: &str, word: &str) -> String {
    let mut hidden = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(word) {
        let end = start + word.len();
        if !text[..start].ends_with(char::is_alphanumeric)
            && !text[end..].starts_with(char::is_alphanumeric)
        {
            hidden.extend([&text[copied..start], REDACTED]);
            copied = end;
        }
    }
    hidden + &text[copied..]
}

fn redact_word(word: &str) -> String {
    if let Some((name, _)) = word.split_once('=')
        && !name.contains("://")
        && is_secret_name(name)
    {
        return format!("{name}={REDACTED}");
    }
    let Some((scheme, rest)) = word.split_once("://") else {
        return word.to_owned();
    };
    // A password may hold `/` or `?`, and a query may hold `@`: keep only what is safe either way.
    let start = rest.rfind('@').map_or(0, |at| at + 1);
    let end = rest.find(['?', '#']).unwrap_or(rest.len());
    let address = rest.get(start..end).unwrap_or(REDACTED);
    match address.split_once('/') {
        Some((host, _)) if address.contains("hook") => format!("{scheme}://{host}/{REDACTED}"),
        _ => format!("{scheme}://{address}"),
    }
}
