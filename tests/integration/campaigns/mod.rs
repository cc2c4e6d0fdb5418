//! End-to-end tests: the library under a real afl-fuzz.

mod bad_settings;
mod bugs;
mod ending;
mod fuzzer;
mod grammars;
mod hooks;
mod instance;
mod layouts;
mod learning;
mod model_faults;
mod odd_inputs;
mod other_mutators;
mod other_tools;
#[cfg(debug_assertions)]
mod panics;
mod planning;
mod probing;
mod promises;
mod record;
mod record_faults;
mod record_types;
mod secrets;
mod setup;
mod source_tree;
mod source_words;
mod specs;
mod status_screen;
mod store;
mod syntax;
mod trials;
mod ways_to_run;

use fuzzer::{Fuzzer, assert_no_message, assert_one_message, messages_in};
use fuzzpilot_test_support::*;
use instance::Instance;
use setup::Campaigns;

/// Words that `gates.c` knows only by their hashes.
const HASHED_WORDS: [&str; 2] = ["quokkazu", "vrelmint"];
/// A word that `gates.c` holds as a string.
const BINARY_WORD: &str = "chestnut";
