//! Runs commands to their end, and checks what they print.

use serde_json::Value;
use std::ffi::OsStr;
use std::process::{Command, Output};

/// The bytes as text, with replacements where they are not UTF-8.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// The word or path as one word of a command line.
pub fn quoted(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_str().unwrap();
    shlex::try_quote(word).unwrap().into_owned()
}

/// Runs a command that must end with this exit code.
#[track_caller]
pub fn exit_with(code: i32, command: &mut Command) -> Output {
    let output = match command.output() {
        Ok(output) => output,
        Err(cause) => panic!("cannot run {command:?}: {cause}"),
    };
    assert!(
        output.status.code() == Some(code),
        "expected exit code {code}, got {}: {command:?}\n{}{}",
        output.status,
        text(&output.stdout),
        text(&output.stderr)
    );
    output
}

/// Runs a command that must succeed, and returns its stdout.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    text(&exit_with(0, command).stdout)
}

/// Runs a command that must succeed and print one JSON document.
#[track_caller]
pub fn succeed_with_json(command: &mut Command) -> Value {
    let printed = succeed(command);
    match serde_json::from_str(&printed) {
        Ok(document) => document,
        Err(cause) => panic!("{command:?} printed no JSON ({cause}):\n{printed}"),
    }
}

/// Runs a command that must fail with one line on stderr, which holds all of `parts`.
#[track_caller]
pub fn fail_with(command: &mut Command, parts: &[&str]) {
    let message = text(&exit_with(1, command).stderr);
    assert!(
        message.lines().count() == 1 && parts.iter().all(|part| message.contains(part)),
        "expected one line with {parts:?}, got:\n{message}"
    );
}

/// Asserts that `text` holds each of `parts`.
#[track_caller]
pub fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
