//! End-to-end tests: the library under a real afl-fuzz.
//!
//! `FUZZPILOT_TEST_AFL_FUZZ` names the fuzzer (default: `afl-fuzz` on `PATH`). Its compiler and
//! tools come from the same folder.

mod bad_settings;
mod ending;
mod hooks;
mod layouts;
mod learning;
mod model_faults;
mod odd_inputs;
mod other_tools;
#[cfg(debug_assertions)]
mod panics;
mod planning;
mod record;
mod record_faults;
mod secrets;
mod status_screen;
mod store;
mod support;
mod trials;
mod ways_to_run;
