//! What the campaign tests share.

mod fuzzer;
mod instance;
mod model_server;
mod tools;
mod workspace;

pub use fuzzer::{Fuzzer, eventually};
pub use instance::{Instance, file_names};
pub use model_server::{ClosedPort, ModelServer, Reply};
pub use tools::{Target, afl_tool, compile, library, succeed};
pub use workspace::Workspace;

/// Words that `gates.c` knows only by their hashes.
pub const HASHED_WORDS: [&str; 2] = ["quokkazu", "vrelmint"];
/// A word that `gates.c` holds as a string.
pub const BINARY_WORD: &str = "chestnut";

pub fn contains(haystack: &[u8], needle: &str) -> bool {
    memchr::memmem::find(haystack, needle.as_bytes()).is_some()
}

/// FuzzPilot's messages in a program's output.
pub fn messages_in(output: &str) -> Vec<String> {
    let lines = output
        .lines()
        .filter_map(|line| line.split_once("[fuzzpilot] "));
    lines.map(|(_, message)| message.to_owned()).collect()
}

/// Asserts that there is exactly one message, and that it holds all of `parts`.
#[track_caller]
pub fn assert_one_message(messages: &[String], parts: &[&str]) {
    assert!(
        matches!(messages, [only] if parts.iter().all(|part| only.contains(part))),
        "expected one message with {parts:?}, got {messages:#?}"
    );
}

#[track_caller]
pub fn assert_no_message(messages: &[String]) {
    assert!(messages.is_empty(), "unexpected messages: {messages:#?}");
}
