//! A shell command that repeats the run and holds no secret.

use crate::command_line::AflCommand;
use crate::config::{Environment, MIN_DISTINCT_BYTES};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

const REDACTED: &str = "REDACTED";
const SECRET_ENDINGS: [&str; 6] = [
    "key",
    "token",
    "secret",
    "password",
    "credentials",
    "authorization",
];

pub(super) fn build(
    argv: &[OsString],
    environment: &Environment,
    key_variable: Option<&str>,
) -> String {
    let holds_secret = |name: &str| is_secret_name(name) || Some(name) == key_variable;
    let variables = || {
        environment
            .iter()
            .filter_map(|(name, value)| Some((name.to_str()?, value)))
    };
    let secrets: Vec<&str> = variables()
        .filter(|(name, _)| holds_secret(name))
        .filter_map(|(_, value)| Some(value.to_str()?.trim()))
        .filter(|value| value.len() >= MIN_DISTINCT_BYTES)
        .collect();

    let mut words: Vec<String> = variables()
        .filter(|(name, _)| is_users_setting(name) && !holds_secret(name))
        .map(|(name, value)| format!("{name}={}", quote(&redact(value, &secrets))))
        .collect();
    let crash_commands = AflCommand::parse(argv).crash_commands;
    let mut after_secret_option = false;
    for (index, argument) in argv.iter().enumerate() {
        let bytes = argument.as_bytes();
        // The command that `-I` runs on a crash is where a webhook goes.
        let shown = match crash_commands.iter().find(|(at, _)| *at == index) {
            Some(&(_, offset)) => [&bytes[..offset], REDACTED.as_bytes()].concat(),
            None if after_secret_option => REDACTED.into(),
            None => redact(argument, &secrets),
        };
        words.push(quote(&shown));
        after_secret_option = bytes.starts_with(b"--")
            && !bytes.contains(&b'=')
            && is_secret_name(&argument.to_string_lossy());
    }
    words.join(" ")
}

/// afl-fuzz sets `AFL_CUSTOM_INFO_*` itself.
fn is_users_setting(name: &str) -> bool {
    (name.starts_with("AFL_") || name.starts_with("FUZZPILOT_"))
        && !name.starts_with("AFL_CUSTOM_INFO_")
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.contains("webhook") || SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn redact(value: &OsStr, secrets: &[&str]) -> Vec<u8> {
    let original = value.to_string_lossy();
    let text = secrets.iter().fold(original.to_string(), |text, secret| {
        text.replace(secret, REDACTED)
    });
    let text = text
        .split(' ')
        .map(redact_word)
        .collect::<Vec<_>>()
        .join(" ");
    if text == original {
        value.as_bytes().to_vec()
    } else {
        text.into_bytes()
    }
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

fn quote(word: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(word)
        && let Ok(quoted) = shlex::try_quote(text)
    {
        return quoted.into_owned();
    }
    // JSON cannot hold these bytes, so the shell rebuilds them.
    let escapes: String = word.iter().map(|byte| format!("\\{byte:03o}")).collect();
    format!("\"$(printf '{escapes}')\"")
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::Command;

    #[test]
    fn a_shell_gets_back_the_same_words() {
        let script = br#"printf '%s|' "$AFL_NOTE" "$@""#;
        let words: [&[u8]; 9] = [
            b"/bin/sh",
            b"-c",
            script,
            b"sh",
            b"a b",
            b"it's $HOME `x`",
            b"",
            b"\xff%\\",
            b"@@",
        ];
        let argv = words.map(|word| OsStr::from_bytes(word).to_owned());
        let environment = Environment::from([("AFL_NOTE".into(), "x; y".into())]);
        let line = build(&argv, &environment, None);
        let output = Command::new("/bin/sh")
            .args(["-c", &line])
            .output()
            .unwrap();
        assert_eq!(output.stdout, b"x; y|a b|it's $HOME `x`||\xff%\\|@@|");
    }

    #[test]
    fn secrets_are_left_out() {
        let environment = [
            ("FUZZPILOT_MODEL_API_KEY", "hush-0000"),
            ("FUZZPILOT_MINE", "hush1"),
            ("FUZZPILOT_WEBHOOK_URL", "hush2"),
            ("DISCORD_WEBHOOK_URL", "https://b.invalid/hush\r\n"),
            ("AFL_NOTE", "https://b.invalid/hush"),
            (
                "FUZZPILOT_MODEL_ENDPOINT",
                "https://me:hush/3@model.invalid/v1?key=hush4",
            ),
            ("AFL_TARGET_ENV", "A=1 DB_PASSWORD=hush5"),
            ("AFL_TOKEN_FILE", "tokens"),
            ("AFL_CUSTOM_INFO_OUT", "hush6"),
            ("OTHER", "hush7"),
        ]
        .map(|(name, value)| (name.into(), value.into()));
        let line = "afl-fuzz -I hush8 -DIhush9 -- ./t hush-0000 --api-key hush https://a.invalid/webhooks/hush @@";
        let argv: Vec<OsString> = line.split(' ').map(Into::into).collect();
        let line = build(&argv, &environment.into(), Some("FUZZPILOT_MINE"));
        assert!(!line.contains("hush"), "{line}");
        for kept in [
            "https://model.invalid/v1",
            "AFL_TOKEN_FILE=tokens",
            "A=1",
            "-DIREDACTED -- ./t",
            "@@",
        ] {
            assert!(line.contains(kept), "{line}");
        }
    }
}
