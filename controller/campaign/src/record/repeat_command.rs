//! A shell command that repeats the run and holds no secret.

use super::files::read_metadata;
use crate::afl::command::AflCommand;
use crate::afl::folder::FOLDER_NAME;
use fuzzpilot_base::environment::{Environment, is_variable_name};
use fuzzpilot_base::secrets::{REDACTED, Secrets, is_secret_name};
use fuzzpilot_base::shell;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub(super) fn build(argv: &[OsString], environment: &Environment, secrets: Secrets) -> String {
    let redactor = secrets.redactor(environment);
    let redact = |value: &OsStr| {
        let original = value.to_string_lossy();
        let hidden = redactor.hide_in_setting(&original);
        // The original may not be UTF-8.
        if hidden == original {
            value.to_owned()
        } else {
            hidden.into()
        }
    };
    let mut words: Vec<String> = (secrets.shareable(environment).iter())
        .filter(|(name, _)| name.to_str().is_some_and(is_users_setting))
        .map(|(name, value)| format!("{}={}", name.display(), shell::quote(redact(value))))
        .collect();
    let command = AflCommand::parse(argv);
    let mut after_secret_option = false;
    for argument in argv {
        let bytes = argument.as_bytes();
        // The command that `-I` runs on a crash is where a webhook goes.
        let hook = command
            .values(b'I')
            .find_map(|hook| bytes.strip_suffix(hook.as_bytes()));
        let shown = match hook {
            Some(flag) => [OsStr::from_bytes(flag), REDACTED.as_ref()].join(OsStr::new("")),
            None if after_secret_option => REDACTED.into(),
            None => redact(argument),
        };
        words.push(shell::quote(shown));
        after_secret_option = bytes.starts_with(b"--")
            && !bytes.contains(&b'=')
            && is_secret_name(&argument.to_string_lossy());
    }
    words.join(" ")
}

/// The `AFL_*` and `FUZZPILOT_*` variables of an instance's last run, without its secrets.
pub fn recorded_variables(instance: &Path) -> Environment {
    let metadata = read_metadata(&instance.join(FOLDER_NAME));
    let words = metadata["command_line"].as_str().and_then(shlex::split);
    let setting = |word: &String| {
        let (name, value) = word.split_once('=')?;
        is_users_setting(name).then(|| (name.into(), value.into()))
    };
    words.iter().flatten().map_while(setting).collect()
}

/// afl-fuzz sets `AFL_CUSTOM_INFO_*` itself.
fn is_users_setting(name: &str) -> bool {
    (name.starts_with("AFL_") || name.starts_with("FUZZPILOT_"))
        && !name.starts_with("AFL_CUSTOM_INFO_")
        && is_variable_name(name)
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
        let line = build(&argv, &environment, Secrets::default());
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
            ("AFL_PROXY", "https://me:hush/3@proxy.invalid/v1?key=hush4"),
            ("AFL_TARGET_ENV", "A=1 DB_PASSWORD=hush5"),
            ("AFL_TOKEN_FILE", "tokens"),
            ("AFL_CUSTOM_INFO_OUT", "hush6"),
            ("OTHER", "hush7"),
        ]
        .map(|(name, value)| (name.into(), value.into()));
        let line = "afl-fuzz -I hush8 -DIhush9 -- ./t hush-0000 --api-key hush https://a.invalid/webhooks/hush @@";
        let argv: Vec<OsString> = line.split(' ').map(Into::into).collect();
        let line = build(
            &argv,
            &environment.into(),
            Secrets {
                key_variable: Some("FUZZPILOT_MINE"),
            },
        );
        assert!(!line.contains("hush"), "{line}");
        for kept in [
            "https://proxy.invalid/v1",
            "AFL_TOKEN_FILE=tokens",
            "A=1",
            "-DIREDACTED -- ./t",
            "@@",
        ] {
            assert!(line.contains(kept), "{line}");
        }
    }
}
