//! Blanks secrets in text, such as a command line or the reply of a server that echoes requests.

use super::{ENDPOINT_VARIABLE, MIN_DISTINCT_BYTES, REDACTED, is_secret_name};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use reqwest::Url;
use serde_json::Value;
use std::cmp::Reverse;

const MAX_QUOTE_CHARS: usize = 200;
/// Besides [`is_secret_name`]'s. Hiding too much costs little, while not saving a variable may
/// change how the target runs.
const HIDDEN_WORDS: [&str; 9] = [
    "apikey",
    "auth",
    "cookie",
    "credential",
    "pass",
    "passphrase",
    "passwd",
    "password",
    "secret",
];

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

    /// Adds the parts of the URL's path that may be tokens, which a word such as `completions` is not.
    pub fn add_path(&mut self, url: &Url) {
        for part in url.path_segments().into_iter().flatten() {
            let is_word = part.len() < 16 && part.bytes().all(|byte| byte.is_ascii_lowercase());
            if part.len() >= MIN_DISTINCT_BYTES && !is_word {
                self.add(part);
            }
        }
    }

    /// Adds the secrets within an argument or a variable's value: `NAME=secret`, a URL's password.
    pub fn add_within(&mut self, setting: &str) {
        for word in shlex::split(setting).unwrap_or_default() {
            let (name, value) = word.split_once('=').unwrap_or(("", &word));
            if is_hidden_name(name) {
                self.add(value);
            }
            let urls = [&word, value].into_iter().flat_map(Url::parse);
            for password in urls.filter_map(|url| url.password().map(String::from)) {
                self.add(&password);
                self.add(&percent_decode_str(&password).decode_utf8_lossy());
            }
        }
    }

    /// Adds what [`Self::hide_in_arguments`] leaves out, as a program may repeat its arguments.
    pub fn add_arguments(&mut self, words: &[String]) {
        for (word, shown) in words.iter().zip(Self::default().hide_in_arguments(words)) {
            if *word != shown {
                self.add(word);
                self.add_within(word);
            }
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
        let text = self.hide(text);
        let (mut shown, mut previous) = (String::new(), "");
        for piece in text.split_inclusive(' ') {
            let word = piece.trim_end_matches(' ');
            match previous {
                "Bearer" | "Basic" => shown += REDACTED,
                _ => shown += &redact_word(word),
            }
            shown += &piece[word.len()..];
            previous = word;
        }
        shown
    }

    /// The words of a command, also without the one after an option such as `--password`.
    pub fn hide_in_arguments(&self, words: &[String]) -> Vec<String> {
        let takes_secret =
            |word: &str| word.starts_with('-') && !word.contains('=') && is_hidden_name(word);
        let shown = |(at, word): (usize, &String)| {
            let is_value = at > 0 && !word.starts_with('-') && !word.contains("@@");
            match is_value && takes_secret(&words[at - 1]) {
                true => REDACTED.to_owned(),
                false => self.hide_in_setting(word),
            }
        };
        words.iter().enumerate().map(shown).collect()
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

/// Whether the value of a variable or an option with this name stays out of what others read.
pub fn is_hidden_name(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    let mut words = lower.split(|letter: char| !letter.is_ascii_alphanumeric());
    let is_hidden = name == ENDPOINT_VARIABLE
        || is_secret_name(name)
        || words.any(|word| HIDDEN_WORDS.contains(&word));
    is_hidden && !name.contains(['/', ' '])
}

fn redact_word(word: &str) -> String {
    // A name may come after another, as in `--env=TOKEN=x` and `Server=db;Password=x`.
    let ends_hidden_name = |&(at, _): &(usize, &str)| {
        let name = word[..at].rsplit(['=', ';', ',']).next();
        name.is_some_and(is_hidden_name)
    };
    if let Some((at, _)) = word.match_indices('=').find(ends_hidden_name) {
        return format!("{}={REDACTED}", redact_url(&word[..at]));
    }
    redact_url(word)
}

fn redact_url(word: &str) -> String {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_from_settings_of_every_shape() {
        let line = "--env=API_TOKEN=hush Server=db;Password=hush SECRET_KEY_BASE=hush DB_PASS=hush \
            -password hush redis://:hush@db.invalid --mode fast --sort-key @@";
        let mut words: Vec<String> = line.split(' ').map(String::from).collect();
        words.push("Authorization: Bearer hush".into());
        let shown = Redactor::default().hide_in_arguments(&words).join(" ");
        assert!(!shown.contains("hush"), "{shown}");
        assert!(
            shown.contains("db.invalid --mode fast --sort-key @@"),
            "{shown}"
        );
    }

    #[test]
    fn secrets_within_a_setting_are_known_elsewhere() {
        let mut redactor = Redactor::default();
        redactor.add_within("A=ordinary TOKEN='hush and more' DB=x://me:hush%2Fword@db.invalid");
        let shown = redactor.hide("ordinary, hush and more, hush/word");
        assert_eq!(shown, "ordinary, REDACTED, REDACTED");
    }
}
