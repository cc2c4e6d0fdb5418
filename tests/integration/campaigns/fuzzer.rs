//! A running afl-fuzz, and FuzzPilot's messages in its output.

use super::Instance;
use fuzzpilot_test_support::{Running, eventually};
use std::process::Command;

/// An afl-fuzz in the background, and the folder that it writes.
pub struct Fuzzer {
    pub instance: Instance,
    pub process: Running,
}

impl Fuzzer {
    pub fn start(command: &mut Command, instance: Instance) -> Self {
        Self {
            instance,
            process: Running::start(command),
        }
    }

    pub fn output(&self) -> String {
        self.process.output()
    }

    pub fn messages(&self) -> Vec<String> {
        messages_in(&self.output())
    }

    /// Fails if the fuzzer ends first.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        let is_in_time = eventually(|| self.process.has_ended() || condition(self));
        assert!(
            is_in_time && !self.process.has_ended(),
            "waited in vain for {what}\n{}",
            self.describe()
        );
    }

    #[track_caller]
    pub fn wait_for_find(&mut self, word: &str) {
        let what = format!("a find of ours with {word:?}");
        self.wait_until(&what, |fuzzer| fuzzer.instance.has_our_find(word));
    }

    /// Waits for the log to say that the recipe went live.
    #[track_caller]
    pub fn wait_for_recipe(&mut self, name: &str) {
        self.wait_until(&format!("recipe {name}"), |fuzzer| {
            fuzzer
                .instance
                .events_or_empty("recipe_live")
                .iter()
                .any(|detail| detail["recipe"] == name)
        });
    }

    #[track_caller]
    pub fn wait_for_messages(&mut self, count: usize) {
        self.wait_until(&format!("{count} messages"), |fuzzer| {
            fuzzer.messages().len() >= count
        });
    }

    /// Waits until the log has `count` events of one kind, and returns their details.
    #[track_caller]
    pub fn wait_for_events(&mut self, kind: &str, count: usize) -> Vec<serde_json::Value> {
        self.wait_until(kind, |fuzzer| {
            fuzzer.instance.events_or_empty(kind).len() >= count
        });
        self.instance.events(kind)
    }

    /// Interrupts the fuzzer, as Ctrl-C does, and returns all of FuzzPilot's messages.
    #[track_caller]
    pub fn stop(&mut self) -> Vec<String> {
        self.process.interrupt();
        self.wait_for_end()
    }

    /// Waits for an orderly end, and returns all of FuzzPilot's messages.
    #[track_caller]
    pub fn wait_for_end(&mut self) -> Vec<String> {
        let is_orderly = self.process.wait() == Some(0);
        assert!(is_orderly, "no orderly end\n{}", self.describe());
        self.messages()
    }

    fn describe(&mut self) -> String {
        let (has_ended, output) = (self.process.has_ended(), self.output());
        let lines: Vec<&str> = output.lines().collect();
        let names: Vec<String> = self
            .instance
            .queue_or_empty()
            .into_iter()
            .map(|(name, _)| name)
            .collect();
        format!(
            "has ended: {has_ended}\nmessages: {:#?}\nqueue: {names:#?}\n{}",
            self.messages(),
            lines[lines.len().saturating_sub(12)..].join("\n")
        )
    }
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
