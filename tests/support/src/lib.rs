//! What FuzzPilot's tests share: a temporary folder to work in, commands in the foreground and the
//! background, C fixtures and a mock HTTP server.
//!
//! Two rules keep tests honest. A test waits for a condition, never for a time. Reading what is
//! missing panics, so that a check of absent text cannot pass; the variants for polling end in
//! `_or_empty`.
//!
//! `FUZZPILOT_TEST_AFL_FUZZ` names the `afl-fuzz` under test (default: the one on `PATH`). Its
//! compiler and tools come from the same folder.

mod commands;
mod files;
mod fixtures;
pub mod processes;
mod running;
mod server;
mod waiting;
mod workspace;

pub use commands::{assert_holds, exit_with, fail_with, quoted, succeed, succeed_with_json, text};
pub use files::{contains, file_names, file_names_or_empty, files_under};
pub use fixtures::{Fixture, beside_test, build_once, library};
pub use running::Running;
pub use rustix::process::Signal;
pub use server::{ClosedPort, MockServer, Reply, Request};
pub use waiting::{eventually, wait_until};
pub use workspace::Workspace;
