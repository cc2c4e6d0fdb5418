//! Takes secrets out of what a server says, since servers echo requests.

use crate::config::MIN_DISTINCT_BYTES;
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use reqwest::Url;
use serde_json::Value;
use std::cmp::Reverse;

const REDACTED: &str = "REDACTED";
const MAX_QUOTE_CHARS: usize = 200;

/// Longest first, so that no secret is broken up by the removal of a part of it.
#[derive(Default)]
pub(super) struct Secrets(Vec<String>);

impl Secrets {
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

    /// A model's reply without the secrets that cannot be its own words.
    pub fn hide(&self, text: &str) -> String {
        self.0
            .iter()
            .filter(|secret| secret.len() >= MIN_DISTINCT_BYTES)
            .fold(text.to_owned(), |text, secret| {
                text.replace(secret, REDACTED)
            })
    }

    /// A server's words as part of an error: without any secret, short and on one line.
    pub fn quote(&self, text: &str) -> String {
        let short = self
            .0
            .iter()
            .filter(|secret| secret.len() < MIN_DISTINCT_BYTES);
        one_line(&short.fold(self.hide(text), |text, secret| hide_word(&text, secret)))
    }
}

/// The URL's user and password as HTTP's basic authentication sends them.
pub(super) fn basic_credentials(url: &Url) -> Option<String> {
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    (pair != ":").then(|| BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<u8>>()))
}

pub(super) fn one_line(text: &str) -> String {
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
